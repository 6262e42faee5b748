#pragma once

// What every test of `audit` works with: the model, its calls, and a judge of whether two results agree.

#include <map>
#include <memory>
#include <onnxprobe/audit/report.hpp>
#include <onnxprobe/check/codes.hpp>
#include <onnxprobe/check/examiner.hpp>
#include <onnxprobe/check/rounding.hpp>
#include <onnxprobe/inputs/search.hpp>
#include <optional>

namespace onnxprobe::detail::audit {

using graph::Id;
using graph::no_id;
using inputs::SampleCall;

inline AuditTest passed(std::string reason) {
  return {.status = AuditTest::Status::passed, .reason = std::move(reason)};
}
inline AuditTest skipped(std::string reason) { return {.reason = std::move(reason)}; }
inline AuditTest undecided(std::string reason) {
  return {.status = AuditTest::Status::undecided, .reason = std::move(reason)};
}

/// How two results of one call compare.
struct Agreement {
  enum class Kind : std::uint8_t { same, differs, unknown };

  Kind kind = Kind::same;
  /// The first output that differs, and a clause that says by how much; or why that is unknown.
  std::string output = {};
  std::string extent = {};
};

class Bench {
 public:
  /// `model` is not that of its file, if it `is_changed`. `engine` is unoptimised.
  Bench(const Runtime& engine, store::ModelFile model, bool is_changed, const inputs::Plan& roles)
      : flow(std::move(model)), lab(engine, flow, trace::TensorStore()), plan(roles), is_changed_(is_changed) {
    graph::for_each_model_node(flow.model.proto, [&](const onnx::NodeProto& node) {
      does_fixed_work = does_fixed_work && graph::is_default_domain(node.domain()) && !graph::selects_items(node) &&
                        !graph::is_any_op(node, {"DynamicQuantizeLinear", "If", "Loop"});
    });
  }

  /// The same calls on an edited model; null if the patch is empty, or one of them does not run.
  [[nodiscard]] std::unique_ptr<Bench> patched(const graph::Patch& patch) const {
    if (patch.empty()) return nullptr;
    store::ModelFile model = flow.model;
    model.proto = graph::apply(flow.model.proto, patch);
    auto other = std::make_unique<Bench>(lab.runtime, std::move(model), true, plan);
    other->ends_early = patch.outputs.has_value();
    for (const SampleCall& call : calls) {
      const std::optional<Value> outputs = other->run(call.feeds);
      if (!outputs) return nullptr;
      other->calls.push_back({call.name, call.feeds, *outputs});
    }
    return other;
  }

  [[nodiscard]] Session load(const Runtime& engine) const {
    return is_changed_ ? trace::load_part(engine, flow.model.proto, flow) : engine.load(flow.model.file);
  }

  /// The outputs on the unoptimised engine; nothing if it fails.
  std::optional<Value> run(const Value& feeds) {
    Value outputs;
    const auto failure = trace::engine_failure([&] {
      if (!session) session = load(lab.runtime);
      outputs = session->run(feeds).clone();
    });
    return failure ? std::nullopt : std::optional(outputs);
  }

  /// Whether rounding explains the difference between two results for `feeds`. The floor is measured when it is needed.
  Agreement agreement(const Value& feeds, const Value& expected, const Value& actual) {
    Agreement found = agreement(feeds, expected, actual, trace::Quantizers::flipping);
    // A last bit may move a value to the next step of a quantiser, where no run with noise did.
    if (found.kind == Agreement::Kind::differs && is_quantized)
      found = agreement(feeds, expected, actual, trace::Quantizers::rounding);
    return found;
  }

  /// The distance within which two results need no floor.
  [[nodiscard]] double same_within() const { return trace::same_within(dtype); }

  /// Records the finding, and gives the test's result.
  AuditTest failed(Finding finding, std::string reason, Value feeds, Value expected = {}) {
    remarks.add_finding(std::move(finding));
    return {.status = AuditTest::Status::failed,
            .reason = std::move(reason),
            .evidence = Recording{.inputs = std::move(feeds), .outputs = std::move(expected)}};
  }

  [[nodiscard]] std::string place(Id node) const {
    return node == no_id ? "" : check::node_place(*flow.nodes[node].proto);
  }
  [[nodiscard]] std::string described(Id node) const {
    return node == no_id ? "an unknown node" : graph::describe_node(*flow.nodes[node].proto);
  }

  graph::Flow flow;
  trace::Lab lab;
  const inputs::Plan& plan;
  std::optional<Session> session;
  std::vector<SampleCall> calls;
  check::Remarks remarks;
  const bool is_quantized = graph::has_quantization(flow.model.proto);
  /// The coarsest float that the model computes in.
  const DType dtype = graph::has_float16(flow.model.proto) ? DType::float16 : DType::float32;
  /// The sizes of its inputs alone decide what it computes, so that equal rows are rounded alike.
  bool does_fixed_work = true;
  /// Its outputs are tensors within the audited model.
  bool ends_early = false;

 private:
  struct Floor {
    Value feeds;
    std::unique_ptr<check::Rounding> rounding;
  };

  Agreement agreement(const Value& feeds, const Value& expected, const Value& actual, trace::Quantizers quantizers) {
    check::Trial trial{
        .label = "a call", .feeds = feeds, .outputs = actual, .expected = expected, .quantizers = quantizers};
    for (std::size_t i = 0; i < expected.size(); ++i)
      trial.links.push_back({expected.key(i).str(), {{expected.key(i)}}});
    const Report exact = onnxprobe::compare(expected, actual, {.atol = 0, .rtol = 0, .check_dtype = false});
    if (exact.match()) return {};
    Floor& floor = floors_[quantizers];
    const auto judged = [&] { return floor.rounding->judged(trial, actual, exact, [](const Path&) { return true; }); };
    // A floor that was measured for another result has had no second look at a close call.
    if (!floor.rounding || !trace::is_same_data(floor.feeds, feeds) || !judged().match())
      floor = {feeds, std::make_unique<check::Rounding>(lab, trial, exact)};
    return agreement_in(trial, judged(), *floor.rounding);
  }

  Agreement agreement_in(const check::Trial& trial, const Report& report, const check::Rounding& rounding) {
    const std::vector<check::LeafTie> ties =
        report.match() ? std::vector<check::LeafTie>(report.leaves.size()) : rounding.ties(trial, report);
    Agreement found;
    const auto leave_open = [&](std::string why) { found = {Agreement::Kind::unknown, {}, std::move(why)}; };
    for (std::size_t i = 0; i < report.leaves.size(); ++i) {
      const LeafReport& leaf = report.leaves[i];
      if (leaf.match() && leaf.max_abs == 0) continue;
      if (std::optional<Finding> warning = rounding.large_floor_warning(trial, leaf)) {
        if (std::exchange(warning->undecided, false))
          leave_open("rounding alone moves its outputs so far that a fault would pass");
        if (!is_quantized) remarks.add_warning(*warning);
      } else if (ties[i].tie != trace::Tie::none) {
        const bool is_shown = ties[i].tie == trace::Tie::shown && !ties[i].is_widespread;
        remarks.add_warning(check::tie_finding(trial.label, *flow.nodes[ties[i].chooser].proto, is_shown));
        if (!is_shown) leave_open(concat("a tie at ", described(ties[i].chooser), " may explain the difference"));
      } else if (!leaf.match() && rounding.lacks_floor_for(trial, leaf)) {
        remarks.add_warning(
            check::untraced_warning(flow, rounding.failures[0], "the rounding after it is not measured"));
        leave_open("its rounding floor cannot be measured");
      } else if (!leaf.match()) {
        return {Agreement::Kind::differs, leaf.path.keys.at(0).str(), extent_of(leaf)};
      }
    }
    return found;
  }

  static std::string extent_of(const LeafReport& leaf) {
    if (leaf.problem != Problem::values || !leaf.floor || leaf.non_finite_mismatches > 0)
      return concat(place_text(leaf.path), ": ", compare::problem_text(leaf));
    return concat(place_text(leaf.path), " moves by up to ", number_text(leaf.max_abs, 3), ", ",
                  compare::multiple_text(leaf.floor->multiple), " x its rounding floor");
  }

  bool is_changed_;
  std::map<trace::Quantizers, Floor> floors_;
};

}  // namespace onnxprobe::detail::audit
