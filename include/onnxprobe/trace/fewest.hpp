#pragma once

// Shrinks a list of changes to those that are needed.

#include <algorithm>
#include <limits>
#include <utility>
#include <vector>

namespace onnxprobe::detail::trace {

/// `suffices` holds for `items`. Drops ever shorter stretches of them, from the end, for as long as it still does.
/// Unless the trials run out, no single item of the result can be spared.
template <class Item, class Suffices>
std::vector<Item> fewest_needed(std::vector<Item> items, const Suffices& suffices,
                                std::size_t most_trials = std::numeric_limits<std::size_t>::max()) {
  for (std::size_t length = items.size(); length > 1;) {
    length = (std::min(length, items.size()) + 1) / 2;
    for (std::size_t end = items.size(); end > 0 && most_trials > 0; --most_trials) {
      const std::size_t start = end - std::min(length, end);
      std::vector<Item> fewer = items;
      fewer.erase(fewer.begin() + static_cast<std::ptrdiff_t>(start), fewer.begin() + static_cast<std::ptrdiff_t>(end));
      if (suffices(fewer)) items = std::move(fewer);
      end = start;
    }
  }
  return items;
}

}  // namespace onnxprobe::detail::trace
