#pragma once

// Stands in for Eigen's packet functions in a file that is compiled with -ffast-math. Eigen's follow that flag, and
// then lose NaNs and divide roughly. These are compiled as enter.hpp says, with IEEE arithmetic.

#include <cmath>
#include <cstdint>
#include <onnxprobe/compare/kernels/instruction_set.hpp>
#include <onnxprobe/core/compiler.hpp>

#ifdef ONNXPROBE_DETAIL_FAST_MATH

namespace onnxprobe::detail::compare {
inline namespace ONNXPROBE_DETAIL_ISA {
namespace ei {

/// It is a struct because Clang takes the lanes of a bare vector argument to be finite.
template <class T>
struct Packet {
  using Lane = T;
  using Vector = typename SixteenBytes<T>::Vector;
  static constexpr int size = sizeof(Vector) / sizeof(T);
  Vector lanes;
};

template <class Lane>
struct packet_traits {
  using type = Packet<Lane>;
};

template <class P>
struct unpacket_traits {
  using integer_packet = Packet<std::int32_t>;
  static constexpr int size = P::size;
};

template <class P>
struct PacketBlock {
  P packet[static_cast<std::size_t>(P::size)];
};

using Bits = SixteenBytes<std::uint32_t>::Vector;

template <class P>
EIGEN_ALWAYS_INLINE P pset1(typename P::Lane value) {
  if constexpr (P::size == 2) {
    return {typename P::Vector{value, value}};
  } else {
    return {typename P::Vector{value, value, value, value}};
  }
}

// clang-format off
template <class P> EIGEN_ALWAYS_INLINE P padd(P a, P b) { return {a.lanes + b.lanes}; }
template <class P> EIGEN_ALWAYS_INLINE P psub(P a, P b) { return {a.lanes - b.lanes}; }
template <class P> EIGEN_ALWAYS_INLINE P pdiv(P a, P b) { return {a.lanes / b.lanes}; }
template <class P> EIGEN_ALWAYS_INLINE P pmadd(P a, P b, P c) { return {a.lanes * b.lanes + c.lanes}; }
template <class P> EIGEN_ALWAYS_INLINE P pmax(P a, P b) { return {a.lanes < b.lanes ? b.lanes : a.lanes}; }
template <class P> EIGEN_ALWAYS_INLINE P pcmp_eq(P a, P b) { return {typename P::Vector(a.lanes == b.lanes)}; }
template <class P> EIGEN_ALWAYS_INLINE P pcmp_le(P a, P b) { return {typename P::Vector(a.lanes <= b.lanes)}; }
template <class P> EIGEN_ALWAYS_INLINE P pcmp_lt(P a, P b) { return {typename P::Vector(a.lanes < b.lanes)}; }
template <class P> EIGEN_ALWAYS_INLINE P pand(P a, P b) { return {typename P::Vector(Bits(a.lanes) & Bits(b.lanes))}; }
template <class P> EIGEN_ALWAYS_INLINE P por(P a, P b) { return {typename P::Vector(Bits(a.lanes) | Bits(b.lanes))}; }
template <class P> EIGEN_ALWAYS_INLINE P pandnot(P a, P b) { return {typename P::Vector(Bits(a.lanes) & ~Bits(b.lanes))}; }
template <class P> EIGEN_ALWAYS_INLINE P pselect(P mask, P a, P b) { return por(pand(mask, a), pandnot(b, mask)); }
template <class P> EIGEN_ALWAYS_INLINE typename P::Lane pfirst(P a) { return a.lanes[0]; }
// clang-format on

/// Rounded on its own: fused with a later sum, the product could overflow unseen.
template <class P>
EIGEN_ALWAYS_INLINE P pmul(P a, P b) {
  const volatile typename P::Vector product = a.lanes * b.lanes;
  return {product};
}

template <class P>
EIGEN_ALWAYS_INLINE P pabs(P a) {
  constexpr std::uint32_t without_sign = 0x7FFFFFFFU;
  using Words = SixteenBytes<std::uint64_t>::Vector;
  if constexpr (P::size == 2) return {typename P::Vector(Words(a.lanes) & (~std::uint64_t{0} >> 1U))};
  return {typename P::Vector(Bits(a.lanes) & without_sign)};
}

template <int Count, class P>
EIGEN_ALWAYS_INLINE P plogical_shift_left(P a) {
  return {typename P::Vector(Bits(a.lanes) << Count)};
}

template <class From, class To>
EIGEN_ALWAYS_INLINE To pcast(From a) {
  using Lane = typename To::Lane;
  return {typename To::Vector{static_cast<Lane>(a.lanes[0]), static_cast<Lane>(a.lanes[1]),
                              static_cast<Lane>(a.lanes[2]), static_cast<Lane>(a.lanes[3])}};
}

EIGEN_ALWAYS_INLINE Packet<double> pexp(Packet<double> a) {
  return {Packet<double>::Vector{std::exp(a.lanes[0]), std::exp(a.lanes[1])}};
}

template <class P>
EIGEN_ALWAYS_INLINE typename P::Lane predux(P a) {
  typename P::Lane sum = a.lanes[0];
  for (int i = 1; i < P::size; ++i) sum += a.lanes[i];
  return sum;
}

template <class P>
EIGEN_ALWAYS_INLINE typename P::Lane predux_max(P a) {
  typename P::Lane most = a.lanes[0];
  for (int i = 1; i < P::size; ++i) most = most < a.lanes[i] ? a.lanes[i] : most;
  return most;
}

template <class P>
EIGEN_ALWAYS_INLINE void ptranspose(PacketBlock<P>& square) {
  const PacketBlock<P> before = square;
  ONNXPROBE_DETAIL_UNROLL(4)
  for (int row = 0; row < P::size; ++row) {
    ONNXPROBE_DETAIL_UNROLL(4)
    for (int column = 0; column < P::size; ++column)
      square.packet[row].lanes[column] = before.packet[column].lanes[row];
  }
}

}  // namespace ei
}  // namespace ONNXPROBE_DETAIL_ISA
}  // namespace onnxprobe::detail::compare

#endif
