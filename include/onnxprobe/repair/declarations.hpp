#pragma once

// The edits that need no search: a Dropout that trains, and an output that is declared with a wrong size.

#include <cstdint>
#include <onnxprobe/graph/holds.hpp>
#include <onnxprobe/judge/feeder.hpp>
#include <onnxprobe/probes/shapes.hpp>
#include <onnxprobe/repair/remedy.hpp>
#include <onnxprobe/store/recording.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::repair {

inline void stop_training(const graph::Graph& graph, graph::Patch& patch, std::vector<RepairEdit>& edits) {
  for (const graph::Node& node : graph.nodes) {
    const Value trains = graph::has_training_switch(*node.proto) ? graph.stored_value(node.inputs[2]) : Value();
    if (!trains.is_tensor() || trains.tensor().count() != 1 || element_as(trains.tensor().view(), 0) == 0) continue;
    graph::remove_training_switch(*node.proto, patch);
    edits.push_back({"training", graph::place_of(node.site),
                     "this Dropout was exported in training mode, and now passes its input on"});
  }
}

/// Gives a symbol of its own to each axis of an output that some call shows to have another size than is declared.
inline void open_wrong_sizes(judge::Subject& model, const LazyRecordings& calls, const MapOptions& map,
                             graph::Patch& patch, std::vector<RepairEdit>& edits) {
  const onnx::GraphProto& graph = model.graph().model.proto.graph();
  std::vector<onnx::ValueInfoProto> outputs(graph.output().begin(), graph.output().end());
  judge::Feeder feeder(model, map);
  for (std::size_t i = 0; i < calls.size(); ++i) {
    const judge::Outcome outcome = feeder.run_in_best_order({{}, calls[i].inputs});
    inputs::Sizes sizes;
    for (const ValueInfo& input : graph::declared_inputs(graph)) probes::add_sizes(input, outcome.trial.feeds, sizes);
    for (onnx::ValueInfoProto& output : outputs) {
      const Value* value = outcome.failure ? nullptr : outcome.trial.outputs.find(output.name());
      // A merged decoder gives empty placeholders.
      if (value == nullptr || !value->is_tensor() || value->tensor().count() == 0 ||
          std::cmp_not_equal(output.type().tensor_type().shape().dim_size(), value->tensor().rank()))
        continue;
      for (std::size_t axis = 0; axis < value->tensor().rank(); ++axis) {
        auto& dim = *output.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim(static_cast<int>(axis));
        const std::int64_t size = value->tensor().shape()[axis];
        const std::int64_t declared = dim.has_dim_value()               ? dim.dim_value()
                                      : sizes.contains(dim.dim_param()) ? sizes.at(dim.dim_param())
                                                                        : size;
        if (declared == size || declared < 0) continue;
        edits.push_back(
            {"declaration", output.name(),
             concat("its axis ", axis, " is ", size, " in a call in which it is declared to be ", declared)});
        dim.set_dim_param(concat(output.name(), "_axis", axis));
        patch.outputs = outputs;
      }
    }
  }
}

}  // namespace onnxprobe::detail::repair
