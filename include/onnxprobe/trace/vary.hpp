#pragma once

// The experiment `vary`: the same call with one thing changed.

#include <onnxprobe/trace/slabs.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe::detail::trace {

/// The pairs of feeds, by position, that have one dtype and shape.
inline std::vector<std::pair<std::size_t, std::size_t>> exchangeable_feeds(const Value& feeds) {
  std::vector<std::pair<std::size_t, std::size_t>> pairs;
  // Neighbours come first, since a slip most often exchanges those.
  for (std::size_t apart = 1; apart < feeds.size(); ++apart) {
    for (std::size_t first = 0; first + apart < feeds.size(); ++first) {
      const Value& one = feeds.items()[first];
      const Value& other = feeds.items()[first + apart];
      if (one.is_tensor() && one.tensor().count() > 0 && describe(one) == describe(other))
        pairs.emplace_back(first, first + apart);
    }
  }
  return pairs;
}

inline Value with_exchanged(const Value& feeds, std::size_t first, std::size_t second) {
  std::vector<Value> items(feeds.items().begin(), feeds.items().end());
  std::swap(items[first], items[second]);
  return ValueAccess::with_items(feeds, std::move(items));
}

/// The length of the first axis of the first feed that has an axis; 0 if none has.
inline std::int64_t batch_size(const Value& feeds) {
  for (const Value& feed : feeds.items()) {
    if (feed.is_tensor() && feed.tensor().rank() > 0) return feed.tensor().shape()[0];
  }
  return 0;
}

inline bool has_rows(const Value& value, std::int64_t batch) {
  return value.is_tensor() && value.tensor().rank() > 0 && value.tensor().shape()[0] == batch &&
         !is_packed(value.tensor().dtype());
}

/// One row of a tensor whose first axis is the batch, as a batch of one; any other value as it is.
inline Value row_of(const Value& value, std::int64_t row, std::int64_t batch) {
  return has_rows(value, batch) ? slab(value.tensor(), 0, row, 1) : value;
}

/// The same for each item of a dict.
inline Value rows_of(const Value& values, std::int64_t row, std::int64_t batch) {
  std::vector<Value> items;
  for (const Value& value : values.items()) items.push_back(row_of(value, row, batch));
  return ValueAccess::with_items(values, std::move(items));
}

}  // namespace onnxprobe::detail::trace
