#pragma once

#include <cstdint>
#include <onnxprobe/core/text.hpp>
#include <optional>
#include <string>
#include <vector>

namespace onnxprobe {

/// A declared dimension: fixed, symbolic, or neither.
struct DeclaredDim {
  std::optional<std::int64_t> size = {};
  std::string symbol = {};

  friend bool operator==(const DeclaredDim&, const DeclaredDim&) = default;
};

/// "32", "batch" or "?".
inline std::string to_string(const DeclaredDim& dim) {
  if (dim.size) return detail::concat(*dim.size);
  return dim.symbol.empty() ? "?" : dim.symbol;
}

namespace detail::store {

/// Of a dense or a sparse tensor's type; absent when not even the rank is declared.
template <class TensorType>
std::optional<std::vector<DeclaredDim>> declared_shape(const TensorType& type) {
  if (!type.has_shape()) return std::nullopt;
  std::vector<DeclaredDim> dims;
  for (const auto& dim : type.shape().dim()) {
    // Some exporters write -1 for a dynamic dimension.
    const bool fixed = dim.has_dim_value() && dim.dim_value() >= 0;
    dims.push_back(fixed ? DeclaredDim{.size = dim.dim_value()} : DeclaredDim{.symbol = dim.dim_param()});
  }
  return dims;
}

}  // namespace detail::store
}  // namespace onnxprobe
