#pragma once

// Symbolic shapes in the words of PyTorch's exporters and of TensorRT.

#include <onnxprobe/core/python_signature.hpp>
#include <onnxprobe/shapes/symbolic.hpp>
#include <string>
#include <vector>

namespace onnxprobe {
namespace detail::shapes {

std::string trtexec_flags(const std::vector<SymbolicTensor>& dynamic, const std::vector<Symbol>& symbols);

}  // namespace detail::shapes

/// Python that defines `dynamic_shapes` for `torch.export.export` and `torch.onnx.export(dynamo=True)`, nested as the
/// signature binds the arguments. It is a tuple if some are positional, and the others follow in the signature's order.
/// Otherwise it is a dict.
///
/// @throws Error if an argument has no place in the signature.
[[nodiscard]] std::string to_torch_dynamic_shapes(const SymbolicShapes& shapes, const PythonSignature& signature);

/// The same without a signature. The tuple then holds the args, followed by the kwargs.
[[nodiscard]] std::string to_torch_dynamic_shapes(const SymbolicShapes& shapes);

/// Python that defines `input_names`, `output_names` and `dynamic_axes` for `torch.onnx.export(dynamo=False)`.
[[nodiscard]] std::string to_dynamic_axes(const SymbolicShapes& shapes);

/// trtexec's `--minShapes`, `--optShapes` and `--maxShapes`, quoted for a POSIX shell; empty if nothing varies.
///
/// The bounds put every symbol at its smallest and at its largest, so that each profile obeys the relations. The
/// optimum is the first call. @throws Error for a name that trtexec cannot read.
[[nodiscard]] std::string to_trtexec(const SymbolicShapes& shapes);

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/shapes/emit_impl.hpp>
#endif
