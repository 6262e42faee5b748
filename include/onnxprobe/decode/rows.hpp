#pragma once

// What the text and the page of `decode` both say.

#include <algorithm>
#include <onnxprobe/compare/report_text.hpp>
#include <onnxprobe/decode/report.hpp>
#include <onnxprobe/search/verdict_text.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::decode {

using Rows = std::vector<std::vector<std::string>>;

inline graph::Headline headline_of(const DecodeReport& report) {
  std::size_t tokens = 0;
  for (const DecodedSequence& sequence : report.sequences) tokens += sequence.reference.size();
  const auto different = report.first_different_token();
  std::string text;
  if (report.wrong) {
    const bool has_all = std::ranges::all_of(
        report.sequences, [](const DecodedSequence& sequence) { return sequence.candidate == sequence.reference; });
    text = concat("the logits are wrong from step ", report.wrong->step,
                  different               ? concat("; token ", *different, " is the first to differ")
                  : has_all && tokens > 0 ? ", although the tokens are the same"
                                          : "");
  } else if (report.verdict() == Verdict::inconclusive) {
    text = concat("a fault could hide in ", counted(tokens, "token"));
  } else {
    text = different ? concat("the logits pass, but token ", *different, " differs")
                     : concat("the same ", counted(tokens, "token"), ", and the logits pass");
  }
  return graph::Headline::of(report.verdict(), "MATCH", report.wrong ? "DIFFERENT" : "FAILED",
                             text + graph::remarks_count_text(report));
}

/// Those whose tokens differ come first.
inline std::vector<const DecodedSequence*> shown_sequences(const DecodeReport& report, std::size_t most) {
  std::vector<const DecodedSequence*> shown;
  for (const bool differs : {true, false}) {
    for (const DecodedSequence& sequence : report.sequences) {
      if (sequence.first_different_token.has_value() == differs && shown.size() < most) shown.push_back(&sequence);
    }
  }
  return shown;
}

inline std::string title_of(const DecodedSequence& sequence, const DecodeReport& report) {
  const bool has_rows =
      std::ranges::any_of(report.sequences, [](const DecodedSequence& other) { return other.row > 0; });
  return concat(judge::call_label(sequence.name), has_rows ? concat(", row ", sequence.row) : "", ", from a prompt of ",
                counted(sequence.prompt.size(), "token"));
}

/// At most `most` tokens around the first that differs, which is in brackets.
inline std::string tokens_text(const std::vector<std::int64_t>& tokens, std::optional<std::size_t> marked,
                               std::size_t most) {
  const std::size_t first =
      marked && tokens.size() > most ? std::min(*marked - std::min(*marked, most / 2), tokens.size() - most) : 0;
  std::string text = first > 0 ? "..." : "";
  for (std::size_t i = first; i < std::min(tokens.size(), first + most); ++i)
    append(text, text.empty() ? "" : " ", i == marked ? "[" : "", tokens[i], i == marked ? "]" : "");
  return tokens.size() > first + most ? text + " ..." : text;
}

inline Rows sequence_rows(const DecodedSequence& sequence, const DecodeReport& report, std::size_t most_tokens) {
  const auto token = sequence.first_different_token;
  Rows rows{{"reference", tokens_text(sequence.reference, token, most_tokens)},
            {"candidate", tokens_text(sequence.candidate, token, most_tokens)}};
  if (!token) return rows;
  const DecodedStep& step = sequence.steps.at(*token);
  const bool is_rounding = report.logits.floor && report.logits.floor->decides &&
                           report.verdict() != Verdict::inconclusive &&
                           (!report.wrong || (report.wrong->name == sequence.name && report.wrong->step > *token));
  rows.push_back({concat("token ", *token),
                  concat("the margin between the two best logits is ", number_text(step.margin, 3), " (",
                         number_text(step.candidate_margin, 3), " in the candidate); the logits are off by up to ",
                         number_text(step.max_abs, 3), is_rounding ? ", by rounding: a near tie" : "")});
  return rows;
}

inline void add_figures(const DecodeReport& report, Rows& rows) {
  const LeafReport& leaf = report.logits;
  if (!leaf.quality) return;
  std::size_t steps = 0;
  std::size_t agreeing = 0;
  std::pair<double, std::size_t> worst;
  for (const DecodedSequence& sequence : report.sequences) {
    for (std::size_t i = 0; i < sequence.steps.size(); ++i) {
      ++steps;
      agreeing += sequence.steps[i].same_top1 ? 1U : 0U;
      if (sequence.steps[i].kl > worst.first) worst = {*sequence.steps[i].kl, i};
    }
  }
  rows.push_back({"top-1", concat("the same at ", agreeing, " of ", counted(steps, "step"))});
  if (std::ranges::any_of(report.sequences, [](const DecodedSequence& sequence) {
        return !std::ranges::all_of(sequence.steps, [](const DecodedStep& step) { return step.kl.has_value(); });
      }))
    return rows.push_back({"logits", "at some steps they hold a NaN or a stray infinity, or have another shape"});
  rows.push_back(
      {"KL", concat(number_text(leaf.quality->kl.value_or(0), 3), " on average",
                    worst.first > 0 ? concat(", and at most ", number_text(worst.first, 3), ", at step ", worst.second)
                                    : "")});
  rows.push_back(
      {"logits",
       leaf.max_abs == 0 && leaf.match()
           ? "equal"
           : concat("SNR ", number_text(leaf.quality->snr_db, 3), " dB, off by up to ", number_text(leaf.max_abs, 3),
                    leaf.floor && leaf.match()
                        ? concat("; ", compare::multiple_text(leaf.floor->multiple), " x the rounding floor")
                        : "")});
}

/// The figures of the run on the reference's tokens, and what is wrong in it.
inline Rows forced_rows(const DecodeReport& report) {
  constexpr std::size_t most_causes = 3;
  Rows rows;
  add_figures(report, rows);
  if (const auto& wrong = report.wrong) {
    const bool has_prompts =
        std::ranges::any_of(report.sequences, [&](const DecodedSequence& other) { return other.name != wrong->name; });
    rows.push_back({concat("step ", wrong->step),
                    concat(has_prompts ? concat("in ", judge::call_label(wrong->name), ", ") : "", wrong->reason)});
    if (!report.located && !wrong->model.empty())
      rows.push_back({"node", concat("to find it, run `locate` on activations of ", judge::call_label(wrong->call))});
  }
  if (const auto& located = report.located) {
    rows.push_back({"node", concat("in ", judge::call_label(report.wrong ? report.wrong->call : ""), ", ",
                                   search::verdict_text(*located))});
    for (std::size_t i = 0; i < std::min(located->causes.size(), most_causes); ++i)
      rows.push_back({i == 0 ? "cause" : "", located->causes[i]});
    if (!located->source.empty()) rows.push_back({"source", printable(located->source)});
    for (const auto& finding : located->findings) rows.push_back({finding.code, finding.message});
  }
  for (const std::string& note : report.notes) rows.push_back({"note", note});
  return rows;
}

}  // namespace onnxprobe::detail::decode
