#pragma once

// Each heavy part of the library has a header that declares its functions, and that includes their definitions last.
// With ONNXPROBE_DETAIL_PREBUILT, a file sees the declarations alone, and links definitions that were compiled once
// (cmake/parts). The target onnxprobe::compiled sets it, and so does ONNXPROBE_COMPILED, for a build without CMake.

#if defined(ONNXPROBE_COMPILED) && !defined(ONNXPROBE_DETAIL_PREBUILT)
#define ONNXPROBE_DETAIL_PREBUILT
#endif

#include <onnxprobe/core/compiler.hpp>

#ifndef ONNXPROBE_DETAIL_PREBUILT
#define ONNXPROBE_DETAIL_DEFINE inline
#else
#define ONNXPROBE_DETAIL_DEFINE ONNXPROBE_DETAIL_USED inline

#include <string>
#include <vector>

namespace onnxprobe::detail::inline core {

/// Where a user's program found this header, beside which the Python scripts lie. Null in the tool.
inline const char* users_header = nullptr;

/// Sets `users_header`. The first parameter's type is spelled differently under `_GLIBCXX_DEBUG`, libstdc++'s old ABI
/// and libc++. So a file whose containers are laid out unlike the library's fails to link, and the error has this name.
bool needs_onnxprobe_compiled_with_the_same_standard_library(const std::vector<std::string>*, const char* header);

// What is shipped must not know where it was built.
#ifndef ONNXPROBE_DETAIL_SHIPPED
[[maybe_unused]] static const bool is_linked =
    needs_onnxprobe_compiled_with_the_same_standard_library(nullptr, __FILE__);
#endif

}  // namespace onnxprobe::detail::inline core
#endif
