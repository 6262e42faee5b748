#pragma once

// A model with its initializers as tensors, and the values of its outputs where those need no runtime.

#include <algorithm>
#include <onnxprobe/core/to_value.hpp>
#include <onnxprobe/store/model_file.hpp>
#include <onnxprobe/store/random.hpp>
#include <string>
#include <unordered_map>
#include <vector>

namespace onnxprobe::detail::store {

/// Calls `visit(field, is_in_graph)` for the fields of a model and of its graph. @return Whether it has a graph.
template <class Visit>
bool for_each_model_field(std::string_view model, const Visit& visit) {
  bool has_graph = false;
  wire::for_each_field(model, [&](const wire::Field& field) {
    if (!field.is(onnx::ModelProto::kGraphFieldNumber, wire::Type::bytes)) return visit(field, false);
    has_graph = true;
    wire::for_each_field(field.payload, [&](const wire::Field& part) { visit(part, true); });
  });
  return has_graph;
}

inline bool is_initializer(const wire::Field& field, bool is_in_graph) {
  return is_in_graph && field.is(onnx::GraphProto::kInitializerFieldNumber, wire::Type::bytes);
}

/// Finds names in a list. Files name things in the order of their use, so an index is seldom built.
class NameFinder {
 public:
  void add(std::string_view name) { names_.push_back(name); }

  std::optional<std::size_t> find(std::string_view name) {
    if (next_ < names_.size() && names_[next_] == name) return next_++;
    if (index_.empty()) {
      for (std::size_t i = 0; i < names_.size(); ++i) index_.emplace(names_[i], i);
    }
    const auto found = index_.find(name);
    return found == index_.end() ? std::nullopt : std::optional(found->second);
  }

 private:
  std::vector<std::string_view> names_;
  std::unordered_map<std::string_view, std::size_t> index_;
  std::size_t next_ = 0;
};

/// The last string field of this number.
inline std::string_view string_field(std::string_view message, std::uint64_t number) {
  std::string_view text;
  wire::for_each_field(message, [&](const wire::Field& field) {
    if (field.is(number, wire::Type::bytes)) text = field.payload;
  });
  return text;
}

/// An index over the bytes of a model. A model without inputs, made of the builder's few operators, holds data.
class StoredModel {
 public:
  StoredModel(SharedBytes contents, ExternalData external)
      : contents_(std::move(contents)), external_(std::move(external)) {
    const auto add = [&](const wire::Field& field, bool is_in_graph) {
      if (field.type != wire::Type::bytes) return;
      is_in_graph ? add_graph_field(field) : add_model_field(field);
    };
    if (!for_each_model_field(contents_.bytes, add)) require_graph({});
  }

  /// Adds an initializer that is not among the bytes. The name must outlive this object.
  void add_initializer(std::string_view name, Tensor tensor) {
    initializer_names_.add(name);
    initializers_.push_back(std::move(tensor));
  }

  [[nodiscard]] bool has_opset() const { return has_opset_; }
  [[nodiscard]] bool holds_data() const { return !computes_ && (!outputs_.empty() || graph_name_ == "mini_model"); }
  [[nodiscard]] const std::vector<std::string_view>& outputs() const { return outputs_; }

  [[nodiscard]] std::optional<std::string_view> metadata(std::string_view entry, std::string_view prefix = {}) const {
    if (metadata_.empty()) return std::nullopt;
    const auto found = metadata_.find(concat(entry, prefix));
    return found == metadata_.end() ? std::nullopt : std::optional(found->second);
  }

  /// A tensor, or a list of tensors.
  Value output(std::string_view name) {
    const std::optional<std::size_t> position = node_outputs_.find(name);
    if (!position) return initializer(name);
    node_.Clear();
    merge_message(node_, nodes_[*position]);
    if (is_random_node(node_) && node_.output_size() == 1) return tensor_of_random_node(node_);
    if (node_.op_type() == "Identity" && node_.input_size() == 1) return initializer(node_.input(0));
    if (!node_.op_type().starts_with("Sequence")) wire::refuse_malformed("a node has the wrong inputs or outputs");
    std::vector<Value> items;
    for (const std::string& input : node_.input()) items.emplace_back(initializer(input));
    return Value::list(std::move(items));
  }

 private:
  void add_model_field(const wire::Field& field) {
    using Entry = onnx::StringStringEntryProto;
    has_opset_ = has_opset_ || field.number == onnx::ModelProto::kOpsetImportFieldNumber;
    if (field.number != onnx::ModelProto::kMetadataPropsFieldNumber) return;
    metadata_[string_field(field.payload, Entry::kKeyFieldNumber)] =
        string_field(field.payload, Entry::kValueFieldNumber);
  }

  void add_graph_field(const wire::Field& field) {
    using Graph = onnx::GraphProto;
    if (field.number == Graph::kNameFieldNumber) graph_name_ = field.payload;
    if (field.number == Graph::kInputFieldNumber) computes_ = true;
    if (field.number == Graph::kNodeFieldNumber) add_node(field.payload);
    if (field.number == Graph::kOutputFieldNumber) {
      outputs_.push_back(string_field(field.payload, onnx::ValueInfoProto::kNameFieldNumber));
    }
    if (field.number == Graph::kInitializerFieldNumber) {
      const TensorFields fields = tensor_fields(field.payload);
      add_initializer(fields.name, tensor_from_fields(fields, {field.payload, contents_.owner}, external_));
    }
  }

  void add_node(std::string_view node) {
    constexpr std::array<std::string_view, 5> operators{"Identity", "SequenceConstruct", "SequenceEmpty",
                                                        "RandomNormal", "RandomUniform"};
    const std::string_view name = string_field(node, onnx::NodeProto::kOpTypeFieldNumber);
    computes_ = computes_ || std::find(operators.begin(), operators.end(), name) == operators.end();
    nodes_.push_back(node);
    node_outputs_.add(string_field(node, onnx::NodeProto::kOutputFieldNumber));
  }

  const Tensor& initializer(std::string_view name) {
    if (const std::optional<std::size_t> position = initializer_names_.find(name)) return initializers_[*position];
    fail("malformed", concat("no initializer is named '", printable(name), "', so its data is missing"));
  }

  SharedBytes contents_;
  ExternalData external_;
  bool has_opset_ = false;
  bool computes_ = false;
  std::string_view graph_name_;
  std::unordered_map<std::string_view, std::string_view> metadata_;
  std::vector<std::string_view> outputs_;
  std::vector<std::string_view> nodes_;
  NameFinder node_outputs_;
  std::vector<Tensor> initializers_;
  NameFinder initializer_names_;
  onnx::NodeProto node_;
};

inline StoredModel index_model(const SharedBytes& contents, const std::filesystem::path& file) {
  refuse_unless_protobuf(contents.bytes);
  StoredModel model(contents, ExternalData::beside(file));
  // Protobuf writes the opsets after the graph.
  if (!model.has_opset()) refuse_truncated("the model ends before its opset_import");
  return model;
}

}  // namespace onnxprobe::detail::store
