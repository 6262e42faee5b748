#pragma once

// The tests `finite` and `float16`.

#include <onnxprobe/audit/bench.hpp>
#include <onnxprobe/core/floats.hpp>
#include <onnxprobe/trace/float16.hpp>
#include <onnxprobe/trace/origin.hpp>

namespace onnxprobe::detail::audit {

enum class Oddity : std::uint8_t { none, infinity, nan };

inline Oddity oddity_of(const Value& value) {
  Oddity worst = Oddity::none;
  for (const Leaf& leaf : leaves(value)) {
    if (!leaf.value.is_tensor() || !is_floating(leaf.value.tensor().dtype())) continue;
    for_each_block(leaf.value.tensor().view(), [&](std::span<const double> numbers) {
      for (const double number : numbers)
        worst = std::max(worst, is_nan(number) ? Oddity::nan : is_infinite(number) ? Oddity::infinity : Oddity::none);
    });
  }
  return worst;
}

inline AuditTest test_finite(Bench& bench) {
  bool has_masks = false;
  for (const SampleCall& call : bench.calls) {
    for (std::size_t i = 0; i < call.outputs.size(); ++i) {
      const Oddity oddity = oddity_of(call.outputs.items()[i]);
      // Within a model, an infinity may well mean "never chosen".
      if (oddity == Oddity::none || (oddity == Oddity::infinity && bench.ends_early)) continue;
      const std::string name = call.outputs.key(i).str();
      const auto health = trace::health_of_values(bench.lab, {call.feeds}, [&](Id, const std::vector<Value>& runs) {
        return oddity_of(runs[0]) >= oddity ? trace::Health::broken : trace::Health::sound;
      });
      const Id node = trace::earliest_break(bench.flow, health, bench.flow.find(name));
      // An infinity that no node computes was written into the model, as in logits that are masked.
      const auto is_stored = [&](Id id) { return oddity_of(bench.lab.value_in({}, id)) == Oddity::infinity; };
      const bool is_meant = oddity == Oddity::infinity && node != no_id &&
                            (graph::is_exact(*bench.flow.nodes[node].proto) || bench.flow.nodes[node].is_constant ||
                             std::ranges::any_of(bench.flow.nodes[node].inputs, is_stored));
      has_masks |= is_meant;
      if (is_meant) continue;
      const std::string reason = concat(quoted_name(name), " holds ", oddity == Oddity::nan ? "a NaN" : "an infinity",
                                        ", which ", bench.described(node), " first makes");
      return bench.failed(
          {"non-finite", bench.place(node), concat("in ", call.name, ", ", reason),
           "guard that node, as with an epsilon or a Clip; if real inputs never lead there, narrow them with --range"},
          reason, call.feeds);
    }
  }
  return passed(concat("no NaN or infinity in ", counted(bench.calls.size(), "call"),
                       has_masks ? ", but for masks that the model writes" : ""));
}

inline AuditTest test_float16(Bench& bench) {
  if (!graph::has_float16(bench.flow.model.proto)) return skipped("it has no float16 tensors");
  bool is_harmless = false;
  for (const SampleCall& call : bench.calls) {
    trace::TrueFloat16 narrow = trace::run_in_true_float16(bench.lab, call.feeds);
    if (!narrow.failures.empty())
      return undecided(bench.described(narrow.failures[0].node) + " does not run on its own");
    if (narrow.overflows.empty()) continue;
    const Agreement agreement = bench.agreement(call.feeds, narrow.wide_outputs, narrow.outputs);
    const bool is_harmful = agreement.kind == Agreement::Kind::differs;
    const auto is_mask = [](const trace::Overflow& overflow) { return overflow.may_be_mask; };
    if (!is_harmful || !std::ranges::all_of(narrow.overflows, is_mask)) std::erase_if(narrow.overflows, is_mask);
    if (narrow.overflows.empty()) continue;
    Finding finding = check::overflow_finding(call.name, bench.flow, narrow.overflows, false);
    if (is_harmful)
      return bench.failed(std::move(finding), bench.described(narrow.overflows[0].node) + " overflows", call.feeds,
                          narrow.wide_outputs);
    bench.remarks.add_warning(std::move(finding));
    if (agreement.kind == Agreement::Kind::unknown) return undecided("a tensor overflows, and " + agreement.extent);
    is_harmless = true;
  }
  return passed(is_harmless ? "a tensor overflows in true float16, but the outputs stay the same"
                            : "nothing overflows in true float16");
}

}  // namespace onnxprobe::detail::audit
