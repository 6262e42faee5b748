#pragma once

#include <algorithm>
#include <iterator>
#include <list>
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

}  // namespace onnxprobe::detail::inline core
