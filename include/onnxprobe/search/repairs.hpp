#pragma once

// Varies one thing in a suspect at a time, to find a change after which its stretch is right.

#include <cmath>
#include <cstdint>
#include <onnxprobe/core/sort.hpp>
#include <onnxprobe/graph/attributes.hpp>
#include <onnxprobe/graph/jobs.hpp>
#include <onnxprobe/search/trials.hpp>
#include <onnxprobe/trace/fit.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace onnxprobe::detail::search {

class Repairs {
 public:
  explicit Repairs(Trials& trials) : trials_(trials), sweep_(trials.sweep), graph_(trials.graph), mend_(trials.mend) {}

  std::optional<Cause> of(Id node) {
    if (!graph::is_in_file(graph_.nodes[node])) return std::nullopt;
    if (graph::has_subgraph(*graph_.nodes[node].proto)) return other_attribute(node);
    for (const auto repair :
         {&Repairs::bypass, &Repairs::other_attribute, &Repairs::swapped_inputs, &Repairs::sibling}) {
      if (std::optional<Cause> found = (this->*repair)(node)) return found;
    }
    Ids constants = graph_.nodes[node].inputs;
    std::erase_if(constants, [&](Id input) { return input == no_id || graph_.values[input].stored == nullptr; });
    // Any of a product's scales could make up for another, but other nodes vouch for those that they read too.
    sort_by(constants, [&](Id input) { return graph_.values[input].readers.size(); });
    for (const Id input : constants) {
      if (std::optional<Cause> found = other_number(node, input)) return found;
    }
    return std::nullopt;
  }

 private:
  std::optional<Cause> bypass(Id node) {
    const graph::Node& candidate = graph_.nodes[node];
    const Kept& result = mend_.before[candidate.outputs[0]].value;
    if (!result.is_float() || sweep_.roles.converts(node) || is_idle(sweep_, mend_.before, candidate.outputs[0]))
      return std::nullopt;
    for (const Id input : graph_.varying_inputs(node)) {
      const Kept& source = mend_.before[input].value;
      if (!source.is_tensor() || source.dtype() != result.dtype() || source.shape() != result.shape()) continue;
      graph::Patch patch;
      trials_.remake(candidate.outputs[0], patch)
          .make(graph_.values[candidate.outputs[0]].name, "Identity", {graph_.values[input].name});
      if (auto cause = trials_.cause_if_it_mends(cause::ExtraNodes{{candidate.op()}, graph_.values[input].name}, node,
                                                 std::move(patch)))
        return cause;
    }
    return std::nullopt;
  }

  std::optional<Cause> sibling(Id node) {
    const graph::Node& candidate = graph_.nodes[node];
    for (const std::string_view op : graph::siblings_of(candidate.op())) {
      graph::Patch patch;
      patch.edit(*candidate.proto).set_op_type(std::string(op));
      if (auto cause = trials_.cause_if_it_mends(cause::OtherOperators{{candidate.op()}, {std::string(op)}}, node,
                                                 std::move(patch)))
        return cause;
    }
    return std::nullopt;
  }

  /// Two attributes may be wrong together, so a change that helps clearly is kept, and the others are tried again.
  std::optional<Cause> other_attribute(Id node) {
    constexpr std::size_t most_changes = 3;
    constexpr double clear_help = 0.8;
    const graph::Node& candidate = graph_.nodes[node];
    const Value first = candidate.inputs.empty() ? Value() : sweep_.value_of(mend_.before, candidate.inputs[0]);
    const std::int64_t opset = graph::opset_of(graph_.model.proto);
    graph::Patch changed;
    cause::MendingAttributes found;
    for (double least = trials_.error(); found.changes.size() < most_changes;) {
      const graph::VersionedNode now{changed.edit(*candidate.proto), opset};
      std::optional<onnx::AttributeProto> best;
      double bound = clear_help * least;
      for (const onnx::AttributeProto& other :
           graph::other_attribute_values(now, first.is_tensor() ? std::ssize(first.tensor().shape()) : 0)) {
        graph::Patch patch = changed;
        patch.set_attribute(*candidate.proto, other);
        const double distance = bound == 0 ? trace::unrelated : trials_.distance_with(node, patch);
        if (distance < bound) std::tie(best, bound) = std::pair(other, distance);
      }
      if (!best) break;
      found.changes.push_back({best->name(), now.effective(best->name()), graph::attribute_value_text(*best)});
      changed.set_attribute(*candidate.proto, *best);
      least = bound;
      if (least == 0) return Cause(found, graph::in_file(graph_, node, changed));
    }
    return std::nullopt;
  }

  /// Only neighbours of one dtype and rank, since an engine may crash on others.
  std::optional<Cause> swapped_inputs(Id node) {
    const graph::Node& candidate = graph_.nodes[node];
    if (graph::has_trait(*candidate.proto, graph::trait::commutes) || graph::is_quantized(*candidate.proto))
      return std::nullopt;
    for (int i = 0; i + 1 < candidate.proto->input_size(); ++i) {
      const auto first = static_cast<std::size_t>(i);
      const Value one = sweep_.value_of(mend_.before, candidate.inputs[first]);
      const Value other = sweep_.value_of(mend_.before, candidate.inputs[first + 1]);
      if (!one.is_tensor() || !other.is_tensor() || one.tensor().dtype() != other.tensor().dtype()) continue;
      if (one.tensor().rank() != other.tensor().rank() &&
          graph::class_of(*candidate.proto) != graph::OpClass::broadcasts &&
          graph::class_of(*candidate.proto) != graph::OpClass::compares)
        continue;
      graph::Patch patch;
      patch.edit(*candidate.proto).mutable_input()->SwapElements(i, i + 1);
      if (auto cause = trials_.cause_if_it_mends(cause::SwappedInputs{first, first + 1}, node, std::move(patch)))
        return cause;
    }
    return std::nullopt;
  }

  /// Floats are multiplied by 1 + `change`. Zero points, and zeros, have it added.
  static Tensor changed_by(const Tensor& stored, double change) {
    std::vector<double> numbers(static_cast<std::size_t>(stored.count()));
    read_as(stored.view(), 0, stored.count(), numbers.data());
    const double lowest = stored.dtype() == DType::int8 ? -128 : 0;
    for (double& number : numbers) {
      number = is_integer(stored.dtype()) ? std::clamp(number + std::round(change), lowest, lowest + 255)
               : number == 0              ? change
                                          : number * (1 + change);
    }
    return cast(Tensor(std::move(numbers), stored.shape()), stored.dtype());
  }

  /// Solves for a scalar, a scale or a zero point by the secant method.
  std::optional<Cause> other_number(Id node, Id input) {
    constexpr int most_steps = 5;
    const Tensor stored = sweep_.executor.value_in({}, input).tensor();
    const bool is_quantizing = graph::is_quantized(*graph_.nodes[node].proto) || sweep_.roles.converts(node);
    const bool is_number = trace::takes_noise(stored.dtype()) || (is_quantizing && trace::holds_bytes(stored));
    const auto is_usable = [&](const Value& value) {
      return trace::takes_noise(value) && trials_.is_comparable(value);
    };
    Value earlier = trials_.result_in(mend_.before);
    const bool is_per_channel = is_quantizing && (stored.rank() == 1 || trace::takes_noise(stored.dtype()));
    if (!is_number || stored.count() == 0 || (stored.count() > 1 && !is_per_channel) || !is_usable(earlier))
      return std::nullopt;
    double earlier_change = 0;
    // Far enough to stand out from the noise of 8 bits.
    double change = is_integer(stored.dtype()) ? (element_as(stored.view(), 0) > 100 ? -8 : 8) : -0.25;
    const Ids only{node};
    for (int step = 0; step < most_steps && std::abs(change) < 1e6 && trials_.spend(); ++step) {
      const Tensor number = changed_by(stored, change);
      // Other nodes may read the same constant, and keep it.
      State state = sweep_.spliced(mend_.before, {input, {}, Kept::borrowed(number)}, {.nodes = &only});
      state.set(input, {});
      if (trials_.distance_in(state) > 0)
        state = sweep_.after_change_of(std::move(state), node, {.nodes = &mend_.surroundings.nodes});
      // A scale that is fitted to noisy values is not exact enough to round them all alike.
      constexpr double most_left = 0.1;
      const bool is_near = state[mend_.tensor()].is_right || trials_.distance_in(state) < most_left * trials_.error();
      const bool is_fitted = is_quantizing && step > 0 && is_near && trials_.distance_in(state) < trials_.error();
      if (trials_.distance_in(state) == 0 || is_fitted)
        return trials_.with_constants(cause::MendingNumber{graph_.values[input].name, stored, number}, node,
                                      {{input, number}});
      const Value now = trials_.result_in(state);
      if (!is_usable(now)) break;
      const double next = earlier_change + (change - earlier_change) * trace::best_share(earlier.tensor(), now.tensor(),
                                                                                         trials_.wanted.tensor());
      earlier = now;
      earlier_change = std::exchange(change, next);
    }
    return std::nullopt;
  }

  Trials& trials_;
  Sweep& sweep_;
  const Graph& graph_;
  const Mend& mend_;
};

}  // namespace onnxprobe::detail::search
