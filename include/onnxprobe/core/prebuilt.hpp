#pragma once

// Each heavy part of the library has a header that declares its functions, and that includes their definitions last.
// With ONNXPROBE_DETAIL_PREBUILT, a file sees the declarations alone, and links definitions that were compiled once
// (cmake/parts). The target onnxprobe::compiled sets it, and so does ONNXPROBE_COMPILED, for a build without CMake.

#include <onnxprobe/core/compiler.hpp>

#ifndef ONNXPROBE_DETAIL_PREBUILT
#define ONNXPROBE_DETAIL_DEFINE inline
#else
#define ONNXPROBE_DETAIL_DEFINE ONNXPROBE_DETAIL_USED inline

#include <string>
#include <vector>

namespace onnxprobe::detail::inline core {

/// The parameter's type is spelled differently under `_GLIBCXX_DEBUG`, libstdc++'s old ABI and libc++. So a file whose
/// containers are laid out unlike the library's fails to link, and the error has this name.
bool needs_onnxprobe_compiled_with_the_same_standard_library(const std::vector<std::string>*);

// The library's files have no such initializer: some hold code that not every processor can run.
#ifndef ONNXPROBE_DETAIL_IN_LIBRARY
[[maybe_unused]] static const bool is_linked = needs_onnxprobe_compiled_with_the_same_standard_library(nullptr);
#endif

}  // namespace onnxprobe::detail::inline core
#endif
