#pragma once

#include <cstddef>

namespace onnxprobe {

/// How a result is rendered as text.
struct TextOptions {
  /// Use a terminal's colours.
  bool color = false;
  /// The most failing leaves to show in full. Three times as many get a line each, and the rest are counted.
  std::size_t max_leaves = 10;
};

}  // namespace onnxprobe
