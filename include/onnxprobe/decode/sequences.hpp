#pragma once

// The tokens that both models choose for one prompt. The candidate's own text needs a run of its own only from the
// first token at which it differs.

#include <onnxprobe/compare/quality/gates.hpp>
#include <onnxprobe/decode/generation.hpp>
#include <onnxprobe/decode/report.hpp>
#include <optional>
#include <vector>

namespace onnxprobe::detail::decode {

class Sequences {
 public:
  Sequences(const std::string& name, const Prompt& prompt, Tokens stop_tokens) : stop_tokens_(std::move(stop_tokens)) {
    for (const Tokens& tokens : prompt.tokens) rows.push_back({name, rows.size(), tokens});
  }

  [[nodiscard]] bool has_reference_ended() const {
    return std::ranges::all_of(rows, [&](const DecodedSequence& row) { return has_ended(row.reference); });
  }

  /// Whether a row has left the reference's text, and goes on.
  [[nodiscard]] bool has_own_text() const {
    return free_ && std::ranges::any_of(rows, [&](const DecodedSequence& row) { return goes_its_own_way(row); });
  }

  /// Adds a token to each sequence. `forced` has given the `logits`, and is yet to be fed the reference's tokens.
  void add(const Turn& turn, const Tensor& logits, const Run& forced) {
    Tokens chosen = has_own_text() ? own_step() : Tokens();
    if (chosen.empty()) chosen = turn.tokens;
    bool has_parted = false;
    for (DecodedSequence& row : rows) {
      if (has_ended(row.reference)) continue;
      const std::int64_t token = add_step(row, turn, logits);
      if (row.first_different_token) continue;
      row.candidate.push_back(chosen[row.row] = token);
      if (token == turn.tokens[row.row]) continue;
      row.first_different_token = row.reference.size() - 1;
      has_parted = true;
    }
    if (has_parted && !is_free_in_step_ && !failure) free_ = forced;
    is_free_in_step_ = false;
    if (free_) free_->append(chosen);
  }

  /// Adds a token to the candidate's own texts alone.
  void add_own() {
    const Tokens chosen = own_step();
    if (free_) free_->append(chosen);
  }

  /// For a step at which the candidate has no logits.
  void add_reference(const Turn& turn) {
    for (DecodedSequence& row : rows) {
      if (!has_ended(row.reference)) row.reference.push_back(turn.tokens[row.row]);
    }
  }

  std::vector<DecodedSequence> rows;
  /// Over all rows and steps.
  compare::QualitySums sums;
  /// How often the reference did not take its best token.
  std::size_t not_greedy = 0;
  /// Why the candidate does not run on its own tokens.
  std::optional<ErrorInfo> failure;

 private:
  [[nodiscard]] bool has_ended(const Tokens& tokens) const {
    return !tokens.empty() && std::ranges::count(stop_tokens_, tokens.back()) > 0;
  }

  [[nodiscard]] bool goes_its_own_way(const DecodedSequence& row) const {
    return row.first_different_token && !has_ended(row.candidate);
  }

  /// @return The best token of each row; none if the run fails.
  Tokens own_step() {
    const Step step = free_->step();
    if (step.failure) {
      failure = step.failure;
      free_.reset();
      return {};
    }
    is_free_in_step_ = true;
    Tokens chosen = best_tokens(step.logits.tensor());
    for (DecodedSequence& row : rows) {
      if (goes_its_own_way(row)) row.candidate.push_back(chosen[row.row]);
    }
    return chosen;
  }

  /// @return The token that the candidate would take after the reference's text so far.
  std::int64_t add_step(DecodedSequence& row, const Turn& turn, const Tensor& logits) {
    // Further down, logits lie so close that their order says nothing. Padding after the end of a text is such a token.
    constexpr std::size_t most_passed_over = 32;
    const std::int64_t taken = turn.tokens[row.row];
    const std::vector<double> expected = row_of<double>(turn.logits, row.row);
    const Tokens passed_over = better_tokens(expected, taken);
    const Choice choice = best_token(row_of<double>(logits, row.row), passed_over);
    not_greedy += passed_over.empty() ? 0U : 1U;
    row.reference.push_back(taken);
    DecodedStep& step = row.steps.emplace_back();
    step.margin = best_token(expected, passed_over).margin;
    step.candidate_margin = choice.margin;
    step.same_top1 = choice.token == taken;
    if (logits.shape() == turn.logits.shape()) {
      const auto index = static_cast<std::int64_t>(row.row);
      const compare::QualitySums own = compare::measure_quality(trace::slab(turn.logits, 0, index, 1).view(),
                                                                trace::slab(logits, 0, index, 1).view(), true);
      sums.add(own);
      step.same_top1 = own.agreeing_rows == own.rows && own.non_finite == 0;
      step.max_abs = own.largest_error;
      if (own.non_finite == 0) step.kl = own.divergences;
    }
    return passed_over.size() > most_passed_over ? taken : choice.token;
  }

  Tokens stop_tokens_;
  /// The candidate on its own tokens, once some row has left the reference's.
  std::optional<Run> free_;
  /// It has made the present step.
  bool is_free_in_step_ = false;
};

}  // namespace onnxprobe::detail::decode
