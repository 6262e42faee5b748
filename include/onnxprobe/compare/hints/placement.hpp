#pragma once

// Recognises the expected values in another place: shifted along an axis, or as a part of a larger tensor.

#include <algorithm>
#include <cstdlib>
#include <onnxprobe/compare/hints/search.hpp>

namespace onnxprobe::detail::compare {

/// Enough to move the padding of a long prompt from one end to the other.
inline constexpr std::int64_t max_shift = 2048;
/// A shift frees some indices, and says nothing of what comes in there. Unless that is padding or wraps round, it may
/// be one index in this many.
inline constexpr std::int64_t indices_per_new_index = 3;

/// Whether every element is the first one.
ONNXPROBE_DETAIL_RARE inline bool is_constant(HintSearch& search, const Window& values) {
  Window first = values;
  first.strides = {};
  return search.match_in_order(first, values);
}

/// A positive `shift` moves the elements towards the end of the axis.
ONNXPROBE_DETAIL_RARE inline bool try_shift(HintSearch& search, const Window& expected, const Window& actual,
                                            std::size_t axis, std::int64_t shift) {
  const std::int64_t size = expected.sizes[axis];
  const std::int64_t freed = std::abs(shift);
  const std::int64_t kept = size - freed;
  const bool is_later = shift > 0;
  const Window moved = actual.narrowed(axis, is_later ? freed : 0, kept);
  if (!search.match_in_order(expected.narrowed(axis, is_later ? 0 : freed, kept), moved)) return false;
  // Data that repeats along the axis matches with or without the shift.
  if (search.match_in_order(expected.narrowed(axis, is_later ? freed : 0, kept), moved)) return false;
  const Window filler = actual.narrowed(axis, is_later ? 0 : kept, freed);
  const bool wraps = search.match_in_order(expected.narrowed(axis, is_later ? kept : 0, freed), filler);
  const bool is_padded = filler.count() > 1 && is_constant(search, filler);
  if (!wraps && !is_padded && freed * indices_per_new_index > size) return false;
  if (!search.is_beyond_chance(wraps ? actual : moved, 2 * static_cast<double>(freed))) return false;
  search.add_hint("shifted", {"actual is expected shifted by ", freed, " towards the ", is_later ? "end" : "start",
                              " of axis ", axis});
  search.say({wraps && is_padded ? ", with its padding at the other end: check the side that is padded"
              : wraps    ? ", and what falls out comes in at the other end: an index is off, or the data is rolled"
              : is_later ? ", and new elements come first: a start token or padding too many, or an index that is off"
                         : ", and new elements come last: a start token is missing, or an index is off"});
  return true;
}

/// For windows of one shape. It tries small shifts first.
ONNXPROBE_DETAIL_RARE inline bool find_shift(HintSearch& search, const Window& expected, const Window& actual) {
  for (std::int64_t shift = 1; shift <= max_shift && search.has_budget(); ++shift) {
    for (std::size_t axis = expected.rank; axis-- > 0;) {
      if (shift >= expected.sizes[axis]) continue;
      if (try_shift(search, expected, actual, axis, -shift) || try_shift(search, expected, actual, axis, shift))
        return true;
    }
  }
  return false;
}

/// Names the `place` in `whole` as Python would index it, and what it usually means.
ONNXPROBE_DETAIL_RARE inline void add_part_hint(HintSearch& search, const Window& whole, const Window& part,
                                                const PerAxis& place, bool actual_is_part) {
  search.add_hint("part", {actual_is_part ? "actual is expected" : "expected is actual"});
  std::size_t cut_axes = 0;
  std::size_t cut = 0;
  for (std::size_t axis = 0; axis < whole.rank; ++axis) {
    search.say({axis == 0 ? "[" : ", "});
    if (part.sizes[axis] == whole.sizes[axis]) {
      search.say({':'});
      continue;
    }
    search.say({place[axis], ':', place[axis] + part.sizes[axis]});
    ++cut_axes;
    cut = axis;
  }
  const std::int64_t before = place[cut];
  const std::int64_t after = whole.sizes[cut] - part.sizes[cut] - before;
  search.say({"]: ", actual_is_part ? "actual" : "expected",
              cut_axes > 1                         ? " is cropped"
              : part.sizes[cut] == 1 && after == 0 ? " keeps the last position only, as for the next token's logits"
              : part.sizes[cut] == 1      ? " keeps one position only, as for one row of a batch or for pooling"
              : before == 1 && after == 0 ? " lacks the first position, such as a start token"
              : before == 1 && after == 1 ? " lacks the first and last positions, such as the special tokens"
              : before == 0               ? " lacks the end: it is truncated, or has less padding or no end token"
              : after == 0                ? " lacks the start, such as a prompt or padding"
                                          : " is cropped"});
}

/// For windows of one rank, of which `actual_is_part` tells the smaller.
ONNXPROBE_DETAIL_RARE inline bool find_place(HintSearch& search, const Window& whole, const Window& part,
                                             bool actual_is_part) {
  std::int64_t places = 1;
  for (std::size_t axis = 0; axis < whole.rank; ++axis)
    places *= std::max<std::int64_t>(whole.sizes[axis] - part.sizes[axis] + 1, 0);
  // The last place comes first, since the budget may end before it.
  for (std::int64_t tried = 0; tried < places && search.has_budget(); ++tried) {
    PerAxis place;
    Window there = whole;
    std::int64_t rest = (tried == 0 ? places : tried) - 1;
    for (std::size_t axis = whole.rank; axis-- > 0;) {
      const std::int64_t choices = whole.sizes[axis] - part.sizes[axis] + 1;
      place[axis] = rest % choices;
      rest /= choices;
      there.offset += place[axis] * whole.strides[axis];
      there.sizes[axis] = part.sizes[axis];
    }
    if (!search.match_in_order(actual_is_part ? there : part, actual_is_part ? part : there)) continue;
    if (!search.is_beyond_chance(part, static_cast<double>(tried + 1))) return false;
    add_part_hint(search, whole, part, place, actual_is_part);
    return true;
  }
  return false;
}

/// For windows of different counts. The part may lack an axis, as `hidden[:, 0]` does, and either may lack leading
/// ones.
ONNXPROBE_DETAIL_RARE inline bool find_part(HintSearch& search, const Window& expected, const Window& actual) {
  const bool actual_is_part = actual.count() < expected.count();
  const Window& part = actual_is_part ? actual : expected;
  const Window whole = (actual_is_part ? expected : actual).raised(part.rank);
  for (std::size_t lost = 0; lost <= (whole.rank > part.rank ? part.rank : 0); ++lost) {
    if (find_place(search, whole, part.raised(whole.rank, lost), actual_is_part)) return true;
  }
  return false;
}

}  // namespace onnxprobe::detail::compare
