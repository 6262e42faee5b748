#pragma once

// Says whether the compiled library holds the kernels a second time, for AVX2. It includes nothing, so that
// kernels_avx2.cpp costs nothing where the answer is no.
//
// They are left out of a build that has AVX2 already or is not optimised, though a test may ask for them there. Windows
// is left out because GCC does not align the stack for AVX there, and MSVC cannot compile only some functions for it.

#if defined(__x86_64__) && defined(__GNUC__) && !defined(_WIN32) && !defined(__CYGWIN__) && !defined(__AVX2__) && \
    !defined(EIGEN_DONT_VECTORIZE) && !defined(ONNXPROBE_DETAIL_STANDARD_ONLY) &&                                 \
    (defined(__OPTIMIZE__) || defined(ONNXPROBE_DETAIL_ADD_AVX2_UNOPTIMISED))
#define ONNXPROBE_DETAIL_HAS_AVX2_VARIANT
#endif
