// The compiled library's comparison of tensors: the kernels for the build's own flags, and the choice among kernels.

#include <onnxprobe/compare/tensors_impl.hpp>

#include "kernels_table.hpp"
#include "kernels_variants.hpp"

namespace onnxprobe::detail::compare {
namespace {

const KernelTable& fastest_kernels() {
#ifdef ONNXPROBE_DETAIL_HAS_AVX2_VARIANT
  static const KernelTable* const avx2 = avx2_kernels();
  if (avx2 != nullptr) return *avx2;
#endif
  return own_kernels<>;
}

}  // namespace

inline namespace ONNXPROBE_DETAIL_ENTRY {

template <DTypeSet Possible, Work Wanted>
Kernels choose_kernels(DType expected, DType actual) {
  return (Wanted == Work::verdict ? fastest_kernels().for_verdict : fastest_kernels().for_statistics)(expected, actual);
}

template <class InstructionSet>
QualitySums measure_quality(const TensorView& expected, const TensorView& actual, bool with_kl) {
  return fastest_kernels().measure_quality(expected, actual, with_kl);
}

template Kernels choose_kernels<every_dtype, Work::verdict>(DType, DType);
template Kernels choose_kernels<every_dtype, Work::statistics>(DType, DType);
template QualitySums measure_quality<ThisInstructionSet>(const TensorView&, const TensorView&, bool);
template bool judge_by_gates<ThisInstructionSet>(const TensorView&, const TensorView&, const Tolerance&, LeafReport*);

}  // namespace ONNXPROBE_DETAIL_ENTRY
}  // namespace onnxprobe::detail::compare
