#pragma once

// Wrong logits come from their own step, from the encoder, or from an earlier step that wrote a wrong cache. Running
// the candidate on the reference's own inputs tells which.

#include <onnxprobe/decode/logits_judge.hpp>
#include <optional>
#include <string>
#include <vector>

namespace onnxprobe::detail::decode {

/// A step whose logits miss, with all that it takes to look at it again.
struct Miss {
  Generation generation;
  /// The candidate before its first step.
  Run start;
  std::size_t index;
  Turn turn;
  /// The candidate's, with its own cache.
  Value feeds;
  std::string reason;
};

struct Blame {
  enum class Kind : std::uint8_t {
    /// The candidate cannot be fed the reference's cache, or its own cannot be compared.
    unknown,
    /// Each part is right on the reference's inputs.
    build_up,
    /// An earlier step is right only by a tie, or cannot be judged.
    undecided,
    step,
    earlier_step,
    encoder
  };

  Kind kind = Kind::unknown;
  /// On which the model is wrong. Its inputs feed the reference too.
  Recording call = {};
};

class Blamer {
 public:
  /// The encoder may be null. All must outlive it.
  Blamer(Decoder& candidate, judge::Subject* encoder, LogitsJudge& logits, const Tolerance& tolerance,
         bool has_reference_model)
      : candidate_(candidate),
        encoder_(encoder),
        logits_(logits),
        limits_{tolerance},
        feeder_(candidate.subject,
                has_reference_model ? MapOptions{.other_cache_order = candidate.map.other_cache_order} : candidate.map,
                limits_),
        has_reference_model_(has_reference_model) {}

  Blame blame(const Miss& miss) {
    Blame own = of_own_step(miss);
    if (own.kind != Blame::Kind::build_up) return own;
    const judge::Agreement encoder = encoder_agreement(miss.generation);
    if (encoder == judge::Agreement::differs) return {Blame::Kind::encoder, miss.generation.encoder_call};
    Blame earlier = of_earlier_steps(miss);
    if (earlier.kind == Blame::Kind::build_up && encoder > judge::Agreement::quantization)
      earlier.kind = Blame::Kind::undecided;
    return earlier;
  }

  /// `build_up` if the logits are right on the reference's cache.
  Blame of_own_step(const Miss& miss) {
    const Recording call = shared_call(miss.turn, miss.feeds);
    const std::optional<judge::Outcome> fed = run(call);
    const std::string& tokens = candidate_.tokens().info.name;
    // One model may take all tokens at each step, and the other a cache.
    if (!fed || !trace::are_equal(fed->trial.feeds[tokens], miss.feeds[tokens])) return {};
    const judge::Result result = fed->failure ? judge::Result() : candidate_.subject.run(fed->trial.feeds);
    const Value* logits = result.outputs.find(candidate_.logits());
    if (logits == nullptr || !may_be_logits(*logits) ||
        logits_.decide({fed->trial.feeds, result.outputs, last_position(*logits)}, miss.turn).differs())
      return {Blame::Kind::step, call};
    return {Blame::Kind::build_up};
  }

 private:
  /// The reference's call, with the feeds that only the candidate takes, such as positions.
  [[nodiscard]] Recording shared_call(const Turn& turn, const Value& candidate_feeds) const {
    const Value& given = turn.call.inputs;
    if (given.kind() != Value::Kind::dict) return turn.call;
    const Mapping mapping =
        has_reference_model_ ? Mapping() : prompt_mapping(candidate_, given, prompt_rules(candidate_, given));
    std::vector<Entry> entries;
    entries.reserve(given.size());
    for (std::size_t i = 0; i < given.size(); ++i) entries.push_back({given.key(i), given.items()[i]});
    for (const Input& input : candidate_.plan.inputs) {
      const std::string& name = input.info.name;
      const Value* own = candidate_feeds.find(name);
      const Part part = candidate_.part_of(input);
      const bool is_given = given.find(name) != nullptr || std::ranges::count(mapping.links, name, &Link::name) > 0;
      if (own != nullptr && !is_given && part != Part::state && part != Part::encoded) entries.push_back({name, *own});
    }
    return {turn.call.name, Value::dict(std::move(entries)), turn.call.outputs};
  }

  /// Nothing if the call's inputs do not fit the candidate.
  std::optional<judge::Outcome> run(const Recording& call) {
    try {
      return feeder_.run_in_best_order(call);
    } catch (const Error& error) {
      if (!is_among(error.info().code, {"unmatched_input", "bad_map"})) throw;
      return std::nullopt;
    }
  }

  judge::Agreement decided(judge::Outcome& outcome) const {
    outcome.trial.quantizers = logits_.quantizers();
    if (!outcome.failure) judge::decide(outcome);
    return outcome.agreement();
  }

  judge::Agreement encoder_agreement(const Generation& generation) {
    if (encoder_ == nullptr) return judge::Agreement::same;
    const Recording& call = generation.encoder_call;
    if (call.outputs.is_none()) return judge::Agreement::unknown;
    const Encoded own = encode(*encoder_, call, candidate_.map);
    if (own.failure) return judge::Agreement::differs;
    if (trace::are_equal(call.outputs, own.encoding.states)) return judge::Agreement::same;
    judge::Outcome outcome{
        encoder_, {.label = judge::call_label(call.name), .feeds = own.call.inputs, .outputs = own.call.outputs}};
    judge::expect(Value::dict({{own.output, call.outputs}}), limits_, outcome.trial);
    return decided(outcome);
  }

  /// Judges all the outputs of the earlier step that is furthest off.
  Blame of_earlier_steps(const Miss& miss) {
    std::function<std::optional<Turn>()> next = miss.generation.next;
    Run forced = miss.start;
    std::optional<judge::Outcome> furthest;
    Recording furthest_call;
    double largest = -1;
    for (std::size_t index = 0; index < miss.index; ++index) {
      const std::optional<Turn> turn = next();
      if (!turn) return {};
      Recording call = shared_call(*turn, forced.step().feeds);
      forced.append(turn->tokens);
      std::optional<judge::Outcome> outcome = run(call);
      if (!outcome || (!outcome->failure && !compares_cache(*outcome))) return {};
      const double distance = outcome->distance();
      if (distance > largest)
        std::tie(furthest, furthest_call, largest) = std::tuple(std::move(outcome), std::move(call), distance);
    }
    const judge::Agreement agreement = furthest ? decided(*furthest) : judge::Agreement::same;
    if (agreement == judge::Agreement::differs) return {Blame::Kind::earlier_step, furthest_call};
    return {agreement > judge::Agreement::quantization ? Blame::Kind::undecided : Blame::Kind::build_up};
  }

  [[nodiscard]] bool compares_cache(const judge::Outcome& outcome) const {
    return std::ranges::all_of(candidate_.presents(),
                               [&](const auto& pair) { return outcome.trial.expected.find(pair.second) != nullptr; });
  }

  Decoder& candidate_;
  judge::Subject* encoder_;
  LogitsJudge& logits_;
  judge::Limits limits_;
  judge::Feeder feeder_;
  bool has_reference_model_;
};

}  // namespace onnxprobe::detail::decode
