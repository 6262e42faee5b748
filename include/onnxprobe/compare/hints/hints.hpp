#pragma once

// Looks for the likely cause of a leaf's failure. The simplest explanation that holds for every element wins.

#include <algorithm>
#include <cmath>
#include <onnxprobe/compare/hints/affine.hpp>
#include <onnxprobe/compare/hints/layout.hpp>
#include <onnxprobe/compare/hints/placement.hpp>
#include <onnxprobe/compare/hints/rows.hpp>
#include <onnxprobe/compare/hints/slices.hpp>
#include <onnxprobe/compare/scan/totals.hpp>
#include <vector>

namespace onnxprobe::detail::compare {

inline bool is_real(DType dtype) { return !is_complex(dtype) && dtype != DType::string; }

/// Reordering keeps the sum of the squares. This only spares a search, so it leaves generous room for rounding.
inline bool may_be_reordered(const Sums& sums) {
  constexpr double share_of_errors = 0.5;
  constexpr double share_of_expected = 0.001;
  return !(std::abs(sums.squared_actual.over(sums.squared_expected) - 1) >
           share_of_errors * sums.squared_errors.over(sums.squared_expected) + share_of_expected);
}

/// For windows of one shape that do not match. `worst` is as for Lines.
ONNXPROBE_DETAIL_RARE inline bool explain_values(HintSearch& search, const Window& expected, const Window& actual,
                                                 const PerAxis& worst, bool try_axis_orders) {
  Lines lines(search, actual, worst);
  return find_offset_or_scale(search, expected, lines) ||
         (try_axis_orders && find_axis_order(search, expected, actual)) ||
         find_reversal(search, expected, actual, nullptr) || find_shift(search, expected, actual) ||
         find_affine(search, expected, lines) || find_reversal(search, expected, actual, &lines);
}

ONNXPROBE_DETAIL_RARE inline void add_value_hints(const Pairing& pairing, const Totals& totals, LeafReport& leaf) {
  HintSearch search(pairing.limits(), leaf.count, leaf.hints);
  const Sums& sums = totals.sums;
  if (sums.squared_actual.mantissa == 0 && sums.squared_expected.mantissa > 0 && totals.non_finite.pairs == 0 &&
      leaf.count > 1)
    return search.add_hint("zeros", {"actual is all zeros: was it ever written?"});
  if (leaf.mismatches < 2) return;
  if (is_real(pairing.expected().dtype()) && is_real(pairing.actual().dtype())) {
    PerAxis worst{};
    std::copy(leaf.worst[0].index.begin(), leaf.worst[0].index.end(), worst.data());
    const bool is_explained =
        explain_values(search, Window(pairing.expected()), Window(pairing.actual()), worst, may_be_reordered(sums));
    // Lines may leave most of an axis as it is, and then it helps to know where they do not.
    if (is_explained && leaf.hints[0].code != "affine") return;
    if (!is_explained && find_moved_rows(search, Window(pairing.expected()), Window(pairing.actual()))) return;
  }
  if (leaf.mismatches < leaf.count) add_slice_hints(search, pairing, leaf);
}

/// For an image that has several things wrong at once, as a cv::Mat fresh from its file has: no batch axis, channels
/// last, BGR, and pixels up to 255. The hint for its values comes first, and then the one for its shape.
ONNXPROBE_DETAIL_RARE inline bool explain_values_and_shape(HintSearch& search, const Window& expected,
                                                           const Window& actual) {
  const std::size_t rank = expected.rank;
  if (expected.has_shape_of(actual)) {
    if (!explain_values(search, expected, actual, {}, false)) return false;
    search.add_hint("reshaped", {"apart from that, actual has the same elements in another shape"});
    return true;
  }
  for (int way = 0; way < 2 && (rank == 3 || rank == 4); ++way) {
    const PerAxis order = channel_order(rank, way == 0);
    const Window moved = expected.permuted(order);
    if (!moved.has_shape_of(actual) || !explain_values(search, moved, actual, {}, false)) continue;
    add_layout_hint(search, order, rank, "apart from that, actual is expected");
    return true;
  }
  return false;
}

/// For tensors of different shapes.
ONNXPROBE_DETAIL_RARE inline void add_shape_hints(const TensorView& expected_view, const TensorView& actual_view,
                                                  const Limits& limits, std::vector<Hint>& hints) {
  if (!is_real(expected_view.dtype()) || !is_real(actual_view.dtype())) return;
  if (expected_view.count() == 0 || actual_view.count() == 0) return;
  HintSearch search(limits, std::max(expected_view.count(), actual_view.count()), hints);
  const Window expected(expected_view);
  const Window actual(actual_view);
  if (expected_view.count() != actual_view.count())
    return static_cast<void>(find_part(search, expected, actual) || find_moved_rows(search, expected, actual));
  // Moving an axis of size 1 is a reshape too, but between tensors of one rank it is better known as a transposition.
  const bool have_one_rank = expected.rank == actual.rank;
  if ((have_one_rank && find_axis_order(search, expected, actual)) || find_reshape(search, expected, actual)) return;
  const Window left = expected.raised(actual.rank);
  const Window right = actual.raised(expected.rank);
  if ((!have_one_rank && find_axis_order(search, left, right)) || explain_values_and_shape(search, left, right))
    say_batch_axis(search, expected, actual);
}

}  // namespace onnxprobe::detail::compare
