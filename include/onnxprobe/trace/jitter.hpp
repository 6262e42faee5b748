#pragma once

// The experiment `jitter`: reruns nodes with noise of the size of rounding after each one that computes.

#include <cmath>
#include <onnxprobe/compare.hpp>
#include <onnxprobe/graph/operators.hpp>
#include <onnxprobe/graph/patch.hpp>
#include <onnxprobe/trace/floor.hpp>
#include <onnxprobe/trace/jitter_options.hpp>
#include <onnxprobe/trace/noise.hpp>
#include <onnxprobe/trace/noisy_window.hpp>
#include <onnxprobe/trace/quantization.hpp>
#include <onnxprobe/trace/walk.hpp>
#include <vector>

namespace onnxprobe::detail::trace {

struct Jittered {
  /// The first is the run without noise.
  std::vector<Trace> runs;
  std::vector<NodeFailure> failures;
  /// The nodes that make a discrete choice on noisy floats; with `frees_choices`, those whose choice flipped.
  Ids choices;
  /// Those among them of whose results most flipped.
  Ids mostly_flipping;
  /// Among the dtypes whose rounding was simulated.
  DType coarsest = DType::float32;
  bool used_windows = false;

  /// The tensor in each noisy run in which it has the type of the first. Empty if the first does not know it.
  [[nodiscard]] std::vector<Tensor> noisy(Id id) const {
    std::vector<Tensor> tensors;
    for (std::size_t i = 1; i < runs.size(); ++i) {
      if (is_alike(i, id)) tensors.push_back(runs[i].at(id).tensor());
    }
    return tensors;
  }

  /// Of no runs unless the tensor is known without noise, and in some run with it.
  [[nodiscard]] Noise noise(Id id) const {
    const std::vector<Tensor> tensors = noisy(id);
    return tensors.empty() ? Noise() : noise_between(runs[0].at(id).tensor(), tensors);
  }

  [[nodiscard]] bool is_alike(std::size_t run, Id id) const {
    const auto has_tensor = [&](const Trace& trace) { return trace.contains(id) && trace.at(id).is_tensor(); };
    return has_tensor(runs[0]) && has_tensor(runs[run]) && runs[run].at(id).shape() == runs[0].at(id).shape();
  }
};

class JitterStep {
 public:
  JitterStep(const Executor& executor, const JitterOptions& options) : executor_(executor), options_(options) {}

  std::vector<Values> operator()(Id node, std::vector<Values> inputs) {
    const onnx::NodeProto& proto = *executor_.graph.nodes[node].proto;
    const Value first_input = executor_.input_in(inputs[0], node, 0);
    const bool may_flip = takes_noise(first_input) && graph::may_choose(proto);
    if (options_.quantizers == Quantizers::rounding) read_operands_unsigned(executor_, node, inputs);
    for (std::size_t run = 1; run < inputs.size(); ++run) {
      if (may_flip && options_.frees_choices) exaggerate(node, inputs[0], inputs[run], seed(node, run, 1));
      disturb_terms(node, inputs[run], seed(node, run, 2));
      if (!graph::is_exact(proto)) disturb_tiny_weights(node, inputs[0], inputs[run], seed(node, run, 4));
      if (options_.quantizers == Quantizers::rounding)
        disturb_operands(node, inputs[0], inputs[run], seed(node, run, 3));
    }
    if (options_.quantizers == Quantizers::held && graph::has_trait(proto, graph::trait::quantizes))
      std::fill(inputs.begin() + 1, inputs.end(), inputs[0]);
    if (graph::has_id(options_.bypassed, node)) {
      graph::Patch wide;
      wide.set_attribute(proto, graph::int_attribute("to", onnx::TensorProto::FLOAT));
      return executor_.isolate(node, inputs, &wide);
    }
    std::vector<Values> outputs = executor_.isolate(node, inputs);
    const double terms = accumulated_terms(node, inputs[0]);
    if (may_flip) {
      note_choice(node, inputs, outputs);
      if (terms > 0) disturb_outputs(node, first_input, terms, outputs);
    } else if (draws_numbers(node, inputs[0])) {
      std::fill(outputs.begin() + 1, outputs.end(), outputs[0]);
    } else if (!graph::is_exact(proto)) {
      disturb_outputs(node, first_input, terms, outputs);
    }
    return outputs;
  }

  Ids choices;
  Ids mostly_flipping;
  DType coarsest = DType::float32;

 private:
  /// Where a scatter takes its updates.
  static constexpr std::size_t scattered_input = 2;

  static std::uint32_t seed(Id node, std::size_t run, std::size_t purpose) {
    return static_cast<std::uint32_t>((node * 64 + run) * 64 + purpose);
  }

  [[nodiscard]] bool draws_numbers(Id node, const Values& inputs) const {
    const onnx::NodeProto& proto = *executor_.graph.nodes[node].proto;
    if (!graph::is_op(proto, "Dropout")) return graph::may_draw(proto);
    const Value training = executor_.input_in(inputs, node, 2);
    return training.is_tensor() && training.tensor().count() == 1 && element_as(training.tensor().view(), 0) != 0;
  }

  /// A choice is a tie if an error within the margin could flip it, or if it is among equal values.
  void exaggerate(Id node, const Values& plain, Values& inputs, std::uint32_t seed) const {
    for (auto& [id, value] : inputs) {
      if (!takes_noise(value) || !plain.contains(id) || value.tensor().shape() != plain.at(id).tensor().shape())
        continue;
      const Tensor start = plain.at(id).tensor();
      value = changed(value.tensor(), [&]<class Lane>(Lane noisy, std::int64_t position) {
        const auto exact = element_as<Lane>(start.view(), position);
        return exact + static_cast<Lane>(floor_margin) * (noisy - exact);
      });
      // Noise of less than a step is lost when a 16-bit float is rounded, however far it is then magnified.
      if (!graph::has_trait(*executor_.graph.nodes[node].proto, graph::trait::ranks)) {
        if (is_coarse(start.dtype()) && !holds_whole_numbers(start))
          value = with_noise(value.tensor(), same_within(start.dtype()), 0, seed);
        continue;
      }
      const double least_step = start.dtype() == DType::float16 ? 0x1p-20 : 0x1p-100;
      value = with_noise(value.tensor(), floor_margin * roundoff(start.dtype()), least_step, seed);
    }
  }

  /// How many terms the node adds to each running sum; 0 for a node that keeps none.
  [[nodiscard]] double accumulated_terms(Id node, const Values& inputs) const {
    const onnx::NodeProto& proto = *executor_.graph.nodes[node].proto;
    if (!graph::has_trait(proto, graph::trait::accumulates)) return 0;
    const Value sums = executor_.input_in(inputs, node, 0);
    const Value updates = executor_.input_in(inputs, node, scattered_input);
    if (!sums.is_tensor() || !updates.is_tensor()) return static_cast<double>(graph::tree_count(proto));
    return std::max(1.0, static_cast<double>(updates.tensor().count()) /
                             static_cast<double>(std::max<std::int64_t>(sums.tensor().count(), 1)));
  }

  /// How many terms each output of the node adds up; 0 for a node that is no sum.
  [[nodiscard]] double terms_of(Id node, const Values& inputs, const Tensor& first) const {
    const onnx::NodeProto& proto = *executor_.graph.nodes[node].proto;
    if (first.rank() == 0) return 0;
    if (graph::has_trait(proto, graph::trait::sums_last_axis))
      return static_cast<double>(first.shape()[first.rank() - 1]);
    if (graph::has_trait(proto, graph::trait::sums_filter)) {
      const Value weight = executor_.input_in(inputs, node, 1);
      const bool has_filters = weight.is_tensor() && weight.tensor().rank() > 0 && weight.tensor().count() > 0;
      return has_filters
                 ? static_cast<double>(weight.tensor().count()) / static_cast<double>(weight.tensor().shape()[0])
                 : 1;
    }
    return graph::has_trait(proto, graph::trait::sums) ? 1 : 0;
  }

  /// A sum is off by a share of its terms, which may be far more than a share of its result. So the terms get noise
  /// too.
  void disturb_terms(Id node, Values& inputs, std::uint32_t seed) const {
    const Ids& ids = executor_.graph.nodes[node].inputs;
    const bool scatters = ids.size() > scattered_input && accumulated_terms(node, inputs) > 0;
    const auto first = ids.empty() ? inputs.end() : inputs.find(ids[scatters ? scattered_input : 0]);
    if (first == inputs.end() || !takes_noise(first->second)) return;
    const Tensor terms = first->second.tensor();
    // Engines add up 16-bit floats in float32.
    const double count = facts(terms.dtype()).bits < 32 ? 0
                         : scatters                     ? accumulated_terms(node, inputs)
                                                        : terms_of(node, inputs, terms);
    if (count == 0 || (executor_.graph.nodes[node].inputs.size() == 1 && holds_whole_numbers(terms))) return;
    first->second =
        with_noise(terms, roundoff(terms.dtype()) * std::sqrt(std::max(1.0, count / terms_for_one_step)), 0, seed);
  }

  /// Below 2^-14, float16 rounds in steps of a fixed size. A gain or a bias that small has lost most of its digits.
  void disturb_tiny_weights(Id node, Values& plain, Values& inputs, std::uint32_t seed) const {
    for (const Id id : executor_.reads(node)) {
      const onnx::TensorProto* stored = executor_.graph.values[id].stored;
      if (stored == nullptr || stored->data_type() != onnx::TensorProto::FLOAT16 || stored->dims_size() != 1) continue;
      const Tensor weight = plain.try_emplace(id, executor_.value_in(plain, id)).first->second.tensor();
      inputs[id] = changed(weight, [&]<class Lane>(Lane value, std::int64_t position) {
        const bool is_tiny = value != 0 && std::abs(value) < static_cast<Lane>(0x1p-14);
        const float step = std::copysign(0x1p-24F, draw(seed, static_cast<std::uint32_t>(position)));
        return is_tiny ? value + static_cast<Lane>(step) : value;
      });
    }
  }

  void disturb_operands(Id node, Values& plain, Values& inputs, std::uint32_t seed) const {
    const onnx::NodeProto& proto = *executor_.graph.nodes[node].proto;
    for (const Id id : quantized_operands(executor_, node, inputs)) {
      // A weight has to be an input of every run, if it is to differ between them.
      plain.try_emplace(id, executor_.value_in(plain, id));
      inputs[id] = with_step_noise(executor_.value_in(inputs, id).tensor(), graph::code_bits(proto),
                                   seed + static_cast<std::uint32_t>(id << 20U));
    }
  }

  void note_choice(Id node, const std::vector<Values>& inputs, std::vector<Values>& outputs) {
    const graph::Node& current = executor_.graph.nodes[node];
    bool counts = !options_.frees_choices && graph::has_trait(*current.proto, graph::trait::ranks);
    for (std::size_t run = 1; run < outputs.size(); ++run) {
      for (auto& [id, value] : outputs[run]) {
        // The values that a TopK gives move smoothly, whichever elements they come from.
        if (graph::is_op(*current.proto, "TopK") && takes_noise(value)) continue;
        if (options_.frees_choices) {
          counts = counts || !are_equal(outputs[0][id], value);
        } else {
          value = outputs[0][id];
        }
      }
      for (const auto& [id, value] : inputs[run])
        counts = counts || (!options_.frees_choices && !is_same_data(value, inputs[0].at(id)));
    }
    if (counts) choices.push_back(node);
    if (counts && options_.frees_choices && mostly_flips(current.outputs.back(), outputs))
      mostly_flipping.push_back(node);
  }

  static bool mostly_flips(Id id, const std::vector<Values>& runs) {
    if (!runs[0].contains(id) || !runs[0].at(id).is_tensor()) return false;
    const Tensor plain = runs[0].at(id).tensor();
    std::vector<bool> flips(static_cast<std::size_t>(plain.count()));
    for (const Values& run : runs) {
      if (!run.contains(id) || run.at(id).tensor().shape() != plain.shape()) continue;
      for_each_pair(plain, run.at(id).tensor(),
                    [&](std::size_t i, double one, double other) { flips[i] = flips[i] || one != other; });
    }
    return 2 * std::count(flips.begin(), flips.end(), true) > plain.count();
  }

  /// Errors add up as squares, so a body that is still folded gets the noise of the root of its nodes that compute.
  static double nodes_within(const onnx::NodeProto& node) {
    double count = 0;
    graph::for_each_subgraph(node, [&](const onnx::AttributeProto&, const onnx::GraphProto& body) {
      graph::for_each_node(body, [&](const onnx::NodeProto& inner) { count += graph::is_exact(inner) ? 0 : 1; });
    });
    return std::max(count, 1.0);
  }

  void disturb_outputs(Id node, const Value& first_input, double terms, std::vector<Values>& outputs) {
    const onnx::NodeProto& proto = *executor_.graph.nodes[node].proto;
    for (const auto& [id, plain] : outputs[0]) {
      if (!takes_noise(plain) || holds_whole_numbers(plain.tensor())) continue;
      const DType dtype = plain.tensor().dtype();
      // Engines compute 16-bit floats in float32 and round once, which this share of a step matches in variance.
      constexpr double one_rounding = 0.4;
      const double step = roundoff(dtype) * (facts(dtype).bits < 32 ? one_rounding : 1);
      const double reduced = graph::is_running_sum(proto) && first_input.is_tensor() && facts(dtype).bits >= 32
                                 ? static_cast<double>(first_input.tensor().count()) /
                                       static_cast<double>(std::max<std::int64_t>(plain.tensor().count(), 1))
                                 : 0;
      double relative = std::max(step, options_.least_roundoff) *
                        std::sqrt(std::max(nodes_within(proto), std::max(terms, reduced) / terms_for_one_step));
      if (graph::is_op(proto, "Cast") && takes_noise(first_input)) {
        if (first_input.tensor().dtype() == dtype) continue;
        // A weight that is stored in 16 bits was rounded to them.
        if (executor_.graph.nodes[node].is_constant) {
          relative = std::max(relative, roundoff(first_input.tensor().dtype()));
          coarsest = coarser(coarsest, first_input.tensor().dtype());
        }
      }
      coarsest = coarser(coarsest, dtype);
      const bool is_offset = graph::has_trait(proto, graph::trait::offsets);
      const double absolute = is_offset ? std::min(roundoff(dtype), roundoff(DType::float32)) / 2 : 0;
      for (std::size_t run = 1; run < outputs.size(); ++run) {
        const auto noisy = outputs[run].find(id);
        if (noisy != outputs[run].end())
          noisy->second = with_noise(noisy->second.tensor(), relative, absolute, seed(id, run, 0));
      }
    }
  }

  const Executor& executor_;
  const JitterOptions& options_;
};

/// Computes `wanted` from `start`, once without noise and several times with it. Random nodes are held fixed.
inline Jittered jitter(const Executor& executor, const Trace& start, const Ids& wanted,
                       const JitterOptions& options = {}) {
  std::vector<Trace> starts(options.runs + 1, start);
  for (const auto& [id, further] : options.rounded_inputs) {
    const Value input = start.at(id).get();
    if (!takes_noise(input) || holds_whole_numbers(input.tensor())) continue;
    const double relative = std::max(roundoff(input.tensor().dtype()), options.least_roundoff);
    for (std::size_t run = 1; run < starts.size(); ++run) {
      // Noise that is uniform up to a has a root mean square of a over the root of 3.
      starts[run][id] = executor.store.keep(
          with_noise(input.tensor(), relative, further * std::sqrt(3.0), static_cast<std::uint32_t>(~(id * 64 + run))));
    }
  }
  JitterStep step(executor, options);
  NoisyWindows windows(executor, options);
  Walk walk(executor, std::move(starts), wanted);
  bool used_windows = false;
  while (!walk.steps_left().empty()) {
    if (options.runs_in_windows && windows.advance(walk)) {
      used_windows = true;
    } else {
      walk.advance(std::ref(step));
    }
  }
  return {std::move(walk.traces.runs),
          std::move(walk.traces.failures),
          std::move(step.choices),
          std::move(step.mostly_flipping),
          step.coarsest,
          used_windows};
}

/// The same, from a call's feeds to the model's outputs.
inline Jittered jitter(const Executor& executor, const Value& feeds, const JitterOptions& options) {
  return jitter(executor, trace_of(executor.graph, feeds), executor.graph.outputs(), options);
}

}  // namespace onnxprobe::detail::trace
