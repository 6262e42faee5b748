#pragma once

// All that differs between compilers. The other headers are standard C++. Defining
// ONNXPROBE_DETAIL_STANDARD_ONLY leaves all of it out, as for a compiler that we do not know. That changes no result,
// as long as the program keeps to IEEE arithmetic.

#include <cstddef>
#include <cstdint>

#if (defined(__GNUC__) || defined(__clang__)) && !defined(ONNXPROBE_DETAIL_STANDARD_ONLY)
#define ONNXPROBE_DETAIL_GNU
#endif

#ifdef ONNXPROBE_DETAIL_GNU
/// Rarely run, so compiled for size, which is also quicker.
#define ONNXPROBE_DETAIL_COLD [[gnu::cold]]
#define ONNXPROBE_DETAIL_NOINLINE [[gnu::noinline]]
/// Inlines all that the function calls.
#define ONNXPROBE_DETAIL_FLATTEN [[gnu::flatten]]
/// Compiled even if this file does not call it.
#define ONNXPROBE_DETAIL_USED [[gnu::used]]
#define ONNXPROBE_DETAIL_PRAGMA(...) _Pragma(#__VA_ARGS__)
#define ONNXPROBE_DETAIL_UNROLL(times) ONNXPROBE_DETAIL_PRAGMA(GCC unroll times)
#else
#define ONNXPROBE_DETAIL_COLD
#define ONNXPROBE_DETAIL_NOINLINE
#define ONNXPROBE_DETAIL_FLATTEN
#define ONNXPROBE_DETAIL_USED
#define ONNXPROBE_DETAIL_UNROLL(times)
#endif

/// Rarely run, and compiled once however often it is called.
#define ONNXPROBE_DETAIL_RARE ONNXPROBE_DETAIL_COLD ONNXPROBE_DETAIL_NOINLINE

// No step of the loop that follows reads what another writes.
#if !defined(ONNXPROBE_DETAIL_GNU)
#define ONNXPROBE_DETAIL_INDEPENDENT_STEPS
#elif defined(__clang__)
#define ONNXPROBE_DETAIL_INDEPENDENT_STEPS _Pragma("clang loop vectorize(assume_safety)")
#else
#define ONNXPROBE_DETAIL_INDEPENDENT_STEPS _Pragma("GCC ivdep")
#endif

// cmake/kernels_avx2.cpp compiles the kernels for AVX2, in a library that is built for any x86-64. A flag would also
// reach every inline function that they call, whose copy the linker might then keep for the whole program. These
// pragmas reach only the functions between them, which lie in a namespace that no other file has.
#if !defined(ONNXPROBE_DETAIL_ADDED_AVX2)
#define ONNXPROBE_DETAIL_BEGIN_TARGET
#define ONNXPROBE_DETAIL_END_TARGET
#elif defined(__clang__)
#define ONNXPROBE_DETAIL_BEGIN_TARGET \
  ONNXPROBE_DETAIL_PRAGMA(clang attribute push(__attribute__((target("avx2,fma,f16c,bmi,bmi2"))), apply_to = function))
#define ONNXPROBE_DETAIL_END_TARGET _Pragma("clang attribute pop")
#else
#define ONNXPROBE_DETAIL_BEGIN_TARGET \
  _Pragma("GCC push_options") ONNXPROBE_DETAIL_PRAGMA(GCC target("avx2,fma,f16c,bmi,bmi2"))
#define ONNXPROBE_DETAIL_END_TARGET _Pragma("GCC pop_options")
#endif

// Only the inline namespace ONNXPROBE_DETAIL_ISA may stand between these. GCC 12 takes the undefined operands inside
// its own AVX-512 intrinsics for uninitialised variables, and warns of any packet as a template argument.
#if defined(__GNUC__) && !defined(__clang__)
#define ONNXPROBE_DETAIL_BEGIN_KERNELS                                                 \
  _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wuninitialized\"") \
      _Pragma("GCC diagnostic ignored \"-Wmaybe-uninitialized\"")                      \
          _Pragma("GCC diagnostic ignored \"-Wignored-attributes\"") ONNXPROBE_DETAIL_BEGIN_TARGET
#define ONNXPROBE_DETAIL_END_KERNELS ONNXPROBE_DETAIL_END_TARGET _Pragma("GCC diagnostic pop")
#else
#define ONNXPROBE_DETAIL_BEGIN_KERNELS ONNXPROBE_DETAIL_BEGIN_TARGET
#define ONNXPROBE_DETAIL_END_KERNELS ONNXPROBE_DETAIL_END_TARGET
#endif

#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
#define ONNXPROBE_DETAIL_EXCEPTIONS
#endif

// The file is compiled with -ffast-math, or with a part of it that changes results.
#if defined(ONNXPROBE_DETAIL_GNU) && \
    (defined(__FAST_MATH__) || __FINITE_MATH_ONLY__ || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__))
#define ONNXPROBE_DETAIL_FAST_MATH
#endif

// Functions that are defined between these have IEEE arithmetic, whatever the flags are. Clang always gets its pragma,
// since no macro tells of its -funsafe-math-optimizations. It warns on processors for which it ignores that pragma.
#if defined(ONNXPROBE_DETAIL_GNU) && defined(__clang__)
#define ONNXPROBE_DETAIL_FLOAT_CONTROL(...)                                                  \
  _Pragma("clang diagnostic push") _Pragma("clang diagnostic ignored \"-Wignored-pragmas\"") \
      ONNXPROBE_DETAIL_PRAGMA(float_control(__VA_ARGS__)) _Pragma("clang diagnostic pop")
#define ONNXPROBE_DETAIL_BEGIN_IEEE ONNXPROBE_DETAIL_FLOAT_CONTROL(precise, on, push)
#define ONNXPROBE_DETAIL_END_IEEE ONNXPROBE_DETAIL_FLOAT_CONTROL(pop)
#elif defined(ONNXPROBE_DETAIL_FAST_MATH)
#define ONNXPROBE_DETAIL_BEGIN_IEEE                                                                           \
  ONNXPROBE_DETAIL_PRAGMA(GCC push_options)                                                                   \
  ONNXPROBE_DETAIL_PRAGMA(GCC optimize("no-fast-math", "no-finite-math-only", "no-unsafe-math-optimizations", \
                                       "no-associative-math", "no-reciprocal-math"))
#define ONNXPROBE_DETAIL_END_IEEE _Pragma("GCC pop_options")
#else
#define ONNXPROBE_DETAIL_BEGIN_IEEE
#define ONNXPROBE_DETAIL_END_IEEE
#endif

// Microsoft's ABI ignores the standard attribute, and Clang warns of it there.
#ifdef _MSC_VER
#define ONNXPROBE_DETAIL_NO_UNIQUE_ADDRESS
#else
#define ONNXPROBE_DETAIL_NO_UNIQUE_ADDRESS [[no_unique_address]]
#endif

#if defined(ONNXPROBE_DETAIL_GNU) && defined(__x86_64__)
#define ONNXPROBE_DETAIL_X86_ASSEMBLY
#elif !defined(ONNXPROBE_DETAIL_GNU) && defined(_M_X64)
#include <xmmintrin.h>
#endif

// A function may use AVX although the program is not compiled for it, and is then called only if `has_f16c()`.
// Windows is left out, because GCC does not align the stack for AVX there.
#if defined(ONNXPROBE_DETAIL_X86_ASSEMBLY) && !defined(__AVX__) && !defined(_WIN32) && \
    !defined(ONNXPROBE_DETAIL_ADDED_AVX2)
#define ONNXPROBE_DETAIL_FOR_AVX [[gnu::target("avx"), gnu::noinline]]
#endif

namespace onnxprobe::detail::inline core {

#ifdef ONNXPROBE_DETAIL_FOR_AVX
using EightFloats [[gnu::vector_size(32)]] = float;
using EightWords [[gnu::vector_size(32)]] = std::uint32_t;
#endif

#ifdef ONNXPROBE_DETAIL_FAST_MATH
template <class T>
struct SixteenBytes {
  using Vector [[gnu::vector_size(16)]] = T;
};
#endif

// The thread's floating-point control register, and its bits that make zeros of subnormal operands and results.
#if defined(ONNXPROBE_DETAIL_X86_ASSEMBLY)
using FloatMode = std::uint32_t;
inline constexpr FloatMode flush_to_zero = 0x8040;

inline FloatMode float_mode() {
  FloatMode mode = 0;
  __asm__ volatile("stmxcsr %0" : "=m"(mode));
  return mode;
}

inline void set_float_mode(FloatMode mode) { __asm__ volatile("ldmxcsr %0" : : "m"(mode) : "memory"); }
#elif defined(ONNXPROBE_DETAIL_GNU) && defined(__aarch64__)
using FloatMode = std::uint64_t;
inline constexpr FloatMode flush_to_zero = 0x1000000;

inline FloatMode float_mode() {
  FloatMode mode = 0;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}

inline void set_float_mode(FloatMode mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#elif defined(_M_X64)
using FloatMode = unsigned;
inline constexpr FloatMode flush_to_zero = 0x8040;

inline FloatMode float_mode() { return _mm_getcsr(); }
inline void set_float_mode(FloatMode mode) { _mm_setcsr(mode); }
#else
using FloatMode = unsigned;
inline constexpr FloatMode flush_to_zero = 0;

inline FloatMode float_mode() { return 0; }
inline void set_float_mode(FloatMode /*mode*/) {}
#endif

/// Asks for a cache line. The address is a number, since it may lie past the data, where no pointer may point.
/// With `Level` 2 the line is not needed soon, and may skip the first-level cache.
template <int Level = 1>
#ifdef ONNXPROBE_DETAIL_GNU
[[gnu::always_inline]] inline void prefetch(std::uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 4 - Level);  // NOLINT(performance-no-int-to-ptr)
}
#elif defined(_M_X64)
void prefetch(std::uintptr_t address) {
  _mm_prefetch(reinterpret_cast<const char*>(address), Level == 1 ? _MM_HINT_T0 : _MM_HINT_T1);
}
#else
void prefetch(std::uintptr_t /*address*/) {
}
#endif

#ifdef ONNXPROBE_DETAIL_X86_ASSEMBLY

// These are assembly because the intrinsics would need <immintrin.h>, which takes a tenth of a user's compile time.

/// Whether the processor has AVX and F16C, and the system saves the registers that it writes.
inline bool has_f16c() {
  static const bool has = [] {
    std::uint32_t leaf = 1;
    std::uint32_t features = 0;
    __asm__("cpuid" : "+a"(leaf), "+c"(features) : : "ebx", "edx");
    constexpr std::uint32_t xgetbv_avx_f16c = 7U << 27U;
    if ((features & xgetbv_avx_f16c) != xgetbv_avx_f16c) return false;
    std::uint32_t saved = 0;
    __asm__ volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
    constexpr std::uint32_t sse_and_avx_registers = 6;
    return (saved & sse_and_avx_registers) == sse_and_avx_registers;
  }();
  return has;
}

/// Converts float16 to float32 by the processor's own instruction, whatever the program was compiled for.
/// @return How many of the `count` it converted: none on a processor without F16C, and otherwise all but a few.
[[gnu::noinline]] inline std::int64_t widen_float16_in_hardware(const std::byte* from, std::int64_t count, float* to) {
  if (!has_f16c()) return 0;
  constexpr std::int64_t width = 8;
  const std::int64_t whole = count / width * width;
  ONNXPROBE_DETAIL_UNROLL(4)
  for (std::int64_t i = 0; i < whole; i += width) {
    __asm__ volatile("vcvtph2ps {(%0), %%ymm0|ymm0, [%0]}\n\tvmovups {%%ymm0, (%1)|[%1], ymm0}"
                     :
                     : "r"(from + 2 * i), "r"(to + i)
                     : "xmm0", "memory");
  }
  // SSE code is slow while the upper halves of the registers are in use.
  __asm__ volatile("vzeroupper"
                   :
                   :
                   : "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11",
                     "xmm12", "xmm13", "xmm14", "xmm15");
  return whole;
}

#else

inline std::int64_t widen_float16_in_hardware(const std::byte* /*from*/, std::int64_t /*count*/, float* /*to*/) {
  return 0;
}

#endif

}  // namespace onnxprobe::detail::inline core
