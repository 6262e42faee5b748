// What needs Eigen alone. Every program links this part.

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
