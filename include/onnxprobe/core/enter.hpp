// Each documented header includes this first, and leave.hpp last. Neither has a guard, since those headers nest.

// After an #error the compiler would go on, to hundreds of errors. A missing file stops it, and its name is shown.
#if (defined(_MSVC_LANG) ? _MSVC_LANG : __cplusplus) < 202002L
#include "onnxprobe needs C++20. Compile with -std=c++20"
#endif

// Every header must know this before it decides whether to include its definitions.
#if defined(ONNXPROBE_COMPILED) && !defined(ONNXPROBE_DETAIL_PREBUILT)
#define ONNXPROBE_DETAIL_PREBUILT
#endif

// <windows.h> makes macros of these, unless the program asks it not to.
#pragma push_macro("min")
#pragma push_macro("max")
#undef min
#undef max

// The library keeps to IEEE arithmetic under -ffast-math. Eigen comes first, so that the program's own use of it does
// follow that flag.
#include <Eigen/Core>
#include <onnxprobe/core/compiler.hpp>
#include <onnxprobe/core/prebuilt.hpp>

ONNXPROBE_DETAIL_BEGIN_IEEE
