#include <doctest/doctest.h>

#include <map>
#include <onnxprobe/compare.hpp>
#include <random>

#include "support/errors.hpp"

namespace op = onnxprobe;

namespace {

template <class T>
concept TakesPositionalTolerance = requires { T{1e-3, 0.99}; };
static_assert(!TakesPositionalTolerance<op::Tolerance>);

using Float32s = std::vector<float>;
using Int64s = std::vector<std::int64_t>;

op::Problem problem_of(const op::Value& expected, const op::Value& actual, const op::Tolerance& tolerance = {}) {
  const op::Report report = op::compare(expected, actual, tolerance);
  CHECK(op::all_close(expected, actual, tolerance) == report.match());
  return report.leaves.back().problem;
}

}  // namespace

TEST_CASE_TEMPLATE("one wrong element is seen at any place of a small tensor, and none beyond its end", T, float,
                   double) {
  for (std::size_t count = 1; count <= 40; ++count) {
    const std::vector<T> expected(count + 1, 1);
    for (std::size_t wrong = 0; wrong <= count; ++wrong) {
      std::vector<T> actual = expected;
      actual[wrong] = 2;
      REQUIRE(op::all_close(op::view(expected.data(), {count}), op::view(actual.data(), {count})) == (wrong == count));
    }
  }
  const std::vector<T> same_bytes{1, 2, 3, 4};
  CHECK_FALSE(op::all_close(op::view(same_bytes.data(), {2, 2}), op::view(same_bytes.data(), {2, 2}, {1, 2})));
}

TEST_CASE_TEMPLATE("integers that differ only after many equal ones are counted", T, std::int32_t, std::uint64_t) {
  const std::vector<T> expected(10'000, std::numeric_limits<T>::max());
  std::vector<T> actual = expected;
  actual[5'000] -= 3;
  actual[9'999] -= 1;
  const op::LeafReport leaf = op::compare(expected, actual).leaves[0];
  CHECK(leaf.mismatches == 2);
  CHECK(leaf.max_abs == 3);
  CHECK(leaf.mse == doctest::Approx(10.0 / 10'000));
}

TEST_CASE("the design's comparison calls work as written") {
  const Eigen::MatrixXf expected = Eigen::MatrixXf::Ones(10, 20);
  Eigen::MatrixXf actual = expected;
  actual(3, 4) = 1.5F;

  CHECK_FALSE(op::all_close(expected, actual, {.atol = 1e-4, .rtol = 1e-3}));
  const op::Report r = op::compare(expected, actual, {.atol = 1e-2, .quantile = 0.99});
  CHECK(r.match());
  CHECK(r.leaves[0].mismatches == 1);
  CHECK(r.leaves[0].max_abs == 0.5);
  try {
    op::assert_all_close(expected, actual, {}, "decoder step 3");
    FAIL("no Mismatch was thrown");
  } catch (const op::Mismatch& mismatch) {
    CHECK_CONTAINS(mismatch.what(), "decoder step 3");
    CHECK(mismatch.report().leaves[0].worst[0].index == op::Shape{3, 4});
  }
}

TEST_CASE("a NaN is reported at its path however loose the tolerance") {
  using Outputs = std::map<std::string, Float32s>;
  const auto report = op::compare(Outputs{{"logits", {1, 2}}}, Outputs{{"logits", {1, std::nanf("")}}},
                                  {.atol = 1e9, .rtol = 1e9, .quantile = 0});

  CHECK_FALSE(report.match());
  CHECK(report.leaves[0].path.str() == "logits");
  CHECK(report.leaves[0].mismatches == 1);
  CHECK_FALSE(report.leaves[0].atol_needed.has_value());
}

TEST_CASE("the atol that is needed suffices where the error overflows or rounds") {
  const std::vector<double> expected{-0x1.8p1023};
  const std::vector<double> actual{0x1.8p1023};
  // The error is twice the magnitude, and rtol allows one and a half times.
  const op::LeafReport huge = op::compare(expected, actual, {.rtol = 1.5}).leaves[0];
  CHECK(huge.atol_needed.value() == doctest::Approx(0x1.8p1022));
  CHECK(op::all_close(expected, actual, {.atol = huge.atol_needed, .rtol = 1.5}));

  const Int64s low{-1685648419435511987};
  const Int64s high{6693683134975604751};
  const op::LeafReport wide = op::compare(low, high, {.rtol = 1.5}).leaves[0];
  CHECK(wide.atol_needed.value() == doctest::Approx(5.850858925257849e18));
  CHECK(op::all_close(low, high, {.atol = wide.atol_needed, .rtol = 1.5}));
}

TEST_CASE("containers of one family are interchangeable, and key order does not matter") {
  const Float32s x{1};
  const op::Tensor array(x, {1}, op::TensorKind::array);

  CHECK(problem_of(op::list(x, op::none), op::tuple(array, op::none)) == op::Problem::none);
  CHECK(problem_of(op::dict(op::kw("a", x), op::kw("b", 1)), op::Value::object("Out", {{"b", 1}, {"a", x}})) ==
        op::Problem::none);
  CHECK(problem_of(op::list(), op::tuple()) == op::Problem::none);
  CHECK(problem_of(op::list(), op::dict()) == op::Problem::kind);
  CHECK(problem_of(op::none, op::list()) == op::Problem::kind);
  CHECK(problem_of(op::list(x), x) == op::Problem::kind);
  CHECK(problem_of(op::list(x, x), op::list(x)) == op::Problem::missing);
  CHECK(problem_of(op::list(), op::list(op::list())) == op::Problem::unexpected);
  CHECK(problem_of(op::dict(op::kw(1, x)), op::dict(op::kw("1", x))) == op::Problem::unexpected);
}

TEST_CASE("a number meets a 0-d tensor of its kind, and nothing is broadcast") {
  const op::Tensor scalar(Float32s{2.5F}, {});

  CHECK(problem_of(2.5, scalar) == op::Problem::none);
  CHECK(problem_of(2, scalar) == op::Problem::dtype);
  CHECK(problem_of(2.5, Float32s{2.5F}) == op::Problem::shape);
  CHECK(problem_of(Float32s{}, Float32s{}) == op::Problem::none);
  CHECK(problem_of("2.5", 2.5, {.check_dtype = false}) == op::Problem::dtype);
  CHECK(problem_of(op::list("a"), op::list("b"), {.atol = 9}) == op::Problem::values);
}

TEST_CASE("the default tolerance follows the dtype, and the looser of two") {
  const auto one_and = [](float value, op::DType dtype) { return op::cast(op::Tensor(Float32s{value}, {1}), dtype); };
  const op::Tolerance mixed{.check_dtype = false};

  CHECK(op::all_close(Float32s{1}, Float32s{1.000019F}));
  CHECK_FALSE(op::all_close(Float32s{1}, Float32s{1.000021F}));
  CHECK(op::all_close(Float32s{1.0019F}, one_and(1, op::DType::float16), mixed));
  CHECK_FALSE(op::all_close(Float32s{1.0021F}, one_and(1, op::DType::float16), mixed));
  CHECK(op::all_close(Float32s{1.019F}, one_and(1, op::DType::bfloat16), mixed));
  CHECK(problem_of(Float32s{1}, one_and(1, op::DType::float16)) == op::Problem::dtype);
  CHECK_FALSE(op::all_close(Int64s{128001}, Int64s{128002}));
}

TEST_CASE("a tolerance that lets unequal integers pass is warned of") {
  const op::Report report = op::compare(Int64s{128001}, Int64s{128002}, {.rtol = 1e-3});

  CHECK(report.match());
  CHECK_CONTAINS(op::to_string(report), "warning: integers that differ by up to 1 pass");
}

TEST_CASE("64-bit integers subtract exactly, against floats too") {
  const Int64s odd{(1LL << 53) + 1};
  const op::Tolerance exact{.atol = 0.5, .rtol = 0, .check_dtype = false};

  CHECK(op::compare(odd, std::vector{0x1p53}, exact).leaves[0].max_abs == 1);
  CHECK_FALSE(op::all_close(std::vector{0x1p53}, odd, exact));
  CHECK_FALSE(op::all_close(Int64s{-1}, std::vector{~std::uint64_t{0}}, exact));
  CHECK_FALSE(op::all_close(Int64s{0}, odd, {.atol = 0x1p53}));
  CHECK(op::all_close(Int64s{1}, odd, {.atol = 0x1p53}));
}

TEST_CASE("the threshold rounds its product before the sum") {
  // The product is 1 + 2^-26 + 2^-54, which rounds down. Fused, the sum would round up to the error.
  const std::vector expected{1 + 0x1p-27};
  const std::vector actual{-(0x1p-27 + 0x1p-52)};

  CHECK_FALSE(op::all_close(expected, actual, {.atol = 0x1p-53, .rtol = 1 + 0x1p-27}));
}

TEST_CASE("a bad tolerance is an error even when nothing is compared") {
  const auto error = [](const op::Tolerance& tolerance) {
    return test::error_of([&] { return op::all_close(op::list(), op::list(), tolerance); });
  };

  CHECK(error({.atol = -1}).code == "bad_tolerance");
  CHECK(error({.rtol = std::nan("")}).code == "bad_tolerance");
  CHECK_CONTAINS(error({.quantile = 99}).remedy, "0.99");
}

TEST_CASE("a leaf takes the tolerance of the last pattern that covers it") {
  const auto tree = [](float value) {
    return op::dict(op::kw("logits", Float32s{value}), op::kw("past", op::list(Float32s{value}, Float32s{value})));
  };
  const auto verdicts = [&](std::vector<op::LeafTolerance> per_leaf) {
    std::string text;
    for (const auto& leaf : op::compare(tree(1), tree(2), {}, {.per_leaf = std::move(per_leaf)}).leaves)
      text += leaf.match() ? 'y' : 'n';
    return text;
  };

  CHECK(verdicts({{.pattern = "logits", .atol = 1}}) == "ynn");
  CHECK(verdicts({{.pattern = "past", .atol = 1}}) == "nyy");
  CHECK(verdicts({{.pattern = "past[1]", .atol = 1}}) == "nny");
  CHECK(verdicts({{.pattern = "*", .atol = 1}, {.pattern = "p?st.0", .atol = 0}}) == "yny");
  const op::ErrorInfo error = test::error_of([&] { return verdicts({{.pattern = "logit", .atol = 1}}); });
  CHECK(error.code == "unmatched_pattern");
  CHECK_CONTAINS(error.remedy, "logits, past[0], past[1]");
}

TEST_CASE("threads change no figure") {
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  const Eigen::ArrayXf period = Eigen::ArrayXf::NullaryExpr(70'001, [&] { return normal(random); });
  const op::TensorView expected = op::view(period.data(), {50, 60'000}, {3, 1});
  const op::TensorView actual = op::view(period.data(), {50, 60'000}, {5, 1});
  const op::LeafReport one = op::compare(expected, actual, {.atol = 4}).leaves[0];
  const op::LeafReport many = op::compare(expected, actual, {.atol = 4}, {.threads = 3}).leaves[0];

  REQUIRE(one.mismatches > 0);
  CHECK(std::tie(one.mismatches, one.max_abs, one.mse, one.cosine, one.atol_needed, one.worst[4].index) ==
        std::tie(many.mismatches, many.max_abs, many.mse, many.cosine, many.atol_needed, many.worst[4].index));
  CHECK_FALSE(op::all_close(expected, actual, {.atol = 4}, {.threads = 3}));
  CHECK(op::all_close(expected, actual, {.atol = 4, .quantile = 0.99}, {.threads = 0}));
}

#ifdef __OPTIMIZE__
TEST_CASE("counts and sums stay right past 2^31 elements") {
  const std::int64_t rows = (1 << 15) + 1;
  const Float32s expected(1 << 16, 1);
  Float32s actual(1 << 16, 1.1F);
  actual[7] = 1;
  const auto repeated = [&](const Float32s& row) { return op::view(row.data(), {rows, row.size()}, {0, 1}); };
  const op::LeafReport leaf = op::compare(repeated(expected), repeated(actual), {}, {.threads = 2}).leaves[0];

  CHECK(leaf.count == rows << 16);
  CHECK(leaf.mismatches == rows * 65535);
  CHECK(leaf.mean_abs / (double{1.1F} - 1) == doctest::Approx(65535.0 / 65536).epsilon(1e-5));
}
#endif
