#pragma once

// The test `shapes`: the model runs at several sizes of each dynamic axis, and gives the shapes that it declares.

#include <onnxprobe/audit/bench.hpp>
#include <onnxprobe/graph/lint/dims.hpp>
#include <onnxprobe/trace/origin.hpp>
#include <set>

namespace onnxprobe::detail::audit {

/// The size of each symbol that the inputs declare.
inline inputs::Sizes sizes_in(const inputs::Plan& plan, const Value& feeds) {
  inputs::Sizes sizes;
  for (const inputs::Input& input : plan.inputs) {
    const Value* fed = feeds.find(input.info.name);
    for (std::size_t axis = 0; fed != nullptr && fed->is_tensor() && input.info.shape &&
                               axis < std::min(fed->tensor().rank(), input.info.shape->size());
         ++axis) {
      const DeclaredDim& dim = (*input.info.shape)[axis];
      if (!dim.size)
        sizes.try_emplace(dim.symbol.empty() || dim.symbol == "?" ? concat(input.info.name, '.', axis) : dim.symbol,
                          fed->tensor().shape()[axis]);
    }
  }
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
    for (const SampleCall& call : bench_.calls) {
      for (const ValueInfo& declared : graph::declared_outputs(bench_.flow.model.proto.graph())) {
        if (const std::optional<AuditTest> failure = wrong_shape(call, declared)) return *failure;
      }
    }
    if (bench_.plan.axes.empty()) return passed("its sizes are fixed, and its outputs have the declared shapes");
    std::map<std::string, std::set<std::int64_t>> seen;
    for (const SampleCall& call : bench_.calls) {
      for (const auto& [name, size] : sizes_in(bench_.plan, call.feeds)) seen[name].insert(size);
    }
    for (const auto& [name, sizes] : seen) {
      if (sizes.size() == 1)
        return skipped(concat("the shapes are as declared, but ", quoted_name(name), " has only the size ",
                              *sizes.begin(), " in these calls"));
    }
    return passed(
        concat("it runs at ", counted(bench_.calls.size(), "set"), " of sizes, and gives the declared shapes"));
  }

  /// For a call that the user gave.
  AuditTest call_fails(const std::string& label, const Value& feeds, const ErrorInfo& error) {
    if (runtime::is_fatal(error))
      return bench_.failed(check::fatal_finding(label, error), concat("the engine does not survive ", label), feeds);
    return bench_.failed(
        {"size-dependent", error.place,
         concat(label, " does not run, though another call does: ", printable(error.cause, 300)), size_remedy},
        concat(label, " does not run"), feeds);
  }

 private:
  static constexpr const char* size_remedy =
      "see that the call is valid; if so, look for a squeeze() without an axis, or a branch on a size";

  [[nodiscard]] Id node_named(const std::string& name) const {
    const auto found = std::ranges::find_if(
        bench_.flow.nodes, [&](const graph::FlowNode& node) { return !name.empty() && node.proto->name() == name; });
    return found == bench_.flow.nodes.end() ? no_id : static_cast<Id>(found - bench_.flow.nodes.begin());
  }

  /// The node at which a call fails: by the engine's word, or else by running each node alone.
  [[nodiscard]] Id failing_node(const inputs::AxisTrial::Refusal& refusal) const {
    if (node_named(refusal.error.place) != no_id) return node_named(refusal.error.place);
    const std::vector<trace::NodeFailure> failures = trace::expose(bench_.lab, refusal.feeds).failures;
    return failures.empty() ? no_id : failures[0].node;
  }

  /// The first node before `last` whose result has another rank than in the first call, as a Squeeze without axes may.
  [[nodiscard]] Id first_to_change_rank(const Value& feeds, Id last) const {
    if (last == no_id) return no_id;
    const auto health =
        trace::health_of_values(bench_.lab, {bench_.calls[0].feeds, feeds}, [](Id, const std::vector<Value>& runs) {
          if (!runs[0].is_tensor() || !runs[1].is_tensor()) return trace::Health::unknown;
          return runs[0].tensor().rank() == runs[1].tensor().rank() ? trace::Health::sound : trace::Health::broken;
        });
    return trace::earliest_break(bench_.flow, health, bench_.flow.nodes[last].outputs.at(0));
  }

  std::optional<AuditTest> refusal_of(const inputs::AxisTrial& trial) {
    if (trial.refused.empty()) return std::nullopt;
    const std::string axis = quoted_name(trial.axes[0].name);
    const bool is_past = trial.axes[0].kind == inputs::Axis::Kind::past;
    if (trial.valid.size() == 1) {
      const inputs::AxisTrial::Refusal& refusal = trial.refused.back();
      const Id node = failing_node(refusal);
      const std::string reason = concat(axis, " is declared dynamic, but the model runs only at ", trial.valid[0]);
      return bench_.failed({"baked-dim", bench_.place(node),
                            concat(reason, ". At ", refusal.size, ", ", bench_.described(node),
                                   " fails: ", printable(refusal.error.cause, 200)),
                            graph::baked_dim_remedy},
                           reason, refusal.feeds);
    }
    // A window or a table may rule out some sizes. Nothing does so for a batch, and nothing excuses a lost axis.
    for (const inputs::AxisTrial::Refusal& refusal : trial.refused) {
      const bool is_batch = trial.axes[0].kind == inputs::Axis::Kind::batch;
      if (!is_batch && (refusal.size != 1 || is_past)) continue;
      const Id node = failing_node(refusal);
      const Id squeezing = first_to_change_rank(refusal.feeds, node);
      if (!is_batch && squeezing == no_id) continue;
      const std::string reason = concat("it does not run when ", axis, " is ", refusal.size);
      const std::string cause = squeezing == no_id ? "" : bench_.described(squeezing) + " gives another rank, and ";
      return bench_.failed(
          {"size-dependent", bench_.place(squeezing == no_id ? node : squeezing),
           concat(reason, ": ", cause, bench_.described(node), " fails: ", printable(refusal.error.cause, 200)),
           size_remedy},
          reason, refusal.feeds);
    }
    return std::nullopt;
  }

  std::optional<AuditTest> wrong_shape(const SampleCall& call, const ValueInfo& declared) {
    const Value& output = call.outputs[declared.name];
    if (!output.is_tensor() || !declared.shape) return std::nullopt;
    const Shape& shape = output.tensor().shape();
    const inputs::Sizes sizes = sizes_in(bench_.plan, call.feeds);
    const Id maker = bench_.flow.values[bench_.flow.find(declared.name)].maker;
    const std::string reason = concat("the output ", quoted_name(declared.name), " is declared ",
                                      printable(graph::type_text(declared)), ", but is ", to_string(shape));
    const std::string when = sizes.empty() ? "" : " when " + printable(join(sizes, ", ", [](const auto& size) {
                                                    return concat(size.first, " is ", size.second);
                                                  }));
    if (!graph::has_rank(declared, shape.size())) {
      const Id squeezing = first_to_change_rank(call.feeds, maker);
      return bench_.failed(
          {"size-dependent", bench_.place(squeezing == no_id ? maker : squeezing),
           concat(reason, when,
                  squeezing == no_id ? "" : concat(": ", bench_.described(squeezing), " gives another rank")),
           size_remedy},
          reason, call.feeds);
    }
    if (!graph::has_shape(declared, shape))
      return bench_.failed({"static-output-dim", declared.name, reason + when, graph::static_output_remedy}, reason,
                           call.feeds);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const std::string& symbol = (*declared.shape)[axis].symbol;
      if (inputs::size_of_symbol(symbol, sizes).value_or(shape[axis]) == shape[axis]) continue;
      const bool is_frozen = std::ranges::all_of(bench_.calls, [&](const SampleCall& other) {
        return other.outputs[declared.name].tensor().rank() > axis &&
               other.outputs[declared.name].tensor().shape()[axis] == shape[axis];
      });
      Finding finding{
          is_frozen ? "baked-dim" : "wrong-output-dim", bench_.place(maker), reason + when,
          is_frozen ? graph::baked_dim_remedy
                    : "give the output's axis a symbol of its own: engines may take equal symbols for equal sizes"};
      if (sizes.contains(symbol)) return bench_.failed(std::move(finding), reason, call.feeds);
      // Exporters write formulas as mere labels, such as "past + 1" for any number of new tokens.
      bench_.remarks.add_warning(std::move(finding));
    }
    return std::nullopt;
  }

  Bench& bench_;
  const std::vector<inputs::AxisTrial>& axes_;
};

}  // namespace onnxprobe::detail::audit
