#pragma once

// Declares the measuring of a leaf's quality. gates.hpp defines it, or the compiled library.

#include <onnxprobe/compare/quality/sums.hpp>
#include <onnxprobe/core/view.hpp>

namespace onnxprobe::detail::compare {
inline namespace ONNXPROBE_DETAIL_ENTRY {

/// For two tensors of real numbers and of one shape. It is a template only so that it is compiled where it is used.
template <class InstructionSet = ThisInstructionSet>
QualitySums measure_quality(const TensorView& expected, const TensorView& actual, bool with_kl);

}  // namespace ONNXPROBE_DETAIL_ENTRY
}  // namespace onnxprobe::detail::compare
