#pragma once

#include <cmath>
#include <onnxprobe/compare/kernels/instruction_set.hpp>
#include <onnxprobe/compare/sets/item_set.hpp>
#include <onnxprobe/core/dtype.hpp>
#include <onnxprobe/core/error.hpp>
#include <onnxprobe/core/floats.hpp>
#include <onnxprobe/core/text.hpp>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

namespace onnxprobe {

class TensorView;
struct LeafReport;
struct Tolerance;

namespace detail::compare {

/// As a first member, it stops positional initializers: no number converts to it.
struct DesignatedOnly {};

/// Whether two tensors pass the gates. It fills in the leaf's figures and statistics, unless that is null.
using JudgeByGates = bool (*)(const TensorView& expected, const TensorView& actual, const Tolerance&, LeafReport*);

/// Null if there is no gate.
constexpr JudgeByGates judge_of(const Tolerance& tolerance);

inline namespace ONNXPROBE_DETAIL_ENTRY {
struct ThisInstructionSet {};

template <class InstructionSet>
bool judge_by_gates(const TensorView& expected, const TensorView& actual, const Tolerance& tolerance, LeafReport* leaf);
}  // namespace ONNXPROBE_DETAIL_ENTRY

}  // namespace detail::compare

/// A limit on one of a leaf's figures of quality, or none. Any number converts to it.
///
/// That conversion is what makes a file compile the figures' kernels, so a file without gates does not.
class Gate {
 public:
  constexpr Gate() = default;

  template <class Number, class InstructionSet = detail::compare::ThisInstructionSet>
    requires std::is_arithmetic_v<Number>
  constexpr Gate(Number limit)
      : limit_(static_cast<double>(limit)), judge_(detail::compare::judge_by_gates<InstructionSet>) {}

  constexpr explicit operator bool() const { return judge_ != nullptr; }
  constexpr double operator*() const { return limit_; }

 private:
  friend constexpr detail::compare::JudgeByGates detail::compare::judge_of(const Tolerance&);

  double limit_ = 0;
  detail::compare::JudgeByGates judge_ = nullptr;
};

/// When two elements match: `|actual - expected| <= atol + rtol * |expected|`.
///
/// An `atol` or `rtol` that is not given is 1e-5 for float32, float64 and complex numbers, 1e-3 for float16, 1e-2 for
/// bfloat16, and 0 for all else. Only designated initializers compile: `{.atol = 1e-3, .quantile = 0.99}`.
struct Tolerance {
  ONNXPROBE_DETAIL_NO_UNIQUE_ADDRESS detail::compare::DesignatedOnly name_each_member = {};
  std::optional<double> atol = {};
  std::optional<double> rtol = {};
  /// A tensor also passes when this share of it matches, and no NaN or infinity mismatches.
  std::optional<double> quantile = {};
  bool equal_nan = true;
  bool check_dtype = true;
  /// Gates on the figures in `Quality`, for leaves of floats. A gated leaf is not also held to the elementwise rule,
  /// unless `atol`, `rtol` or `quantile` is given. No gate excuses a NaN, or an infinity that the other side lacks.
  Gate min_snr = {};
  Gate min_cosine = {};
  Gate min_top1 = {};
  Gate max_kl = {};
};

/// Overrides parts of the tolerance for some leaves.
struct LeafTolerance {
  /// A path, as `cache.keys[3]` or `cache.keys.3`, in which `*` stands for any text and `?` for one character.
  /// A pattern that names a container covers every leaf in it.
  std::string pattern = {};
  std::optional<double> atol = {};
  std::optional<double> rtol = {};
  std::optional<double> quantile = {};
  std::optional<bool> equal_nan = {};
  std::optional<bool> check_dtype = {};
  Gate min_snr = {};
  Gate min_cosine = {};
  Gate min_top1 = {};
  Gate max_kl = {};
};

/// All that a comparison takes besides its tolerance.
struct CompareOptions {
  /// Applied in order, so a later pattern wins. One that matches no leaf is an error.
  std::vector<LeafTolerance> per_leaf = {};
  /// The most threads to use on a large tensor; 0 is one for each core. The results do not depend on it.
  unsigned threads = 1;
  /// Look for the usual causes in each leaf that fails.
  bool hints = false;
  /// Fill `LeafReport::max_ulp`.
  bool ulp = false;
  /// Fill `LeafReport::histogram`.
  bool histogram = false;
  /// Fill `LeafReport::error_quantiles` for these shares, each from 0 to 1.
  std::vector<double> error_quantiles = {};
  /// For `compare`, `all_close` and `check`.
  std::vector<ItemSet> sets = {};
};

namespace detail::compare {

constexpr JudgeByGates judge_of(const Tolerance& tolerance) {
  return (tolerance.min_snr      ? tolerance.min_snr
          : tolerance.min_cosine ? tolerance.min_cosine
          : tolerance.min_top1   ? tolerance.min_top1
                                 : tolerance.max_kl)
      .judge_;
}

constexpr bool has_elementwise_rule(const Tolerance& tolerance) {
  return tolerance.atol || tolerance.rtol || tolerance.quantile;
}

/// This and the next take a Tolerance or a LeafTolerance.
template <class AnyTolerance>
constexpr bool sets_gate(const AnyTolerance& given) {
  return given.min_snr || given.min_cosine || given.min_top1 || given.max_kl;
}

template <class AnyTolerance>
constexpr bool sets_limit(const AnyTolerance& given) {
  return given.atol || given.rtol || given.quantile || sets_gate(given);
}

constexpr double default_tolerance(DType dtype) {
  if (dtype == DType::float32 || dtype == DType::float64 || is_complex(dtype)) return 1e-5;
  if (dtype == DType::float16) return 1e-3;
  return dtype == DType::bfloat16 ? 1e-2 : 0;
}

[[noreturn]] ONNXPROBE_DETAIL_RARE inline void refuse_tolerance(const char* name, double value) {
  fail("bad_tolerance", concat(name, " is ", value, ", but must be 0 or more"));
}

[[noreturn]] ONNXPROBE_DETAIL_RARE inline void refuse_quantile(double value) {
  fail("bad_tolerance", concat("the quantile is ", value, ", but must be a share from 0 to 1"),
       value > 1 && value <= 100 ? concat("for ", value, " percent, give ", value / 100) : "");
}

[[noreturn]] ONNXPROBE_DETAIL_RARE inline void refuse_gate() {
  fail(
      "bad_tolerance", "a gate is out of its range",
      "min_cosine is from -1 to 1, min_top1 a share from 0 to 1, max_kl 0 or more, and min_snr any number of decibels");
}

inline void validate_quantile(double share) {
  if (!is_at_most(0, share) || share > 1) refuse_quantile(share);
}

/// Takes a Tolerance or a LeafTolerance.
template <class AnyTolerance>
void validate_limits(const AnyTolerance& tolerance) {
  if (tolerance.atol && !is_at_most(0, *tolerance.atol)) refuse_tolerance("atol", *tolerance.atol);
  if (tolerance.rtol && !is_at_most(0, *tolerance.rtol)) refuse_tolerance("rtol", *tolerance.rtol);
  if (tolerance.quantile) validate_quantile(*tolerance.quantile);
  const double cosine = *tolerance.min_cosine;
  const double top1 = *tolerance.min_top1;
  if (!(is_at_most(-1, cosine) && cosine <= 1 && is_at_most(0, top1) && top1 <= 1 &&
        is_at_most(0, *tolerance.max_kl)) ||
      is_nan(*tolerance.min_snr))
    refuse_gate();
}

}  // namespace detail::compare

/// @throws Error, as `compare` would, for a negative or NaN tolerance, or a quantile outside 0 to 1.
inline void validate_tolerance(const Tolerance& tolerance) { detail::compare::validate_limits(tolerance); }

}  // namespace onnxprobe
