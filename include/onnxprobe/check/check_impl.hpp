#pragma once

#include <algorithm>
#include <filesystem>
#include <functional>
#include <onnxprobe/check/call.hpp>
#include <onnxprobe/check/check.hpp>
#include <onnxprobe/check/diagnosis.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/graph/lint/lint.hpp>
#include <onnxprobe/graph/lint/versions.hpp>
#include <onnxprobe/store/structure.hpp>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe::detail::check {

/// @throws Error if a rule names what the model lacks, or leaves out what no recording has.
inline void validate_rules(const onnx::ModelProto& model, const std::vector<Recording>& recordings,
                           const std::vector<MapRule>& rules) {
  for (const MapRule& rule : rules) {
    if (!rule.name.empty()) {
      if (parse_map_rule(model, rule.name + '=').name == rule.name) continue;
      fail("bad_map", concat("the model has no input or output ", quoted_name(rule.name)));
    }
    const auto has_item = [&](const Value& tree) {
      const std::vector<Leaf> all = leaves(tree);
      return std::any_of(all.begin(), all.end(),
                         [&](const Leaf& leaf) { return is_within_left_out(leaf.path, {rule}); });
    };
    if (std::none_of(recordings.begin(), recordings.end(),
                     [&](const Recording& call) { return has_item(call.inputs) || has_item(call.outputs); })) {
      fail("bad_map", concat("no recording has an item ", quoted_name(rule.path), " to leave out"));
    }
  }
}

class CheckRun {
 public:
  CheckRun(const onnx::ModelProto& model, const std::vector<Recording>& recordings, const CheckOptions& options)
      : model_(model), recordings_(recordings), options_(options), inputs_(graph::feedable_inputs(model)) {
    if (recordings.empty()) fail("no_recordings", "there is no call to check the model against");
    validate_rules(model, recordings, options.map.rules);
  }

  CheckReport run(const RuntimeInfo& runtime, const std::function<Session()>& load) && {
    CheckReport report{.findings = graph::lint_versions(model_, {runtime, options_.max_opset})};
    const CallChecker checker(model_, loaded(runtime, load), options_);
    for (const Recording& recording : recordings_) {
      progress(concat("call ", facts_.size() + 1, " of ", recordings_.size()));
      CallOutcome outcome = checker.check(recording, order_);
      if (!outcome.call.error && !outcome.call.match() && trials_left_ > 0) {
        --trials_left_;
        try_other_orders(checker, recording, outcome);
      }
      if (options_.on_call && !outcome.call.error) options_.on_call(outcome.call, recording.outputs, outcome.actual);
      facts_.push_back(facts_of(outcome, recording, inputs_));
    }
    for (Finding& finding : explain()) report.findings.push_back(std::move(finding));
    for (CallFacts& facts : facts_) report.calls.push_back(std::move(facts.call));
    report.other_input_order = order_.other_for_inputs;
    report.other_output_order = order_.other_for_outputs;
    return report;
  }

 private:
  void progress(const std::string& step) const {
    if (options_.on_progress) options_.on_progress(step);
  }

  /// A model that is too new for the runtime is a finding. Any other that does not load cannot be checked.
  [[nodiscard]] std::variant<Session, ErrorInfo> loaded(const RuntimeInfo& runtime,
                                                        const std::function<Session()>& load) const {
    progress("loading the model");
    try {
      return load();
    } catch (const Error& error) {
      if (graph::lint_versions(model_, {runtime}).empty()) throw;
      return error.info();
    }
  }

  /// Adopts another order of the cache only if this call, and every earlier one that matched, then matches.
  void try_other_orders(const CallChecker& checker, const Recording& recording, CallOutcome& outcome) {
    for (const CacheOrder order : checker.rival_orders(recording, outcome)) {
      CallOutcome retried = checker.check(recording, order);
      bool holds = retried.call.match();
      std::vector<CallFacts> earlier;
      for (std::size_t i = 0; holds && i < facts_.size(); ++i) {
        earlier.push_back(facts_of(checker.check(recordings_[i], order), recordings_[i], inputs_));
        holds = earlier.back().call.match() || !facts_[i].call.match();
      }
      if (!holds) continue;
      order_ = order;
      trials_left_ = 0;
      facts_ = std::move(earlier);
      outcome = std::move(retried);
      return;
    }
  }

  std::vector<Finding> explain() {
    if (std::any_of(facts_.begin(), facts_.end(), [](const CallFacts& facts) { return facts.ran_wrong(); })) {
      const graph::NameSet in_use = values_in_use(model_.graph());
      for (std::size_t i = 0; i < facts_.size(); ++i) note_ignored_arguments(facts_[i], recordings_[i], in_use);
    }
    return Diagnosis(model_, facts_).findings();
  }

  const onnx::ModelProto& model_;
  const std::vector<Recording>& recordings_;
  const CheckOptions& options_;
  std::vector<ValueInfo> inputs_;
  std::vector<CallFacts> facts_;
  CacheOrder order_;
  /// More than one, since a call may fail for another reason under every order.
  int trials_left_ = 3;
};

}  // namespace onnxprobe::detail::check

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE CheckReport check(const Runtime& runtime, const std::filesystem::path& model,
                                          const std::vector<Recording>& recordings, const CheckOptions& options) {
  const onnx::ModelProto structure = load_structure(model);
  return detail::check::CheckRun(structure, recordings, options).run(runtime.info(), [&] {
    return runtime.load(model);
  });
}

ONNXPROBE_DETAIL_DEFINE CheckReport check(const Runtime& runtime, const onnx::ModelProto& model,
                                          const std::vector<Recording>& recordings, const CheckOptions& options) {
  return detail::check::CheckRun(model, recordings, options).run(runtime.info(), [&] { return runtime.load(model); });
}

}  // namespace onnxprobe
