#pragma once

// The one judgement of whether two tensors are the same.
//
// `is_same` needs no experiment. `agree` runs the nodes that made a tensor again with noise, to see whether rounding,
// quantisation or a tie explains what is left. `outcome.hpp` applies the same measures to the outputs of a whole call.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <onnxprobe/trace/ties.hpp>
#include <optional>

namespace onnxprobe::detail::judge {

enum class Agreement : std::uint8_t { same, rounding, quantization, tie, differs, unknown };

constexpr bool agrees(Agreement agreement) { return agreement < Agreement::differs; }

/// A culprit is proven when its error is its own, and is what makes later tensors wrong.
struct Proof {
  /// The node, on the reference's inputs, against the reference's result.
  Agreement alone = Agreement::unknown;
  /// What follows the node, with the reference's result in the place of its own.
  Agreement mended = Agreement::unknown;
  /// The other way round: the reference's outputs, with the node's result in the place of the reference's.
  Agreement spoiled = Agreement::unknown;

  [[nodiscard]] bool holds() const {
    return alone == Agreement::differs && (agrees(mended) || spoiled == Agreement::differs);
  }
};

/// How near two tensors must be to count as the same without an experiment. Being strict is slower, and finds the
/// smallest faults.
enum class Strictness : std::uint8_t { usual, strict };

constexpr double same_within(DType dtype, Strictness strictness) {
  return strictness == Strictness::strict ? trace::roundoff(dtype) / 2 : trace::same_within(dtype);
}

/// Whether two trees have the same shapes, and elements no further apart than a few nodes round: in the tensors' own
/// dtypes, or in the one that they were `computed_in`.
inline bool is_same(const Value& expected, const Value& actual, DType computed_in = DType::boolean,
                    Strictness strictness = Strictness::usual) {
  if (!expected.is_tensor() || !actual.is_tensor()) {
    const auto is_same_item = [&](const Value& one, const Value& other) {
      return is_same(one, other, computed_in, strictness);
    };
    return !expected.is_tensor() && !actual.is_tensor() && expected.is_none() == actual.is_none() &&
           std::ranges::equal(expected.items(), actual.items(), is_same_item);
  }
  const Tensor& wanted = expected.tensor();
  const Tensor& got = actual.tensor();
  const DType coarsest = trace::coarser(computed_in, trace::coarser(wanted.dtype(), got.dtype()));
  return wanted.shape() == got.shape() && trace::distance(wanted, got) <= same_within(coarsest, strictness);
}

/// A quantiser rounds a value near the middle between two steps either way. Truncating would move half of them.
inline bool has_few_flipped_codes(const Tensor& expected, const Tensor& actual) {
  constexpr double most_near_the_middle = 0.05;
  double largest = 0;
  double moved = 0;
  trace::for_each_pair(expected, actual, [&](std::size_t, double wanted, double got) {
    largest = std::max(largest, std::abs(got - wanted));
    moved += got == wanted ? 0 : 1;
  });
  return largest <= 1 && moved <= std::max(1.0, most_near_the_middle * static_cast<double>(expected.count()));
}

/// The nodes that make a tensor, from inputs that are right.
struct Making {
  const trace::Executor& executor;
  trace::Trace inputs;
  graph::Id tensor;
  trace::JitterOptions options;
  /// The expected tensor was computed in floats, and quantisation has a part in this one.
  bool is_quantized = false;
  bool may_tie = true;
};

struct Agreed {
  Agreement agreement = Agreement::differs;
  /// For rounding and quantisation: the noise that explains the error, as a root mean square.
  double noise = 0;
  /// For a tie: the first node whose choice flips.
  graph::Id chooser = graph::no_id;
  /// The error as a multiple of the noise, where that was measured.
  std::optional<double> multiple = {};
};

inline Agreed agree_by_noise(const Making& making, const trace::Noise& noise, const Tensor& expected,
                             const Tensor& actual) {
  // Healthy quantised units stay within 1.6 times the noise that their scales predict, and faults start above 20 times.
  constexpr double quantization_margin = 4;
  const bool fits = noise.runs > 0 && expected.count() == actual.count() &&
                    std::cmp_equal(noise.elements.size(), trace::as_real(actual).count());
  if (!fits || (!making.is_quantized && trace::roundoff(actual.dtype()) == 0)) return {};
  const trace::Excess excess = trace::excess_over(noise, expected, actual);
  if (!making.is_quantized)
    return {excess.is_rounding() ? Agreement::rounding : Agreement::differs, excess.floor, graph::no_id,
            excess.multiple};
  // The noise of quantisation is drawn sparsely, and says little of one slice or element.
  // A kernel that gives garbage has such noise too, so the result must be nearer than zeros would be.
  constexpr double clearly_nearer = 0.9;
  const bool explains = excess.overall <= quantization_margin &&
                        excess.overall * excess.floor <= clearly_nearer * excess.size &&
                        trace::fingerprint_of(actual.view()).non_finite == 0;
  return {explains ? Agreement::quantization : Agreement::differs, excess.floor};
}

inline Agreed agree(const Making& making, const Tensor& expected, const Tensor& actual) {
  if (making.options.runs > 1 && !making.is_quantized && actual.count() >= trace::elements_for_one_run &&
      expected.shape() == actual.shape()) {
    trace::JitterOptions once = making.options;
    once.runs = 1;
    const trace::Jittered quick = trace::jitter(making.executor, making.inputs, {making.tensor}, once);
    const Agreed first = agree_by_noise(making, quick.noise(making.tensor), expected, actual);
    if (first.multiple && trace::is_clear_after_one_run(*first.multiple) && quick.choices.empty()) return first;
  }
  const trace::Jittered held = trace::jitter(making.executor, making.inputs, {making.tensor}, making.options);
  const trace::Noise noise = held.noise(making.tensor);
  const Agreed by_noise =
      expected.shape() == actual.shape() ? agree_by_noise(making, noise, expected, actual) : Agreed();
  if (agrees(by_noise.agreement) || !making.may_tie || held.choices.empty()) return by_noise;
  trace::JitterOptions options = making.options;
  options.runs = trace::careful_runs;
  options.frees_choices = true;
  const trace::Jittered free = trace::jitter(making.executor, making.inputs, {making.tensor}, options);
  if (trace::tie_in(expected, actual, noise, free, making.tensor) == trace::Tie::none) return {};
  return {.agreement = Agreement::tie, .chooser = free.choices.front()};
}

}  // namespace onnxprobe::detail::judge
