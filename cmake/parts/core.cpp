// What needs Eigen alone. Every program links this part.

#include <onnxprobe/core/prebuilt.hpp>

namespace onnxprobe::detail::inline core {

bool needs_onnxprobe_compiled_with_the_same_standard_library(const std::vector<std::string>* /*layout*/) {
  return true;
}

}  // namespace onnxprobe::detail::inline core
