#pragma once

// A model that is ready to be written: its structure as protobuf's bytes, and its tensors still where the user has
// them.

#include <algorithm>
#include <onnxprobe/core/value.hpp>
#include <onnxprobe/store/model_file.hpp>
#include <onnxprobe/store/names.hpp>
#include <onnxprobe/store/randomization.hpp>
#include <onnxprobe/store/tensor_reader.hpp>
#include <onnxprobe/store/tensor_writer.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::store {

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

/// The first opset, from 18 on, in which Identity takes the dtype.
inline int opset_for(DType dtype) {
  if (dtype >= DType::uint2) return 25;
  if (dtype == DType::float8_e8m0fnu) return 24;
  if (dtype == DType::float4_e2m1fn) return 23;
  if (dtype >= DType::uint4) return 21;
  return dtype >= DType::float8_e4m3fn ? 19 : 18;
}

class ModelPlan {
 public:
  void add_tensor(const std::string& name, const Tensor& tensor, bool as_random_node) {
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

  /// The tensors share one dtype.
  void add_sequence(const std::string& name, const std::vector<Tensor>& tensors) {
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

  static std::string item_name(const std::string& sequence, std::size_t index) {
    return concat("seq_", sequence, '_', index);
  }

  void add_metadata(std::string_view key, std::string_view value) {
    if (metadata_.empty()) metadata_ = metadata_field(names::version_entry, "1");
    metadata_.append(metadata_field(key, value));
  }

  [[nodiscard]] const std::vector<NamedTensor>& initializers() const { return initializers_; }

  /// The fields of the ModelProto but its graph.
  [[nodiscard]] std::string model_fields() const {
    onnx::ModelProto model;
    model.set_ir_version(std::max(10, opset_ - 12));  // Opsets 23, 24 and 25 came with IR 11, 12 and 13.
    model.set_producer_name("onnxprobe");
    onnx::OperatorSetIdProto& opset = *model.add_opset_import();
    opset.set_domain("");
    opset.set_version(opset_);
    return model.SerializeAsString().append(metadata_);
  }

  /// The fields of the GraphProto but its initializers.
  [[nodiscard]] const std::string& graph_fields() const { return graph_; }

  /// @throws Error, before it copies anything, if protobuf could not serialize the result.
  [[nodiscard]] onnx::ModelProto to_proto() const {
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

 private:
  static std::string metadata_field(std::string_view key, std::string_view value) {
    std::string entry;
    wire::append_bytes(entry, onnx::StringStringEntryProto::kKeyFieldNumber, key);
    wire::append_bytes(entry, onnx::StringStringEntryProto::kValueFieldNumber, value);
    std::string field;
    wire::append_bytes(field, onnx::ModelProto::kMetadataPropsFieldNumber, entry);
    return field;
  }

  static std::string named_graph() {
    std::string graph;
    wire::append_bytes(graph, onnx::GraphProto::kNameFieldNumber, "mini_model");
    return graph;
  }

  const std::string& add_initializer(std::string name, const Tensor& tensor) {
    opset_ = std::max(opset_, opset_for(tensor.dtype()));
    initializers_.push_back({std::move(name), tensor});
    return initializers_.back().name;
  }

  void add_output(const onnx::NodeProto& node, onnx::ValueInfoProto& output) {
    output.set_name(node.output(0));
    wire::append_bytes(graph_, onnx::GraphProto::kNodeFieldNumber, node.SerializeAsString());
    wire::append_bytes(graph_, onnx::GraphProto::kOutputFieldNumber, output.SerializeAsString());
  }

  std::string graph_ = named_graph();
  std::string metadata_;
  std::vector<NamedTensor> initializers_;
  int opset_ = 18;
};

/// Lays a tree out as outputs, depth first.
class TreePlanner {
 public:
  static ModelPlan plan(const Value& tree, bool randomize) {
    TreePlanner planner(randomize);
    planner.add(tree, {}, {}, 0);
    return std::move(planner.plan_);
  }

 private:
  explicit TreePlanner(bool randomize) : randomize_(randomize) {}

  static std::string below(const std::string& prefix, std::string_view segment) {
    return concat(prefix, prefix.empty() ? "" : names::separator, segment);
  }

  static bool is_dynamic_cache(const Value& value) {
    const auto is_list = [&](std::size_t position, const char* key) {
      return value.key(position) == key && value.items()[position].kind() == Value::Kind::list;
    };
    return value.class_name() == "DynamicCache" && value.size() == 2 && is_list(0, "key_cache") &&
           is_list(1, "value_cache");
  }

  /// `key` is the last string key on the way to the value.
  void add(const Value& value, const std::string& prefix, const std::string& key, std::size_t depth) {
    if (!is_container(value)) return add_leaf(value, prefix, key);
    check_nesting(depth + 1);
    const bool is_cache = is_dynamic_cache(value);
    const std::string container = is_cache ? "DynamicCache" : value.is_mapping() ? "dict" : to_string(value.kind());
    if (!is_cache && !value.class_name().empty())
      plan_.add_metadata(concat(names::type_entry, prefix), value.class_name());
    if (value.size() == 0) return add_leaf({}, below(prefix, container + '.'), key);
    const auto spellings = value.is_mapping() ? names::spellings(value) : std::vector<std::string>();
    for (std::size_t i = 0; i < value.size(); ++i) {
      const char* dot = i + 1 == value.size() ? "." : "";
      const std::string name = below(
          prefix, value.is_mapping() ? concat(container, dot, '_', spellings[i]) : concat(container, '_', i, dot));
      if (value.is_mapping() && names::guess_key(spellings[i]) != value.key(i)) {
        plan_.add_metadata(concat(names::key_entry, name), names::exact_text(value.key(i)));
      }
      const Key own = value.key(i);
      add(value.items()[i], name, own.kind() == Key::Kind::string ? own.text() : key, depth + 1);
    }
  }

  void add_leaf(const Value& leaf, const std::string& prefix, const std::string& key) {
    if (leaf.is_none()) return plan_.add_tensor(below(prefix, "empty"), Tensor({nullptr, DType::float64, {0}}), false);
    const auto [tensor, is_random_node] =
        randomize_ ? randomized(leaf.tensor(), key, prefix) : StoredLeaf{leaf.tensor()};
    if (leaf.is_number()) return plan_.add_tensor(below(prefix, to_string(leaf.kind())), reshaped(tensor, {1}), false);
    if (!leaf.is_tensor()) plan_.add_metadata(concat(names::type_entry, prefix), "str");
    const bool is_array = !leaf.is_tensor() || tensor.kind() == TensorKind::array;
    plan_.add_tensor(below(prefix, is_array ? "array" : "tensor"), tensor, is_random_node);
  }

  ModelPlan plan_;
  bool randomize_;
};

}  // namespace onnxprobe::detail::store
