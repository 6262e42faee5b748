#pragma once

#include <filesystem>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/store/builder.hpp>
#include <onnxprobe/store/load.hpp>
#include <onnxprobe/store/save.hpp>
#include <onnxprobe/store/tree_planner.hpp>
#include <onnxprobe/store/tree_reader.hpp>
#include <string>
#include <unordered_set>
#include <vector>

namespace onnxprobe {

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
