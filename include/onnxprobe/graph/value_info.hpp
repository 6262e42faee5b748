#pragma once

#include <algorithm>
#include <cstdint>
#include <onnxprobe/core/dtype.hpp>
#include <onnxprobe/core/shape.hpp>
#include <onnxprobe/graph/declared_value.hpp>
#include <onnxprobe/graph/walk.hpp>
#include <onnxprobe/store/declared_dim.hpp>
#include <optional>
#include <string>
#include <vector>

namespace onnxprobe::detail::graph {

/// "float32[batch,3]", "sequence of int64[2]" or "optional float32"; empty if nothing is declared.
inline std::string type_text(const ValueInfo& value) {
  std::string text = value.is_optional ? "optional " : "";
  if (value.kind == ValueInfo::Kind::map) return text.append("map");
  if (value.kind == ValueInfo::Kind::sequence) text.append(value.dtype ? "sequence of " : "sequence");
  if (value.dtype) text.append(to_string(*value.dtype));
  if (value.shape) append(text, '[', join(*value.shape, ",", [](const auto& dim) { return to_string(dim); }), ']');
  return text;
}

/// Exporters write "?", "None" or "-1" for a size that has no name. Two such sizes need not be equal.
inline bool is_symbol(std::string_view text) { return !is_among(text, {"", "?", "-1", "None"}); }

template <class Sizes>
std::vector<DeclaredDim> fixed_dims(const Sizes& sizes) {
  std::vector<DeclaredDim> dims;
  dims.reserve(static_cast<std::size_t>(sizes.size()));
  for (const std::int64_t size : sizes) dims.push_back({.size = size});
  return dims;
}

template <class TensorType>
void read_tensor_type(const TensorType& type, ValueInfo& info) {
  info.dtype = dtype_from_onnx(type.elem_type());
  info.shape = store::declared_shape(type);
}

inline ValueInfo value_info(const onnx::ValueInfoProto& value) {
  ValueInfo info{.name = value.name(), .is_optional = value.type().has_optional_type()};
  const onnx::TypeProto* type = info.is_optional ? &value.type().optional_type().elem_type() : &value.type();
  if (type->has_map_type()) info.kind = ValueInfo::Kind::map;
  if (type->has_sequence_type()) {
    info.kind = ValueInfo::Kind::sequence;
    type = &type->sequence_type().elem_type();
  }
  if (type->has_tensor_type()) read_tensor_type(type->tensor_type(), info);
  if (type->has_sparse_tensor_type()) read_tensor_type(type->sparse_tensor_type(), info);
  return info;
}

inline ValueInfo value_info(const onnx::TensorProto& tensor) {
  return {.name = tensor.name(),
          .dtype = dtype_from_onnx(tensor.data_type()),
          .shape = fixed_dims(tensor.dims()),
          .is_initializer = true};
}

inline ValueInfo value_info(const onnx::SparseTensorProto& tensor) {
  ValueInfo info = value_info(tensor.values());
  info.shape = fixed_dims(tensor.dims());
  return info;
}

/// Every input that the graph lists; `is_initializer` marks those that have a default.
inline std::vector<ValueInfo> declared_inputs(const onnx::GraphProto& graph) {
  const NameSet defaults = initializer_names(graph);
  std::vector<ValueInfo> inputs;
  for (const onnx::ValueInfoProto& input : graph.input()) {
    inputs.push_back(value_info(input));
    inputs.back().is_initializer = defaults.contains(input.name());
  }
  return inputs;
}

/// The inputs that may be fed. Before IR 4 every initializer is listed as an input, though none can be overridden.
inline std::vector<ValueInfo> feedable_inputs(const onnx::ModelProto& model) {
  std::vector<ValueInfo> inputs = declared_inputs(model.graph());
  if (model.ir_version() < 4) std::erase_if(inputs, [](const ValueInfo& input) { return input.is_initializer; });
  return inputs;
}

inline std::vector<ValueInfo> declared_outputs(const onnx::GraphProto& graph) {
  std::vector<ValueInfo> outputs;
  for (const onnx::ValueInfoProto& output : graph.output()) outputs.push_back(value_info(output));
  return outputs;
}

inline bool has_rank(const ValueInfo& value, std::size_t rank) { return !value.shape || value.shape->size() == rank; }

/// Whether `shape` has the declared rank, and every size that is declared fixed.
inline bool has_shape(const ValueInfo& value, const Shape& shape) {
  return !value.shape ||
         std::equal(value.shape->begin(), value.shape->end(), shape.begin(), shape.end(),
                    [](const DeclaredDim& dim, std::int64_t size) { return dim.size.value_or(size) == size; });
}

}  // namespace onnxprobe::detail::graph
