#pragma once

// An edit of a model, as a value. It may reach any node: in the main graph, in a body or in a local function.

#include <algorithm>
#include <functional>
#include <map>
#include <onnxprobe/graph/attributes.hpp>
#include <onnxprobe/graph/walk.hpp>
#include <onnxprobe/store/tensor_writer.hpp>
#include <optional>
#include <string>
#include <vector>

namespace onnxprobe::detail::graph {

inline onnx::AttributeProto int_attribute(const char* name, std::int64_t value) {
  onnx::AttributeProto attribute;
  attribute.set_name(name);
  attribute.set_type(onnx::AttributeProto::INT);
  attribute.set_i(value);
  return attribute;
}

/// Declares a tensor whose sizes are open.
inline onnx::ValueInfoProto open_tensor(const std::string& name, DType dtype, std::size_t rank) {
  onnx::ValueInfoProto value;
  value.set_name(name);
  onnx::TypeProto::Tensor& type = *value.mutable_type()->mutable_tensor_type();
  type.set_elem_type(static_cast<int>(dtype));
  type.mutable_shape();
  for (std::size_t axis = 0; axis < rank; ++axis) type.mutable_shape()->add_dim();
  return value;
}

/// What the name of each value that a patch adds holds.
inline constexpr std::string_view mended_mark = "/onnxprobe/";

/// That of a tensor in the higher precision in which a patch computes it.
inline std::string wide_name(const std::string& name) { return concat(name, mended_mark, "wide"); }

using Renaming = std::function<std::string(const std::string&)>;

inline void rename_values(onnx::GraphProto& graph, const Renaming& renamed);

/// Gives each value that the node reads or makes its new name, within its bodies too.
inline void rename_values(onnx::NodeProto& node, const Renaming& renamed) {
  for (auto* names : {node.mutable_input(), node.mutable_output()}) {
    for (std::string& name : *names) name = name.empty() ? name : renamed(name);
  }
  for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
    if (attribute.has_g()) rename_values(*attribute.mutable_g(), renamed);
  }
}

inline void rename_values(onnx::GraphProto& graph, const Renaming& renamed) {
  for (auto* infos : {graph.mutable_input(), graph.mutable_output(), graph.mutable_value_info()}) {
    for (onnx::ValueInfoProto& info : *infos) info.set_name(renamed(info.name()));
  }
  for (onnx::TensorProto& tensor : *graph.mutable_initializer()) tensor.set_name(renamed(tensor.name()));
  for (auto& sparse : *graph.mutable_sparse_initializer())
    sparse.mutable_values()->set_name(renamed(sparse.values().name()));
  for (onnx::NodeProto& node : *graph.mutable_node()) rename_values(node, renamed);
}

/// The nodes that take the place of one node, in order. Together they must make its outputs.
class Graft {
 public:
  /// The names of its steps begin with `name`, which no other graft of the patch may have.
  explicit Graft(const std::string& name) : prefix_(concat(name, mended_mark)) {}

  /// Adds a step on the way. @return The name of its result.
  std::string step(const char* op, const std::vector<std::string>& inputs,
                   const std::vector<onnx::AttributeProto>& attributes = {}) {
    return make(fresh_name(), op, inputs, attributes).output(0);
  }

  std::string constant(const Tensor& value) { return step("Constant", {}, {tensor_attribute(value)}); }

  /// Adds the node that makes `output`. The reference holds until the next node is added.
  onnx::NodeProto& make(const std::string& output, const char* op, const std::vector<std::string>& inputs,
                        const std::vector<onnx::AttributeProto>& attributes = {}) {
    onnx::NodeProto& node = nodes.emplace_back();
    node.set_op_type(op);
    for (const std::string& input : inputs) node.add_input(input);
    node.add_output(output);
    for (const onnx::AttributeProto& attribute : attributes) *node.add_attribute() = attribute;
    return node;
  }

  std::string fresh_name() { return concat(prefix_, names_++); }

  /// Its nodes as a branch of an If.
  [[nodiscard]] onnx::AttributeProto as_branch(const char* name, const std::vector<std::string>& results) const {
    onnx::AttributeProto branch;
    branch.set_name(name);
    branch.set_type(onnx::AttributeProto::GRAPH);
    branch.mutable_g()->set_name(prefix_);
    for (const onnx::NodeProto& node : nodes) *branch.mutable_g()->add_node() = node;
    for (const onnx::TensorProto& weight : weights) *branch.mutable_g()->add_initializer() = weight;
    for (const std::string& result : results) branch.mutable_g()->add_output()->set_name(result);
    return branch;
  }

  /// The attribute `value` of a Constant or a ConstantOfShape.
  static onnx::AttributeProto tensor_attribute(const Tensor& value) {
    onnx::AttributeProto attribute;
    attribute.set_name("value");
    attribute.set_type(onnx::AttributeProto::TENSOR);
    *attribute.mutable_t() = store::tensor_to_proto(value);
    return attribute;
  }

  std::vector<onnx::NodeProto> nodes;
  /// For a branch: those that only it reads.
  std::vector<onnx::TensorProto> weights;

 private:
  std::string prefix_;
  int names_ = 0;
};

/// It points at the nodes of one model, which must outlive it.
struct Patch {
  std::map<const onnx::NodeProto*, Graft> grafts = {};
  /// Inputs, weights, functions and opsets that the grafts need.
  onnx::ModelProto additions = {};
  /// If set, the model has these outputs in place of its own.
  std::optional<std::vector<onnx::ValueInfoProto>> outputs = {};

  /// Initializers of the main graph that the grafts read. Their data is not copied until the patch is applied.
  std::map<std::string, Tensor> weights = {};

  /// What stands in the node's place. It is empty at first, which removes the node.
  Graft& replace(const onnx::NodeProto& node) {
    const auto named = std::ranges::find_if(node.output(), [](const std::string& name) { return !name.empty(); });
    return grafts.try_emplace(&node, named != node.output().end() ? *named : node.name()).first->second;
  }

  /// The node as the edits so far leave it. Nothing may have been grafted after it.
  onnx::NodeProto& edit(const onnx::NodeProto& node) {
    Graft& graft = replace(node);
    return graft.nodes.empty() ? graft.nodes.emplace_back(node) : graft.nodes.back();
  }

  void set_attribute(const onnx::NodeProto& node, const onnx::AttributeProto& attribute) {
    edit(node) = with_attribute(edit(node), attribute);
  }

  /// Adds an input of one element.
  void feed(const std::string& name, DType dtype) {
    *additions.mutable_graph()->add_input() = open_tensor(name, dtype, 0);
  }

  /// Adds a constant that the graft may read. @return Its name.
  std::string constant(Graft& graft, const Tensor& value) {
    // As many as a shape has.
    constexpr std::int64_t most_within_a_node = 8;
    return value.count() <= most_within_a_node ? graft.constant(value)
                                               : weights.emplace(graft.fresh_name(), value).first->first;
  }

  /// Gives the node another constant to read. Other readers of the old one keep it.
  void set_constant(const onnx::NodeProto& node, int input, const Tensor& value) {
    set_input(node, input, [&](Graft& graft, const std::string&) { return constant(graft, value); });
  }

  /// `make(graft, name)` adds the steps that the node is to read in place of that input, and names their result.
  template <class Make>
  void set_input(const onnx::NodeProto& node, int input, const Make& make) {
    onnx::NodeProto reader = edit(node);
    Graft& graft = replace(node);
    graft.nodes.pop_back();
    while (reader.input_size() <= input) reader.add_input();
    reader.set_input(input, make(graft, reader.input(input)));
    graft.nodes.push_back(std::move(reader));
  }

  /// Where both edit one node, this one holds.
  void merge(const Patch& other) {
    grafts.insert(other.grafts.begin(), other.grafts.end());
    weights.insert(other.weights.begin(), other.weights.end());
    for (const onnx::OperatorSetIdProto& opset : other.additions.opset_import()) add_opset(opset);
  }

  /// For a graft with a node of a domain that the model lacks.
  void add_opset(const onnx::OperatorSetIdProto& opset) {
    if (std::ranges::count(additions.opset_import(), opset.domain(), &onnx::OperatorSetIdProto::domain) == 0)
      *additions.add_opset_import() = opset;
  }

  [[nodiscard]] bool empty() const { return grafts.empty() && !outputs; }
};

}  // namespace onnxprobe::detail::graph
