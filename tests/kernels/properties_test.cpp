// Holds the kernels to a scalar oracle. The build runs these tests once for each instruction set.

#include <doctest/doctest.h>

#include <onnxprobe/compare.hpp>
#include <onnxprobe/compare/scan/error_quantile.hpp>
#include <onnxprobe/compare/scan/scan.hpp>

#include "support/numbers.hpp"

namespace op = onnxprobe;
using test::Exact;
using test::NumberFormat;
using test::pick;

namespace {

using Codes = std::vector<std::uint64_t>;

/// Draws the codes of one tensor. Most tensors are ordinary; the others are extreme in one way.
class CodeSource {
 public:
  CodeSource(const NumberFormat& format, std::mt19937_64& random)
      : format_(format), random_(random), style_(pick(random, 8)), rarity_(1ULL << pick(random, 12)) {}

  std::uint64_t next() {
    if (style_ == 0) return random_() & format_.mask();
    if (!format_.is_float()) return (random_() % 201 - (format_.is_signed ? 100 : 0)) & format_.mask();
    const std::uint64_t top = (1ULL << format_.exponent_bits) - 1;
    const std::uint64_t sign = format_.is_signed ? pick(random_, 2) << (format_.bits - 1) : 0;
    if (style_ >= 5 && pick(random_, rarity_) == 0) {
      if (style_ == 5) return sign;
      return sign | top << format_.mantissa_bits() |
             (style_ == 6 || format_.mantissa_bits() == 0 ? 0 : pick(random_, 2));
    }
    const std::uint64_t lowest = style_ == 1 ? 0 : style_ == 2 ? top - 3 : static_cast<std::uint64_t>(format_.bias) - 1;
    const std::uint64_t mantissa = random_() & ((1ULL << format_.mantissa_bits()) - 1);
    const std::uint64_t few_bits = style_ == 1 && rarity_ < 32 ? 7 : ~0ULL;
    return sign | (lowest + pick(random_, 3)) << format_.mantissa_bits() | (mantissa & few_bits);
  }

 private:
  const NumberFormat& format_;
  std::mt19937_64& random_;
  std::uint64_t style_;
  std::uint64_t rarity_;
};

op::Shape random_shape(std::mt19937_64& random) {
  const std::uint64_t style = pick(random, 100);
  if (style == 0) return {257 + pick(random, 40), 257 + pick(random, 40)};
  if (style < 25) return {pick(random, 70)};
  if (style < 40) return {2000 + pick(random, 13000)};
  if (style < 45) return {1 + pick(random, 4), 1020 + pick(random, 9)};
  if (style < 70) return {1 + pick(random, 70), 1 + pick(random, 70)};
  op::Shape shape;
  for (std::uint64_t rank = pick(random, 8); rank > 0; --rank)
    shape.push_back(static_cast<std::int64_t>(1 + pick(random, 4)));
  return shape;
}

std::vector<Exact> values_of(const NumberFormat& format, const Codes& codes) {
  std::vector<Exact> values;
  for (const std::uint64_t code : codes) values.push_back(format.value(code));
  return values;
}

/// Often puts the threshold exactly on one pair's error, or one step to either side of it.
op::Tolerance random_tolerance(const std::vector<Exact>& expected, const std::vector<Exact>& actual,
                               std::mt19937_64& random) {
  const std::array choices{0.0, 0.0, 1e-5, 1e-3, 0.3, 1.0, 1.5, 1e-42, 1e39};
  op::Tolerance tolerance{.atol = choices[pick(random, choices.size())],
                          .rtol = choices[pick(random, choices.size())],
                          .equal_nan = pick(random, 4) != 0,
                          .check_dtype = false};
  if (pick(random, 3) == 0) tolerance.quantile = static_cast<double>(pick(random, 11)) / 10;
  if (expected.empty() || pick(random, 2) == 0) return tolerance;
  const std::size_t i = pick(random, expected.size());
  const Exact error = std::abs(actual[i] - expected[i]);
  const bool by_rtol = pick(random, 2) == 0;
  const Exact edge =
      by_rtol ? (error - *tolerance.atol) / std::abs(expected[i]) : error - *tolerance.rtol * std::abs(expected[i]);
  if (edge > 0 && edge < 1e300L && (!by_rtol || edge < 1e6L)) {
    const std::array<double, 3> targets{0, static_cast<double>(edge), HUGE_VAL};
    (by_rtol ? tolerance.rtol : tolerance.atol) = std::nextafter(targets[1], targets[pick(random, 3)]);
  }
  return tolerance;
}

bool is_near(double got, Exact wanted, double relative) {
  if (wanted > 1.7e308L) return got > 1.6e308;
  return std::abs(got - wanted) <= relative * std::abs(wanted) + 1e-320L;
}

void check_statistics(const op::LeafReport& leaf, const test::OracleResult& wanted) {
  CHECK(leaf.mismatches == wanted.mismatches);
  CHECK(leaf.non_finite_mismatches == wanted.non_finite_mismatches);
  CHECK(leaf.expected.nans == wanted.expected_nans);
  CHECK(leaf.actual.infinities == wanted.actual_infinities);
  CHECK_MESSAGE(is_near(leaf.max_abs, wanted.max_abs, 1.2e-7), leaf.max_abs, " ", wanted.max_abs);
  CHECK_MESSAGE(is_near(leaf.max_rel, wanted.max_rel, 3e-7), leaf.max_rel, " ", wanted.max_rel);
  CHECK_MESSAGE(is_near(leaf.mean_abs, wanted.mean_abs, 5e-5), leaf.mean_abs, " ", wanted.mean_abs);
  CHECK_MESSAGE(is_near(leaf.mse, wanted.mse, 5e-5), leaf.mse, " ", wanted.mse);
  CHECK_MESSAGE(std::abs(leaf.cosine - wanted.cosine) < 1e-4, leaf.cosine, " ", wanted.cosine);
  CHECK(std::ssize(leaf.worst) == std::min<std::int64_t>(5, wanted.mismatches));

  std::int64_t binned = 0;
  for (const op::HistogramBin& bin : leaf.histogram) {
    const auto first =
        std::lower_bound(wanted.errors.begin(), wanted.errors.end(), bin.high == 0 ? 0 : std::max(bin.low, 4e-324));
    const bool closed = bin.high == 0 || std::isinf(bin.high);
    const auto end = closed ? std::upper_bound(first, wanted.errors.end(), bin.high)
                            : std::lower_bound(first, wanted.errors.end(), bin.high);
    CHECK(bin.count == end - first);
    binned += bin.count;
  }
  CHECK(binned == std::ssize(wanted.errors));
  for (const op::ErrorQuantile& quantile : leaf.error_quantiles) {
    std::size_t rank = 1;
    while (static_cast<double>(rank) / static_cast<double>(wanted.errors.size()) < quantile.share) ++rank;
    CHECK(quantile.error == wanted.errors[rank - 1]);
  }
}

void check_case(const NumberFormat& left, const NumberFormat& right, std::mt19937_64& random) {
  const op::Shape shape = random_shape(random);
  CodeSource left_source(left, random);
  CodeSource right_source(right, random);
  const std::uint64_t change_rarity = 1ULL << pick(random, 12);
  const std::uint64_t steps = 1ULL << pick(random, static_cast<std::uint64_t>(left.bits) / 2);
  const bool outliers = pick(random, 3) == 0;
  Codes expected;
  Codes actual;
  for (std::int64_t i = op::view(static_cast<const float*>(nullptr), shape).count(); i > 0; --i) {
    expected.push_back(left_source.next());
    const bool changed = pick(random, change_rarity) == 0;
    const bool related = left.dtype == right.dtype && !(changed && outliers);
    actual.push_back(related ? (expected.back() ^ (changed ? 1 + pick(random, steps) : 0)) & left.mask()
                             : right_source.next());
  }
  const test::StoredCodes e(left, expected, shape, pick(random, 3) == 0, random);
  const test::StoredCodes a(right, actual, shape, pick(random, 3) == 0, random);
  const std::vector<Exact> expected_values = values_of(left, expected);
  const std::vector<Exact> actual_values = values_of(right, actual);
  op::Tolerance tolerance = random_tolerance(expected_values, actual_values, random);
  const bool exact = left.dtype == op::DType::boolean || right.dtype == op::DType::boolean;
  const test::OracleResult wanted =
      test::oracle(expected_values, actual_values, !left.is_float() && !right.is_float(), exact ? 0 : *tolerance.atol,
                   exact ? 0 : *tolerance.rtol, tolerance.equal_nan);
  INFO(op::to_string(left.dtype), " ", op::to_string(right.dtype), " ", op::to_string(shape), " atol ", *tolerance.atol,
       " rtol ", *tolerance.rtol);

  const double matching =
      static_cast<double>(std::ssize(expected) - wanted.mismatches) / static_cast<double>(expected.size());
  const bool passes = wanted.mismatches == 0 ||
                      (tolerance.quantile && wanted.non_finite_mismatches == 0 && matching >= *tolerance.quantile);
  const op::Report report = op::compare(e.view(), a.view(), tolerance,
                                        {.hints = true, .histogram = true, .error_quantiles = {0, 0.5, 0.99, 1}});
  CHECK(report.match() == passes);
  CHECK(op::all_close(e.view(), a.view(), tolerance) == passes);
  check_statistics(report.leaves[0], wanted);

  if (wanted.mismatches == 0 || wanted.non_finite_mismatches > 0) return;
  // The verdict's own count must be the oracle's: this share passes, and the next does not.
  tolerance.quantile = matching;
  CHECK(op::all_close(e.view(), a.view(), tolerance));
  tolerance.quantile = std::nextafter(matching, 1);
  CHECK_FALSE(op::all_close(e.view(), a.view(), tolerance));
  if (exact) return;
  tolerance.quantile = {};
  REQUIRE(report.leaves[0].atol_needed.has_value());
  tolerance.atol = report.leaves[0].atol_needed;
  CHECK(op::all_close(e.view(), a.view(), tolerance));
}

int rounds(int usual) {
  const char* factor = std::getenv("ONNXPROBE_TEST_ROUNDS");
  return factor == nullptr ? usual : usual * std::stoi(factor);
}

/// The least error that this share of the finite pairs does not exceed.
double ranked_error(const std::vector<float>& expected, const std::vector<float>& actual, double share) {
  std::vector<double> errors;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (std::isfinite(expected[i]) && std::isfinite(actual[i]))
      errors.push_back(std::abs(double{actual[i]} - expected[i]));
  }
  const auto at = errors.begin() + std::lround(std::ceil(share * static_cast<double>(errors.size()))) - 1;
  std::nth_element(errors.begin(), at, errors.end());
  return *at;
}

}  // namespace

TEST_CASE("every real dtype agrees with the oracle, in any layout and with any special values") {
  for (const NumberFormat& format : test::number_formats) {
    for (int seed = 0; seed < rounds(format.bits >= 32 && format.is_float() ? 300 : 25); ++seed) {
      CAPTURE(seed);
      std::mt19937_64 random(static_cast<std::uint64_t>(seed) * 32 + static_cast<std::uint64_t>(format.dtype));
      check_case(format, format, random);
    }
  }
}

TEST_CASE("mixed dtypes agree with the oracle") {
  for (int seed = 0; seed < rounds(300); ++seed) {
    CAPTURE(seed);
    std::mt19937_64 random(static_cast<std::uint64_t>(seed));
    const NumberFormat& left = test::number_formats[seed % 3 == 0 ? 0 : pick(random, test::number_formats.size())];
    const NumberFormat& right = test::number_formats[pick(random, test::number_formats.size())];
    // The oracle has no rounding for a float minus a 64-bit integer; an example test covers those.
    const auto is_wide = [](const NumberFormat& format) { return format.bits == 64 && !format.is_float(); };
    if ((is_wide(left) && right.is_float()) || (is_wide(right) && left.is_float())) continue;
    check_case(left, right, random);
  }
}

TEST_CASE("every bit pattern of every float of 16 bits or fewer decodes to its defined value") {
  std::mt19937_64 random(1);
  for (const NumberFormat& format : test::number_formats) {
    if (!format.is_float() || format.bits > 16) continue;
    Codes codes;
    std::vector<float> floats;
    for (std::uint64_t code = 0; code <= format.mask(); ++code) {
      codes.push_back(code);
      floats.push_back(static_cast<float>(format.value(code)));
    }
    const std::vector<double> doubles(floats.begin(), floats.end());
    const test::StoredCodes stored(format, codes, {codes.size()}, false, random);
    const op::Tolerance equal{.atol = 0, .rtol = 0, .check_dtype = false};
    CAPTURE(op::to_string(format.dtype));
    // Against float32 the packet decoders run, and against float64 the scalar ones.
    CHECK(op::all_close(floats, stored.view(), equal));
    CHECK(op::all_close(doubles, stored.view(), equal));
  }
}

TEST_CASE_TEMPLATE("complex numbers agree with the modulus, and part by part where one is not finite", T, float,
                   double) {
  for (int seed = 0; seed < rounds(100); ++seed) {
    CAPTURE(seed);
    std::mt19937_64 random(static_cast<std::uint64_t>(seed));
    std::normal_distribution<T> normal;
    const std::array<T, 3> specials{std::numeric_limits<T>::infinity(), std::numeric_limits<T>::quiet_NaN(), 0};
    const std::array<T, 3> scales{1, std::numeric_limits<T>::max() / 8, std::numeric_limits<T>::min() * 0x1p20F};
    const T scale = scales[pick(random, 3)];
    std::vector<std::complex<T>> expected(pick(random, 3000));
    std::vector<std::complex<T>> actual(expected.size());
    const auto part_matches = [](Exact e, Exact a) {
      return e == a || (std::isnan(e) && std::isnan(a)) || (std::isfinite(e) && std::abs(a - e) <= 0.1L * std::abs(e));
    };
    std::int64_t mismatches = 0;
    for (std::size_t i = 0; i < expected.size(); ++i) {
      expected[i] = std::complex(normal(random), normal(random)) * scale;
      actual[i] = expected[i] + std::complex(normal(random), normal(random)) * (scale / 16);
      if (seed % 2 == 0 && pick(random, 500) == 0) expected[i].real(specials[pick(random, 3)]);
      if (!std::isfinite(expected[i].real())) actual[i].real(specials[pick(random, 3)]);
      const std::complex<Exact> e = expected[i];
      const std::complex<Exact> a = actual[i];
      const bool finite = std::isfinite(std::abs(e) + std::abs(a));
      const bool match = finite ? std::abs(a - e) <= 0.1L * std::abs(e)
                                : part_matches(e.real(), a.real()) && part_matches(e.imag(), a.imag());
      mismatches += match ? 0 : 1;
    }
    const auto view = [](const auto& numbers) { return op::view(numbers.data(), {numbers.size()}); };
    CHECK(op::compare(view(expected), view(actual), {.atol = 0, .rtol = 0.1}).leaves[0].mismatches == mismatches);
    CHECK(op::all_close(view(expected), view(actual), {.atol = 0, .rtol = 0.1}) == (mismatches == 0));
  }
}

TEST_CASE("an error quantile stays exact when few errors can be held at a time") {
  for (int seed = 0; seed < rounds(20); ++seed) {
    std::mt19937_64 random(static_cast<std::uint64_t>(seed));
    const std::vector<double> zeros(20'000);
    std::vector<double> errors(zeros.size());
    const std::uint64_t levels = 2ULL << pick(random, 40);
    for (double& error : errors) error = 1 + static_cast<double>(pick(random, levels)) * 0x1p-50;
    const op::TensorView expected = op::view(zeros.data(), {zeros.size()});
    const op::TensorView actual = op::view(errors.data(), {errors.size()});
    const op::detail::compare::Pairing pairing(expected, actual, {});
    const auto kernels =
        op::detail::compare::choose_kernels<op::detail::compare::every_dtype, op::detail::compare::Work::statistics>(
            op::DType::float64, op::DType::float64);
    const double found = op::detail::compare::QuantileSearch(pairing, kernels, 3).find(0.75, std::ssize(errors));
    std::sort(errors.begin(), errors.end());
    CHECK(found == errors[14'999]);
  }
}

TEST_CASE("an error that float32 rounds to half of the expected value is not taken for exactly that") {
  const std::vector<float> expected(4096, 1);
  // The sample is sure to miss the three, so the bracket's ends are both 0.5.
  std::vector<float> actual(expected.size(), 0.5F);
  std::fill_n(actual.begin() + 1001, 3, std::nextafter(0.5F, 0.0F));
  const op::Report report = op::compare(expected, actual, {}, {.error_quantiles = {0.5, 4094.0 / 4096}});
  CHECK(report.leaves[0].error_quantiles[0].error == 0.5);
  CHECK(report.leaves[0].error_quantiles[1].error == 0.5 + 0x1p-25);
}

TEST_CASE("error quantiles tell apart errors that are equal in float32") {
  for (int seed = 0; seed < rounds(40); ++seed) {
    CAPTURE(seed);
    std::mt19937_64 random(static_cast<std::uint64_t>(seed));
    std::vector<float> expected(1 + pick(random, 30'000));
    std::vector<float> actual(expected.size());
    const std::uint64_t rarity = 1ULL << pick(random, 12);
    // With the largest step, some errors overflow float32.
    const float step = std::array{1.0F, 0x1p-100F, 0x1p126F}[pick(random, 3)];
    for (std::size_t i = 0; i < expected.size(); ++i) {
      actual[i] = step * static_cast<float>(pick(random, 3));
      expected[i] = seed % 2 == 0 ? -actual[i] : 0;
      if (pick(random, rarity) == 0) expected[i] = step * 0x1p-30F * (static_cast<float>(pick(random, 9)) - 4);
      if (i > 0 && seed % 3 == 0 && pick(random, 100) == 0) actual[i] = HUGE_VALF;
    }
    const double first = static_cast<double>(1 + pick(random, 64)) / 64;
    const op::Report report = op::compare(expected, actual, {}, {.error_quantiles = {first, 0.5, 1}});
    for (const op::ErrorQuantile& quantile : report.leaves[0].error_quantiles)
      CHECK(quantile.error == ranked_error(expected, actual, quantile.share));
  }
}

TEST_CASE("the median takes no pass beside that of the statistics, also where neighbours have like errors") {
  namespace inner = op::detail::compare;
  for (const std::size_t alike : {1U, 8U, 1000U}) {
    CAPTURE(alike);
    std::mt19937_64 random(alike);
    // The last tile holds one pair, which must not count for more in the sample than any other.
    const std::vector<float> expected(8 * 65'536 + 1, 1);
    std::vector<float> actual(expected.size());
    for (std::size_t i = 0; i < actual.size(); ++i)
      actual[i] = i % alike == 0 ? 1 + static_cast<float>(pick(random, 1U << 20U)) * 0x1p-23F : actual[i - 1];
    actual.back() = 1;
    const op::TensorView left = op::view(expected.data(), {expected.size()});
    const op::TensorView right = op::view(actual.data(), {actual.size()});
    const inner::Pairing pairing(left, right, {.atol = 1});
    inner::Kernels kernels =
        inner::choose_kernels<inner::every_dtype, inner::Work::statistics>(op::DType::float32, op::DType::float32);
    kernels.count_errors = [](const inner::Block&, std::int64_t, inner::Bracket&) { FAIL("a second pass"); };
    inner::QuantileSearch search(pairing, kernels, 40'000);
    CHECK(inner::Scan(pairing, kernels, inner::Work::statistics, search.lend_first_pass(0.5)).run(1).mismatches == 0);
    CHECK(search.find(0.5, left.count()) == ranked_error(expected, actual, 0.5));
  }
}

TEST_CASE("asking for a quantile changes no statistic, on any number of threads") {
  const Eigen::ArrayXf expected = Eigen::ArrayXf::Random(10'000);
  const Eigen::ArrayXf actual = expected * 1.000001F;
  const op::LeafReport plain = op::compare(expected, actual).leaves[0];
  for (const unsigned threads : {1U, 2U}) {
    const op::LeafReport leaf =
        op::compare(expected, actual, {}, {.threads = threads, .error_quantiles = {0.5}}).leaves[0];
    CHECK(leaf.mean_abs == plain.mean_abs);
    CHECK(leaf.mse == plain.mse);
  }
}

TEST_CASE_TEMPLATE("the KL divergence holds for logits at any distance below the largest", T, float, double) {
  using Logits = Eigen::ArrayX<T>;
  constexpr Eigen::Index length = 64;
  // The divergence is a ratio of two sums, and each addition may be off by half a unit in the last place.
  constexpr double rounding_of_sums = length * double{std::numeric_limits<T>::epsilon()};
  const auto log_softmax = [](const Logits& logits) {
    const Eigen::ArrayX<long double> exact = logits.template cast<long double>();
    return (exact - std::log(exact.exp().sum())).eval();
  };
  for (int step = 0; step < 900; ++step) {
    Logits expected = Logits::Constant(length, -0.11F * static_cast<float>(step));
    expected(step % length) = 0;
    const Logits actual = expected.reverse() / 2 + Logits::LinSpaced(length, 0, 1);
    const auto wanted =
        static_cast<double>((log_softmax(expected).exp() * (log_softmax(expected) - log_softmax(actual))).sum());
    const op::Report report =
        op::compare(op::view(expected.data(), {length}), op::view(actual.data(), {length}), {.max_kl = 1e9});
    CHECK(*report.leaves.at(0).quality->kl == doctest::Approx(wanted).epsilon(rounding_of_sums));
  }
}
