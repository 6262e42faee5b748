#pragma once

// Varies one thing in a suspect at a time, to find a change after which its stretch is right.

#include <onnxprobe/core/floats.hpp>
#include <onnxprobe/search/causes.hpp>
#include <onnxprobe/search/mend.hpp>
#include <onnxprobe/search/proposals.hpp>
#include <optional>

namespace onnxprobe::detail::search {

class Repairs {
 public:
  Repairs(Sweep& sweep, const Mend& mend)
      : sweep_(sweep), graph_(sweep.executor.graph), mend_(mend), wanted_(as_numbers(mend.splice.value)) {}

  std::optional<Cause> of(Id node) {
    // A step that unfolding has added is not in the file.
    if (graph_.nodes[node].site.node->op_type() != graph_.nodes[node].op()) return std::nullopt;
    std::optional<Cause> found = other_attribute(node);
    if (graph::has_subgraph(*graph_.nodes[node].proto)) return found;
    if (!found) found = swapped_inputs(node);
    Ids constants = graph_.nodes[node].inputs;
    std::erase_if(constants, [&](Id input) { return input == no_id || graph_.values[input].stored == nullptr; });
    // Any of a product's scales could make up for another, but other nodes vouch for those that they read too.
    sort_by(constants, [&](Id input) { return graph_.values[input].readers.size(); });
    for (const Id input : constants) {
      if (!found) found = other_number(node, input);
    }
    return found;
  }

 private:
  /// The codes that a QLinear operator makes are near one another as floats are.
  [[nodiscard]] Value as_numbers(const Kept& value) const {
    if (value.is_tensor() && sweep_.result_grid(mend_.before, mend_.tensor()))
      return cast(value.tensor(), DType::float32);
    return value ? value.get() : Value();
  }

  [[nodiscard]] Value result_in(const State& state) const { return as_numbers(state[mend_.tensor()].value); }

  [[nodiscard]] bool is_right(const State& state) const {
    return state[mend_.tensor()].value && sweep_.is_same(wanted_, result_in(state));
  }

  [[nodiscard]] bool is_comparable(const Value& result) const {
    return result.is_tensor() && wanted_.is_tensor() && result.tensor().shape() == wanted_.tensor().shape();
  }

  /// 0 if the stretch is right.
  [[nodiscard]] double distance_in(const State& state) const {
    if (is_right(state)) return 0;
    const Value result = result_in(state);
    return is_comparable(result) ? trace::distance(wanted_.tensor(), result.tensor()) : trace::unrelated;
  }

  /// Edits a node: to try it in the unfolded graph, or to mend it in the file.
  using Edit = std::function<void(graph::Patch&, const onnx::NodeProto&)>;

  static graph::Patch patch_of(const Edit& edit, const onnx::NodeProto& node) {
    graph::Patch patch;
    edit(patch, node);
    return patch;
  }

  double distance_with(Id node, const Edit& edit) {
    if (runs_left_-- <= 0) return trace::unrelated;
    const graph::Patch patch = patch_of(edit, *graph_.nodes[node].proto);
    return distance_in(sweep_.rerun(mend_.before, node, {.nodes = &mend_.surroundings.nodes, .patch = &patch}));
  }

  static Edit with_attributes_of(const onnx::NodeProto& changed) {
    return [changed](graph::Patch& patch, const onnx::NodeProto& node) {
      *patch.edit(node).mutable_attribute() = changed.attribute();
    };
  }

  /// Two attributes may be wrong together, so a change that helps clearly is kept, and the others are tried again.
  std::optional<Cause> other_attribute(Id node) {
    constexpr std::size_t most_changes = 3;
    constexpr double clear_help = 0.8;
    const graph::Node& candidate = graph_.nodes[node];
    const Value first = candidate.inputs.empty() ? Value() : sweep_.value_of(mend_.before, candidate.inputs[0]);
    const std::int64_t opset = graph::opset_of(graph_.model.proto);
    onnx::NodeProto changed = *candidate.proto;
    cause::MendingAttributes found;
    for (double least = distance_in(mend_.before); found.changes.size() < most_changes;) {
      std::optional<onnx::AttributeProto> best;
      double bound = clear_help * least;
      for (const onnx::AttributeProto& other : graph::other_attribute_values(
               {changed, opset}, first.is_tensor() ? std::ssize(first.tensor().shape()) : 0)) {
        const double distance = bound == 0
                                    ? trace::unrelated
                                    : distance_with(node, with_attributes_of(graph::with_attribute(changed, other)));
        if (distance < bound) std::tie(best, bound) = std::pair(other, distance);
      }
      if (!best) break;
      found.changes.push_back({best->name(), graph::VersionedNode{changed, opset}.effective(best->name()),
                               graph::attribute_value_text(*best)});
      changed = graph::with_attribute(changed, *best);
      least = bound;
      if (least == 0) return Cause(found, patch_of(with_attributes_of(changed), *candidate.site.node));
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
      const Edit swap = [i](graph::Patch& patch, const onnx::NodeProto& swapped) {
        patch.edit(swapped).mutable_input()->SwapElements(i, i + 1);
      };
      if (distance_with(node, swap) == 0)
        return Cause(cause::SwappedInputs{first, first + 1}, patch_of(swap, *candidate.site.node));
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

  /// The share of the way from `from` to `to` at which a line through them comes nearest to the wanted tensor.
  [[nodiscard]] double best_share(const Tensor& from, const Tensor& to) const {
    std::vector<double> way(static_cast<std::size_t>(from.count()));
    trace::for_each_pair(
        from, to, [&](std::size_t i, double start, double end) { way[i] = is_finite(end - start) ? end - start : 0; });
    double along = 0;
    double length = 0;
    trace::for_each_pair(from, wanted_.tensor(), [&](std::size_t i, double start, double goal) {
      along += way[i] == 0 ? 0 : way[i] * (goal - start);
      length += way[i] * way[i];
    });
    return along / length;
  }

  /// Solves for a scalar, a scale or a zero point by the secant method.
  std::optional<Cause> other_number(Id node, Id input) {
    constexpr int most_steps = 5;
    const Tensor stored = sweep_.executor.value_in({}, input).tensor();
    const bool is_quantizing = graph::is_quantized(*graph_.nodes[node].proto) || sweep_.roles.converts(node);
    const bool is_number = trace::takes_noise(stored.dtype()) || (is_quantizing && trace::holds_bytes(stored));
    const auto is_usable = [&](const Value& value) { return trace::takes_noise(value) && is_comparable(value); };
    Value earlier = result_in(mend_.before);
    const bool is_per_channel = is_quantizing && (stored.rank() == 1 || trace::takes_noise(stored.dtype()));
    if (!is_number || stored.count() == 0 || (stored.count() > 1 && !is_per_channel) || !is_usable(earlier))
      return std::nullopt;
    double earlier_change = 0;
    // Far enough to stand out from the noise of 8 bits.
    double change = is_integer(stored.dtype()) ? (element_as(stored.view(), 0) > 100 ? -8 : 8) : -0.25;
    const Ids only{node};
    for (int step = 0; step < most_steps && std::abs(change) < 1e6 && runs_left_-- > 0; ++step) {
      const Tensor number = changed_by(stored, change);
      // Other nodes may read the same constant, and keep it.
      State state = sweep_.spliced(mend_.before, {input, {}, Kept::borrowed(number)}, {.nodes = &only});
      state.set(input, {});
      if (!is_right(state))
        state = sweep_.after_change_of(std::move(state), node, {.nodes = &mend_.surroundings.nodes});
      // A scale that is fitted to noisy values is not exact enough to round them all alike.
      constexpr double most_left = 0.1;
      const bool is_near = state[mend_.tensor()].is_right || distance_in(state) < most_left * distance_in(mend_.before);
      const bool is_fitted = is_quantizing && step > 0 && is_near && distance_in(state) < distance_in(mend_.before);
      if (is_right(state) || is_fitted)
        return Cause(cause::MendingNumber{graph_.values[input].name, stored, number},
                     with_constant(graph_.nodes[node], input, number));
      const Value now = result_in(state);
      if (!is_usable(now)) break;
      const double next = earlier_change + (change - earlier_change) * best_share(earlier.tensor(), now.tensor());
      earlier = now;
      earlier_change = std::exchange(change, next);
    }
    return std::nullopt;
  }

  Sweep& sweep_;
  const Graph& graph_;
  const Mend& mend_;
  Value wanted_;
  /// Enough for every attribute of a layer's nodes.
  int runs_left_ = 200;
};

}  // namespace onnxprobe::detail::search
