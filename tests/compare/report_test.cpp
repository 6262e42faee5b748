#include <doctest/doctest.h>

#include <onnxprobe/compare.hpp>
#include <random>

#include "support/errors.hpp"

namespace op = onnxprobe;

TEST_CASE("a report gives each failing leaf's worst elements and the tolerance that it needs") {
  const std::vector<float> expected{1, 2, 4, 8};
  const std::vector<float> actual{1, 2.5F, 4, 7};
  const op::Report report = op::compare(op::dict(op::kw("x", expected), op::kw("y", expected), op::kw("z", 1)),
                                        op::dict(op::kw("x", actual), op::kw("z", 1)), {.atol = 0, .rtol = 0.0625});

  CHECK(op::to_string(report) == R"(DIFFERENT: 2 of 3 leaves

x  float32[4]  (atol 0, rtol 0.0625)
  2 of 4 elements differ (50%)
  index  expected  actual  error  allowed
  [3]    8         7       1      0.5
  [1]    2         2.5     0.5    0.125
  largest error 1, relative 0.25; mean 0.375; MSE 0.3125; cosine 0.995327983
  no NaN or infinity
  would pass with atol 0.5 at this rtol

y  missing from actual; expected float32[4]
)");
}

TEST_CASE("the worst elements are found across blocks and layouts, NaN first") {
  const Eigen::MatrixXf expected = Eigen::MatrixXf::Zero(300, 301);
  Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> actual = expected;
  for (Eigen::Index i = 1; i <= 9; ++i) actual(33 * i, 300 - 31 * i) = static_cast<float>(i);
  actual(5, 6) = std::nanf("");
  const op::LeafReport leaf = op::compare(expected, actual).leaves[0];

  REQUIRE(leaf.worst.size() == 5);
  CHECK(leaf.worst[0].index == op::Shape{5, 6});
  CHECK(leaf.worst[1].index == op::Shape{297, 21});
  CHECK(leaf.worst[4].index == op::Shape{198, 114});
  CHECK(leaf.worst[4].actual == "6");
}

TEST_CASE("a suggested atol is rounded up, so that it passes when typed back") {
  const op::Report report = op::compare(std::vector{0.0}, std::vector{0.012301});

  CHECK_CONTAINS(op::to_string(report), "would pass with atol 0.0124 at");
}

TEST_CASE("a report of very many failures stays short, and shows no control characters") {
  std::vector<op::Entry> entries;
  entries.reserve(5000);
  for (int i = 0; i < 5000; ++i) entries.push_back({"\x1b[2J" + std::to_string(i) + std::string(1000, 'x'), 1});
  const std::string text = op::to_string(op::compare(op::Value::dict(entries), op::dict()));

  CHECK(text.size() < 12'000);
  CHECK_CONTAINS(text, "and 4960 more that differ");
  CHECK_FALSE(test::contains(text, "\x1b"));
}

TEST_CASE("the ULP distance counts representable values, across zero too") {
  const auto ulp = [](const auto& expected, const auto& actual) {
    return op::compare(op::list(expected), op::list(actual), {}, {.ulp = true}).leaves[0].max_ulp;
  };
  constexpr double tiny = std::numeric_limits<double>::denorm_min();

  CHECK(ulp(std::vector{1.0F, HUGE_VALF}, std::vector{1 + 0x3p-23F, 0.0F}) == 3);
  CHECK(ulp(std::vector{-tiny, -0.0}, std::vector{tiny, 0.0}) == 2);
  CHECK(ulp(std::vector{Eigen::half(1)}, std::vector{Eigen::half(2)}) == 1024);
  CHECK_FALSE(ulp(std::vector{1}, std::vector{2}).has_value());
}

namespace {

Eigen::ArrayXf noise(Eigen::Index count, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  std::normal_distribution<float> normal;
  return Eigen::ArrayXf::NullaryExpr(count, [&] { return normal(random); });
}

std::string hints(const op::Value& expected, const op::Value& actual) {
  std::string text;
  const op::Report report = op::compare(expected, actual, {}, {.hints = true});
  for (const op::Hint& hint : report.leaves[0].hints) {
    text += hint.code + ": " + hint.message + "\n";
  }
  return text;
}

}  // namespace

TEST_CASE("a transposed or permuted tensor is recognised, whether or not its shape tells") {
  const Eigen::ArrayXf data = noise(120, 1);
  const op::TensorView matrix = op::view(data.data(), {10, 12});
  const op::TensorView nchw = op::view(data.data(), {2, 3, 4, 5});
  const op::Value nhwc = op::Value(op::view(data.data(), {2, 4, 5, 3}, {60, 5, 1, 20})).clone();

  CHECK(hints(matrix, op::view(data.data(), {12, 10}, {1, 12})) == "transposed: actual is expected transposed\n");
  CHECK(hints(op::view(data.data(), {9, 9}), op::view(data.data(), {9, 9}, {1, 9})) ==
        "transposed: actual is expected transposed\n");
  CHECK_CONTAINS(hints(matrix, Eigen::Map<const Eigen::MatrixXf>(data.data(), 10, 12)), "transposed");
  CHECK_CONTAINS(hints(nchw, nhwc), "(NCHW to NHWC)");
  CHECK_CONTAINS(hints(nhwc, nchw), "(NHWC to NCHW)");
  CHECK_CONTAINS(hints(nchw, op::view(nhwc.tensor().data<float>(), {2, 3, 4, 5})), "(NCHW to NHWC)");
}

TEST_CASE("a constant factor, a constant offset and zeros are recognised") {
  const Eigen::ArrayXf data = noise(100, 2);

  CHECK(hints(data, data / 255) == "scaled: actual is expected times 0.0039216, that is, divided by 255\n");
  CHECK(hints(data, -data) == "scaled: actual is expected times -1\n");
  CHECK(hints(data, data - 0.5F) == "offset: actual is expected minus 0.5\n");
  CHECK_CONTAINS(hints(data, data * 0), "zeros");
}

TEST_CASE("mismatches at some indices of one axis are pointed out") {
  const Eigen::ArrayXf data = noise(3L * 7 * 16, 3);
  const auto spoiled = [&](const auto& is_wrong) {
    Eigen::ArrayXf copy = data;
    for (Eigen::Index i = 0; i < copy.size(); ++i)
      copy[i] += is_wrong(i / 112, i / 16 % 7) ? data[copy.size() - 1 - i] : 0;
    return hints(op::view(data.data(), {3, 7, 16}), op::view(copy.data(), {3, 7, 16}));
  };

  CHECK(spoiled([](auto, auto token) { return token == 6; }) ==
        "slice: every mismatch is at index 6 (the last) of axis 1\n");
  CHECK(spoiled([](auto, auto token) { return token >= 4; }) ==
        "slice: every mismatch is at indices 4 to 6 (the end) of axis 1\n");
  CHECK(spoiled([](auto, auto token) { return token % 5 == 0; }) ==
        "slice: every mismatch is at indices 0, 5 of axis 1\n");
  CHECK(spoiled([](auto row, auto) { return row == 1; }) == "slice: every mismatch is at index 1 of axis 0\n");
}

TEST_CASE("plain noise gives no hint") {
  std::mt19937_64 random(4);
  int failures = 0;
  for (int round = 0; round < 600; ++round) {
    const op::Shape shape{1 + random() % 4, 1 + random() % 12, 2 + random() % 24};
    const Eigen::ArrayXf expected = noise(shape[0] * shape[1] * shape[2], random());
    const std::array sizes{7e-6F, 1e-5F, 1e-4F, 0.1F, 10.0F};
    const Eigen::ArrayXf actual = expected + sizes[random() % sizes.size()] * noise(expected.size(), random());
    failures += op::all_close(expected, actual) ? 0 : 1;
    CHECK(hints(op::view(expected.data(), shape), op::view(actual.data(), shape)).empty());
  }
  CHECK(failures > 500);
}
