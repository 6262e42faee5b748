// The kernels once more, for processors with AVX2. This file must get no flag for that: core/compiler.hpp says why.

#include "kernels_variants.hpp"

#ifdef ONNXPROBE_DETAIL_HAS_AVX2_VARIANT

#ifdef ONNXPROBE_DETAIL_BEGIN_KERNELS
#error "This file must be compiled on its own, and without a precompiled header."
#endif
#define ONNXPROBE_DETAIL_ADDED_AVX2

#include <cpuid.h>

#include "kernels_avx2_packets.hpp"
// The kernels must see the packets.
#include "kernels_table.hpp"

namespace onnxprobe::detail::compare {

const KernelTable* avx2_kernels() {
  // These are the features that ONNXPROBE_DETAIL_BEGIN_TARGET names.
  constexpr unsigned basic = bit_FMA | bit_POPCNT;
  constexpr unsigned extended = bit_AVX2 | bit_BMI | bit_BMI2;
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
  const bool has_all = has_f16c() && __get_cpuid(1, &eax, &ebx, &ecx, &edx) != 0 && (ecx & basic) == basic &&
                       __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) != 0 && (ebx & extended) == extended;
  return has_all ? &own_kernels<> : nullptr;
}

}  // namespace onnxprobe::detail::compare

#endif
