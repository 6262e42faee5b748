#pragma once

// Each heavy part of the library has a header that declares its functions, and that includes their definitions last.
// The project's own programs set ONNXPROBE_DETAIL_PREBUILT. They then see the declarations alone, and link definitions
// that were compiled once (cmake/library.cmake). For users, everything is inline.

#include <onnxprobe/core/compiler.hpp>

#ifdef ONNXPROBE_DETAIL_PREBUILT
#define ONNXPROBE_DETAIL_DEFINE ONNXPROBE_DETAIL_USED inline
#else
#define ONNXPROBE_DETAIL_DEFINE inline
#endif
