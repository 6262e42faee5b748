#pragma once

// What the tests of a model against itself work with: the model, its calls, and what has been found.

#include <algorithm>
#include <memory>
#include <onnxprobe/inputs/search.hpp>
#include <onnxprobe/judge/outcome.hpp>
#include <onnxprobe/probes/audit_test.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe::detail::probes {

using graph::Id;
using graph::no_id;
using graph::Site;
using judge::Agreement;

inline AuditTest passed(std::string reason) {
  return {.status = AuditTest::Status::passed, .reason = std::move(reason)};
}
inline AuditTest skipped(std::string reason) { return {.reason = std::move(reason)}; }
inline AuditTest undecided(std::string reason) {
  return {.status = AuditTest::Status::undecided, .reason = std::move(reason)};
}

/// A call that ran on the unoptimised engine.
struct Call {
  std::string name;
  trace::KeptDict feeds;
  trace::KeptDict outputs;
};

/// How two results of one call compare.
struct Comparison {
  Agreement agreement = Agreement::same;
  /// The first output that differs, and a clause that says by how much; or why that is unknown.
  std::string output = {};
  std::string extent = {};
};

inline Comparison comparison_in(const judge::Outcome& outcome) {
  const Agreement agreement = outcome.agreement();
  if (agreement == Agreement::unknown) {
    const Finding& open = *graph::first_undecided(outcome.remarks.warnings);
    return {agreement,
            {},
            open.code == "tie" ? concat("a tie at ", graph::describe_node(*outcome.tie), " may explain the difference")
            : open.code == "not-examined" ? "its rounding floor cannot be measured"
                                          : "rounding alone moves its outputs so far that a fault would pass"};
  }
  if (agreement != Agreement::differs) return {agreement};
  const LeafReport& leaf = *std::ranges::find_if_not(outcome.report.leaves, &LeafReport::match);
  const bool is_measured = leaf.problem == Problem::values && leaf.floor && leaf.non_finite_mismatches == 0;
  return {agreement, leaf.path.keys.at(0).str(),
          is_measured ? concat(place_text(leaf.path), " moves by up to ", number_text(leaf.max_abs, 3), ", ",
                               compare::multiple_text(leaf.floor->multiple), " x its rounding floor")
                      : concat(place_text(leaf.path), ": ", compare::problem_text(leaf))};
}

class Bench {
 public:
  /// The model's engine is unoptimised.
  Bench(std::unique_ptr<judge::Subject> model, const inputs::Plan& roles)
      : subject(*model), plan(roles), owned_(std::move(model)) {
    graph::for_each_model_node(subject.structure(), [&](const onnx::NodeProto& node) {
      does_fixed_work = does_fixed_work && graph::is_default_domain(node.domain()) &&
                        !graph::has_trait(node, graph::trait::selects_items) &&
                        !graph::is_any_op(node, {"DynamicQuantizeLinear", "If", "Loop"});
    });
  }

  void add_call(std::string name, const Value& feeds, const Value& outputs) {
    calls.push_back({std::move(name), {subject.workspace.store, feeds}, {subject.workspace.store, outputs}});
  }

  /// The same calls on an edited model; null if the patch is empty, or one of them does not run.
  [[nodiscard]] std::unique_ptr<Bench> patched(const graph::Patch& patch) const {
    if (patch.empty()) return nullptr;
    auto other = std::make_unique<Bench>(subject.patched(patch), plan);
    other->ends_early = patch.outputs.has_value();
    for (const Call& call : calls) {
      const std::optional<Value> outputs = other->subject.attempt(call.feeds.get());
      if (!outputs) return nullptr;
      other->calls.push_back({call.name, call.feeds, {subject.workspace.store, *outputs}});
    }
    return other;
  }

  /// Whether rounding explains the difference between two results for `feeds`.
  Comparison compare(const Value& feeds, const Value& expected, const Value& actual) {
    const bool has_floor = floor_ && trace::are_equal(floor_feeds_, feeds);
    const judge::Outcome outcome = judge::agree(subject, feeds, expected, actual, has_floor ? floor_ : nullptr);
    if (outcome.rounding && outcome.trial.quantizers == trace::Quantizers::flipping)
      std::tie(floor_feeds_, floor_) = std::pair(feeds, outcome.rounding);
    for (Finding warning : outcome.remarks.warnings) {
      // The test that asks says what stays open. Flipping codes make every floor large.
      warning.undecided = false;
      if (!subject.is_quantized || warning.code != "ill-conditioned") remarks.add_warning(std::move(warning));
    }
    return comparison_in(outcome);
  }

  /// Records the finding, and gives the test's result.
  AuditTest failed(Finding finding, std::string reason, Value feeds, Value expected = {}) {
    remarks.add_finding(std::move(finding));
    return {.status = AuditTest::Status::failed,
            .reason = std::move(reason),
            .evidence = Recording{.inputs = std::move(feeds), .outputs = std::move(expected)}};
  }

  judge::Subject& subject;
  const inputs::Plan& plan;
  std::vector<Call> calls;
  judge::Remarks remarks;
  /// The sizes of its inputs alone decide what it computes, so that equal rows are rounded alike.
  bool does_fixed_work = true;
  /// Its outputs are tensors within the audited model.
  bool ends_early = false;

 private:
  std::unique_ptr<judge::Subject> owned_;
  /// The latest floor, and its call.
  std::shared_ptr<const judge::Rounding> floor_;
  Value floor_feeds_;
};

}  // namespace onnxprobe::detail::probes
