#include <onnxprobe/adapters/doctest.hpp>
#include <onnxprobe/compare.hpp>
#include <random>

#include "support/errors.hpp"

namespace op = onnxprobe;

namespace {

/// The definitions, row by row in long double.
op::Quality plain_quality(const Eigen::MatrixXd& expected, const Eigen::MatrixXd& actual) {
  long double signal = 0, noise = 0, cosine = 1, agreeing = 0, divergence = 0;
  for (Eigen::Index row = 0; row < expected.rows(); ++row) {
    std::vector<std::pair<long double, long double>> pairs;
    for (Eigen::Index i = 0; i < expected.cols(); ++i) {
      if (std::isfinite(expected(row, i))) pairs.emplace_back(expected(row, i), actual(row, i));
    }
    const long double top = std::ranges::max(pairs, {}, [](const auto& pair) { return pair.first; }).first;
    const auto chosen = *std::ranges::max_element(pairs, {}, [](const auto& pair) { return pair.second; });
    long double left = 0, right = 0, product = 0, left_total = 0, right_total = 0;
    for (const auto& [e, a] : pairs) {
      left += e * e;
      right += a * a;
      product += e * a;
      noise += (a - e) * (a - e);
      left_total += std::exp(e - top);
      right_total += std::exp(a - chosen.second);
    }
    for (const auto& [e, a] : pairs)
      divergence += std::exp(e - top) / left_total *
                    ((e - top - std::log(left_total)) - (a - chosen.second - std::log(right_total)));
    signal += left;
    cosine = std::min(cosine, product / std::sqrt(left * right));
    agreeing += chosen.first == top ? 1 : 0;
  }
  const auto rows = static_cast<long double>(expected.rows());
  return {static_cast<double>(10 * std::log10(signal / noise)), static_cast<double>(cosine),
          static_cast<double>(agreeing / rows), static_cast<double>(divergence / rows)};
}

template <class T>
void check_figures_of(const Eigen::MatrixXd& exact, const Eigen::MatrixXd& noisy, bool is_row_major) {
  const Eigen::MatrixX<T> expected = exact.array().cast<T>();
  const Eigen::MatrixX<T> columns = noisy.array().cast<T>();
  const Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> rows = columns;
  const op::Quality wanted = plain_quality(expected.template cast<double>(), columns.template cast<double>());
  const op::LeafReport leaf = op::compare(is_row_major ? op::Value(expected).clone() : op::Value(expected),
                                          is_row_major ? op::Value(rows) : op::Value(columns), {.max_kl = 1e300})
                                  .leaves.at(0);
  REQUIRE(leaf.match());
  CHECK(std::abs(leaf.quality->snr_db - wanted.snr_db) <= 1e-4 * std::abs(wanted.snr_db));
  CHECK(std::abs(leaf.quality->row_cosine - wanted.row_cosine) <= 1e-6);
  CHECK(leaf.quality->top1 == doctest::Approx(wanted.top1));
  CHECK(std::abs(*leaf.quality->kl - *wanted.kl) <= std::max(1e-6, 1e-4 * *wanted.kl));
  const op::LeafReport plain = op::compare(expected, columns).leaves.at(0);
  for (const auto figure : {&op::LeafReport::max_abs, &op::LeafReport::max_rel, &op::LeafReport::mean_abs,
                            &op::LeafReport::mse, &op::LeafReport::cosine})
    CHECK((leaf.*figure == plain.*figure || std::abs(leaf.*figure - plain.*figure) <= 1e-4 * std::abs(plain.*figure)));
}

}  // namespace

TEST_CASE("the figures of quality are those of a plain computation, in any dtype and layout") {
  std::mt19937 random(7);
  std::normal_distribution<double> normal;
  for (int round = 0; round < 36; ++round) {
    const Eigen::Index length = std::array{5, 16, 101, 1024, 2500, 33}[static_cast<std::size_t>(round % 6)];
    const double noise = std::array{0.02, 0.3, 5.0}[random() % 3];
    Eigen::MatrixXd exact = Eigen::MatrixXd::NullaryExpr(2 + static_cast<Eigen::Index>(random() % 18), length,
                                                         [&] { return 3 * normal(random); });
    Eigen::MatrixXd noisy =
        exact.unaryExpr([&](double value) { return value + noise * normal(random) + (round % 5 == 0 ? 60 : 0); });
    if (round % 4 == 0) exact(1, 2) = noisy(1, 2) = -HUGE_VAL;
    INFO("round ", round);
    const bool is_row_major = random() % 2 == 0;
    check_figures_of<float>(exact, noisy, is_row_major);
    if (round % 3 == 0) check_figures_of<Eigen::half>(exact, noisy, is_row_major);
    if (round % 3 == 1) check_figures_of<Eigen::bfloat16>(exact, noisy, is_row_major);
    if (round % 3 == 2) check_figures_of<double>(exact, noisy, is_row_major);
    if (round < 3) {
      check_figures_of<float>(exact * 1e30, noisy * 1e30, is_row_major);
      check_figures_of<float>(exact * 1e-30, noisy * 1e-30, is_row_major);
      check_figures_of<double>(exact * 1e200, noisy * 1e200, is_row_major);
    }
  }
}

TEST_CASE("a gate replaces the elementwise rule, unless a tolerance is given too") {
  const Eigen::Vector2f expected(3, 4);
  const Eigen::Vector2f actual(3, 4.5F);  // 25 over 0.25 is 20 dB
  ONNXPROBE_CHECK_CLOSE(expected, actual, {.min_snr = 19.9, .min_top1 = 1});
  CHECK_FALSE(op::all_close(expected, actual, {.min_snr = 20.1}));
  CHECK_FALSE(op::all_close(expected, actual, {.atol = 0.1, .min_snr = 19.9}));
  CHECK_FALSE(op::compare(expected, actual, {.atol = 1, .min_snr = 20.1}).match());
  CHECK_CONTAINS(op::to_string(op::compare(expected, actual, {.min_snr = 21})), "the SNR in dB is 20, below 21");
  const op::Report per_leaf = op::compare(op::dict(op::kw("a", expected), op::kw("b", expected)),
                                          op::dict(op::kw("a", actual), op::kw("b", actual)), {},
                                          {.per_leaf = {{.pattern = "a", .min_cosine = 0.99}}});
  CHECK((per_leaf.leaves[0].match() && !per_leaf.leaves[1].match()));
}

TEST_CASE("no gate lets through what it cannot judge") {
  const Eigen::Vector3f with_nan(1, 2, NAN);
  CHECK_FALSE(op::all_close(with_nan, with_nan, {.min_top1 = 0}));
  CHECK_FALSE(op::compare(Eigen::Vector3f(1, 2, 3), Eigen::Vector3f(1, 2, HUGE_VALF), {.min_top1 = 0}).match());
  CHECK_FALSE(op::all_close(Eigen::Vector2i(1000, 7), Eigen::Vector2i(1000, 8), {.min_snr = 10}));
  const Eigen::MatrixXf column = Eigen::MatrixXf::Ones(4, 1);
  CHECK_FALSE(op::all_close(column, 5 * column, {.min_cosine = 0.9, .min_top1 = 1, .max_kl = 0}));
  for (const op::Tolerance& wrong :
       {op::Tolerance{.min_snr = NAN}, {.min_cosine = 1.5}, {.min_top1 = 90}, {.max_kl = -1}})
    CHECK(test::error_of([&] { return op::all_close(column, column, wrong); }).code == "bad_tolerance");
}

TEST_CASE("rows that hold probabilities are not put through a second softmax") {
  const auto kl_of = [](const std::vector<double>& expected, const std::vector<double>& actual) {
    return *op::compare(expected, actual, {.max_kl = 1e9}).leaves[0].quality->kl;
  };
  // 0.7 ln(0.7 / 0.1) + 0.1 ln(0.1 / 0.7)
  CHECK(kl_of({0.7, 0.2, 0.1}, {0.1, 0.2, 0.7}) == doctest::Approx(0.6 * std::log(7.0)));
  CHECK(kl_of({0.7, 0.2, 0.1}, {0.7, 0.2, 0.1}) == 0);
  CHECK(kl_of({0.7, 0.2, 0.1}, {1.4, 0.4, 0.2}) > 0.3);
  CHECK(kl_of({1 - 1e-9, 1e-9}, {1, 0}) < 1e-6);
  // Logits that add up to 1, but are no distribution, still have a softmax that a shift leaves as it is.
  CHECK(kl_of({0.9, 0.6, -0.5}, {1.9, 1.6, 0.5}) < 1e-12);
}
