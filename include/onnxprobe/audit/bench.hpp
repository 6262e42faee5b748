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
  /// `model` has its random nodes held, if it `is_changed`. `engine` is unoptimised.
  Bench(const Runtime& engine, store::ModelFile model, bool is_changed, const inputs::Plan& roles)
      : flow(std::move(model)), lab(engine, flow, trace::TensorStore()), plan(roles), is_changed_(is_changed) {
    graph::for_each_model_node(flow.model.proto,
                               [&](const onnx::NodeProto& node) { is_quantized |= graph::is_quantized(node); });
  }

  [[nodiscard]] Session load(const Runtime& engine) const {
    if (!is_changed_) return engine.load(flow.model.file);
    onnx::ModelProto model = flow.model.proto;
    const std::filesystem::path folder = trace::point_at_real_data(model, flow);
    return engine.load(model, folder);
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
  Agreement agreement(const Value& feeds, const Value& expected, const Value& actual,
                      bool counts_quantization = false) {
    check::Trial trial{.label = "a call", .feeds = feeds, .outputs = actual, .expected = expected};
    for (std::size_t i = 0; i < expected.size(); ++i)
      trial.links.push_back({expected.key(i).str(), {{expected.key(i)}}});
    const Report exact = onnxprobe::compare(expected, actual, {.atol = 0, .rtol = 0, .check_dtype = false});
    if (exact.match()) return {};
    Floor& floor = floors_[counts_quantization ? 1 : 0];
    const auto judged = [&] { return floor.rounding->judged(trial, actual, exact, [](const Path&) { return true; }); };
    // A floor that was measured for another result has had no second look at a close call.
    if (!floor.rounding || !trace::is_same_data(floor.feeds, feeds) || !judged().match())
      floor = {feeds, std::make_unique<check::Rounding>(lab, trial, exact, counts_quantization)};
    const Report report = judged();
    // Zeros would pass too, then.
    if (largest_floor(trial, report) * trace::floor_margin >= 1 && report.match())
      return {Agreement::Kind::unknown, {}, "rounding alone moves its outputs so far that any result would pass"};
    if (report.match()) return {};
    const std::vector<trace::Tie> ties = floor.rounding->ties(trial, report);
    for (std::size_t i = 0; i < report.leaves.size(); ++i) {
      const LeafReport& leaf = report.leaves[i];
      if (leaf.match() || ties[i] != trace::Tie::none) continue;
      if (floor.rounding->failures.empty())
        return {Agreement::Kind::differs, leaf.path.keys.at(0).str(), extent_of(leaf)};
      remarks.add_warning(
          check::untraced_warning(flow, floor.rounding->failures[0], "the rounding after it is not measured"));
      return {Agreement::Kind::unknown, {}, "its rounding floor cannot be measured"};
    }
    remarks.add_warning(check::tie_finding(trial.label, *flow.nodes[floor.rounding->flipped.at(0)].proto, false));
    return {};
  }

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
  bool is_quantized = false;

 private:
  struct Floor {
    Value feeds;
    std::unique_ptr<check::Rounding> rounding;
  };

  static std::string extent_of(const LeafReport& leaf) {
    if (leaf.problem != Problem::values || !leaf.floor || leaf.non_finite_mismatches > 0)
      return concat(place_text(leaf.path), ": ", compare::problem_text(leaf));
    return concat(place_text(leaf.path), " moves by up to ", number_text(leaf.max_abs, 3), ", ",
                  compare::multiple_text(leaf.floor->multiple), " x its rounding floor");
  }

  /// As a share of an output's size. It warns of a large one, unless quantisation explains that.
  double largest_floor(const check::Trial& trial, const Report& report) {
    double largest = 0;
    for (const LeafReport& leaf : report.leaves) {
      if (!leaf.floor || !leaf.match() || leaf.max_abs == 0) continue;
      const double size = check::root_mean_square(check::output_leaf(trial, leaf.path)->in(trial.expected).tensor());
      const double share = size > 0 ? leaf.floor->rms / size : 0;
      if (!is_quantized && share > check::large_floor(graph::has_float16(flow.model.proto)))
        remarks.add_warning(check::large_floor_warning(trial.label, leaf, share));
      largest = std::max(largest, share);
    }
    return largest;
  }

  bool is_changed_;
  /// Without and with the noise of quantisation.
  std::array<Floor, 2> floors_;
};

}  // namespace onnxprobe::detail::audit
