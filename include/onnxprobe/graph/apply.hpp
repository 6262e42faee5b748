#pragma once

// Writes the model that a patch describes: all of it, or the part that a cut holds.

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <onnxprobe/core.hpp>
#include <onnxprobe/graph/index.hpp>
#include <onnxprobe/graph/patch.hpp>
#include <onnxprobe/graph/types.hpp>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe::detail::graph {

using NodeList = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

inline NodeList patched_nodes(const NodeList& nodes, const Patch& patch);

inline void add_patched(const onnx::NodeProto& node, const Patch& patch, NodeList& nodes) {
  if (const auto graft = patch.grafts.find(&node); graft != patch.grafts.end()) {
    for (const onnx::NodeProto& added : graft->second.nodes) *nodes.Add() = added;
    return;
  }
  onnx::NodeProto& kept = *nodes.Add() = node;
  for (int i = 0; i < node.attribute_size() && !patch.empty(); ++i) {
    if (node.attribute(i).has_g())
      *kept.mutable_attribute(i)->mutable_g()->mutable_node() = patched_nodes(node.attribute(i).g().node(), patch);
  }
}

inline NodeList patched_nodes(const NodeList& nodes, const Patch& patch) {
  NodeList patched;
  for (const onnx::NodeProto& node : nodes) add_patched(node, patch, patched);
  return patched;
}

inline void add_weights(const Patch& patch, onnx::GraphProto& graph) {
  for (const auto& [name, value] : patch.weights)
    (*graph.add_initializer() = store::tensor_to_proto(value)).set_name(name);
}

inline onnx::ModelProto apply(const onnx::ModelProto& model, const Patch& patch) {
  onnx::ModelProto patched = model;
  *patched.mutable_graph()->mutable_node() = patched_nodes(model.graph().node(), patch);
  for (int i = 0; i < model.functions_size(); ++i)
    *patched.mutable_functions(i)->mutable_node() = patched_nodes(model.functions(i).node(), patch);
  patched.MergeFrom(patch.additions);
  add_weights(patch, *patched.mutable_graph());
  if (patched.graph().initializer_size() > model.graph().initializer_size())
    patched.set_ir_version(std::max(model.ir_version(), first_ir_with_plain_weights));
  if (patch.outputs) {
    patched.mutable_graph()->clear_output();
    for (const onnx::ValueInfoProto& output : *patch.outputs) *patched.mutable_graph()->add_output() = output;
  }
  return patched;
}

/// How the inputs of a part declare their sizes. Equal sizes that are `named` get one symbol: an engine then plans its
/// memory quickly, and the session still serves other calls.
enum class Sizes : std::uint8_t { open, named, fixed };

inline onnx::ValueInfoProto declaration_of(const std::string& name, const Tensor& tensor, Sizes sizes) {
  onnx::ValueInfoProto value = open_tensor(name, tensor.dtype(), tensor.rank());
  onnx::TensorShapeProto& shape = *value.mutable_type()->mutable_tensor_type()->mutable_shape();
  for (std::size_t axis = 0; sizes == Sizes::fixed && axis < tensor.rank(); ++axis)
    shape.mutable_dim(static_cast<int>(axis))->set_dim_value(tensor.shape()[axis]);
  return value;
}

inline onnx::ValueInfoProto declaration_of(const Edge& source, const Value& value, Sizes sizes) {
  const bool has_items = value.is_sequence() && value.size() > 0 && value.items()[0].is_tensor();
  if (source.declared != nullptr && !source.declared->type().has_tensor_type() &&
      !(has_items && source.declared->type().has_sequence_type()))
    return *source.declared;
  if (value.is_tensor()) return declaration_of(source.name, value.tensor(), sizes);
  if (!has_items)
    fail("load_failed", concat(quoted_name(source.name), " is ", describe(value), ", whose type is unknown"));
  const Tensor& first = value.items()[0].tensor();
  onnx::ValueInfoProto sequence = declaration_of(source.name, first, Sizes::open);
  onnx::TypeProto item = sequence.type();
  const auto has_other_rank = [&](const Value& other) { return other.tensor().rank() != first.rank(); };
  if (std::ranges::any_of(value.items(), has_other_rank)) item.mutable_tensor_type()->clear_shape();
  *sequence.mutable_type()->mutable_sequence_type()->mutable_elem_type() = item;
  return sequence;
}

/// The nodes that compute `wanted` from `given` and the model's weights.
inline Cut cut_at(const Graph& graph, Ids wanted, const Values& given) {
  return graph.cut(std::move(wanted), [&](Id id) { return given.contains(id); });
}

/// The cut as a model, whose outputs `declare_outputs` has yet to type. What is `given` becomes an input, even if it is
/// a weight.
inline onnx::ModelProto apply(const Graph& graph, const Cut& cut, const Values& given, Sizes sizes,
                              const Patch& patch = {}) {
  const onnx::ModelProto& whole = graph.model.proto;
  onnx::ModelProto model = patch.additions;
  model.set_ir_version(std::max(whole.ir_version(), first_ir_with_plain_weights));
  model.mutable_opset_import()->MergeFrom(whole.opset_import());
  onnx::GraphProto& part = *model.mutable_graph();
  part.set_name("part");
  add_weights(patch, part);
  for (const Id node : cut.nodes) add_patched(*graph.nodes[node].proto, patch, *part.mutable_node());
  bool may_call_function = false;
  for_each_node(part, [&](const onnx::NodeProto& node) { may_call_function |= !is_default_domain(node.domain()); });
  if (may_call_function) model.mutable_functions()->MergeFrom(whole.functions());
  std::map<std::int64_t, std::size_t> symbols;
  for (const Id id : cut.sources) {
    const Edge& source = graph.values[id];
    if (const auto value = given.find(id); value != given.end()) {
      onnx::ValueInfoProto& input = *part.add_input() = declaration_of(source, value->second, sizes);
      for (std::size_t axis = 0;
           sizes == Sizes::named && input.type().has_tensor_type() && axis < value->second.tensor().rank(); ++axis) {
        const std::size_t symbol =
            symbols.try_emplace(value->second.tensor().shape()[axis], symbols.size()).first->second;
        input.mutable_type()
            ->mutable_tensor_type()
            ->mutable_shape()
            ->mutable_dim(static_cast<int>(axis))
            ->set_dim_param(concat("size", symbol));
      }
    } else if (source.stored != nullptr) {
      *part.add_initializer() = *source.stored;
    } else if (source.sparse != nullptr) {
      *part.add_sparse_initializer() = *source.sparse;
    }
  }
  for (const Id id : cut.wanted) part.add_output()->set_name(graph.values[id].name);
  return model;
}

/// Adds to the cut's sources those of the `given` values that only a graft reads.
inline void add_sources_of_grafts(const Graph& graph, const Patch& patch, const Values& given, Cut& cut) {
  for (const auto& [node, graft] : patch.grafts) {
    for (const onnx::NodeProto& added : graft.nodes) {
      for (const std::string& name : added.input()) {
        const Id id = graph.find(name);
        if (given.contains(id) && !std::ranges::binary_search(cut.nodes, graph.values[id].maker))
          add_id(cut.sources, id);
      }
    }
  }
  std::ranges::sort(cut.sources);
}

/// Gives, for a value whose type no rule decides, a tensor that it has held; or None.
using Examples = std::function<Value(Id)>;

/// @return Whether the types are certain. If not, an engine may refuse them.
inline bool declare_outputs(onnx::ModelProto& part, const Graph& graph, const Examples& examples = {}) {
  onnx::TypeProto seen;
  return declare_output_types(part, [&](const std::string& name) -> const onnx::TypeProto* {
    const Id id = graph.find(name);
    const Value example = examples && id != no_id ? examples(id) : Value();
    if (!example.is_tensor()) return id == no_id ? nullptr : graph.values[id].annotation;
    return &(seen = declaration_of(name, example.tensor(), Sizes::fixed).type());
  });
}

/// What the model of `cut` takes of `given`, by name.
inline Value part_feeds(const Graph& graph, const Cut& cut, const Values& given) {
  std::vector<Entry> feeds;
  for (const Id id : cut.sources) {
    if (const auto value = given.find(id); value != given.end())
      feeds.push_back({graph.values[id].name, value->second});
  }
  return Value::dict(std::move(feeds));
}

/// Engines refuse data behind a link that leaves their folder, as in a Hugging Face cache. So they get the real paths,
/// which `find` has confined to the model's folder. @return The folder in which those paths start.
inline std::filesystem::path point_at_real_data(onnx::ModelProto& part, const store::ExternalData& external) {
  std::map<std::string, std::string> real;
  const auto follow_links = [&](onnx::TensorProto& stored) {
    if (stored.data_location() != onnx::TensorProto::EXTERNAL) return;
    for (auto& entry : *stored.mutable_external_data()) {
      if (entry.key() != "location") continue;
      std::string& path = real[entry.value()];
      if (path.empty()) path = utf8_of(external.find(entry.value()).relative_path());
      entry.set_value(path);
    }
  };
  store::for_each_tensor_of(part, follow_links);
  return "/";
}

}  // namespace onnxprobe::detail::graph
