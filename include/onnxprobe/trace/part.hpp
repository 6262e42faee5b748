#pragma once

// Some nodes of a model, as a model of their own.

#include <algorithm>
#include <filesystem>
#include <functional>
#include <map>
#include <onnxprobe/core.hpp>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/graph/index.hpp>
#include <onnxprobe/graph/output_types.hpp>
#include <vector>

namespace onnxprobe::detail::trace {

using graph::Flow;
using graph::Id;
using graph::Ids;
using graph::no_id;

/// Values of a model, by their numbers in its Flow.
using Values = std::map<Id, Value>;

enum class Sizes : std::uint8_t { open, fixed };

inline void declare_tensor(onnx::TypeProto& type, const Tensor& tensor, Sizes sizes) {
  type.mutable_tensor_type()->set_elem_type(static_cast<int>(tensor.dtype()));
  onnx::TensorShapeProto& shape = *type.mutable_tensor_type()->mutable_shape();
  for (const std::int64_t size : tensor.shape()) {
    onnx::TensorShapeProto::Dimension& dim = *shape.add_dim();
    if (sizes == Sizes::fixed) dim.set_dim_value(size);
  }
}

inline void declare_input(onnx::ValueInfoProto& input, const graph::FlowValue& source, const Value& value,
                          Sizes sizes) {
  input.set_name(source.name);
  const bool has_items = value.is_sequence() && value.size() > 0 && value.items()[0].is_tensor();
  if (source.declared != nullptr && !source.declared->type().has_tensor_type() &&
      !(has_items && source.declared->type().has_sequence_type())) {
    input = *source.declared;
  } else if (value.is_tensor()) {
    declare_tensor(*input.mutable_type(), value.tensor(), sizes);
  } else if (has_items) {
    const Tensor& first = value.items()[0].tensor();
    onnx::TypeProto& item = *input.mutable_type()->mutable_sequence_type()->mutable_elem_type();
    declare_tensor(item, first, Sizes::open);
    const auto has_other_rank = [&](const Value& other) { return other.tensor().rank() != first.rank(); };
    if (std::ranges::any_of(value.items(), has_other_rank)) item.mutable_tensor_type()->clear_shape();
  } else {
    fail("load_failed", concat(quoted_name(source.name), " is ", describe(value), ", whose type is unknown"));
  }
}

/// The nodes that compute `wanted` from `given` and the model's weights.
inline graph::Cut cut_at(const Flow& flow, Ids wanted, const Values& given) {
  return flow.cut(std::move(wanted), [&](Id id) { return given.contains(id); });
}

/// The cut as a model, whose outputs `declare_outputs` has yet to type. What is `given` becomes an input, even if it is
/// a weight.
inline onnx::ModelProto part_model(const Flow& flow, const graph::Cut& cut, const Values& given, Sizes sizes) {
  const onnx::ModelProto& whole = flow.model.proto;
  onnx::ModelProto model;
  // Before IR 4, every initializer had to be an input too.
  model.set_ir_version(std::max<std::int64_t>(whole.ir_version(), 4));
  *model.mutable_opset_import() = whole.opset_import();
  onnx::GraphProto& part = *model.mutable_graph();
  part.set_name("part");
  for (const Id node : cut.nodes) *part.add_node() = *flow.nodes[node].proto;
  bool may_call_function = false;
  graph::for_each_node(
      part, [&](const onnx::NodeProto& node) { may_call_function |= !graph::is_default_domain(node.domain()); });
  if (may_call_function) *model.mutable_functions() = whole.functions();
  for (const Id id : cut.sources) {
    const graph::FlowValue& source = flow.values[id];
    if (const auto value = given.find(id); value != given.end()) {
      declare_input(*part.add_input(), source, value->second, sizes);
    } else if (source.stored != nullptr) {
      *part.add_initializer() = *source.stored;
    } else if (source.sparse != nullptr) {
      *part.add_sparse_initializer() = *source.sparse;
    }
  }
  for (const Id id : cut.wanted) part.add_output()->set_name(flow.values[id].name);
  return model;
}

/// Gives, for a value whose type no rule decides, a tensor that it has held; or None.
using Examples = std::function<Value(Id)>;

/// @return Whether the types are certain. If not, an engine may refuse them.
inline bool declare_outputs(onnx::ModelProto& part, const Flow& flow, const Examples& examples = {}) {
  onnx::TypeProto seen;
  return graph::declare_output_types(part, [&](const std::string& name) -> const onnx::TypeProto* {
    const Id id = flow.find(name);
    const Value example = examples && id != no_id ? examples(id) : Value();
    if (!example.is_tensor()) return id == no_id ? nullptr : flow.values[id].annotation;
    seen.Clear();
    declare_tensor(seen, example.tensor(), Sizes::fixed);
    return &seen;
  });
}

/// Engines refuse data behind a link that leaves their folder, as in a Hugging Face cache. So they get the real paths,
/// which `find` has confined to the model's folder, and the root as their folder.
inline std::filesystem::path point_at_real_data(onnx::ModelProto& part, const Flow& flow) {
  const auto follow_links = [&](onnx::TensorProto& stored) {
    if (stored.data_location() != onnx::TensorProto::EXTERNAL) return;
    for (auto& entry : *stored.mutable_external_data()) {
      if (entry.key() == "location") entry.set_value(utf8_of(flow.model.external.find(entry.value()).relative_path()));
    }
  };
  store::for_each_tensor_proto(*part.mutable_graph(), follow_links);
  for (auto& function : *part.mutable_functions()) store::for_each_tensor_proto(function, follow_links);
  return "/";
}

/// What the model of `cut` takes of `given`, by name.
inline Value part_feeds(const Flow& flow, const graph::Cut& cut, const Values& given) {
  std::vector<Entry> feeds;
  for (const Id id : cut.sources) {
    if (const auto value = given.find(id); value != given.end()) feeds.push_back({flow.values[id].name, value->second});
  }
  return Value::dict(std::move(feeds));
}

}  // namespace onnxprobe::detail::trace
