#pragma once

// Runs the models as they are, with nothing exposed, to learn which calls fail.

#include <onnxprobe/compare.hpp>
#include <onnxprobe/graph/index.hpp>
#include <onnxprobe/graph/mapping/mapping.hpp>
#include <onnxprobe/runtime/runtime.hpp>
#include <optional>
#include <string>
#include <vector>

namespace onnxprobe::detail::locate {

/// What both sides make of one call.
struct BothSides {
  Value feeds = {};
  /// The candidate's outputs, and what they should be, under the candidate's names.
  Value actual = {};
  Value expected = {};
  /// The reference's outputs under its own names, and which of them goes with which of the candidate's.
  Value reference_outputs = {};
  Mapping mapping = {};
  Report report = {};
  std::optional<ErrorInfo> failure = {};

  [[nodiscard]] bool match() const { return !failure && report.match(); }

  /// Failing to run is worst, then a wrong shape or an infinity, then the largest error.
  [[nodiscard]] double badness() const {
    if (failure) return std::numeric_limits<double>::infinity();
    double worst = match() ? -1 : 0;
    for (const LeafReport& leaf : report.leaves) {
      const bool is_measured = leaf.problem == Problem::values && leaf.non_finite_mismatches == 0;
      if (!leaf.match()) worst = std::max(worst, is_measured ? leaf.max_abs : std::numeric_limits<double>::max());
    }
    return worst;
  }
};

/// Loads the candidate once. If that fails, so does every call.
class CandidateRunner {
 public:
  CandidateRunner(const Runtime& runtime, const store::ModelFile& model) : model_(model) {
    load_failure_ = attempt([&] { session_ = runtime.load(model.file); });
  }

  BothSides run(const Value& inputs, const MapOptions& rules, const Value& reference_outputs = {}) const {
    const MapOptions map = graph::options_for_inputs(rules, reference_outputs);
    BothSides outcome{
        .feeds = at_place(model_.file.string(), {}, [&] { return map_inputs(model_.proto, inputs, map).feeds; })};
    outcome.failure =
        session_ ? attempt([&] { outcome.actual = session_->run(outcome.feeds).clone(); }) : load_failure_;
    return outcome;
  }

 private:
  static std::optional<ErrorInfo> attempt(const std::function<void()>& work) {
    try {
      work();
    } catch (const Error& error) {
      if (!is_among(error.info().code, {"load_failed", "no_kernel", "run_failed"})) throw;
      return error.info();
    }
    return std::nullopt;
  }

  const store::ModelFile& model_;
  std::optional<Session> session_;
  std::optional<ErrorInfo> load_failure_;
};

/// The items of `outputs` that `names` has too.
inline Value items_named_like(const Value& outputs, const Value& names) {
  std::vector<Entry> entries;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (const Value* item = outputs.find(names.key(i))) entries.push_back({names.key(i), *item});
  }
  return Value::dict(std::move(entries));
}

/// Pairs the outputs, and compares those that both sides have. @throws Error if there are none.
inline void judge_outcome(BothSides& outcome, const store::ModelFile& candidate, const MapOptions& map,
                          const Tolerance& tolerance, const CompareOptions& options) {
  outcome.mapping = outcome.failure ? graph::map_declared(graph::declared_outputs(candidate.proto.graph()),
                                                          outcome.reference_outputs, false, map)
                                    : map_outputs(outcome.actual, outcome.reference_outputs, map);
  std::vector<Entry> expected;
  expected.reserve(outcome.mapping.links.size());
  for (const Link& link : outcome.mapping.links)
    expected.push_back({link.name, outcome.reference_outputs.at(link.path)});
  outcome.expected = Value::dict(std::move(expected));
  if (outcome.failure) return;
  if (outcome.mapping.links.empty()) {
    throw Error({.code = "nothing_matched",
                 .file = candidate.file.string(),
                 .cause = concat("none of its outputs, ", printable(string_type(outcome.actual, {.with_shape = true})),
                                 ", pairs with one of the reference's, ",
                                 printable(string_type(outcome.reference_outputs, {.with_shape = true}))),
                 .remedy = "pair them with --map NAME=PATH"});
  }
  outcome.report =
      onnxprobe::compare(outcome.expected, items_named_like(outcome.actual, outcome.expected), tolerance, options);
}

}  // namespace onnxprobe::detail::locate
