// The kernels for every dtype, as a part of the private library.

#include <onnxprobe/compare/scan/dispatch.hpp>

namespace onnxprobe::detail::compare {

template Kernels choose_kernels<every_dtype, Work::verdict>(DType, DType);
template Kernels choose_kernels<every_dtype, Work::statistics>(DType, DType);

}  // namespace onnxprobe::detail::compare
