// The kernels for every dtype, as a part of the private library.

#include <onnxprobe/compare/quality/gates.hpp>
#include <onnxprobe/compare/scan/dispatch.hpp>
#include <onnxprobe/compare/tensors_impl.hpp>

namespace onnxprobe::detail::compare {

template Kernels choose_kernels<every_dtype, Work::verdict>(DType, DType);
template Kernels choose_kernels<every_dtype, Work::statistics>(DType, DType);
template QualitySums measure_quality<ThisInstructionSet>(const TensorView&, const TensorView&, bool);
template bool judge_by_gates<ThisInstructionSet>(const TensorView&, const TensorView&, const Tolerance&, LeafReport*);

}  // namespace onnxprobe::detail::compare
