#pragma once

// Reads the recorded calls of `generate()` as generations. Each call holds the token that the one before it led to.

#include <onnxprobe/decode/generation.hpp>
#include <onnxprobe/judge/evidence.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::decode {

class RecordedGenerations {
 public:
  /// The calls and the candidate must outlive it, and what it gives. `encoder_calls` may be null.
  /// @throws Error if the calls are not those of `generate()`.
  RecordedGenerations(const LazyRecordings& calls, const Decoder& candidate, const LazyRecordings* encoder_calls)
      : calls_(calls), candidate_(candidate), encoder_calls_(encoder_calls) {
    Recording previous;
    std::size_t encodings = 0;
    for (std::size_t i = 0; i < calls.size(); ++i) {
      Recording call = calls[i];
      if (i == 0 || !goes_on(previous, call, spans_.back())) {
        spans_.push_back({i, encodings});
        encodings += encoder_result(call.inputs).is_none() ? 0U : 1U;
      }
      previous = std::move(call);
    }
  }

  [[nodiscard]] std::size_t size() const { return spans_.size(); }

  [[nodiscard]] Generation operator[](std::size_t number) const {
    const Span& span = spans_[number];
    const Recording first = calls_[span.first];
    Generation generation{{first.name, first.inputs}, [this, &span, index = std::size_t{0}]() mutable {
                            return index > span.taken.size() ? std::nullopt : std::optional(turn(span, index++));
                          }};
    if (candidate_.encoded() == nullptr) return generation;
    const Value states = encoder_result(first.inputs);
    // Whisper detects the language by a call of the whole model.
    generation.prompt_feeds_encoder = states.is_none();
    generation.encoder_call = states.is_none() ? Recording{first.name, first.inputs, encoder_result(first.outputs)}
                                               : encoder_call(states, span.encoding);
    return generation;
  }

 private:
  struct Span {
    std::size_t first;
    /// How many earlier prompts hold an encoder's result.
    std::size_t encoding;
    /// The tokens that follow each call but the last.
    std::vector<Tokens> taken = {};
  };

  [[noreturn]] static void refuse(const Recording& call, std::string cause, std::string remedy) {
    throw Error(
        {.code = "not_a_generation", .file = call.name, .cause = std::move(cause), .remedy = std::move(remedy)});
  }

  static bool is_cache(const Leaf& leaf) {
    return leaf.value.is_tensor() && leaf.value.tensor().rank() >= 3 && leaf.value.tensor().count() > 0 &&
           std::ranges::count(graph::matching::name_parts(leaf.path.dotted()).words, "cache") > 0;
  }

  static Value encoder_result(const Value& tree) {
    for (const Leaf& leaf : leaves(tree)) {
      if (may_be_encoded(leaf.value) && !is_cache(leaf) && inputs::has_word(leaf.path.dotted(), {"encoder"}))
        return leaf.value;
    }
    return {};
  }

  static bool holds(const std::vector<Leaf>& all, const Value& wanted) {
    return std::ranges::any_of(all, [&](const Leaf& leaf) { return trace::are_equal(leaf.value, wanted); });
  }

  [[nodiscard]] Mapping mapping_of(const Recording& call) const {
    return prompt_mapping(candidate_, call.inputs, prompt_rules(candidate_, call.inputs));
  }

  [[nodiscard]] Path tokens_path(const Recording& call) const {
    for (const Link& link : mapping_of(call).links) {
      const Value& item = call.inputs.at(link.path);
      if (link.name == candidate_.tokens().info.name && item.is_tensor() && item.tensor().rank() == 2 &&
          item.tensor().count() > 0)
        return link.path;
    }
    refuse(call, "the call has no tokens, as [rows, tokens]",
           "record generate() on token ids, or name them with --map");
  }

  /// The items that are named as a cache is, or that a cache of the candidate's takes.
  [[nodiscard]] std::vector<Value> caches_in(const Recording& call) const {
    std::vector<Value> caches;
    for (const Leaf& leaf : leaves(call.inputs)) {
      if (is_cache(leaf)) caches.push_back(leaf.value);
    }
    if (!caches.empty()) return caches;
    for (const Link& link : mapping_of(call).links) {
      const Value& item = call.inputs.at(link.path);
      const auto takes_it = [&](const Input& input) {
        return input.info.name == link.name && candidate_.part_of(input) == Part::state;
      };
      if (item.is_tensor() && std::ranges::any_of(candidate_.plan.inputs, takes_it) && item.tensor().count() > 0 &&
          !all_close(item, judge::zeros_like(item), {.atol = 0, .rtol = 0}))
        caches.push_back(item);
    }
    return caches;
  }

  /// If the call is the next step of the span, adds its tokens to that.
  bool goes_on(const Recording& previous, const Recording& call, Span& span) const {
    const Tensor before = previous.inputs.at(tokens_path(previous)).tensor();
    const Tensor now = call.inputs.at(tokens_path(call)).tensor();
    const std::int64_t length = now.shape()[1];
    if (now.shape()[0] != before.shape()[0]) return false;
    const std::vector<Value> caches = caches_in(call);
    if (caches.empty()
            ? length != before.shape()[1] + 1 || !trace::are_equal(before, trace::slab(now, 1, 0, length - 1).clone())
            : length != 1)
      return false;
    const std::vector<Leaf> returned = leaves(previous.outputs);
    if (!std::ranges::all_of(caches, [&](const Value& cache) { return holds(returned, cache); }))
      refuse(call, concat("its cache is not the one that ", judge::call_label(previous.name), " returned"),
             "record generate() with num_beams=1 into an empty folder; `check` takes any calls");
    Tokens& taken = span.taken.emplace_back();
    for (std::int64_t row = 1; row <= now.shape()[0]; ++row)
      taken.push_back(element_as<std::int64_t>(now.view(), row * length - 1));
    return true;
  }

  [[nodiscard]] Value logits_of(const Recording& call) const {
    std::vector<Leaf> found = leaves(call.outputs);
    for (const MapRule& rule : candidate_.map.rules) {
      if (rule.name == candidate_.logits())
        std::erase_if(found, [&](const Leaf& leaf) { return !graph::is_spelled(leaf.path, rule.path); });
    }
    std::erase_if(found, [](const Leaf& leaf) { return !may_be_logits(leaf.value); });
    std::vector<std::string> names;
    names.reserve(found.size());
    for (const Leaf& leaf : found) names.push_back(leaf.path.dotted());
    return found.empty() ? Value() : last_position(found[logits_among(names)].value);
  }

  [[nodiscard]] Turn turn(const Span& span, std::size_t index) const {
    Recording call = calls_[span.first + index];
    const Value logits = logits_of(call);
    const Shape fed = call.inputs.at(tokens_path(call)).tensor().shape();
    if (logits.is_none() || logits.tensor().shape()[0] != fed[0])
      refuse(call, "its outputs hold no logits for its tokens",
             "record the model with its head, or name the logits with --map NAME=PATH");
    return {std::move(call), logits.tensor(),
            index < span.taken.size() ? span.taken[index] : best_tokens(logits.tensor())};
  }

  [[nodiscard]] Recording encoder_call(const Value& states, std::size_t position) const {
    for (std::size_t i = 0; encoder_calls_ != nullptr && i < encoder_calls_->size(); ++i) {
      const Recording call = (*encoder_calls_)[i];
      if (call.outputs.is_none() ? i == position : holds(leaves(call.outputs), states))
        return {call.name, call.inputs, states};
    }
    return {{}, {}, states};
  }

  const LazyRecordings& calls_;
  const Decoder& candidate_;
  const LazyRecordings* encoder_calls_;
  std::vector<Span> spans_;
};

}  // namespace onnxprobe::detail::decode
