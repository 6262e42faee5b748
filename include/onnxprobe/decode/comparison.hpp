#pragma once

// Takes the candidate through the reference's generations, and fills in the report.

#include <onnxprobe/decode/blame.hpp>
#include <onnxprobe/decode/options.hpp>
#include <onnxprobe/decode/sequences.hpp>
#include <onnxprobe/judge/evidence.hpp>
#include <onnxprobe/judge/unread_inputs.hpp>
#include <optional>
#include <string>

namespace onnxprobe::detail::decode {

class Comparison {
 public:
  /// `reference` is null for a recording, and so is `encoder` if there is none. All must outlive it.
  Comparison(Decoder& candidate, judge::Subject* encoder, const Decoder* reference, const DecodeOptions& options)
      : tolerance(tolerance_for(candidate.logits(), options.tolerance, options.compare)),
        candidate_(candidate),
        encoder_(encoder),
        options_(options),
        judge_(candidate, reference, tolerance),
        blamer_(candidate, encoder, judge_, tolerance, reference != nullptr) {
    if (options.steps == 0U) fail("bad_argument", "there must be at least one step");
  }

  /// Decodes `steps` tokens, or by default as many as the generation has.
  void add(const Generation& generation, std::optional<std::size_t> steps) {
    const std::optional<Encoding> encoding = encoding_for(generation);
    if (!encoding) return;
    const Run start(candidate_, generation.prompt.inputs, *encoding);
    remarks_.add({.warnings = judge::unread_inputs(generation.prompt.inputs, start.prompt().mapping, in_use_)});
    Sequences sequences(generation.prompt.name, start.prompt(), options_.stop_tokens);
    std::function<std::optional<Turn>()> next = generation.next;
    std::optional<Run> forced = start;
    std::size_t index = 0;
    for (; index != steps && !sequences.has_reference_ended(); ++index) {
      const std::optional<Turn> turn = next();
      if (!turn) break;
      if (options_.on_progress)
        options_.on_progress(concat("decoding token ", index + 1, " of ", judge::call_label(generation.prompt.name)));
      const Step step = forced ? forced->step() : Step();
      if (step.failure) {
        settle({generation, start, index, *turn, step.feeds, "the candidate does not run: " + step.failure->cause});
        forced.reset();
      }
      if (!forced) {
        sequences.add_reference(*turn);
        continue;
      }
      if (!report_.wrong) judge_step(step, {generation, start, index, *turn, step.feeds, {}});
      sequences.add(*turn, step.logits.tensor(), *forced);
      forced->append(turn->tokens);
    }
    for (; index < steps.value_or(0) && forced && sequences.has_own_text(); ++index) sequences.add_own();
    take(std::move(sequences));
  }

  DecodeReport finish() {
    LeafReport& leaf = report_.logits;
    leaf.path = {{candidate_.logits()}};
    if (sums_.rows > 0) compare::fill_quality(sums_, tolerance, true, leaf);
    if (gate_miss_ && !report_.wrong && leaf.quality && !leaf.quality->gate_failure.empty()) {
      gate_miss_->reason = "over all steps, " + leaf.quality->gate_failure;
      settle(*gate_miss_);
    }
    if (report_.wrong && leaf.match()) leaf.problem = Problem::values;
    if (not_greedy_ > 0)
      report_.notes.push_back(concat("the reference passed over its best token ", counted(not_greedy_, "time"),
                                     ", as when it suppresses tokens or samples; up to its first different token, "
                                     "the candidate does the same"));
    remarks_.add(candidate_.subject.placement_remarks());
    if (const auto token = report_.first_different_token(); token && !report_.wrong)
      remarks_.add_warning({"different-text", candidate_.logits(),
                            concat("the logits pass, but token ", *token, " differs, and so may all the text after it"),
                            "judge by the logits; only --strict demands the same tokens"});
    report_.findings = remarks_.findings;
    report_.warnings = remarks_.warnings;
    evidence_.report(report_.warnings);
    report_.engine = candidate_.subject.engine.info();
    return std::move(report_);
  }

  const Tolerance tolerance;
  /// For the first wrong step.
  Blame blame;

 private:
  /// Nothing if the candidate's encoder does not run.
  std::optional<Encoding> encoding_for(const Generation& generation) {
    const Recording& call = generation.encoder_call;
    if (encoder_ == nullptr) {
      if (call.outputs.is_none()) return Encoding();
      note_once("no encoder was named, so the candidate is fed the result of the reference's");
      return Encoding{call.outputs};
    }
    if (call.inputs.is_none())
      throw Error(
          {.code = "no_recording",
           .file = generation.prompt.name,
           .cause = "the encoder's inputs for this call are not known",
           .remedy = "name them with --inputs, or record generate() again, which writes them to the folder 'encoder'"});
    Encoded encoded = encode(*encoder_, call, candidate_.map);
    remarks_.add(encoder_->placement_remarks());
    if (!generation.prompt_feeds_encoder) encoded.encoding.taken.clear();
    if (!encoded.failure) return encoded.encoding;
    condemn({generation.prompt.name, 0, "the encoder does not run: " + encoded.failure->cause},
            {Blame::Kind::encoder, call});
    return std::nullopt;
  }

  /// `miss` is what the step would be if it failed.
  void judge_step(const Step& step, Miss miss) {
    if (summarize(miss.turn.logits.view()).nans > 0)
      remarks_.add_undecided(
          {"nothing-compared", candidate_.logits(),
           concat("the reference's logits hold NaN at step ", miss.index, ", so its token means nothing"),
           "mend the reference, or give fewer --steps"});
    const Tensor& logits = step.logits.tensor();
    const bool has_built_up = built_up_ > 0 && trace::distance(miss.turn.logits, logits) <= most_growth * built_up_;
    if (has_built_up && blamer_.of_own_step(miss).kind == Blame::Kind::build_up) return;
    const judge::Outcome outcome = judge_.decide(step, miss.turn);
    const bool has_own_floor = judge_.has_measured();
    const LeafReport& leaf = outcome.report.leaves.at(0);
    LeafReport& all = report_.logits;
    all.expected = leaf.expected;
    all.actual = leaf.actual;
    evidence_.add(outcome.trial, outcome.report);
    if (outcome.differs()) {
      miss.reason = reason_of(leaf);
      if (fails_only_gates(outcome)) {
        if (!gate_miss_) gate_miss_ = std::move(miss);
        return;
      }
      const Blame found = blamer_.blame(miss);
      if (is_excused(found, outcome, miss.index)) return;
      condemn({miss.generation.prompt.name, miss.index, miss.reason}, found);
    }
    remarks_.add(outcome.remarks);
    all.problem = leaf.problem;
    if (leaf.floor && has_own_floor && (!all.floor || leaf.floor->multiple > all.floor->multiple))
      all.floor = leaf.floor;
  }

  /// Gates hold over all steps together, so one step may miss them.
  [[nodiscard]] bool fails_only_gates(const judge::Outcome& outcome) const {
    const LeafReport& leaf = outcome.report.leaves.at(0);
    if (leaf.problem != Problem::values || !leaf.quality || !outcome.remarks.findings.empty()) return false;
    const Tolerance elementwise = without_gates(tolerance);
    const judge::Trial& trial = outcome.trial;
    return !judge::sets_limit(elementwise) ||
           all_close(trial.expected, judge::items_named_like(trial.outputs, trial.expected), elementwise);
  }

  /// The floor is that of one step. It knows nothing of the rounding that the cache and the encoder's result bring in.
  bool is_excused(const Blame& found, const judge::Outcome& outcome, std::size_t index) {
    const judge::Trial& trial = outcome.trial;
    if (!trial.is_automatic || !outcome.rounding ||
        (found.kind != Blame::Kind::build_up && found.kind != Blame::Kind::undecided))
      return false;
    const std::string& name = candidate_.logits();
    built_up_ = trace::distance(trial.expected[name].tensor(), trial.outputs[name].tensor());
    if (found.kind == Blame::Kind::build_up && built_up_ < outcome.rounding->plainly_wrong()) {
      note_once("rounding builds up beyond the floor of one step; each part is right on the reference's own inputs");
    } else {
      remarks_.add_undecided(Finding{
          "build-up", name,
          concat("the logits miss at step ", index, ", although no part is wrong on the reference's own inputs"),
          "a tie or rounding has grown through the cache: say what is good enough with a gate, such as --max-kl"});
    }
    return true;
  }

  static std::string reason_of(const LeafReport& leaf) {
    return concat(
        compare::problem_text(leaf),
        leaf.problem == Problem::values ? concat(", by up to ", number_text(leaf.max_abs, 3)) : "",
        leaf.floor ? concat("; ", compare::multiple_text(leaf.floor->multiple), " x the rounding floor") : "");
  }

  void settle(const Miss& miss) {
    if (!report_.wrong) {
      condemn({miss.generation.prompt.name, miss.index, miss.reason}, blamer_.blame(miss));
    } else {
      report_.notes.push_back(concat("at step ", miss.index, ", ", miss.reason));
    }
  }

  /// Only the first counts.
  void condemn(WrongStep wrong, const Blame& found) {
    if (report_.wrong) return;
    blame = found;
    wrong.call = found.call.name;
    if (found.kind == Blame::Kind::encoder) {
      wrong.model = encoder_->file;
      note_once("the encoder's result is wrong already");
    } else if (found.kind == Blame::Kind::step || found.kind == Blame::Kind::earlier_step) {
      wrong.model = candidate_.subject.file;
      if (found.kind == Blame::Kind::earlier_step)
        note_once(concat("the step is right on the reference's cache, but ", judge::call_label(wrong.call),
                         " writes a wrong one"));
    } else {
      note_once(
          found.kind == Blame::Kind::unknown
              ? "the models do not share their cache's form, so no single step can be searched for the guilty node"
              : "no single step misses on the reference's cache: the error builds up");
    }
    report_.wrong = std::move(wrong);
  }

  void note_once(std::string note) {
    if (std::ranges::count(report_.notes, note) == 0) report_.notes.push_back(std::move(note));
  }

  void take(Sequences sequences) {
    sums_.add(sequences.sums);
    not_greedy_ += sequences.not_greedy;
    if (sequences.failure)
      remarks_.add_finding({"fails-on-own-text",
                            {},
                            "the candidate does not run on the tokens that it has chosen: " + sequences.failure->cause,
                            "see that its logits are no wider than its table of embeddings"});
    for (DecodedSequence& row : sequences.rows) report_.sequences.push_back(std::move(row));
  }

  Decoder& candidate_;
  judge::Subject* encoder_;
  const DecodeOptions& options_;
  const graph::NameSet in_use_ = judge::values_in_use(candidate_.subject.structure().graph());
  LogitsJudge judge_;
  Blamer blamer_;
  judge::Evidence evidence_;
  judge::Remarks remarks_;
  compare::QualitySums sums_;
  /// The first step that misses the gates by itself.
  std::optional<Miss> gate_miss_;
  /// The latest error beyond the floor that no part of the model was to blame for.
  double built_up_ = 0;
  std::size_t not_greedy_ = 0;
  DecodeReport report_;
};

}  // namespace onnxprobe::detail::decode
