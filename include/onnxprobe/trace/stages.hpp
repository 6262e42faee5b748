#pragma once

// Runs one model many times with small changes, and each time only from the first place at which something differs.

#include <algorithm>
#include <map>
#include <memory>
#include <numeric>
#include <onnxprobe/trace/walk.hpp>
#include <optional>
#include <utility>
#include <vector>

namespace onnxprobe::detail::trace {

/// The graph in consecutive parts, all of which stay loaded.
class Stages {
 public:
  explicit Stages(std::shared_ptr<const Executor> executor) : executor_(std::move(executor)), graph_(executor_->graph) {
    // A part must be worth the tensors that pass between parts, and each may have threads of its own.
    constexpr std::size_t least_work = std::size_t{64} << 20U;
    constexpr std::size_t work_of_a_node = least_work / 256;
    constexpr std::size_t most_stages = 16;
    Ids steps = executor_->steps_for(graph_.outputs());
    std::erase_if(steps, [&](Id node) {
      return graph_.nodes[node].is_constant && !graph_.values[graph_.nodes[node].outputs[0]].is_output;
    });
    std::vector<std::size_t> work;
    for (const Id node : steps) {
      work.push_back(work_of_a_node);
      for (const Id id : executor_->reads(node)) {
        const onnx::TensorProto* weight = graph_.values[id].stored;
        work.back() += weight != nullptr ? byte_size(DType::float32, checked_count(weight->dims())) : 0;
      }
    }
    const std::size_t share =
        std::max(least_work, std::accumulate(work.begin(), work.end(), std::size_t{0}) / most_stages);
    std::map<Id, std::size_t> made_in;
    for (std::size_t i = 0, done = share; i < steps.size(); done += work[i++]) {
      if (done >= share) stages_.emplace_back();
      if (done >= share) done = 0;
      for (const Id id : executor_->reads(steps[i])) {
        if (graph_.values[id].is_constant && graph_.values[id].declared == nullptr) continue;
        const auto maker = made_in.find(id);
        if (maker != made_in.end() && maker->second + 1 == stages_.size()) continue;
        graph::add_id(stages_.back().inputs, id);
        if (maker != made_in.end()) graph::add_id(stages_[maker->second].outputs, id);
      }
      for (const Id id : graph_.nodes[steps[i]].outputs) {
        made_in[id] = stages_.size() - 1;
        if (graph_.values[id].is_output) stages_.back().outputs.push_back(id);
      }
    }
  }

  /// What a run has handed from each stage to later ones. It leaves out the last stage, which every run repeats.
  using Memo = Trace;

  /// Runs the stages from the first that reads one of the `changed` inputs. An empty memo is filled in.
  /// @throws Error if the engine fails.
  Value run(const Value& feeds, const Ids& changed, Memo& memo) {
    Trace known = trace_of(graph_, feeds);
    const bool fills_memo = memo.empty() && changed.empty();
    bool differs = memo.empty();
    for (Stage& stage : stages_) {
      differs = differs || &stage == &stages_.back() ||
                std::ranges::any_of(changed, [&](Id id) { return graph::has_id(stage.inputs, id); });
      if (!differs) {
        for (const Id id : stage.outputs) known[id] = memo.at(id);
        continue;
      }
      const Values inputs = values_in(known, stage.inputs);
      if (!stage.part)
        stage.part = executor_->part(stage.outputs, inputs, {graph::Sizes::open, nullptr, &executor_->engine});
      for (const auto& [id, value] : stage.part->run(inputs))
        known[id] = &stage == &stages_.back() ? Kept::borrowed(value) : executor_->store.keep(value);
      for (const Id id : stage.outputs) {
        if (fills_memo && &stage != &stages_.back()) memo[id] = known.at(id);
      }
    }
    return outputs_of(graph_, known);
  }

 private:
  struct Stage {
    Ids inputs = {};
    Ids outputs = {};
    std::optional<Part> part = {};
  };

  std::shared_ptr<const Executor> executor_;
  const Graph& graph_;
  std::vector<Stage> stages_;
};

}  // namespace onnxprobe::detail::trace
