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
