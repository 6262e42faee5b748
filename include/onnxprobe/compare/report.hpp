#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <onnxprobe/core/dtype.hpp>
#include <onnxprobe/core/path.hpp>
#include <onnxprobe/core/shape.hpp>
#include <onnxprobe/core/text_options.hpp>
#include <optional>
#include <string>
#include <vector>

namespace onnxprobe {

namespace detail::compare {
struct QualitySums;
}  // namespace detail::compare

/// Why a leaf fails. For all but `values`, its elements were not compared. `items` is the problem of a set.
enum class Problem : std::uint8_t { none, values, shape, dtype, kind, missing, unexpected, items };

inline std::string to_string(Problem problem) {
  constexpr std::array names{"none", "values", "shape", "dtype", "kind", "missing", "unexpected", "items"};
  return names[static_cast<std::size_t>(problem)];
}

/// What one side holds at a leaf.
struct LeafSide {
  /// "float32[2,8]" for a tensor, else such as "None" or "a list of 3 items"; empty if the side has no such leaf.
  std::string type = {};
  /// Set for tensors, numbers and strings.
  std::optional<DType> dtype = {};
  Shape shape = {};
  std::int64_t nans = 0;
  std::int64_t infinities = 0;
};

/// An element that does not match. Values are text, because no one number type holds every dtype exactly.
struct WorstElement {
  Shape index = {};
  std::string expected = {};
  std::string actual = {};
  double error = 0;
  double allowed = 0;
};

/// A likely cause of a failure.
struct Hint {
  /// Such as "transposed", "reversed" or "affine". The manual lists them all.
  std::string code = {};
  std::string message = {};
};

/// The least error that a share of the pairs does not exceed.
struct ErrorQuantile {
  double share = 0;
  /// The smallest absolute error that this share of the finite pairs does not exceed.
  double error = 0;
};

/// The finite pairs whose absolute error is at least `low` and below `high`. Equal pairs have a bin from 0 to 0.
struct HistogramBin {
  double low = 0;
  double high = 0;
  std::int64_t count = 0;
};

/// How far rounding alone moves a model's output. `check` and `locate` measure it; `compare` has no model, and cannot.
struct RoundingFloor {
  /// The root mean square of that movement.
  double rms = 0;
  /// The error as a multiple of the floor: the largest among the whole tensor, its slices and its elements.
  double multiple = 0;
  /// Whether the multiple is small enough to be rounding.
  bool explains_error = false;
  /// Whether the verdict is the floor's, and not a tolerance's.
  bool decides = false;
  /// If it explains the error: a tolerance for a test, to be used with an `rtol` of 0.
  std::optional<double> atol = {};
  /// The coarsest dtype whose rounding is part of the floor.
  DType dtype = DType::float32;
  /// It explains the error only by being so large that a broken model would pass too.
  bool is_too_large = false;
};

/// Figures over the rows along a leaf's last axis. Equal infinities are masks, and count for nothing.
struct Quality {
  /// The power of the expected values over that of the errors, in decibels.
  double snr_db = 0;
  /// The cosine similarity of the row in which it is least.
  double row_cosine = 0;
  /// The share of rows whose largest actual element, the first if there are several, is a largest expected one.
  double top1 = 0;
  /// The rows' mean of KL(softmax expected, softmax actual), in nats. A row whose expected values are probabilities
  /// already is taken as it is. `compare` measures it only for `max_kl`.
  std::optional<double> kl = {};
  /// Why the gates fail, such as "SNR 16.7 dB is below 20"; empty if they pass.
  std::string gate_failure = {};
  /// For the library's own use: what a leaf's figures were made from, so that calls can be pooled.
  std::shared_ptr<const detail::compare::QualitySums> sums = {};
};

/// An item of a set that has no partner. It is missing, extra, or, with both indices, changed.
struct UnpairedItem {
  /// Its index on each side, up to the items' axis.
  std::optional<Shape> expected = {};
  std::optional<Shape> actual = {};
  /// Such as "labels 3 became 5".
  std::string values = {};
};

/// How the items of an ItemSet pair. Its leaves then compare the pairs, in the actual side's order.
struct SetReport {
  std::vector<Path> paths = {};
  std::size_t axis = 0;
  /// The items on each side, and the pairs.
  std::int64_t expected_count = 0;
  std::int64_t actual_count = 0;
  std::int64_t matched = 0;
  double min_matched = 1;
  std::vector<UnpairedItem> unpaired = {};
  /// Why the items could not be paired at all; empty if they could.
  std::string obstacle = {};

  [[nodiscard]] bool has_leaf(const Path& path) const {
    for (const Path& own : paths) {
      if (own == path) return true;
    }
    return false;
  }
};

/// The comparison of one leaf. Errors and sums cover the pairs in which both elements are finite.
struct LeafReport {
  Path path = {};
  Problem problem = Problem::none;
  LeafSide expected = {};
  LeafSide actual = {};

  /// The tolerance that applied, defaults filled in.
  double atol = 0;
  double rtol = 0;
  std::optional<double> quantile = {};

  /// The pairs that were compared.
  std::int64_t count = 0;
  /// Counted even when a quantile lets the leaf pass.
  std::int64_t mismatches = 0;
  /// The mismatches that no tolerance mends: those with a NaN or an infinity.
  std::int64_t non_finite_mismatches = 0;
  double max_abs = 0;
  /// The largest error divided by `|expected|`, where that is not 0.
  double max_rel = 0;
  double mean_abs = 0;
  double mse = 0;
  /// 1 when both sides are all zeros, and 0 when only one is.
  double cosine = 1;
  /// The smallest atol at which every element matches, at this rtol; set if there are mismatches and one exists.
  std::optional<double> atol_needed = {};
  /// Up to five mismatches: NaNs and infinities first, then by how far the error exceeds the allowed one.
  std::vector<WorstElement> worst = {};

  std::vector<Hint> hints = {};
  std::vector<std::string> warnings = {};
  /// On request, for two floats of one dtype: the most steps between representable values.
  std::optional<std::uint64_t> max_ulp = {};
  std::vector<ErrorQuantile> error_quantiles = {};
  std::vector<HistogramBin> histogram = {};
  std::optional<RoundingFloor> floor = {};
  /// Set for a leaf that has gates.
  std::optional<Quality> quality = {};
  /// Each ItemSet has an entry of its own, before all leaves. That holds only this, a name and the problem.
  std::shared_ptr<const SetReport> set = {};

  [[nodiscard]] bool match() const { return problem == Problem::none; }
};

/// The comparison of two trees. It holds no view of them.
struct Report {
  /// Every leaf, in the expected tree's order. None and an empty container count as leaves.
  std::vector<LeafReport> leaves = {};

  /// Whether something was compared, and all of it passed.
  [[nodiscard]] bool match() const {
    for (const LeafReport& leaf : leaves) {
      if (!leaf.match()) return false;
    }
    return !leaves.empty();
  }

  explicit operator bool() const { return match(); }
};

}  // namespace onnxprobe
