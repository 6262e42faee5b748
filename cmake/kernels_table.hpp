#pragma once

#include <onnxprobe/compare/quality/gates.hpp>
#include <onnxprobe/compare/scan/dispatch.hpp>

namespace onnxprobe::detail::compare {

/// All the kernels, as they were compiled for one instruction set.
struct KernelTable {
  ChooseKernels for_verdict;
  ChooseKernels for_statistics;
  QualitySums (*measure_quality)(const TensorView& expected, const TensorView& actual, bool with_kl);
};

inline namespace ONNXPROBE_DETAIL_ISA {

/// The kernels of the file that names it.
template <class InstructionSet = ThisInstructionSet>
constexpr KernelTable own_kernels{kernels_for<every_dtype, Work::verdict>, kernels_for<every_dtype, Work::statistics>,
                                  quality_of<InstructionSet>};

}  // namespace ONNXPROBE_DETAIL_ISA

/// Null if the processor cannot run them.
const KernelTable* avx2_kernels();

}  // namespace onnxprobe::detail::compare
