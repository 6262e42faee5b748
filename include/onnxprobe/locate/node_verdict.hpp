#pragma once

// Whether what an engine makes of one node is what the reference engine made of it, but for rounding.

#include <onnxprobe/trace/ties.hpp>

namespace onnxprobe::detail::locate {

/// How near a result must be to pass without having its rounding measured.
enum class Strictness : std::uint8_t { usual, strict };

class NodeVerdict {
 public:
  NodeVerdict(const trace::Lab& lab, const trace::Run& reference, Strictness strictness = Strictness::usual)
      : lab_(lab), reference_(reference), strictness_(strictness) {}

  /// The largest among the outputs that the reference has.
  [[nodiscard]] double distance(const trace::Values& outputs) const {
    double largest = 0;
    for (const auto& [id, value] : outputs) {
      if (reference_.contains(id)) largest = std::max(largest, trace::distance(reference_.at(id).get(), value));
    }
    return largest;
  }

  [[nodiscard]] bool is_plainly_right(trace::Id node, const trace::Values& outputs) const {
    return graph::is_random(*lab_.flow.nodes[node].proto) || std::ranges::all_of(outputs, [&](const auto& output) {
             if (!reference_.contains(output.first)) return true;
             const trace::Kept& expected = reference_.at(output.first);
             const DType dtype = expected.is_tensor() ? expected.dtype() : DType::float32;
             return trace::distance(expected.get(), output.second) <=
                    (strictness_ == Strictness::usual ? trace::same_within(dtype) : trace::roundoff(dtype));
           });
  }

  /// Jitters the node on the reference engine. Choices that flip within that noise count as rounding.
  [[nodiscard]] bool is_rounding(trace::Id node, const trace::Run& outputs) const {
    trace::Run start;
    trace::JitterOptions options{.runs = trace::careful_runs};
    for (const trace::Id id : lab_.reads(node)) {
      if (!reference_.contains(id)) continue;
      start[id] = reference_.at(id);
      options.rounded_inputs[id] = 0;
    }
    const trace::Ids& wanted = lab_.flow.nodes[node].outputs;
    const trace::Jittered held = trace::jitter(lab_, start, wanted, options);
    options.frees_choices = true;
    const bool may_choose = !held.choices.empty() || graph::chooses(*lab_.flow.nodes[node].proto) ||
                            graph::is_op(*lab_.flow.nodes[node].proto, "Cast");
    const trace::Jittered free = may_choose ? trace::jitter(lab_, start, wanted, options) : trace::Jittered();
    return std::ranges::all_of(outputs, [&](const auto& output) {
      const auto& [id, actual] = output;
      if (!reference_.contains(id) || trace::distance(reference_.at(id).get(), actual.get()) == 0) return true;
      // A node that draws random numbers gives the reference engine another result each time, too.
      if (held.runs[0].contains(id) &&
          trace::distance(reference_.at(id).get(), held.runs[0].at(id).get()) > trace::same_within(DType::float16))
        return true;
      if (!actual.is_tensor() || !reference_.at(id).is_tensor() || actual.dtype() != reference_.at(id).dtype())
        return false;
      const Tensor expected = reference_.at(id).tensor();
      const trace::Noise noise = held.noise(id).value_or(trace::Noise());
      if (trace::tie_in(expected, actual.tensor(), noise, free, id) != trace::Tie::none) return true;
      if (actual.shape() != expected.shape()) return false;
      if (is_integer(expected.dtype()))
        return graph::is_quantized(*lab_.flow.nodes[node].proto) && is_within_one_step(expected, actual.tensor());
      return trace::roundoff(expected.dtype()) > 0 &&
             trace::excess_over(noise, expected, actual.tensor()).is_rounding();
    });
  }

 private:
  /// A quantiser rounds a value near the middle between two steps either way. Truncating would move half of them.
  static bool is_within_one_step(const Tensor& expected, const Tensor& actual) {
    constexpr double most_near_the_middle = 0.05;
    double largest = 0;
    double moved = 0;
    trace::for_each_pair(expected, actual, [&](std::size_t, double wanted, double got) {
      largest = std::max(largest, std::abs(got - wanted));
      moved += got == wanted ? 0 : 1;
    });
    return largest <= 1 && moved <= std::max(1.0, most_near_the_middle * static_cast<double>(expected.count()));
  }

  const trace::Lab& lab_;
  const trace::Run& reference_;
  Strictness strictness_;
};

}  // namespace onnxprobe::detail::locate
