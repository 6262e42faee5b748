#pragma once

// Holds a candidate to a reference model on each call, and searches the calls that fail.

#include <algorithm>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <onnxprobe/search/candidate.hpp>
#include <onnxprobe/search/locate_options.hpp>
#include <onnxprobe/search/reference_side.hpp>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe::detail::search {

inline SearchOptions search_options(const LocateOptions& options, const std::vector<std::filesystem::path>& models) {
  validate_tolerance(options.tolerance);
  if (!options.reproducer.empty()) require_reproducer_folder(options.reproducer, models);
  return {limits_of(options), options.reference_runtime, options.reproducer, options.on_progress};
}

class TwoModels {
 public:
  /// What the calls load from, and the options, must outlive it.
  TwoModels(const Runtime& runtime, const std::filesystem::path& reference_file,
            const std::filesystem::path& candidate_file, LazyRecordings calls, const LocateOptions& given)
      : calls_(std::move(calls)),
        given_(given),
        options_(search_options(given, {reference_file, candidate_file})),
        workspace_(given.memory),
        reference(given.reference_runtime.value_or(runtime::unoptimized(runtime)), reference_file, workspace_,
                  given.map, options_),
        subject(runtime, candidate_file, workspace_, given.reference_runtime),
        candidate(subject, given.map, options_) {
    if (calls_.size() == 0) fail("bad_argument", "there are no calls to run");
    std::error_code ignored;
    is_one_model_ = std::filesystem::equivalent(reference_file, candidate_file, ignored);
    candidate.report.reference_engine = reference.subject.engine.info();
  }

  /// Leaves what it finds with the candidate. One model is loaded at a time.
  void search() {
    if (!run_reference()) return candidate.search_by_node();
    run_candidate();
    const bool has_two_engines = reference.subject.engine.info() != subject.engine.info();
    if (is_one_model_ ? has_two_engines || candidate.has_died() : has_two_engines && candidate.is_engine_to_blame())
      return candidate.search_by_node();
    candidate.search(tracer_of(candidate.report.call), counterparts_in(candidate.worst));
    search_other_calls();
  }

 private:
  /// @return False if a call kills the engine on the one model that both are.
  bool run_reference() {
    for (std::size_t i = 0; i < calls_.size(); ++i) {
      options_.tell(concat("running the reference on call ", i + 1, " of ", calls_.size()));
      const std::optional<ErrorInfo> failure = reference.run(calls_[i]);
      if (!failure) continue;
      if (!is_one_model_ || !runtime::is_fatal(*failure)) throw Error(*failure);
      reference.subject.close_session();
      if (!candidate.fails_too(calls_[i])) throw Error(*failure);
      return false;
    }
    reference.subject.close_session();
    return true;
  }

  void run_candidate() {
    for (std::size_t i = 0; i < calls_.size(); ++i) {
      options_.tell(concat("running the candidate on call ", i + 1, " of ", calls_.size()));
      const Recording call = expected(i);
      const auto prepare = [&](judge::Outcome& outcome) { reference.describe_itself(i, call, is_one_model_, outcome); };
      if (candidate.run(call, prepare) == judge::Agreement::differs) failing_.insert(i);
      judge::tell_interim(given_.on_interim, failing_.size(), i + 1, calls_.size());
    }
    candidate.finish_calls();
    candidate.report.reference_inputs = reference.inputs(candidate.report.call);
    candidate.remarks.add(reference.remarks);
    for (std::size_t i = 0; i < calls_.size(); ++i) {
      if (!failing_.contains(i) && i != candidate.report.call) reference.forget(i);
    }
  }

  /// The call, with the reference's outputs.
  [[nodiscard]] Recording expected(std::size_t index) const {
    const Recording call = calls_[index];
    return {call.name, call.inputs, reference.outputs(index)};
  }

  std::function<judge::Reference(const trace::Opens&)> tracer_of(std::size_t index) {
    return [this, index, call = calls_[index]](const trace::Opens& opens) {
      judge::Reference tensors = reference.expose(index, call, opens);
      candidate.remarks.add(reference.remarks);
      return tensors;
    };
  }

  static std::map<std::string, std::string> counterparts_in(const judge::Outcome& outcome) {
    std::map<std::string, std::string> names;
    for (const Link& link : outcome.output_mapping.links) names[link.name] = link.path.dotted();
    return names;
  }

  /// Goes on for as long as a call that still fails shows a new fault.
  void search_other_calls() {
    SearchOptions options = options_;
    options.reproducer.clear();
    std::vector<LocatedFault>& faults = candidate.report.faults;
    failing_.erase(candidate.report.call);
    while (!failing_.empty() && !candidate.causes.empty() && candidate.causes.size() == faults.size()) {
      const std::optional<std::size_t> index = call_that_still_fails();
      if (!index) return;
      failing_.erase(*index);
      const Recording call = expected(*index);
      judge::Outcome outcome = candidate.feeder.run(call, candidate.feeder.order);
      subject.close_session();
      reference.describe_itself(*index, call, is_one_model_, outcome);
      if (!outcome.failure) judge::decide(outcome);
      LocateReport other{.call = *index};
      const std::vector<Causes> causes =
          inquire({options, outcome, tracer_of(*index), counterparts_in(outcome)}, other);
      const std::size_t known = faults.size();
      for (std::size_t i = 0; i < causes.size(); ++i) {
        const auto overlaps = [&](const LocatedFault& earlier) {
          return std::ranges::count(earlier.region, other.faults[i].culprit.outputs, &LocatedNode::outputs) > 0 ||
                 std::ranges::count(other.faults[i].region, earlier.culprit.outputs, &LocatedNode::outputs) > 0;
        };
        if (std::ranges::any_of(faults, overlaps)) continue;
        faults.push_back(other.faults[i]);
        candidate.causes.push_back(causes[i]);
      }
      if (faults.size() == known) return;
    }
  }

  /// The one that is furthest off once the faults so far are mended. If some have no edit, any that has not been
  /// searched.
  std::optional<std::size_t> call_that_still_fails() {
    // Calls differ by about this factor in how far rounding or quantisation moves them.
    constexpr double most_spread = 4;
    graph::Patch all;
    for (const Causes& causes : candidate.causes) {
      if (patch_of(causes).empty()) return *failing_.rbegin();
      all.merge(patch_of(causes));
    }
    options_.tell("running the other calls on the mended model");
    const std::unique_ptr<judge::Subject> mended = subject.patched(all);
    const judge::Feeder feeder = candidate.feeder.for_edited(*mended);
    const runtime::TimeLimit limit(workspace_.trial_limit());
    const double left = feeder.run(expected(candidate.report.call), feeder.order).distance();
    if (left >= candidate.worst.distance()) return *failing_.rbegin();
    std::optional<std::size_t> worst;
    judge::Outcome furthest;
    double bound = most_spread * left;
    for (const std::size_t index : failing_) {
      judge::Outcome outcome = feeder.run(expected(index), feeder.order);
      const double distance = outcome.distance();
      if (distance > bound) std::tie(worst, bound, furthest) = std::tuple(index, distance, std::move(outcome));
    }
    if (!worst || furthest.failure) return worst;
    if (judge::is_same(furthest.trial.expected,
                       judge::items_named_like(furthest.trial.outputs, furthest.trial.expected)))
      return std::nullopt;
    judge::decide(furthest);
    return furthest.differs() ? worst : std::nullopt;
  }

  const LazyRecordings calls_;
  const LocateOptions& given_;
  const SearchOptions options_;
  const trace::Workspace workspace_;
  bool is_one_model_ = false;
  /// The calls that fail, and have not been searched.
  std::set<std::size_t> failing_;

 public:
  ReferenceSide reference;
  judge::Subject subject;
  Candidate candidate;
};

}  // namespace onnxprobe::detail::search
