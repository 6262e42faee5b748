// What needs Eigen alone. Every program links this part.

#include <onnxprobe/compare/sets/arrange.hpp>
#include <onnxprobe/core/cast_impl.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/core/value_impl.hpp>
#include <onnxprobe/shapes/emit_impl.hpp>
#include <onnxprobe/shapes/infer_impl.hpp>
#include <onnxprobe/shapes/symbolic_impl.hpp>

namespace onnxprobe::detail::inline core {

bool needs_onnxprobe_compiled_with_the_same_standard_library(const std::vector<std::string>* /*layout*/) {
  return true;
}

}  // namespace onnxprobe::detail::inline core

namespace onnxprobe::detail::compare {

template bool judge_with_sets(const Value&, const Value&, const Tolerance&, const CompareOptions&, ChooseKernels,
                              Report*);
template bool judge_with_sets(const TensorView&, const TensorView&, const Tolerance&, const CompareOptions&,
                              ChooseKernels, Report*);

}  // namespace onnxprobe::detail::compare
