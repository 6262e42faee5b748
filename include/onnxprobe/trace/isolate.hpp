#pragma once

// The experiment `isolate`: runs a node, or a stretch of nodes, on given inputs.

#include <onnxprobe/graph/operators.hpp>
#include <onnxprobe/runtime/runtime.hpp>
#include <onnxprobe/trace/part.hpp>
#include <onnxprobe/trace/tensor_store.hpp>
#include <optional>
#include <vector>

namespace onnxprobe::detail::trace {

/// Calls `work`. @return Why the engine failed, if it did.
template <class Work>
std::optional<ErrorInfo> engine_failure(const Work& work) {
  try {
    work();
    return std::nullopt;
  } catch (const Error& error) {
    if (!runtime::is_engine_failure(error.info())) throw;
    return error.info();
  }
}

inline Runtime unoptimized(const Runtime& runtime) {
  const auto levels = runtime.lower_optimization_levels();
  return levels.empty() ? runtime : levels.back().second;
}

/// Whether two values are the very same data, and not merely equal.
inline bool is_same_data(const Value& left, const Value& right) {
  if (!left.is_tensor() || !right.is_tensor())
    return left.kind() == right.kind() && left.items().data() == right.items().data();
  return left.tensor().view().data() == right.tensor().view().data() && left.tensor().shape() == right.tensor().shape();
}

/// Loads a model that refers to the external data of `flow`.
inline Session load_part(const Runtime& engine, onnx::ModelProto part, const Flow& flow) {
  const std::filesystem::path folder = point_at_real_data(part, flow);
  return engine.load(part, folder);
}

/// A loaded stretch of a model.
class Isolated {
 public:
  /// `example` gives the inputs' types. `changed`, if not null, stands in for the node that has its outputs.
  /// @throws Error if the engine does not load the stretch.
  Isolated(const Runtime& engine, const Flow& flow, Ids wanted, const Values& example, Sizes sizes,
           const onnx::NodeProto* changed = nullptr, const Examples& results = {})
      : flow_(flow), cut_(cut_at(flow, std::move(wanted), example)) {
    bool is_certain = true;
    const auto load = [&](Sizes declared, bool is_typed) {
      onnx::ModelProto part = part_model(flow_, cut_, example, declared);
      for (onnx::NodeProto& node : *part.mutable_graph()->mutable_node()) {
        if (changed != nullptr && std::ranges::equal(node.output(), changed->output())) node = *changed;
      }
      if (is_typed) is_certain = declare_outputs(part, flow_, results);
      return engine_failure([&] { session_ = load_part(engine, std::move(part), flow_); });
    };
    std::optional<ErrorInfo> failure = load(sizes, true);
    const auto is_refused = [&] { return failure && !runtime::is_fatal(*failure); };
    // Fixed sizes also reach the branch of an If that is not taken, where they may be invalid.
    if (is_refused() && sizes == Sizes::fixed) failure = load(Sizes::open, true);
    // Only the engine knows what a custom operator gives.
    if (is_refused() && !is_certain) failure = load(Sizes::open, false);
    if (failure) throw Error(*failure);
  }

  /// The results are copies, since an engine's own may hold on to all the memory of their session.
  [[nodiscard]] Values run(const Values& inputs) const {
    const Value results = session_->run(part_feeds(flow_, cut_, inputs));
    Values outputs;
    for (const Id id : cut_.wanted) {
      const Value* result = results.find(flow_.values[id].name);
      if (result == nullptr) fail("run_failed", "the engine did not return " + quoted_name(flow_.values[id].name));
      outputs[id] = result->clone();
    }
    return outputs;
  }

 private:
  const Flow& flow_;
  graph::Cut cut_;
  std::optional<Session> session_;
};

/// A model, an unoptimised engine and a store for tensors: all that an experiment needs.
///
/// Experiments run one node at a time. So every tensor is rounded to its own dtype, nothing is fused, and memory holds
/// the store's budget and one node's own tensors.
class Lab {
 public:
  Lab(const Runtime& engine, Flow& model, TensorStore tensors)
      : runtime(unoptimized(engine)), flow(model), store(std::move(tensors)), reads_(flow.nodes.size()) {
    for (Id node = 0; node < flow.nodes.size(); ++node) {
      if (!is_step(node)) continue;
      const auto is_made_apart = [&](Id id) {
        return flow.values[id].stored != nullptr || is_step(flow.values[id].maker);
      };
      reads_[node] = flow.cut(flow.nodes[node].outputs, is_made_apart).sources;
    }
  }

  /// Whether the node is run on its own. A constant or a growing sequence is made anew along with each of its readers:
  /// handing a sequence out and back in would copy all its items for every insertion.
  [[nodiscard]] bool is_step(Id node) const {
    const graph::FlowNode& own = flow.nodes[node];
    if (own.outputs.empty() || flow.values[own.outputs[0]].stored != nullptr) return false;
    return flow.values[own.outputs[0]].is_output ||
           !graph::is_any_op(*own.proto,
                             {"Optional", "SequenceConstruct", "SequenceEmpty", "SequenceErase", "SequenceInsert"});
  }

  /// The values that a step reads, each once.
  [[nodiscard]] const Ids& reads(Id node) const { return reads_[node]; }

  /// The steps that `wanted` depends on, in order, back to the values that are `given`.
  [[nodiscard]] Ids steps_for(Ids wanted, const std::function<bool(Id)>& given) const {
    Ids nodes = flow.cut(std::move(wanted), given).nodes;
    std::erase_if(nodes, [&](Id node) { return !is_step(node); });
    return nodes;
  }

  /// The value that `inputs` gives, or else the stored one; None if there is neither.
  [[nodiscard]] Value value_in(const Values& inputs, Id id) const {
    if (const auto given = inputs.find(id); given != inputs.end()) return given->second;
    return id != no_id && flow.values[id].stored != nullptr ? Value(flow.model.tensor(*flow.values[id].stored))
                                                            : Value();
  }

  /// Runs one step on each set of inputs. The result is empty for a set that lacks an input, or that fails when the
  /// first does not. @throws Error if the first fails.
  [[nodiscard]] std::vector<Values> isolate(Id node, const std::vector<Values>& runs,
                                            const onnx::NodeProto* changed = nullptr) const {
    std::vector<Values> results(runs.size());
    if (!is_complete(node, runs[0])) return results;
    const onnx::NodeProto& proto = changed != nullptr ? *changed : *flow.nodes[node].proto;
    refuse_fatal_inputs(proto, runs[0]);
    const bool is_uniform =
        std::all_of(runs.begin(), runs.end(), [&](const Values& run) { return alike(run, runs[0], has_same_shape); });
    const Isolated part(runtime, flow, flow.nodes[node].outputs, runs[0], is_uniform ? Sizes::fixed : Sizes::open,
                        changed);
    results[0] = part.run(runs[0]);
    for (std::size_t i = 1; i < runs.size(); ++i) {
      if (alike(runs[i], runs[0], is_same_data)) {
        results[i] = results[0];
      } else if (is_complete(node, runs[i])) {
        engine_failure([&] {
          refuse_fatal_inputs(proto, runs[i]);
          results[i] = part.run(runs[i]);
        });
      }
    }
    return results;
  }

  Runtime runtime;
  Flow& flow;
  TensorStore store;

 private:
  [[nodiscard]] bool is_complete(Id node, const Values& inputs) const {
    return std::all_of(reads_[node].begin(), reads_[node].end(), [&](Id id) {
      const graph::FlowValue& value = flow.values[id];
      return inputs.contains(id) || value.stored != nullptr || (value.maker == no_id && value.declared == nullptr);
    });
  }

  static bool has_same_shape(const Value& left, const Value& right) {
    return !left.is_tensor() || !right.is_tensor() || left.tensor().shape() == right.tensor().shape();
  }

  static bool alike(const Values& left, const Values& right, bool (*same)(const Value&, const Value&)) {
    return std::ranges::equal(left, right, [&](const auto& one, const auto& other) {
      return one.first == other.first && same(one.second, other.second);
    });
  }

  /// Experiments feed nodes what they were not made for, and on these inputs ONNX Runtime ends the process.
  void refuse_fatal_inputs(const onnx::NodeProto& node, const Values& inputs) const {
    if (graph::is_op(node, "Resize") && graph::find_attribute(node, "axes") == nullptr) refuse_other_rank(node, inputs);
    const bool convolves = graph::is_any_op(node, {"Conv", "ConvInteger", "ConvTranspose"});
    if ((!convolves && !graph::is_any_op(node, {"Div", "Mod"})) || node.input_size() < 2) return;
    const Value first = value_in(inputs, flow.find(node.input(0)));
    const Value second = value_in(inputs, flow.find(node.input(1)));
    if (!first.is_tensor() || !second.is_tensor()) return;
    if (convolves && first.tensor().rank() != second.tensor().rank())
      fail("run_failed", "its input and its weight differ in rank");
    for (std::int64_t i = 0; !convolves && is_integer(second.tensor().dtype()) && i < second.tensor().count(); ++i) {
      if (element_as(second.tensor().view(), i) == 0) fail("run_failed", "it divides an integer by zero");
    }
  }

  void refuse_other_rank(const onnx::NodeProto& resize, const Values& inputs) const {
    const Value image = value_in(inputs, flow.find(resize.input(0)));
    const Value sizes = value_in(inputs, flow.find(resize.input(resize.input_size() - 1)));
    if (image.is_tensor() && sizes.is_tensor() && sizes.tensor().count() > 0 &&
        std::cmp_not_equal(image.tensor().rank(), sizes.tensor().count())) {
      fail("run_failed", "it has not one scale or size for each axis");
    }
  }

  std::vector<Ids> reads_;
};

}  // namespace onnxprobe::detail::trace
