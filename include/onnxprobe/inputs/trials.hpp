#pragma once

// Tries sizes on a model, within the limits of time and memory, and keeps the calls that run.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <onnxprobe/core/lists.hpp>
#include <onnxprobe/inputs/overrides.hpp>
#include <onnxprobe/inputs/samples.hpp>
#include <onnxprobe/inputs/values.hpp>
#include <onnxprobe/runtime/time_limit.hpp>
#include <onnxprobe/trace/bodies.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe::detail::inputs {

/// Attention holds a score for each pair of tokens. This is room for 16 heads in float32.
inline constexpr double bytes_for_a_pair = 64;

class Trials {
 public:
  Trials(const LoadedModel& model, const Plan& roles, const GenerateOptions& given)
      : plan(roles), options(checked_overrides(roles, given)), model_(model) {}

  /// `choice` has a size for each group. A group with an axis that the user has given sizes takes those.
  [[nodiscard]] Sizes sizes_of(const std::vector<AxisTrial>& tied, const std::vector<std::int64_t>& choice,
                               std::size_t call = 0) const {
    Sizes sizes;
    for (std::size_t i = 0; i < tied.size(); ++i) {
      const auto given = [&](const Axis& axis, std::int64_t otherwise) {
        const auto found = options.dims.find(axis.name);
        return found == options.dims.end() ? otherwise : found->second[call % found->second.size()];
      };
      std::int64_t shared = choice[i];
      for (const Axis& axis : tied[i].axes) shared = given(axis, shared);
      for (const Axis& axis : tied[i].axes) sizes[axis.name] = given(axis, shared);
    }
    return sizes;
  }

  /// The most tokens or pixels that a row of one input has.
  [[nodiscard]] double positions(const Sizes& sizes) const {
    double most = 1;
    for (const Input& input : plan.inputs) {
      double count = 1;
      for (const Dim& dim : input.dims)
        count *= dim.is_fixed() || dim == plan.batch ? 1 : static_cast<double>(dim.size(sizes));
      if (input.role != Role::mask) most = std::max(most, count);
    }
    return most;
  }

  [[nodiscard]] bool takes_tokens() const {
    return std::ranges::any_of(plan.inputs, [](const Input& input) {
      return input.dims.size() > 1 && (input.role == Role::index || input.role == Role::cache);
    });
  }

  /// Sizes that the user gives are not held to this.
  [[nodiscard]] bool is_too_large(const Sizes& sizes) const {
    // More elements than this in one input would make a trial slow, unless nearly all are due to its fixed sizes.
    constexpr double most_elements = 0x1p23;
    constexpr double few = 64;
    return std::ranges::any_of(plan.inputs, [&](const Input& input) {
      double free = 1;
      double all = 1;
      for (const Dim& dim : input.dims) {
        all *= static_cast<double>(dim.size(sizes));
        if (!dim.is_fixed() && !options.dims.contains(dim.terms[0])) free *= static_cast<double>(dim.size(sizes));
      }
      const bool has_many_pairs = input.role == Role::index && input.dims.size() > 1 &&
                                  free * positions(sizes) * bytes_for_a_pair > static_cast<double>(options.memory) / 2;
      return (free > few && (all > most_elements || has_many_pairs)) ||
             (free > 1 && bytes_of(input, sizes) > static_cast<double>(options.memory));
    });
  }

  static double bytes_of(const Input& input, const Sizes& sizes) {
    double bytes = facts(input.dtype()).bits / 8.0;
    for (const Dim& dim : input.dims) bytes *= static_cast<double>(dim.size(sizes));
    return bytes;
  }

  /// Adds the call if it runs. @return Why it does not.
  std::optional<AxisTrial::Refusal> attempt(const Sizes& wanted, double highest_code = 0) {
    const Sizes sizes = as_runtimes_feed(wanted);
    if (options.on_progress)
      options.on_progress("trying " +
                          join(sizes, ", ", [](const auto& size) { return concat(size.first, ' ', size.second); }));
    SampleCall call{concat("call", samples.calls.size()),
                    ValueMaker(plan, options, caution, highest_code).feeds(sizes, samples.calls.size()),
                    {}};
    const runtime::TimeLimit limit(time_limit());
    const runtime::Stopwatch watch;
    if (const auto failure = runtime::engine_failure([&] { call.outputs = model_.session.run(call.feeds).clone(); }))
      return AxisTrial::Refusal{0, *failure, call.feeds};
    if (!first_run_) first_run_ = watch.elapsed();
    if (const graph::Site pad = short_reflection(call.feeds))
      return AxisTrial::Refusal{
          0, {.place = pad.node->name(), .cause = "it has fewer elements than it mirrors"}, call.feeds};
    samples.calls.push_back(std::move(call));
    return std::nullopt;
  }

  /// Whether a size is beyond an operator, or beyond the engine's kernel for it.
  [[nodiscard]] bool is_limit_of_operator(const ErrorInfo& refusal) const {
    return refusal.code.empty() || plan.outline.is_attention(refusal.place);
  }

  static bool is_too_slow(const ErrorInfo& refusal) { return is_among(refusal.code, {"timeout", "trial_timeout"}); }

  /// Until a call has run, only the time of loading tells how large the model is.
  [[nodiscard]] runtime::Seconds time_limit() const {
    constexpr runtime::Seconds unknown_run{0.25};
    return runtime::TimeLimit::after(model_.load_time + first_run_.value_or(unknown_run));
  }

  /// Shows `visit` the inputs of each node of a kind, in a call that runs.
  void look_within(const Value& feeds, bool (*is_wanted)(const onnx::NodeProto&),
                   const std::function<void(const graph::Node&, const trace::InputAt&)>& visit) const {
    if (std::ranges::none_of(plan.outline.graph.nodes, [&](const graph::Node& node) { return is_wanted(*node.proto); }))
      return;
    const auto executor = trace::unfolded(model_.executor(), {feeds}).executor;
    const graph::Graph& graph = executor->graph;
    trace::Values known = trace::values_in(trace::trace_of(graph, feeds));
    Ids nodes = executor->steps_for(graph.outputs());
    std::erase_if(nodes, [&](Id node) { return !is_wanted(*graph.nodes[node].proto); });
    Ids wanted;
    for (const Id node : nodes) {
      for (const Id id : executor->reads(node))
        graph::add_id(wanted, executor->value_in(known, id).is_none() ? id : no_id);
    }
    runtime::engine_failure([&] {
      if (!wanted.empty()) known.merge(executor->part(wanted, known, {graph::Sizes::open}).run(known));
    });
    for (const Id node : nodes) visit(graph.nodes[node], executor->inputs_of(*graph.nodes[node].proto, known));
  }

  const Plan& plan;
  const GenerateOptions options;
  Caution caution = Caution::none;
  Samples samples;
  /// Those of the first call.
  Sizes first_sizes;

 private:
  /// With a cache, a merged decoder gets one token, and an attention that takes lengths gets one row.
  [[nodiscard]] Sizes as_runtimes_feed(Sizes sizes) const {
    const Input* cache = plan.cache();
    if (cache == nullptr || cache->dims[cache->token_axis].size(sizes) == 0) return sizes;
    const Dim* single = plan.is_merged() ? plan.token_dim() : plan.takes_lengths && plan.batch ? &*plan.batch : nullptr;
    if (single != nullptr && sizes.contains(single->terms[0]) && !options.dims.contains(single->terms[0]))
      sizes[single->terms[0]] = 1;
    return sizes;
  }

  [[nodiscard]] graph::Site short_reflection(const Value& feeds) const {
    graph::Site found;
    look_within(feeds, trace::reflects, [&](const graph::Node& pad, const trace::InputAt& input) {
      if (!found && trace::reflects_too_far(*pad.proto, input)) found = pad.site;
    });
    return found;
  }

  const LoadedModel& model_;
  std::optional<runtime::Seconds> first_run_;
};

[[noreturn]] inline void refuse_inputs(const Plan& plan, const std::optional<AxisTrial::Refusal>& refusal) {
  const char* remedy =
      "give the sizes with --dim NAME=SIZE, the values with --range NAME=LOW:HIGH or --value NAME=FILE, or real calls";
  if (!refusal) fail("no_valid_input", "the inputs would be too large at any size", remedy);
  const ErrorInfo& error = refusal->error;
  std::vector<std::string> names = plan.outline.inputs_before(error.place);
  std::erase_if(names, [&](const std::string& name) { return refusal->feeds.find(name) == nullptr; });
  if (names.empty()) {
    for (const Input& input : plan.inputs) names.push_back(input.info.name);
  }
  for (std::string& name : names) name = concat(quoted_name(name), " as ", describe(refusal->feeds[name]));
  throw Error({.code = "no_valid_input",
               .place = error.place,
               .cause = concat("no generated call runs. ",
                               error.place.empty() ? "The model" : "The node " + quoted_name(error.place), " fails on ",
                               first_few(names, ", "), ": ", printable(error.cause, 400)),
               .remedy = remedy});
}

}  // namespace onnxprobe::detail::inputs
