#pragma once

// Writes the noise of `jitter` into a window of float32 nodes, so that the engine can run them all at once.
//
// A tensor x becomes (x - kx) / (1 - k). That is x, but for the rounding of kx, which the division magnifies as far as
// is wanted. So the noise needs no random numbers and no shapes, and it spares 0 and 1. A few scalar inputs choose k:
// other values give other noise, and zeros give none.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <onnxprobe/trace/distance.hpp>
#include <onnxprobe/trace/executor.hpp>
#include <onnxprobe/trace/jitter_options.hpp>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe::detail::trace {

/// Consecutive steps, and what is known of their values.
struct Window {
  Ids nodes = {};
  std::map<Id, DType> dtypes = {};
  /// The values that are needed after it.
  Ids wanted = {};
};

/// The inputs that choose the noise. Neighbouring tensors get different ones, since they may be equal.
inline constexpr std::size_t noise_inputs = 4;

inline std::string noise_input(std::size_t number) { return concat("onnxprobe/noise", number); }

/// For the run of this number. The first has no noise.
inline std::vector<Entry> noise_feeds(std::size_t run) {
  std::vector<Entry> feeds;
  for (std::size_t i = 0; i < noise_inputs; ++i) {
    const float gain = run == 0 ? 0 : 1 + draw(static_cast<std::uint32_t>(run), static_cast<std::uint32_t>(i)) / 8;
    feeds.push_back({noise_input(i), Tensor(std::vector{gain}, {})});
  }
  return feeds;
}

/// Noise is counted as a variance, in which 1 moves an element by up to one step of float32.
class NoisyGraph {
 public:
  /// `inputs` are those of the window in the run without noise.
  NoisyGraph(const Executor& executor, const Window& window, const Values& inputs, double least_roundoff)
      : executor_(executor),
        graph_(executor.graph),
        window_(window),
        inputs_(inputs),
        own_variance_(std::pow(std::max(1.0, least_roundoff / roundoff(DType::float32)), 2)) {
    for (std::size_t i = 0; i < noise_inputs; ++i) patch.feed(noise_input(i), DType::float32);
    for (const Id node : window.nodes) {
      for (const Id id : graph_.nodes[node].inputs) ++readings_[id];
    }
    for (const Id id : window.wanted) readings_[id] = 0;
    for (const Id node : window.nodes) add(node);
  }

  graph::Patch patch;
  bool has_noise = false;

 private:
  /// The names of k and of 1 - k.
  using Factors = std::pair<std::string, std::string>;

  [[nodiscard]] bool is_float(Id id) const { return id != no_id && window_.dtypes.at(id) == DType::float32; }

  /// Noise on a mask would make a wrong Softmax look like rounding, and would make a NaN of minus infinity.
  bool holds_mask(Id id) {
    const auto [entry, is_new] = masks_.try_emplace(id, false);
    const Value value = is_new && is_float(id) ? executor_.value_in(inputs_, id) : Value();
    if (value.is_tensor()) entry->second = fingerprint_of(value.tensor().view()).masks > 0;
    return entry->second;
  }

  bool makes_mask(const graph::Node& node) {
    for (const onnx::AttributeProto& attribute : node.proto->attribute()) {
      if (attribute.has_t() && fingerprint_of(graph_.model.tensor(attribute.t()).view()).masks > 0) return true;
      if (attribute.name() == "value_float" && attribute.f() < mask_below) return true;
    }
    // Reading a whole table of embeddings would take longer than the run.
    const bool looks_up = node.op() == "Gather" && graph_.values[node.inputs.at(0)].stored != nullptr;
    const bool passes_on = graph::is_exact(*node.proto) || graph::class_of(*node.proto) == graph::OpClass::broadcasts ||
                           node.op() == "Cast";
    return passes_on && !looks_up && std::ranges::any_of(node.inputs, [&](Id id) { return holds_mask(id); });
  }

  std::string number(double value) { return graft_->constant(Tensor(std::vector{static_cast<float>(value)}, {})); }

  /// `steps` names the root of the variance.
  Factors factors_for(const std::string& steps, std::size_t input) {
    // Rounding kx errs by this share of a step, as a root mean square, of what uniform noise of one step does.
    constexpr double one_rounding = 0.367;
    const std::string reach = graft_->step("Mul", {steps, noise_input(input)});
    const std::string k = graft_->step("Div", {reach, graft_->step("Add", {reach, number(one_rounding)})});
    return {k, graft_->step("Sub", {number(1), k})};
  }

  Factors factors_for(double variance) {
    const std::pair key(variance, places_++ % noise_inputs);
    if (!factors_.contains(key)) factors_[key] = factors_for(number(std::sqrt(variance)), key.second);
    return factors_.at(key);
  }

  std::string with_noise(const std::string& x, const Factors& factors, const std::string& result) {
    has_noise = true;
    graft_->make(result, "Div", {graft_->step("Sub", {x, graft_->step("Mul", {x, factors.first})}), factors.second});
    return result;
  }

  std::string size_of_axis(const std::string& tensor, std::int64_t axis) {
    return graft_->step("Gather", {graft_->step("Shape", {tensor}), graft_->constant(Tensor(std::vector{axis}, {}))});
  }

  /// A sum is off by a share of its terms, which may be far more than a share of its result. So the terms get noise
  /// too, on top of the `owed` variance.
  Factors factors_for_terms(const graph::Node& node, double owed) {
    const bool has_filters = graph::has_trait(*node.proto, graph::trait::sums_filter);
    if (!has_filters && !graph::has_trait(*node.proto, graph::trait::sums_last_axis)) return factors_for(owed + 1);
    const onnx::TensorProto* weight = node.inputs.size() > 1 ? graph_.values[node.inputs[1]].stored : nullptr;
    if (weight != nullptr && (has_filters || (node.op() != "Einsum" && weight->dims_size() == 2))) {
      const std::int64_t terms = has_filters
                                     ? checked_count(weight->dims()) / std::max<std::int64_t>(weight->dims(0), 1)
                                     : weight->dims(graph::integer_attribute(*node.proto, "transB", 0) != 0 ? 1 : 0);
      return factors_for(owed + std::max(1.0, static_cast<double>(terms) / terms_for_one_step));
    }
    const std::string count =
        has_filters
            ? graft_->step("Div", {graft_->step("Size", {node.proto->input(1)}), size_of_axis(node.proto->input(1), 0)})
            : size_of_axis(node.proto->input(0), -1);
    return factors_for_count(count, owed);
  }

  Factors factors_for_count(const std::string& count, double owed) {
    const std::string terms = graft_->step("Cast", {count}, {graph::int_attribute("to", onnx::TensorProto::FLOAT)});
    const std::string variance =
        graft_->step("Max", {graft_->step("Div", {terms, number(terms_for_one_step)}), number(1)});
    return factors_for(graft_->step("Sqrt", {graft_->step("Add", {variance, number(owed)})}), places_++ % noise_inputs);
  }

  /// How many elements a reduction adds into each of its `result`.
  std::string terms_in(const graph::Node& node, const std::string& result) {
    const auto size = [&](const std::string& name) {
      return graft_->step("Cast", {graft_->step("Size", {name})},
                          {graph::int_attribute("to", onnx::TensorProto::FLOAT)});
    };
    return graft_->step("Div", {size(node.proto->input(0)), graft_->step("Max", {size(result), number(1)})});
  }

  /// Each noise takes three passes over a tensor. So a tensor that is read once leaves its noise to its reader, which
  /// adds it to that of its terms, or passes it on if it is steady.
  void add(Id id) {
    const graph::Node& node = graph_.nodes[id];
    const bool is_masked = makes_mask(node);
    const bool is_steady = graph::has_trait(*node.proto, graph::trait::steady) && !is_masked;
    const double rounds = graph::is_exact(*node.proto) || node.op() == "Cast" ? 0 : own_variance_;
    graft_ = &patch.replace(*node.proto);
    onnx::NodeProto noisy = *node.proto;
    double variance = is_masked ? 0 : rounds;
    for (int i = 0; const Id input : node.inputs) {
      std::string& name = *noisy.mutable_input(i++);
      if (!is_float(input)) continue;
      const bool is_terms = i == 1 && graph::has_trait(*node.proto, graph::trait::sums) && !holds_mask(input);
      // Where scores meet a mask, the scores take the noise of the result.
      const double owed =
          owed_[input] + (is_masked && !holds_mask(input) && !graph_.values[input].is_constant ? rounds : 0);
      if (is_steady) variance += owed;
      if (is_terms || (owed > 0 && !is_steady))
        name = with_noise(name, is_terms ? factors_for_terms(node, owed) : factors_for(owed), graft_->fresh_name());
    }
    std::vector<std::pair<std::string, std::string>> exact_and_noisy;
    const bool is_offset = graph::has_trait(*node.proto, graph::trait::offsets);
    const bool is_running_sum = graph::is_running_sum(*node.proto);
    for (std::string& name : *noisy.mutable_output()) {
      const Id made = name.empty() ? no_id : graph_.find(name);
      if (!is_float(made)) continue;
      masks_[made] = is_masked;
      if (readings_[made] == 1 && !is_offset && !is_running_sum) {
        owed_[made] = variance;
      } else if (variance > 0) {
        const std::string exact = graft_->fresh_name();
        exact_and_noisy.emplace_back(exact, std::exchange(name, exact));
      }
    }
    graft_->nodes.push_back(std::move(noisy));
    for (auto& [exact, result] : exact_and_noisy) {
      // The root mean square of uniform noise of up to half a step of 1.
      const double offset = roundoff(DType::float32) / std::sqrt(12.0);
      if (is_offset)
        exact =
            graft_->step("Add", {exact, graft_->step("Mul", {number(offset), noise_input(places_ % noise_inputs)})});
      with_noise(exact, is_running_sum ? factors_for_count(terms_in(node, exact), variance - 1) : factors_for(variance),
                 result);
    }
  }

  const Executor& executor_;
  const Graph& graph_;
  const Window& window_;
  const Values& inputs_;
  /// That which one node adds.
  double own_variance_;
  /// How often the window reads each value; 0 for one that leaves it.
  std::map<Id, int> readings_;
  std::map<Id, double> owed_;
  std::map<Id, bool> masks_;
  std::map<std::pair<double, std::size_t>, Factors> factors_;
  std::size_t places_ = 0;
  /// That of the node which is being added.
  graph::Graft* graft_ = nullptr;
};

}  // namespace onnxprobe::detail::trace
