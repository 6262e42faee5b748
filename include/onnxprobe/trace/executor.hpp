#pragma once

// Loads and runs a model, or any part of it, with or without a patch. No other code of the experiments loads a session.
//
// Parts run on the unoptimised engine, so nothing is fused. Their sessions are kept for the next call, and nodes that
// differ only in their names share one.

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <onnxprobe/graph/apply.hpp>
#include <onnxprobe/graph/operators.hpp>
#include <onnxprobe/graph/unfold.hpp>
#include <onnxprobe/runtime/runtime.hpp>
#include <onnxprobe/trace/slabs.hpp>
#include <onnxprobe/trace/valid_inputs.hpp>
#include <onnxprobe/trace/workspace.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe::detail::trace {

using graph::Graph;
using graph::Id;
using graph::Ids;
using graph::no_id;
using graph::Values;

/// Whether two values are the very same data, and not merely equal.
inline bool is_same_data(const Value& left, const Value& right) {
  if (!left.is_tensor() || !right.is_tensor())
    return left.kind() == right.kind() && left.items().data() == right.items().data();
  return left.tensor().view().data() == right.tensor().view().data() && left.tensor().shape() == right.tensor().shape();
}

/// Without its name, and for ONNX's own operators without all else that exporters write of where a node comes from.
inline onnx::NodeProto nameless_copy(const onnx::NodeProto& node) {
  onnx::NodeProto copy;
  if (!graph::is_default_domain(node.domain())) {
    copy = node;
    copy.clear_name();
    copy.clear_doc_string();
    return copy;
  }
  copy.set_op_type(node.op_type());
  *copy.mutable_input() = node.input();
  *copy.mutable_output() = node.output();
  *copy.mutable_attribute() = node.attribute();
  return copy;
}

inline std::size_t stored_bytes(const onnx::TensorProto& stored) {
  const std::optional<DType> dtype = dtype_from_onnx(stored.data_type());
  return dtype && dtype != DType::string ? byte_size(*dtype, checked_count(stored.dims())) : 0;
}

/// Loads a model that was made from another, whose `external` data it refers to.
inline Session load_model(const Runtime& engine, onnx::ModelProto model, const store::ExternalData& external) {
  const std::filesystem::path folder = graph::point_at_real_data(model, external);
  return engine.load(model, folder);
}

/// Some nodes of a model, ready to run.
class Part {
 public:
  Part(Workspace workspace, std::shared_ptr<LoadedPart> loaded, Ids inputs, Ids outputs)
      : workspace_(std::move(workspace)),
        loaded_(std::move(loaded)),
        inputs_(std::move(inputs)),
        outputs_(std::move(outputs)) {}

  /// `feeds` are for the inputs that a patch has added. @throws Error if the engine fails, or takes too long.
  [[nodiscard]] Values run(const Values& inputs, std::vector<Entry> feeds = {}) const {
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (inputs.contains(inputs_[i])) feeds.push_back({loaded_->inputs[i], inputs.at(inputs_[i])});
    }
    const runtime::TimeLimit limit(workspace_.trial_limit());
    const runtime::Stopwatch watch;
    const Value results = loaded_->session.run(Value::dict(std::move(feeds)));
    loaded_->latest_run = watch.elapsed();
    Values outputs;
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      const Value* result = results.find(loaded_->outputs[i]);
      if (result == nullptr) fail("run_failed", "the engine did not return " + quoted_name(loaded_->outputs[i]));
      outputs[outputs_[i]] = *result;
    }
    return outputs;
  }

 private:
  Workspace workspace_;
  std::shared_ptr<LoadedPart> loaded_;
  Ids inputs_;
  Ids outputs_;
};

struct PartOptions {
  graph::Sizes sizes = graph::Sizes::fixed;
  const graph::Patch* patch = nullptr;
  /// Another engine than the executor's. Its sessions are not kept.
  const Runtime* engine = nullptr;
  graph::Examples results = {};
};

class Executor : public std::enable_shared_from_this<Executor> {
 public:
  Executor(const Runtime& given, std::shared_ptr<const Graph> model, Workspace shared)
      : engine(runtime::unoptimized(given)),
        graph(*model),
        workspace(std::move(shared)),
        owned_(std::move(model)),
        reads_(graph.nodes.size()) {
    const auto is_made_apart = [&](Id id) {
      return graph.values[id].stored != nullptr || is_step(graph.values[id].maker);
    };
    for (Id node = 0; node < graph.nodes.size(); ++node) {
      if (is_step(node)) reads_[node] = graph.cut(graph.nodes[node].outputs, is_made_apart).sources;
    }
  }

  /// Whether the node is run on its own. A constant or a growing sequence is made anew along with each of its readers:
  /// handing a sequence out and back in would copy all its items for every insertion.
  [[nodiscard]] bool is_step(Id node) const {
    const Ids& made = graph.nodes[node].outputs;
    if (made.empty() || graph.values[made[0]].stored != nullptr) return false;
    return graph.values[made[0]].is_output ||
           !graph::is_any_op(*graph.nodes[node].proto,
                             {"Optional", "SequenceConstruct", "SequenceEmpty", "SequenceErase", "SequenceInsert"});
  }

  /// The values that a step reads, each once.
  [[nodiscard]] const Ids& reads(Id node) const { return reads_[node]; }

  /// The steps that `wanted` depends on, in order, back to the values that are `given`.
  [[nodiscard]] Ids steps_for(Ids wanted, const std::function<bool(Id)>& given = [](Id) { return false; }) const {
    Ids nodes = graph.cut(std::move(wanted), given).nodes;
    std::erase_if(nodes, [&](Id node) { return !is_step(node); });
    return nodes;
  }

  /// The value that `inputs` gives, or else the stored one; None if there is neither.
  [[nodiscard]] Value value_in(const Values& inputs, Id id) const {
    const auto given = inputs.find(id);
    return given != inputs.end() ? given->second : graph.stored_value(id);
  }

  /// The same, for the node's input at a position.
  [[nodiscard]] Value input_in(const Values& inputs, Id node, std::size_t position) const {
    const Ids& ids = graph.nodes[node].inputs;
    return position < ids.size() ? value_in(inputs, ids[position]) : Value();
  }

  /// The same for any node that reads the graph's values, such as an edited one. `inputs` must outlive the result.
  [[nodiscard]] InputAt inputs_of(const onnx::NodeProto& node, const Values& inputs) const {
    return [this, &node, &inputs](int position) {
      return position >= 0 && position < node.input_size() ? value_in(inputs, graph.find(node.input(position)))
                                                           : Value();
    };
  }

  [[nodiscard]] std::size_t weight_bytes(Id id) const {
    return graph.values[id].stored != nullptr ? stored_bytes(*graph.values[id].stored) : 0;
  }

  /// The nodes that compute `wanted` from values like the `example`. @throws Error if the engine does not load them.
  [[nodiscard]] Part part(const Ids& wanted, const Values& example, const PartOptions& options = {}) const {
    graph::Cut cut = graph::cut_at(graph, wanted, example);
    if (options.patch != nullptr) graph::add_sources_of_grafts(graph, *options.patch, example, cut);
    Ids inputs = cut.sources;
    std::erase_if(inputs, [&](Id id) { return !example.contains(id); });
    std::shared_ptr<LoadedPart> loaded;
    bool is_certain = true;
    const auto attempt = [&](graph::Sizes sizes, bool is_typed) {
      const graph::Patch none;
      onnx::ModelProto model =
          graph::apply(graph, cut, example, sizes, options.patch != nullptr ? *options.patch : none);
      if (is_typed) is_certain = graph::declare_outputs(model, graph, options.results);
      std::string key = options.engine == nullptr ? concat(number_, ' ', store::proto_bytes(model)) : std::string();
      loaded = key.empty() ? nullptr : workspace.session(key);
      return runtime::engine_failure([&] {
        if (!loaded)
          loaded = load_part(options.engine != nullptr ? *options.engine : engine, std::move(model), cut, inputs,
                             std::move(key));
      });
    };
    std::optional<ErrorInfo> failure;
    const auto is_refused = [&] { return failure && !runtime::is_fatal(*failure); };
    // Only the engine knows what a custom operator gives.
    for (const bool is_typed : {true, false}) {
      if (!is_typed && (!is_refused() || is_certain)) break;
      failure = attempt(options.sizes, is_typed);
      // Fixed sizes also reach the branch of an If that is not taken, where they may be invalid.
      if (is_refused() && options.sizes != graph::Sizes::open) failure = attempt(graph::Sizes::open, is_typed);
    }
    if (failure) throw Error(*failure);
    return {workspace, loaded, inputs, wanted};
  }

  /// Runs one step on each set of inputs. The result is empty for a set that lacks an input, or that fails when the
  /// first does not. @throws Error if the first fails.
  [[nodiscard]] std::vector<Values> isolate(Id node, std::vector<Values> runs,
                                            const graph::Patch* patch = nullptr) const {
    std::vector<Values> results(runs.size());
    if (!is_complete(node, runs[0])) return results;
    const bool is_patched = patch != nullptr && patch->grafts.contains(graph.nodes[node].proto);
    const onnx::NodeProto& proto =
        is_patched ? patch->grafts.at(graph.nodes[node].proto).nodes.back() : *graph.nodes[node].proto;
    refuse_fatal_inputs(proto, runs[0]);
    const bool is_uniform =
        std::ranges::all_of(runs, [&](const Values& run) { return alike(run, runs[0], has_same_shape); });
    const graph::Sizes sizes = is_uniform ? graph::Sizes::fixed : graph::Sizes::open;
    std::optional<Part> loaded;
    const auto run_first = [&](Part part) {
      results[0] = defined(proto, runs[0], loaded.emplace(std::move(part)).run(runs[0]));
    };
    const bool may_share = !is_patched && can_share(node);
    const auto failure =
        may_share ? runtime::engine_failure([&] { run_first(shared_part(node, runs, sizes)); }) : std::nullopt;
    if (failure && !is_among(failure->code, {"load_failed", "no_kernel", "run_failed"})) throw Error(*failure);
    // The message of a shared session would name another node.
    if (!may_share || failure)
      run_first(part(graph.nodes[node].outputs, runs[0], {sizes, is_patched ? patch : nullptr}));
    for (std::size_t i = 1; i < runs.size(); ++i) {
      if (alike(runs[i], runs[0], is_same_data)) {
        results[i] = results[0];
      } else if (is_complete(node, runs[i])) {
        runtime::engine_failure([&] {
          refuse_fatal_inputs(proto, runs[i]);
          results[i] = defined(proto, runs[i], loaded->run(runs[i]));
        });
      }
    }
    return results;
  }

  /// The executor of the graph with these bodies unfolded. This one must be owned by a shared pointer.
  [[nodiscard]] std::shared_ptr<const Executor> unfolded(const graph::Courses& courses) const {
    // A merged decoder has two ways. A Loop may have another in each call.
    constexpr std::size_t most_kept = 4;
    if (courses.empty()) return shared_from_this();
    if (unfolded_.size() == most_kept && !unfolded_.contains(courses)) unfolded_.clear();
    std::shared_ptr<const Executor>& found = unfolded_[courses];
    if (!found) found = std::make_shared<Executor>(engine, graph::unfold(owned_, courses), workspace);
    return found;
  }

  const Runtime engine;
  const Graph& graph;
  const Workspace workspace;
  const TensorStore& store = workspace.store;

 private:
  /// Up to this size, feeding a weight costs less than loading a session for it.
  static constexpr std::size_t largest_fed_weight = std::size_t{1} << 16U;

  /// It is kept unless the key is empty.
  std::shared_ptr<LoadedPart> load_part(const Runtime& on, onnx::ModelProto model, const graph::Cut& cut,
                                        const Ids& inputs, std::string key) const {
    std::size_t weights = key.size();
    for (const Id node : cut.nodes)
      weights += graph.nodes[node].outputs.empty() ? 0 : weight_bytes(graph.nodes[node].outputs[0]);
    for (const Id id : cut.sources) weights += weight_bytes(id);
    workspace.make_room(weights);
    auto loaded = std::make_shared<LoadedPart>(LoadedPart{load_model(on, std::move(model), graph.model.external),
                                                          names_of(inputs), names_of(cut.wanted), weights});
    if (!key.empty()) workspace.keep_session(std::move(key), loaded);
    return loaded;
  }

  [[nodiscard]] std::vector<std::string> names_of(const Ids& ids) const {
    std::vector<std::string> names;
    names.reserve(ids.size());
    for (const Id id : ids) names.push_back(graph.values[id].name);
    return names;
  }

  /// Whether the step is one node, whose names are all in its lists of inputs and outputs.
  [[nodiscard]] bool can_share(Id node) const {
    const auto is_read = [&](Id id) { return id == no_id || graph::has_id(reads_[node], id); };
    return !graph::has_subgraph(*graph.nodes[node].proto) && std::ranges::all_of(graph.nodes[node].inputs, is_read);
  }

  /// Other operators may need their weights when they are loaded.
  void feed_small_weights(Id node, std::vector<Values>& runs) const {
    const onnx::NodeProto& proto = *graph.nodes[node].proto;
    if (graph::class_of(proto) != graph::OpClass::broadcasts &&
        !graph::is_any_op(proto, {"Gemm", "LayerNormalization", "MatMul"}))
      return;
    for (const Id id : reads_[node]) {
      if (graph.values[id].stored == nullptr || weight_bytes(id) > largest_fed_weight || runs[0].contains(id)) continue;
      const Value weight = graph.stored_value(id);
      for (Values& run : runs) run.try_emplace(id, weight);
    }
  }

  /// Equal for two nodes if the session of one can run the other.
  [[nodiscard]] std::string signature(Id node, const Values& example, graph::Sizes sizes) const {
    onnx::NodeProto nameless = nameless_copy(*graph.nodes[node].proto);
    const Ids& inputs = graph.nodes[node].inputs;
    for (std::string& name : *nameless.mutable_output()) name = name.empty() ? "" : "y";
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const Value value = inputs[i] == no_id || (weight_bytes(inputs[i]) > max_rank * sizeof(std::int64_t) &&
                                                 !example.contains(inputs[i]))
                              ? Value()
                              : value_in(example, inputs[i]);
      std::string& name = *nameless.mutable_input(static_cast<int>(i));
      if (!value.is_tensor() || value.tensor().dtype() == DType::string) continue;
      name = concat(std::ranges::find(inputs, inputs[i]) - inputs.begin(), ' ',
                    example.contains(inputs[i]) ? store::proto_bytes(graph::declaration_of("", value.tensor(), sizes))
                                                : "=" + store::proto_bytes(store::tensor_to_proto(value.tensor())));
    }
    return concat(number_, '=', store::proto_bytes(nameless));
  }

  /// May add weights to the runs.
  Part shared_part(Id node, std::vector<Values>& runs, graph::Sizes sizes) const {
    feed_small_weights(node, runs);
    Ids inputs;
    for (const Id id : graph.nodes[node].inputs) graph::add_id(inputs, runs[0].contains(id) ? id : no_id);
    std::string key = signature(node, runs[0], sizes);
    std::shared_ptr<LoadedPart> loaded = workspace.session(key);
    if (loaded) {
      workspace.make_room(0);
    } else {
      const graph::Cut cut = graph::cut_at(graph, graph.nodes[node].outputs, runs[0]);
      onnx::ModelProto model = graph::apply(graph, cut, runs[0], sizes);
      graph::declare_outputs(model, graph);
      loaded = load_part(engine, std::move(model), cut, inputs, std::move(key));
    }
    return {workspace, loaded, inputs, graph.nodes[node].outputs};
  }

  [[nodiscard]] bool is_complete(Id node, const Values& inputs) const {
    return std::ranges::all_of(reads_[node], [&](Id id) {
      const graph::Edge& value = graph.values[id];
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

  /// The node's results, with zeros where it leaves them undefined.
  [[nodiscard]] Values defined(const onnx::NodeProto& node, const Values& inputs, Values results) const {
    if (!graph::has_trait(node, graph::trait::leaves_padding)) return results;
    const Value last = inputs_of(node, inputs)(graph::operator_of(node).attention->lengths);
    Value& attended = results.at(graph.find(node.output(0)));
    attended = with_zeros(attended.tensor(), 1, [&](std::int64_t row, std::int64_t token) {
      return token > element_as<std::int64_t>(last.tensor().view(), row);
    });
    return results;
  }

  void refuse_fatal_inputs(const onnx::NodeProto& node, const Values& inputs) const {
    if (const char* objection = fatal_inputs(node, inputs_of(node, inputs))) fail("run_failed", objection);
  }

  std::shared_ptr<const Graph> owned_;
  std::size_t number_ = workspace.new_number();
  std::vector<Ids> reads_;
  mutable std::map<graph::Courses, std::shared_ptr<const Executor>> unfolded_;
};

}  // namespace onnxprobe::detail::trace
