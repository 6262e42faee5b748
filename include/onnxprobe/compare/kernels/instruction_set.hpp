#pragma once

#include <Eigen/Core>
#include <onnxprobe/core/compiler.hpp>

// Under -ffast-math the kernels work on other packets, those of strict_packets.hpp.
#ifdef ONNXPROBE_DETAIL_FAST_MATH
#define ONNXPROBE_DETAIL_WITH_ARITHMETIC(name) name##_fast_math
#else
#define ONNXPROBE_DETAIL_WITH_ARITHMETIC(name) name
#endif

// Names the inline namespace of all code that depends on the instruction set. Without it the linker would keep one
// copy of each kernel, and files built with different -march flags would run each other's.
#if !defined(EIGEN_VECTORIZE)
#define ONNXPROBE_DETAIL_ISA ONNXPROBE_DETAIL_WITH_ARITHMETIC(isa_scalar)
#elif defined(EIGEN_VECTORIZE_AVX512DQ)
#define ONNXPROBE_DETAIL_ISA ONNXPROBE_DETAIL_WITH_ARITHMETIC(isa_avx512dq)
#elif defined(EIGEN_VECTORIZE_AVX512)
#define ONNXPROBE_DETAIL_ISA ONNXPROBE_DETAIL_WITH_ARITHMETIC(isa_avx512)
#elif defined(EIGEN_VECTORIZE_AVX2) && defined(__FMA__) && defined(__F16C__)
#define ONNXPROBE_DETAIL_ISA ONNXPROBE_DETAIL_WITH_ARITHMETIC(isa_avx2_fma)
#elif defined(EIGEN_VECTORIZE_AVX2)
#define ONNXPROBE_DETAIL_ISA ONNXPROBE_DETAIL_WITH_ARITHMETIC(isa_avx2)
#elif defined(EIGEN_VECTORIZE_AVX)
#define ONNXPROBE_DETAIL_ISA ONNXPROBE_DETAIL_WITH_ARITHMETIC(isa_avx)
#elif defined(EIGEN_VECTORIZE_SSE4_1)
#define ONNXPROBE_DETAIL_ISA ONNXPROBE_DETAIL_WITH_ARITHMETIC(isa_sse4)
#elif defined(EIGEN_VECTORIZE_SSE2)
#define ONNXPROBE_DETAIL_ISA ONNXPROBE_DETAIL_WITH_ARITHMETIC(isa_sse2)
#elif defined(EIGEN_VECTORIZE_NEON)
#define ONNXPROBE_DETAIL_ISA ONNXPROBE_DETAIL_WITH_ARITHMETIC(isa_neon)
#else
#define ONNXPROBE_DETAIL_ISA ONNXPROBE_DETAIL_WITH_ARITHMETIC(isa_simd)
#endif
