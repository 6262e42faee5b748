#pragma once

// Stands in for Eigen's packet functions in kernels_avx2.cpp. Eigen chooses its own by the compiler's flags.

#include <immintrin.h>

#include <cstdint>
#include <limits>
#include <numbers>
#include <onnxprobe/compare/kernels/instruction_set.hpp>

namespace onnxprobe::detail::compare {

ONNXPROBE_DETAIL_BEGIN_KERNELS
inline namespace ONNXPROBE_DETAIL_ISA {
namespace ei {

template <class Lane>
struct packet_traits {
  using type = __m256;
};

template <>
struct packet_traits<double> {
  using type = __m256d;
};

template <class P>
struct unpacket_traits {
  using integer_packet = __m256i;
  static constexpr int size = sizeof(P) / sizeof(P{}[0]);
};

// clang-format off
EIGEN_ALWAYS_INLINE __m256 broadcast(float value) { return _mm256_set1_ps(value); }
EIGEN_ALWAYS_INLINE __m256d broadcast(double value) { return _mm256_set1_pd(value); }
EIGEN_ALWAYS_INLINE __m256i broadcast(std::int32_t value) { return _mm256_set1_epi32(value); }
template <class P, class Lane> EIGEN_ALWAYS_INLINE P pset1(Lane value) { return broadcast(value); }
EIGEN_ALWAYS_INLINE __m256i padd(__m256i a, __m256i b) { return _mm256_add_epi32(a, b); }
EIGEN_ALWAYS_INLINE __m256 padd(__m256 a, __m256 b) { return _mm256_add_ps(a, b); }
EIGEN_ALWAYS_INLINE __m256d padd(__m256d a, __m256d b) { return _mm256_add_pd(a, b); }
EIGEN_ALWAYS_INLINE __m256 psub(__m256 a, __m256 b) { return _mm256_sub_ps(a, b); }
EIGEN_ALWAYS_INLINE __m256d psub(__m256d a, __m256d b) { return _mm256_sub_pd(a, b); }
EIGEN_ALWAYS_INLINE __m256 pmul(__m256 a, __m256 b) { return _mm256_mul_ps(a, b); }
EIGEN_ALWAYS_INLINE __m256d pmul(__m256d a, __m256d b) { return _mm256_mul_pd(a, b); }
EIGEN_ALWAYS_INLINE __m256 pdiv(__m256 a, __m256 b) { return _mm256_div_ps(a, b); }
EIGEN_ALWAYS_INLINE __m256d pdiv(__m256d a, __m256d b) { return _mm256_div_pd(a, b); }
EIGEN_ALWAYS_INLINE __m256 pand(__m256 a, __m256 b) { return _mm256_and_ps(a, b); }
EIGEN_ALWAYS_INLINE __m256d pand(__m256d a, __m256d b) { return _mm256_and_pd(a, b); }
EIGEN_ALWAYS_INLINE __m256 por(__m256 a, __m256 b) { return _mm256_or_ps(a, b); }
EIGEN_ALWAYS_INLINE __m256d por(__m256d a, __m256d b) { return _mm256_or_pd(a, b); }
EIGEN_ALWAYS_INLINE __m256 pandnot(__m256 a, __m256 b) { return _mm256_andnot_ps(b, a); }
EIGEN_ALWAYS_INLINE __m256d pandnot(__m256d a, __m256d b) { return _mm256_andnot_pd(b, a); }
template <class P> EIGEN_ALWAYS_INLINE P pselect(P mask, P a, P b) { return por(pand(mask, a), pandnot(b, mask)); }
EIGEN_ALWAYS_INLINE __m256 pmadd(__m256 a, __m256 b, __m256 c) { return _mm256_fmadd_ps(a, b, c); }
EIGEN_ALWAYS_INLINE __m256d pmadd(__m256d a, __m256d b, __m256d c) { return _mm256_fmadd_pd(a, b, c); }
EIGEN_ALWAYS_INLINE __m256 pmax(__m256 a, __m256 b) { return _mm256_max_ps(b, a); }
EIGEN_ALWAYS_INLINE __m256d pmax(__m256d a, __m256d b) { return _mm256_max_pd(b, a); }
EIGEN_ALWAYS_INLINE __m256 pabs(__m256 a) { return pandnot(a, _mm256_set1_ps(-0.0F)); }
EIGEN_ALWAYS_INLINE __m256d pabs(__m256d a) { return pandnot(a, _mm256_set1_pd(-0.0F)); }
EIGEN_ALWAYS_INLINE __m256 pcmp_eq(__m256 a, __m256 b) { return _mm256_cmp_ps(a, b, _CMP_EQ_OQ); }
EIGEN_ALWAYS_INLINE __m256d pcmp_eq(__m256d a, __m256d b) { return _mm256_cmp_pd(a, b, _CMP_EQ_OQ); }
EIGEN_ALWAYS_INLINE __m256 pcmp_le(__m256 a, __m256 b) { return _mm256_cmp_ps(a, b, _CMP_LE_OQ); }
EIGEN_ALWAYS_INLINE __m256d pcmp_le(__m256d a, __m256d b) { return _mm256_cmp_pd(a, b, _CMP_LE_OQ); }
EIGEN_ALWAYS_INLINE __m256 pcmp_lt(__m256 a, __m256 b) { return _mm256_cmp_ps(a, b, _CMP_LT_OQ); }
EIGEN_ALWAYS_INLINE __m256d pcmp_lt(__m256d a, __m256d b) { return _mm256_cmp_pd(a, b, _CMP_LT_OQ); }
EIGEN_ALWAYS_INLINE float pfirst(__m256 a) { return a[0]; }
EIGEN_ALWAYS_INLINE double pfirst(__m256d a) { return a[0]; }
template <int Count> EIGEN_ALWAYS_INLINE __m256i plogical_shift_left(__m256i a) { return _mm256_slli_epi32(a, Count); }
template <class From, class To> EIGEN_ALWAYS_INLINE To pcast(__m256 a) { return _mm256_cvttps_epi32(a); }
template <class From, class To> EIGEN_ALWAYS_INLINE To pcast(__m256i a) { return _mm256_cvtepi32_ps(a); }
// clang-format on

EIGEN_ALWAYS_INLINE float predux(__m256 a) {
  a = padd(a, _mm256_permute2f128_ps(a, a, 1));
  a = padd(a, _mm256_shuffle_ps(a, a, _MM_SHUFFLE(1, 0, 3, 2)));
  return pfirst(padd(a, _mm256_movehdup_ps(a)));
}

EIGEN_ALWAYS_INLINE double predux(__m256d a) {
  a = padd(a, _mm256_permute2f128_pd(a, a, 1));
  return pfirst(padd(a, _mm256_unpackhi_pd(a, a)));
}

EIGEN_ALWAYS_INLINE float predux_max(__m256 a) {
  a = pmax(a, _mm256_permute2f128_ps(a, a, 1));
  a = pmax(a, _mm256_shuffle_ps(a, a, _MM_SHUFFLE(1, 0, 3, 2)));
  return pfirst(pmax(a, _mm256_movehdup_ps(a)));
}

EIGEN_ALWAYS_INLINE double predux_max(__m256d a) {
  a = pmax(a, _mm256_permute2f128_pd(a, a, 1));
  return pfirst(pmax(a, _mm256_unpackhi_pd(a, a)));
}

/// e^x for x in [-700, 0], which covers all that the kernels ask for.
EIGEN_ALWAYS_INLINE __m256d pexp(__m256d x) {
  // e^x is 2^n e^r, where n is the integer nearest to x / ln 2. Adding this rounds to n, and leaves it in the last
  // bits.
  const __m256d rounder = broadcast(0x1.8p52);
  const __m256d shifted = pmadd(x, broadcast(std::numbers::log2e), rounder);
  const __m256d n = psub(shifted, rounder);
  // What ln 2 has beyond its nearest float64.
  constexpr double ln2_rest = 2.3190468138462996e-17;
  const __m256d r = pmadd(n, broadcast(-ln2_rest), pmadd(n, broadcast(-std::numbers::ln2), x));
  // For |r| up to ln 2 / 2, the Taylor series errs by less than 1e-17 after the 13th power.
  double factorial = 6227020800;
  __m256d series = broadcast(1 / factorial);
  ONNXPROBE_DETAIL_UNROLL(13)
  for (int power = 13; power > 0; --power) {
    factorial /= power;
    series = pmadd(series, r, broadcast(1 / factorial));
  }
  constexpr int mantissa_bits = std::numeric_limits<double>::digits - 1;
  return _mm256_castsi256_pd(
      _mm256_add_epi64(_mm256_castpd_si256(series), _mm256_slli_epi64(_mm256_castpd_si256(shifted), mantissa_bits)));
}

}  // namespace ei
}  // namespace ONNXPROBE_DETAIL_ISA
ONNXPROBE_DETAIL_END_KERNELS

}  // namespace onnxprobe::detail::compare
