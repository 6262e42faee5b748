#pragma once

// The words of the findings and warnings that experiments establish.

#include <onnxprobe/compare/report_text.hpp>
#include <onnxprobe/graph/finding.hpp>
#include <onnxprobe/trace/float16.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::judge {

inline Finding random_finding(const std::string& label, const std::vector<Finding>& lint_warnings) {
  Finding finding{"random",
                  {},
                  concat("two runs of ", label, " give different outputs"),
                  "run it on one thread, and look for a custom operator or a subgraph that keeps state"};
  if (lint_warnings.empty()) return finding;
  const Finding& seen = lint_warnings.front();
  return {seen.code, seen.place, concat(finding.message, ": ", seen.message), seen.remedy};
}

/// `training` is lint's warning.
inline Finding lucky_match_finding(const std::string& label, Finding training) {
  append(training.message, "; ", label, " matches only since this engine's optimiser removes that");
  return training;
}

inline Finding recorded_training_finding(const std::string& label, const std::vector<std::string>& modules) {
  std::vector<std::string> names;
  names.reserve(modules.size());
  for (const std::string& module : modules) names.push_back(quoted_name(module));
  return {"training-mode", modules.front(),
          concat(label, " was recorded while ", first_few(names, ", "), " was in training mode"),
          "call eval() on the module, and record again"};
}

/// `symptom` is what goes wrong at the engine's own level, and `cure` what happens at `level`.
inline Finding optimizer_finding(const std::string& symptom, const char* cure, const std::string& level,
                                 std::string place = {}) {
  return {"optimizer", std::move(place),
          concat(symptom, ", but ", cure, " at the optimisation level ", printable(level)),
          concat("the engine's optimiser is at fault: use that level (--optimize ", printable(level),
                 "), or let `repair` write a model that is right at any level")};
}

inline Finding swapped_finding(const std::string& label, const std::string& first, const std::string& second) {
  return {
      "swapped-inputs", first,
      concat(label, " matches when the inputs ", quoted_name(first), " and ", quoted_name(second), " are exchanged"),
      "export again with input_names in the order of forward()'s parameters, or feed the two crosswise with --map"};
}

inline Finding batch_finding(const std::string& label, std::int64_t row, const graph::Site& node, bool is_dynamic) {
  std::string message = concat("row ", row, " of ", label, " matches when it runs alone, but not among the others");
  if (node) {
    append(message, is_dynamic ? ": " : ": the rows first affect one another at ", graph::describe_node(node),
           is_dynamic ? " takes one scale for the whole batch" : "");
  }
  return {"batch-dependent", graph::place_of(node), std::move(message),
          is_dynamic ? "that is how dynamic quantisation works: run one row at a time, or quantise statically"
                     : "look for a reduction, a normalisation or a reshape that reaches across the first axis"};
}

inline Finding tie_finding(const std::string& label, const graph::Site& node, bool is_shown) {
  return {"tie", graph::place_of(node),
          concat("in ", label, ", the choice that ", graph::describe_node(node),
                 " makes flips within rounding, or among equal values, which ", is_shown ? "explains" : "may explain",
                 " the difference"),
          concat(is_shown ? "both results are valid" : "that is not shown",
                 ": compare what comes before the choice, or use inputs without ties")};
}

inline Finding flipped_codes_warning(const std::string& label, bool is_shown) {
  return {.code = "tie",
          .message = concat("in ", label, ", rounding flips some of the quantisers' codes, which ",
                            is_shown ? "explains the difference: the unoptimised model gives the recorded outputs"
                                     : "may explain the difference"),
          .remedy = is_shown ? "both results are valid"
                             : "give a gate, such as --min-snr 20; `locate` and `precision` against the float model "
                               "say whether it is healthy",
          .undecided = !is_shown};
}

inline Finding widespread_tie_warning(const std::string& label, const graph::Site& node) {
  return {"tie", graph::place_of(node),
          concat("in ", label, ", most of the choices that ", graph::describe_node(node),
                 " leads to are ties, so that nearly any result would pass"),
          "see why its scores are equal, as they are when weights are lost; `locate` compares them with a reference's"};
}

inline Finding stray_cast_finding(const std::string& label, const graph::Site& node, std::size_t count) {
  return {"stray-cast", graph::place_of(node),
          concat(graph::describe_node(node), count > 1 ? concat(", like ", count - 1, " more,") : "",
                 " rounds to 16 bits a tensor that is only cast back. Without that, ", label, " is right"),
          "remove the Cast, and the one that undoes it"};
}

inline Finding quantized_warning(const std::string& label) {
  return {
      "quantized",
      {},
      concat("the model is quantised, which moves the outputs of ", label, " further than rounding does"),
      "give a gate, such as --min-snr 20; `locate` and `precision` against the float model say whether it is healthy"};
}

inline Finding rounding_finding(const std::string& label, const LeafReport& leaf) {
  return {"ill-conditioned", place_text(leaf.path),
          concat("rounding alone moves ", place_text(leaf.path), " by ", number_text(leaf.floor->rms, 2),
                 " on average in ", label, ", and its error is ", number_text(leaf.floor->multiple, 2),
                 " times that: the tolerance is tighter than this model can meet"),
          "give no tolerance, or the one that the report gives, or compute the sensitive steps in higher precision"};
}

inline Finding ill_conditioned_warning(const std::string& label, const LeafReport& leaf, double share) {
  return {"ill-conditioned", place_text(leaf.path),
          concat("rounding alone moves ", place_text(leaf.path), " by ", compare::multiple_text(100 * share),
                 "% of its size in ", label,
                 leaf.floor->is_too_large
                     ? concat(", so an error of ", number_text(leaf.max_abs, 3), " may be rounding or a fault")
                     : ", so a fault of several times that could hide"),
          "check the tensors before the sensitive step too, or compute that step in higher precision"};
}

inline Finding overflow_finding(const std::string& label, const std::vector<trace::Overflow>& overflows,
                                bool is_hidden) {
  const std::string list = join(overflows, "; ", [&](const trace::Overflow& overflow) {
    return concat(graph::describe_node(overflow.site), " reaches ", number_text(overflow.extreme, 3));
  });
  return {
      "float16-overflow", graph::place_of(overflows.front().site),
      concat("float16 ends at 65504, but in ", label, ' ', list,
             is_hidden ? ". This engine hides that by computing in float32; the outputs shown are those of true float16"
                       : ""),
      "`repair` computes these nodes and their readers in float32; or scale their inputs down"};
}

inline Finding float16_sum_warning(const std::string& label, const std::vector<trace::LossySum>& sums) {
  std::vector<std::string> texts;
  texts.reserve(sums.size());
  for (const trace::LossySum& sum : sums) {
    texts.push_back(
        concat(graph::describe_node(sum.site), " would ",
               is_infinite(sum.error) ? "overflow" : concat("lose ", compare::multiple_text(100 * sum.error), '%'),
               " in a sum of ", sum.terms, " terms"));
  }
  return {"float16-sum", graph::place_of(sums.front().site),
          concat("on an engine that adds in float16, as WebGPU does, in ", label, ' ', first_few(texts)),
          "if the model is for such an engine, run `repair` there, which computes those nodes in float32"};
}

/// For a "crash" or a "timeout". `subject` is a call's label, or a node.
inline Finding fatal_finding(const std::string& subject, const ErrorInfo& failure, std::string place = {}) {
  const char* remedy =
      !place.empty()
          ? "see whether its inputs are valid; if so, --repro writes a small model for the engine's maintainers"
      : failure.code == "crash"
          ? "`locate` with the model as its own reference names the node"
          : "raise --timeout if it is merely slow; `locate` with the model as its own reference names the node";
  return {failure.code, std::move(place), concat("on ", subject, ", ", printable(failure.cause, 500)), remedy};
}

inline Finding fallback_finding(const RuntimeInfo& engine, const Placement& placement) {
  std::vector<std::string> names;
  names.reserve(placement.cpu_nodes.size());
  for (const std::string& node : placement.cpu_nodes) names.push_back(quoted_name(node));
  const std::string provider = concat("the provider ", printable(engine.provider));
  if (placement.provider_node_count == 0) {
    return {"provider-fallback", placement.cpu_nodes.front(),
            concat(provider, " ran no node: the CPU ran all ", names.size()),
            "the result says nothing of that provider: see that its libraries load, and that it supports the model's "
            "operators"};
  }
  return {"provider-fallback", placement.cpu_nodes.front(),
          concat(provider, " left ", counted(names.size(), "node"), " to the CPU: ", first_few(names, ", ")),
          "that is usual for arithmetic on shapes; other nodes cost time, and are untested on the provider"};
}

inline Finding tf32_warning(const std::string& label, const RuntimeInfo& engine) {
  return {"tf32",
          {},
          concat(to_string(engine), " may multiply float32 in TF32, which rounds to 10 bits; the error in ", label,
                 " is small enough to come from that"),
          "run it again with --engine-option use_tf32=0 for cuda, or with NVIDIA_TF32_OVERRIDE=0 for any provider"};
}

inline Finding engine_finding(const std::string& label, const RuntimeInfo& engine, const RuntimeInfo& reference) {
  return {
      "engine-differs",
      {},
      concat(label, " differs beyond rounding with ", to_string(engine), ", but is right with ", to_string(reference)),
      "`locate` with the model as its own reference, and the same engine, names the nodes"};
}

/// Without a recording, nothing says which of the two is right.
inline Finding engines_disagree_finding(const std::string& label, const RuntimeInfo& engine,
                                        const RuntimeInfo& reference) {
  return {"engine-differs",
          {},
          concat(to_string(engine), " and ", to_string(reference), " differ beyond rounding on ", label),
          "to see which is wrong, `check` each against a recording, or name a third engine"};
}

inline Finding unknown_operator_warning(const graph::Site& node) {
  return {"not-examined", graph::place_of(node),
          concat("nothing is known of how ", graph::describe_node(node),
                 " rounds, so a small error after it may be rounding or a fault"),
          "give a tolerance for the outputs that depend on it"};
}

inline Finding untraced_warning(const trace::NodeFailure& failure, const char* consequence) {
  return {"not-examined", graph::place_of(failure.site),
          concat(graph::describe_node(failure.site), " cannot be run step by step, so ", consequence, ": ",
                 printable(failure.cause, 160)),
          "give a tolerance for the outputs that depend on it, and look at them by other means"};
}

}  // namespace onnxprobe::detail::judge
