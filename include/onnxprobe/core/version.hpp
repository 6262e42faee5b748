#pragma once

#include <string_view>

namespace onnxprobe {

/// The library's version. The build reads it from this line.
inline constexpr std::string_view version = "1.2.0";

}  // namespace onnxprobe
