#pragma once

#include <algorithm>
#include <iterator>
#include <list>
#include <utility>
#include <vector>

namespace onnxprobe::detail::inline core {

/// Sorts, and keeps the order of equal items.
///
/// It goes through std::list, because Clang 19 warns of a deprecated call inside libstdc++ 12's std::stable_sort. No
/// pragma of ours silences that, so it would break users' builds with -Werror.
template <class T, class Less>
void sort_stably(std::vector<T>& items, const Less& less) {
  std::list<T> sorted(std::make_move_iterator(items.begin()), std::make_move_iterator(items.end()));
  sorted.sort(less);
  std::move(sorted.begin(), sorted.end(), items.begin());
}

/// The same, by a key that is computed once for each item.
template <class T, class Key>
void sort_by(std::vector<T>& items, const Key& key_of) {
  std::vector<std::pair<decltype(key_of(items[0])), std::size_t>> keys;
  keys.reserve(items.size());
  for (const T& item : items) keys.emplace_back(key_of(item), keys.size());
  std::sort(keys.begin(), keys.end());
  std::vector<T> sorted;
  sorted.reserve(items.size());
  for (const auto& key : keys) sorted.push_back(std::move(items[key.second]));
  items = std::move(sorted);
}

}  // namespace onnxprobe::detail::inline core
