#pragma once

// The sums behind the figures of quality, for a row and for a leaf. They can be added up over several calls.

#include <cmath>
#include <cstdint>
#include <memory>
#include <onnxprobe/compare/report.hpp>
#include <onnxprobe/compare/tolerance.hpp>
#include <onnxprobe/core/floats.hpp>
#include <onnxprobe/core/wide_sum.hpp>
#include <optional>

namespace onnxprobe::detail::compare {

/// Over the pairs in which both elements are finite.
struct PairSums {
  WideSum expected_squares;
  WideSum actual_squares;
  WideSum products;
  WideSum error_squares;
  WideSum errors;
  double largest_error = 0;
  double largest_relative_error = 0;
};

/// The terms of two softmaxes, each relative to its largest element so far.
struct SoftmaxSums {
  double expected_top = -infinity;
  double actual_top = -infinity;
  double expected_total = 0;
  double actual_total = 0;
  /// Of exp(x) (x - y), where x and y are the expected and the actual element less their tops.
  double weighted_gaps = 0;

  void add(const SoftmaxSums& other) {
    const double expected = std::max(expected_top, other.expected_top);
    const double actual = std::max(actual_top, other.actual_top);
    SoftmaxSums sum{expected, actual};
    for (const SoftmaxSums* part : {static_cast<const SoftmaxSums*>(this), &other}) {
      if (part->expected_total == 0) continue;
      const double weight = std::exp(part->expected_top - expected);
      const double shift = (part->expected_top - expected) - (part->actual_top - actual);
      sum.expected_total += weight * part->expected_total;
      sum.actual_total += std::exp(part->actual_top - actual) * part->actual_total;
      if (weight > 0) sum.weighted_gaps += weight * (part->weighted_gaps + shift * part->expected_total);
    }
    *this = sum;
  }

  [[nodiscard]] double divergence() const {
    if (expected_total == 0) return 0;
    const double nats = weighted_gaps / expected_total + std::log(actual_total / expected_total);
    return is_at_most(nats, 0) ? 0 : nats;
  }
};

struct RowSums : PairSums {
  double expected_top = -infinity;
  double actual_top = -infinity;
  /// The expected element at the place of the largest actual one.
  double expected_at_actual_top = -infinity;
  SoftmaxSums softmax;
  /// Set for a row that holds probabilities already.
  std::optional<double> divergence_as_given;
  std::int64_t masks = 0;
  /// NaNs, and infinities that the other side lacks.
  std::int64_t non_finite = 0;
};

struct QualitySums : PairSums {
  std::int64_t count = 0;
  std::int64_t rows = 0;
  std::int64_t agreeing_rows = 0;
  std::int64_t masks = 0;
  std::int64_t non_finite = 0;
  double least_cosine = 1;
  double divergences = 0;

  void add(const RowSums& row) {
    add_pairs(row);
    ++rows;
    agreeing_rows += row.expected_at_actual_top == row.expected_top ? 1 : 0;
    masks += row.masks;
    non_finite += row.non_finite;
    if (row.error_squares.mantissa > 0)
      least_cosine = std::min(least_cosine, cosine_of(row.products, row.expected_squares, row.actual_squares));
    divergences += row.divergence_as_given ? *row.divergence_as_given : row.softmax.divergence();
  }

  void add(const QualitySums& other) {
    add_pairs(other);
    count += other.count;
    rows += other.rows;
    agreeing_rows += other.agreeing_rows;
    masks += other.masks;
    non_finite += other.non_finite;
    least_cosine = std::min(least_cosine, other.least_cosine);
    divergences += other.divergences;
  }

  [[nodiscard]] Quality figures(bool with_kl) const {
    const double per_row = rows > 0 ? 1 / static_cast<double>(rows) : 0;
    return {.snr_db = error_squares.mantissa == 0 ? infinity : 10 * (expected_squares.log10() - error_squares.log10()),
            .row_cosine = least_cosine,
            .top1 = rows > 0 ? static_cast<double>(agreeing_rows) / static_cast<double>(rows) : 1,
            .kl = with_kl ? std::optional(divergences * per_row) : std::nullopt};
  }

 private:
  void add_pairs(const PairSums& other) {
    expected_squares.add(other.expected_squares);
    actual_squares.add(other.actual_squares);
    products.add(other.products);
    error_squares.add(other.error_squares);
    errors.add(other.errors);
    largest_error = std::max(largest_error, other.largest_error);
    largest_relative_error = std::max(largest_relative_error, other.largest_relative_error);
  }
};

/// Why the figures fail the gates; empty if they pass.
ONNXPROBE_DETAIL_COLD inline std::string gate_failure(const QualitySums& sums, const Quality& quality,
                                                      const Tolerance& gates) {
  if (sums.non_finite > 0)
    return concat("no gate excuses a NaN or a stray infinity, and ", sums.non_finite, " of ", sums.count,
                  " pairs have one");
  std::string text;
  const auto hold = [&](const char* name, double figure, Gate gate, bool is_least) {
    if (!gate || (is_least ? is_at_most(*gate, figure) : is_at_most(figure, *gate))) return;
    append(text, text.empty() ? "" : "; ", name, " is ", figure, is_least ? ", below " : ", above ", *gate);
  };
  hold("the SNR in dB", quality.snr_db, gates.min_snr, true);
  hold("the worst row's cosine", quality.row_cosine, gates.min_cosine, true);
  hold("the top-1 agreement", quality.top1, gates.min_top1, true);
  hold("the KL divergence", quality.kl.value_or(0), gates.max_kl, false);
  return text;
}

/// Fills in the leaf's figures and statistics, but not its verdict.
inline void fill_quality(const QualitySums& sums, const Tolerance& gates, bool with_kl, LeafReport& leaf) {
  const auto finite = static_cast<double>(std::max<std::int64_t>(sums.count - sums.masks - sums.non_finite, 1));
  leaf.quality = sums.figures(with_kl);
  leaf.quality->gate_failure = gate_failure(sums, *leaf.quality, gates);
  leaf.quality->sums = std::make_shared<const QualitySums>(sums);
  leaf.count = sums.count;
  leaf.expected.infinities = leaf.actual.infinities = sums.masks;
  leaf.max_abs = sums.largest_error;
  leaf.max_rel = sums.largest_relative_error;
  leaf.mean_abs = sums.errors.over(finite);
  leaf.mse = sums.error_squares.over(finite);
  leaf.cosine =
      sums.error_squares.mantissa == 0 ? 1 : cosine_of(sums.products, sums.expected_squares, sums.actual_squares);
}

}  // namespace onnxprobe::detail::compare
