#pragma once

#include <algorithm>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/store/names.hpp>
#include <onnxprobe/store/onnx.hpp>
#include <onnxprobe/store/plan.hpp>
#include <onnxprobe/store/protos.hpp>
#include <onnxprobe/store/random.hpp>
#include <onnxprobe/store/random_rules.hpp>
#include <onnxprobe/store/tensor_writer.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace onnxprobe::detail::store {

/// The first opset, from 18 on, in which Identity takes the dtype.
inline int opset_for(DType dtype) {
  if (dtype >= DType::uint2) return 25;
  if (dtype == DType::float8_e8m0fnu) return 24;
  if (dtype == DType::float4_e2m1fn) return 23;
  if (dtype >= DType::uint4) return 21;
  return dtype >= DType::float8_e4m3fn ? 19 : 18;
}

ONNXPROBE_DETAIL_DEFINE void ModelPlan::add_tensor(const std::string& name, const Tensor& tensor, bool as_random_node) {
  onnx::NodeProto node;
  node.add_output(name);
  if (as_random_node) {
    imitate_with_random_node(tensor, node);
    if (tensor.dtype() == DType::bfloat16) opset_ = std::max(opset_, 22);
  } else {
    node.set_op_type("Identity");
    node.add_input(add_initializer(concat("t_", name), tensor));
  }
  onnx::ValueInfoProto output;
  onnx::TypeProto::Tensor& type = *output.mutable_type()->mutable_tensor_type();
  type.set_elem_type(static_cast<std::int32_t>(tensor.dtype()));
  onnx::TensorShapeProto& shape = *type.mutable_shape();
  for (const std::int64_t dim : tensor.shape()) shape.add_dim()->set_dim_value(dim);
  add_output(node, output);
}

ONNXPROBE_DETAIL_DEFINE void ModelPlan::add_sequence(const std::string& name, const std::vector<Tensor>& tensors) {
  onnx::NodeProto node;
  node.add_output(name);
  node.set_op_type(tensors.empty() ? "SequenceEmpty" : "SequenceConstruct");
  for (std::size_t i = 0; i < tensors.size(); ++i) node.add_input(add_initializer(item_name(name, i), tensors[i]));
  onnx::ValueInfoProto output;
  onnx::TypeProto& item = *output.mutable_type()->mutable_sequence_type()->mutable_elem_type();
  item.mutable_tensor_type()->set_elem_type(
      static_cast<std::int32_t>(tensors.empty() ? DType::float32 : tensors[0].dtype()));
  add_output(node, output);
}

ONNXPROBE_DETAIL_DEFINE void ModelPlan::add_metadata(std::string_view key, std::string_view value) {
  if (metadata_.empty()) metadata_ = metadata_field(names::version_entry, "1");
  metadata_.append(metadata_field(key, value));
}

ONNXPROBE_DETAIL_DEFINE std::string ModelPlan::model_fields() const {
  onnx::ModelProto model;
  model.set_ir_version(std::max(10, opset_ - 12));  // Opsets 23, 24 and 25 came with IR 11, 12 and 13.
  model.set_producer_name("onnxprobe");
  onnx::OperatorSetIdProto& opset = *model.add_opset_import();
  opset.set_domain("");
  opset.set_version(opset_);
  return model.SerializeAsString().append(metadata_);
}

ONNXPROBE_DETAIL_DEFINE onnx::ModelProto ModelPlan::to_proto() const {
  const std::string fields = model_fields();
  std::size_t size = fields.size() + wire::fixed_head_size + graph_.size();
  for (const auto& [name, tensor] : initializers_) {
    std::string description;
    append_tensor_description(description, tensor, name);
    size += description.size() + 2 * wire::fixed_head_size + elements_size(tensor);
  }
  check_proto_size(size);
  onnx::ModelProto model;
  merge_message(model, fields);
  merge_message(*model.mutable_graph(), graph_);
  for (const auto& [name, tensor] : initializers_)
    *model.mutable_graph()->add_initializer() = tensor_to_proto(tensor, name);
  return model;
}

ONNXPROBE_DETAIL_DEFINE std::string ModelPlan::metadata_field(std::string_view key, std::string_view value) {
  std::string entry;
  wire::append_bytes(entry, onnx::StringStringEntryProto::kKeyFieldNumber, key);
  wire::append_bytes(entry, onnx::StringStringEntryProto::kValueFieldNumber, value);
  std::string field;
  wire::append_bytes(field, onnx::ModelProto::kMetadataPropsFieldNumber, entry);
  return field;
}

ONNXPROBE_DETAIL_DEFINE std::string ModelPlan::named_graph() {
  std::string graph;
  wire::append_bytes(graph, onnx::GraphProto::kNameFieldNumber, "mini_model");
  return graph;
}

ONNXPROBE_DETAIL_DEFINE const std::string& ModelPlan::add_initializer(std::string name, const Tensor& tensor) {
  opset_ = std::max(opset_, opset_for(tensor.dtype()));
  initializers_.push_back({std::move(name), tensor});
  return initializers_.back().name;
}

ONNXPROBE_DETAIL_DEFINE void ModelPlan::add_output(const onnx::NodeProto& node, onnx::ValueInfoProto& output) {
  output.set_name(node.output(0));
  wire::append_bytes(graph_, onnx::GraphProto::kNodeFieldNumber, node.SerializeAsString());
  wire::append_bytes(graph_, onnx::GraphProto::kOutputFieldNumber, output.SerializeAsString());
}

}  // namespace onnxprobe::detail::store
