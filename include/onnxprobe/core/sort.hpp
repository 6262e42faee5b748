#pragma once

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

namespace onnxprobe::detail::inline core {

/// Keeps the order of equal items. Clang 19 warns of a deprecated call inside libstdc++ 12's std::stable_sort.
template <class T, class Less>
void sort_stably(std::vector<T>& items, const Less& less) {
  std::vector<std::size_t> order(items.size());
  std::iota(order.begin(), order.end(), std::size_t{0});
  std::sort(order.begin(), order.end(), [&](std::size_t left, std::size_t right) {
    return left < right ? !less(items[right], items[left]) : less(items[left], items[right]);
  });
  std::vector<T> sorted;
  sorted.reserve(items.size());
  for (const std::size_t position : order) sorted.push_back(std::move(items[position]));
  items = std::move(sorted);
}

}  // namespace onnxprobe::detail::inline core
