#pragma once

// Every file of the compiled library is compiled with `-include` of this header.

#define ONNXPROBE_DETAIL_PREBUILT
#define ONNXPROBE_DETAIL_IN_LIBRARY

// Eigen aligns and frees its memory as the flags of each file say, and the linker keeps one copy of each of its
// functions. Under another name the library has copies of its own, so a program may have any -march and any Eigen.
#define Eigen onnxprobe_eigen

#if defined(__FAST_MATH__) || (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "Verdicts rest on IEEE arithmetic. Compile onnxprobe's library with -fno-fast-math; your own files need not."
#endif
