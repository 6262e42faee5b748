#pragma once

// What `decode` finds, as data.

#include <cstdint>
#include <filesystem>
#include <onnxprobe/search/report.hpp>
#include <optional>
#include <string>
#include <vector>

namespace onnxprobe {

/// The logits for one token, while the candidate is fed the reference's tokens and keeps its own cache.
struct DecodedStep {
  /// KL(softmax reference, softmax candidate), in nats. Absent if the logits differ in shape, or are not finite.
  std::optional<double> kl = {};
  /// Whether the candidate's best token is the reference's best.
  bool same_top1 = false;
  /// How far the logit of the reference's token lies above that of its next choice.
  double margin = 0;
  /// The same for the token that the candidate would take.
  double candidate_margin = 0;
  /// The largest difference between the two models' logits.
  double max_abs = 0;
};

/// What the two models make of one row of one prompt.
struct DecodedSequence {
  /// That of the call which holds the prompt.
  std::string name = {};
  std::size_t row = 0;
  std::vector<std::int64_t> prompt = {};
  /// The tokens after the prompt, as each model chooses them by itself.
  std::vector<std::int64_t> reference = {};
  std::vector<std::int64_t> candidate = {};
  /// Counted from 0, after the prompt.
  std::optional<std::size_t> first_different_token = {};
  /// One for each of the reference's tokens, for as long as the candidate runs.
  std::vector<DecodedStep> steps = {};
};

/// The first step whose logits are wrong, and where that comes from.
struct WrongStep {
  /// The name of the call that holds the prompt.
  std::string name = {};
  std::size_t step = 0;
  /// How the logits miss, or why the candidate does not run.
  std::string reason = {};
  /// The model that is wrong even on the reference's own inputs: the candidate or its encoder. Empty if neither was
  /// shown to be.
  std::filesystem::path model = {};
  /// The call on which it is: a recording's name, or such as "step 3". It is an earlier step if that wrote a wrong
  /// cache.
  std::string call = {};
};

/// The verdict of `decode`, which is that of the logits. Tokens may differ at a near tie although the logits agree.
struct DecodeReport {
  std::vector<DecodedSequence> sequences = {};
  /// The logits of all steps together, with their `quality`. The `floor` is that of the step which is furthest off,
  /// among those where one was measured.
  LeafReport logits = {};
  std::optional<WrongStep> wrong = {};
  /// The search for the guilty node in `wrong->call`. A recording has no nodes, so there is none against one.
  std::optional<LocateReport> located = {};
  /// What limits the verdict, or was needed to reach it.
  std::vector<std::string> notes = {};
  std::vector<Finding> findings = {};
  std::vector<Finding> warnings = {};
  RuntimeInfo engine = {};
  /// Set it to count a warning as a finding.
  bool strict = false;

  /// The earliest of any sequence.
  [[nodiscard]] std::optional<std::size_t> first_different_token() const {
    std::optional<std::size_t> first;
    for (const DecodedSequence& sequence : sequences) {
      if (sequence.first_different_token && (!first || *sequence.first_different_token < *first))
        first = sequence.first_different_token;
    }
    return first;
  }

  [[nodiscard]] Verdict verdict() const {
    return detail::graph::verdict_of(*this, wrong ? Verdict::different : Verdict::match);
  }

  /// Whether the verdict is `match`.
  [[nodiscard]] bool match() const { return verdict() == Verdict::match; }
  explicit operator bool() const { return match(); }
};

}  // namespace onnxprobe
