#pragma once

// The test `shapes`: the model runs at several sizes of each dynamic axis, and gives the shapes that it declares.

#include <onnxprobe/graph/lint/dims.hpp>
#include <onnxprobe/probes/bench.hpp>
#include <onnxprobe/trace/first_break.hpp>
#include <set>

namespace onnxprobe::detail::probes {

/// Adds the size that each dynamic axis of the input has in the feeds.
inline void add_sizes(const ValueInfo& input, const Value& feeds, inputs::Sizes& sizes) {
  const Value* fed = feeds.find(input.name);
  if (fed == nullptr || !fed->is_tensor() || !input.shape) return;
  for (std::size_t axis = 0; axis < std::min(fed->tensor().rank(), input.shape->size()); ++axis) {
    const DeclaredDim& dim = (*input.shape)[axis];
    if (!dim.size) sizes.try_emplace(inputs::axis_name(input.name, axis, dim.symbol), fed->tensor().shape()[axis]);
  }
}

inline inputs::Sizes sizes_in(const inputs::Plan& plan, const Value& feeds) {
  inputs::Sizes sizes;
  for (const inputs::Input& input : plan.inputs) add_sizes(input.info, feeds, sizes);
  return sizes;
}

class ShapesTest {
 public:
  /// `axes` are empty for calls that the user gave.
  ShapesTest(Bench& bench, const std::vector<inputs::AxisTrial>& axes) : bench_(bench), axes_(axes) {}

  AuditTest run() {
    for (const inputs::AxisTrial& trial : axes_) {
      if (const std::optional<AuditTest> failure = refusal_of(trial)) return *failure;
    }
    std::map<std::string, std::set<std::int64_t>> seen;
    for (const Call& call : bench_.calls) {
      const Value feeds = call.feeds.get();
      const Value outputs = call.outputs.get();
      for (const auto& [name, size] : sizes_in(bench_.plan, feeds)) seen[name].insert(size);
      for (const ValueInfo& declared : graph::declared_outputs(bench_.subject.structure().graph())) {
        if (const std::optional<AuditTest> failure = wrong_shape(feeds, outputs[declared.name], declared))
          return *failure;
      }
    }
    if (bench_.plan.axes.empty()) return passed("its sizes are fixed, and its outputs have the declared shapes");
    std::erase_if(seen, [&](const auto& axis) { return bench_.plan.fixed_sizes.contains(axis.first); });
    for (const auto& [name, sizes] : seen) {
      if (sizes.size() == 1)
        return skipped(concat("the shapes are as declared, but ", quoted_name(name), " has only the size ",
                              *sizes.begin(), " in these calls"));
    }
    std::vector<std::string> spans;
    for (const inputs::Axis& axis : bench_.plan.axes) {
      if (seen.contains(axis.name))
        spans.push_back(
            concat(printable(axis.name, 40), ' ', *seen[axis.name].begin(), " to ", *seen[axis.name].rbegin()));
    }
    return passed(concat("it gives the declared shapes at ", first_few(spans, ", ")));
  }

  /// For a call that the user gave.
  AuditTest call_fails(const std::string& label, const Value& feeds, const ErrorInfo& error) {
    if (runtime::is_fatal(error))
      return bench_.failed(judge::fatal_finding(label, error), concat("the engine does not survive ", label), feeds);
    return bench_.failed(
        {"size-dependent", error.place,
         concat(label, " does not run, though another call does: ", printable(error.cause, 300)), size_remedy},
        concat(label, " does not run"), feeds);
  }

 private:
  static constexpr const char* size_remedy =
      "see that the call is valid; if so, look for a squeeze() without an axis, or a branch on a size";

  /// The node at which a call fails: by the engine's word, or else by running each node alone.
  [[nodiscard]] Site failing_node(const inputs::AxisTrial::Refusal& refusal) const {
    for (const graph::Node& node : bench_.subject.graph().nodes) {
      if (!refusal.error.place.empty() && node.proto->name() == refusal.error.place) return node.site;
    }
    const trace::Unfolded flat = trace::unfolded(bench_.subject.executor(), {refusal.feeds});
    const std::vector<trace::NodeFailure> failures = trace::expose(*flat.executor, refusal.feeds).failures;
    return failures.empty() ? Site() : failures[0].site;
  }

  /// The first node before `last` whose result has another rank than in the first call, as a Squeeze without axes may.
  [[nodiscard]] Site first_to_change_rank(const Value& feeds, const Site& last) const {
    if (!last || last.node->output().empty()) return {};
    const auto examine = [](const graph::Graph&, Id, const std::vector<Value>& runs) {
      if (!runs[0].is_tensor() || !runs[1].is_tensor()) return trace::Health::unknown;
      return runs[0].tensor().rank() == runs[1].tensor().rank() ? trace::Health::sound : trace::Health::broken;
    };
    return trace::first_break(bench_.subject.executor(), {bench_.calls[0].feeds.get(), feeds}, last.node->output(0),
                              examine)
        .site();
  }

  std::optional<AuditTest> refusal_of(const inputs::AxisTrial& trial) {
    if (trial.refused.empty()) return std::nullopt;
    const std::string axis = quoted_name(trial.axes[0].name);
    const bool is_past = trial.axes[0].kind == inputs::Axis::Kind::past;
    if (trial.valid.size() == 1) {
      const inputs::AxisTrial::Refusal& refusal = trial.refused.back();
      const Site node = failing_node(refusal);
      const std::string reason = concat(axis, " is declared dynamic, but the model runs only at ", trial.valid[0]);
      return bench_.failed({"baked-dim", graph::place_of(node),
                            concat(reason, ". At ", refusal.size, ", ", graph::describe_node(node),
                                   " fails: ", printable(refusal.error.cause, 200)),
                            graph::baked_dim_remedy},
                           reason, refusal.feeds);
    }
    // A window or a table may rule out some sizes. Nothing does so for a batch, and nothing excuses a lost axis.
    for (const inputs::AxisTrial::Refusal& refusal : trial.refused) {
      const bool is_batch = trial.axes[0].kind == inputs::Axis::Kind::batch && !bench_.plan.is_batch_guessed;
      if (!is_batch && (refusal.size != 1 || is_past)) continue;
      const Site node = failing_node(refusal);
      const Site squeezing = first_to_change_rank(refusal.feeds, node);
      if (!is_batch && !squeezing) continue;
      const std::string reason = concat("it does not run when ", axis, " is ", refusal.size);
      const std::string cause = !squeezing ? "" : graph::describe_node(squeezing) + " gives another rank, and ";
      return bench_.failed(
          {"size-dependent", graph::place_of(!squeezing ? node : squeezing),
           concat(reason, ": ", cause, graph::describe_node(node), " fails: ", printable(refusal.error.cause, 200)),
           size_remedy},
          reason, refusal.feeds);
    }
    return std::nullopt;
  }

  std::optional<AuditTest> wrong_shape(const Value& feeds, const Value& output, const ValueInfo& declared) {
    if (!output.is_tensor() || !declared.shape) return std::nullopt;
    const Shape& shape = output.tensor().shape();
    const inputs::Sizes sizes = sizes_in(bench_.plan, feeds);
    const graph::Graph& graph = bench_.subject.graph();
    const Id made_by = graph.values[graph.find(declared.name)].maker;
    const Site maker = made_by == no_id ? Site() : graph.nodes[made_by].site;
    // A branch gives an empty placeholder for what it does not compute.
    if (output.tensor().count() == 0 && maker && graph::is_op(*maker.node, "If")) return std::nullopt;
    const std::string reason = concat("the output ", quoted_name(declared.name), " is declared ",
                                      printable(graph::type_text(declared)), ", but is ", to_string(shape));
    const std::string when = sizes.empty() ? "" : " when " + printable(join(sizes, ", ", [](const auto& size) {
                                                    return concat(size.first, " is ", size.second);
                                                  }));
    if (!graph::has_rank(declared, shape.size())) {
      const Site squeezing = first_to_change_rank(feeds, maker);
      return bench_.failed(
          {"size-dependent", graph::place_of(!squeezing ? maker : squeezing),
           concat(reason, when, !squeezing ? "" : concat(": ", graph::describe_node(squeezing), " gives another rank")),
           size_remedy},
          reason, feeds);
    }
    if (!graph::has_shape(declared, shape))
      return bench_.failed({"static-output-dim", declared.name, reason + when, graph::static_output_remedy}, reason,
                           feeds);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const std::string& symbol = (*declared.shape)[axis].symbol;
      if (inputs::size_of_symbol(symbol, sizes).value_or(shape[axis]) == shape[axis]) continue;
      const bool is_frozen = std::ranges::all_of(bench_.calls, [&](const Call& other) {
        const Shape sizes_there = other.outputs.get()[declared.name].tensor().shape();
        return sizes_there.size() > axis && sizes_there[axis] == shape[axis];
      });
      Finding finding{
          is_frozen ? "baked-dim" : "wrong-output-dim", graph::place_of(maker), reason + when,
          is_frozen ? graph::baked_dim_remedy
                    : "give the output's axis a symbol of its own: engines may take equal symbols for equal sizes"};
      if (sizes.contains(symbol)) return bench_.failed(std::move(finding), reason, feeds);
      // Exporters write formulas as mere labels, such as "past + 1" for any number of new tokens.
      bench_.remarks.add_warning(std::move(finding));
    }
    return std::nullopt;
  }

  Bench& bench_;
  const std::vector<inputs::AxisTrial>& axes_;
};

}  // namespace onnxprobe::detail::probes
