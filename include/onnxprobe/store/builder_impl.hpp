#pragma once

#include <filesystem>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/store/builder.hpp>
#include <onnxprobe/store/load.hpp>
#include <onnxprobe/store/names.hpp>
#include <onnxprobe/store/randomization.hpp>
#include <onnxprobe/store/save.hpp>
#include <onnxprobe/store/tree_planner.hpp>
#include <onnxprobe/store/tree_reader.hpp>
#include <string>
#include <unordered_set>
#include <vector>

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE void MiniOnnxBuilder::append_output_initializer(const std::string& name, const Value& tensor,
                                                                        const BuildOptions& options) {
  detail::at_place({}, printable(name), [&] {
    const std::vector<std::string> wanted{name, detail::concat("t_", name)};
    require_free(wanted);
    const auto [stored, is_random_node] = options.randomize ? detail::store::randomized(tensor.tensor(), name, name)
                                                            : detail::store::StoredLeaf{tensor.tensor()};
    plan_.add_tensor(name, is_random_node ? stored : stored.clone(), is_random_node);
    take(wanted);
  });
}

ONNXPROBE_DETAIL_DEFINE void MiniOnnxBuilder::append_output_sequence(const std::string& name, const Value& tensors) {
  detail::at_place({}, printable(name), [&] {
    if (!tensors.is_sequence()) refuse_kind(tensors, "a list or a tuple");
    const std::vector<std::string> wanted = sequence_names(name, tensors.size());
    require_free(wanted);
    plan_.add_sequence(name, copy_items(tensors));
    take(wanted);
  });
}

ONNXPROBE_DETAIL_DEFINE void MiniOnnxBuilder::append_output_dict(const std::string& name, const Value& tensors) {
  detail::at_place({}, printable(name), [&] {
    if (!tensors.is_mapping()) refuse_kind(tensors, "a dict");
    const std::string keys = detail::concat(name, detail::store::names::keys_suffix);
    const std::string values = detail::concat(name, detail::store::names::values_suffix);
    std::vector<std::string> wanted = sequence_names(values, tensors.size());
    wanted.insert(wanted.end(), {name, keys, detail::concat("t_", keys)});
    require_free(wanted);
    const std::vector<Tensor> items = copy_items(tensors);
    plan_.add_tensor(keys, key_tensor(tensors), false);
    plan_.add_sequence(values, items);
    take(wanted);
  });
}

ONNXPROBE_DETAIL_DEFINE void MiniOnnxBuilder::save(const std::filesystem::path& file,
                                                   const SaveOptions& options) const {
  detail::at_place(detail::utf8_of(file), {}, [&] {
    if (options.randomize)
      detail::fail("bad_argument", "a builder randomizes in append_output_initializer, not in save");
    detail::store::save_plan(file, finished(), options);
  });
}

ONNXPROBE_DETAIL_DEFINE std::vector<std::string> MiniOnnxBuilder::sequence_names(const std::string& name,
                                                                                 std::size_t count) {
  std::vector<std::string> all{name};
  for (std::size_t i = 0; i < count; ++i) all.push_back(detail::store::ModelPlan::item_name(name, i));
  return all;
}

ONNXPROBE_DETAIL_DEFINE std::vector<Tensor> MiniOnnxBuilder::copy_items(const Value& container) {
  std::vector<Tensor> copies;
  for (const Value& item : container.items()) {
    copies.push_back(item.tensor().clone());
    if (copies.back().dtype() == copies.front().dtype()) continue;
    detail::fail("wrong_dtype",
                 detail::concat("an ONNX sequence has one dtype, but item ", copies.size() - 1, " is ",
                                to_string(copies.back().dtype()), " and the first is ", to_string(copies[0].dtype())),
                 "use save or create_onnx_model_from_input_tensors, which take any tree");
  }
  return copies;
}

ONNXPROBE_DETAIL_DEFINE Tensor MiniOnnxBuilder::key_tensor(const Value& mapping) {
  std::vector<std::string> keys;
  for (std::size_t i = 0; i < mapping.size(); ++i) {
    const Key key = mapping.key(i);
    if (key.kind() != Key::Kind::string)
      detail::fail("bad_key", detail::concat("the key ", key.str(), " is no string"));
    keys.push_back(key.text());
  }
  return {std::move(keys), {mapping.size()}};
}

ONNXPROBE_DETAIL_DEFINE void MiniOnnxBuilder::require_free(const std::vector<std::string>& wanted) const {
  for (const std::string& name : wanted) {
    if (name.empty()) detail::fail("bad_argument", "an output needs a name");
    if (taken_.contains(name))
      detail::fail("duplicate_key", detail::concat("the name '", printable(name), "' is taken"));
  }
}

ONNXPROBE_DETAIL_DEFINE void MiniOnnxBuilder::take(const std::vector<std::string>& wanted) {
  looks_nested_ = (taken_.empty() || looks_nested_) && detail::store::names::is_nested(wanted.front());
  taken_.insert(wanted.begin(), wanted.end());
}

ONNXPROBE_DETAIL_DEFINE detail::store::ModelPlan MiniOnnxBuilder::finished() const {
  detail::store::ModelPlan plan = plan_;
  if (looks_nested_) plan.add_metadata(detail::store::names::layout_entry, "free");
  return plan;
}

ONNXPROBE_DETAIL_DEFINE onnx::ModelProto MiniOnnxBuilder::to_onnx() const { return finished().to_proto(); }

ONNXPROBE_DETAIL_DEFINE onnx::ModelProto create_onnx_model_from_input_tensors(const Value& tree,
                                                                              const BuildOptions& options) {
  return detail::store::TreePlanner::plan(tree, options.randomize).to_proto();
}

ONNXPROBE_DETAIL_DEFINE Value create_input_tensors_from_onnx_model(const onnx::ModelProto& model) {
  onnx::ModelProto structure;
  *structure.mutable_metadata_props() = model.metadata_props();
  onnx::GraphProto& graph = *structure.mutable_graph();
  graph.set_name(model.graph().name());
  *graph.mutable_input() = model.graph().input();
  *graph.mutable_node() = model.graph().node();
  *graph.mutable_output() = model.graph().output();
  detail::store::StoredModel stored(detail::store::SharedBytes::of(detail::store::proto_bytes(structure)), {});
  if (stored.holds_data()) {
    for (const auto& tensor : model.graph().initializer())
      stored.add_initializer(tensor.name(), detail::store::tensor_from_proto(tensor));
  }
  return detail::store::read_tree(stored);
}

}  // namespace onnxprobe
