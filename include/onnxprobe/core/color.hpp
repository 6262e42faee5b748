#pragma once

#include <cstdint>
#include <onnxprobe/core/text.hpp>

namespace onnxprobe::detail::inline core {

enum class Color : std::uint8_t { bold = 1, red = 31, green = 32, yellow = 33 };

/// `text` in a terminal's colour, if `enabled`.
inline std::string painted(std::string_view text, Color color, bool enabled) {
  return enabled ? concat("\x1b[", static_cast<int>(color), 'm', text, "\x1b[0m") : std::string(text);
}

}  // namespace onnxprobe::detail::inline core
