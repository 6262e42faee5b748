#pragma once

#include <Eigen/Core>
#include <onnxprobe/core/compiler.hpp>
#include <onnxprobe/core/prebuilt.hpp>

// Under -ffast-math the kernels work on other packets, those of strict_packets.hpp.
#ifdef ONNXPROBE_DETAIL_FAST_MATH
#define ONNXPROBE_DETAIL_WITH_ARITHMETIC(name) name##_fast_math
#else
#define ONNXPROBE_DETAIL_WITH_ARITHMETIC(name) name
#endif

// Names the inline namespace of all code that depends on the instruction set. Without it the linker would keep one
// copy of each kernel, and files built with different -march flags would run each other's.
#if defined(ONNXPROBE_DETAIL_ADDED_AVX2)
#define ONNXPROBE_DETAIL_ISA isa_added_avx2
#elif !defined(EIGEN_VECTORIZE)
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

// Names the inline namespace of the functions by which a caller reaches the kernels. The compiled library defines them
// once, for callers with any flags, and chooses the kernels by the processor.
#ifdef ONNXPROBE_DETAIL_PREBUILT
#define ONNXPROBE_DETAIL_ENTRY prebuilt
#else
#define ONNXPROBE_DETAIL_ENTRY ONNXPROBE_DETAIL_ISA
#endif

// The packets are AVX's registers of 256 bits.
#if defined(ONNXPROBE_DETAIL_ADDED_AVX2) || \
    (defined(EIGEN_VECTORIZE_AVX) && !defined(EIGEN_VECTORIZE_AVX512) && !defined(ONNXPROBE_DETAIL_FAST_MATH))
#define ONNXPROBE_DETAIL_AVX_PACKETS
#endif
