#pragma once

#include <cstdint>
#include <onnxprobe/core/dtype.hpp>
#include <onnxprobe/store/declared_dim.hpp>
#include <optional>
#include <string>
#include <vector>

namespace onnxprobe {

/// What a model declares about a value. For a sequence, `dtype` and `shape` are those of its items.
struct ValueInfo {
  enum class Kind : std::uint8_t { tensor, sequence, map };

  std::string name = {};
  std::optional<DType> dtype = {};
  /// Absent when not even the rank is declared.
  std::optional<std::vector<DeclaredDim>> shape = {};
  Kind kind = Kind::tensor;
  bool is_optional = false;
  bool is_initializer = false;
};

}  // namespace onnxprobe
