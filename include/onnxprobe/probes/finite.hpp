#pragma once

// No output holds a NaN or an infinity.

#include <onnxprobe/core/floats.hpp>
#include <onnxprobe/probes/bench.hpp>
#include <onnxprobe/trace/first_break.hpp>

namespace onnxprobe::detail::probes {

enum class Oddity : std::uint8_t { none, infinity, nan };

inline Oddity oddity_of(const Value& value) {
  Oddity worst = Oddity::none;
  for (const Leaf& leaf : leaves(value)) {
    if (!leaf.value.is_tensor() || !is_floating(leaf.value.tensor().dtype())) continue;
    const trace::Fingerprint print = trace::fingerprint_of(leaf.value.tensor().view());
    if (print.non_finite + print.masks == 0) continue;
    for_each_block(leaf.value.tensor().view(), [&](std::span<const double> numbers) {
      for (const double number : numbers)
        worst = std::max(worst, is_nan(number) ? Oddity::nan : is_infinite(number) ? Oddity::infinity : Oddity::none);
    });
  }
  return worst;
}

inline AuditTest test_finite(Bench& bench) {
  bool has_masks = false;
  for (const Call& call : bench.calls) {
    const Value outputs = call.outputs.get();
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const Oddity oddity = oddity_of(outputs.items()[i]);
      // Within a model, an infinity may well mean "never chosen".
      if (oddity == Oddity::none || (oddity == Oddity::infinity && bench.ends_early)) continue;
      const std::string name = outputs.key(i).str();
      const trace::Found node =
          trace::first_break(bench.subject.executor(), {call.feeds.get()}, name,
                             [&](const graph::Graph&, Id, const std::vector<Value>& runs) {
                               return oddity_of(runs[0]) >= oddity ? trace::Health::broken : trace::Health::sound;
                             });
      // An infinity that no node computes was written into the model, as in logits that are masked.
      const auto is_stored = [&](Id id) {
        return oddity_of(node.executor->graph.stored_value(id)) == Oddity::infinity;
      };
      const bool is_meant =
          oddity == Oddity::infinity && node &&
          (graph::is_exact(*(*node).proto) || (*node).is_constant || std::ranges::any_of((*node).inputs, is_stored));
      has_masks |= is_meant;
      if (is_meant) continue;
      const std::string reason = concat(quoted_name(name), " holds ", oddity == Oddity::nan ? "a NaN" : "an infinity",
                                        ", which ", graph::describe_node(node.site()), " first makes");
      return bench.failed(Finding{"non-finite", graph::place_of(node.site()), concat("in ", call.name, ", ", reason),
                                  "guard that node, as with an epsilon or a Clip; if real inputs never lead there, "
                                  "narrow them with --range"},
                          reason, call.feeds.get());
    }
  }
  return passed(concat("no NaN or infinity in ", counted(bench.calls.size(), "call"),
                       has_masks ? ", but for masks that the model writes" : ""));
}

}  // namespace onnxprobe::detail::probes
