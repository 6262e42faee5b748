#pragma once

// Finds the fewest passes of an engine's optimiser that must be switched off.

#include <algorithm>
#include <functional>
#include <onnxprobe/core/sort.hpp>
#include <onnxprobe/judge/subject.hpp>
#include <onnxprobe/trace/fewest.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe::detail::probes {

/// ONNX Runtime logs these rules under the name of their group, and switches each off under its own.
inline std::vector<std::string> rules_within(const std::string& pass) {
  if (!pass.ends_with("_RuleBasedTransformer")) return {};
  return {"CastChainElimination", "CastElimination",     "ClipQuantRewrite",   "ConvAddFusion",
          "ConvBNFusion",         "ConvMulFusion",       "DivMulFusion",       "EliminateDropout",
          "EliminateIdentity",    "EliminateSlice",      "ExpandElimination",  "FuseReluClip",
          "GemmSumFusion",        "GemmTransposeFusion", "LabelEncoderFusion", "MatMul_BatchNormalization_Fusion",
          "NoopElimination",      "NotWhereFusion",      "Pad_Fusion",         "PreShapeNodeElimination",
          "ReluQuantRewrite",     "UnsqueezeElimination"};
}

class PassSearch {
 public:
  using Names = std::vector<std::string>;

  /// `is_right` judges the outputs for `feeds`.
  PassSearch(judge::Subject& subject, const Runtime& engine, const Value& feeds,
             std::function<bool(const Value&)> is_right)
      : subject_(subject), engine_(engine), feeds_(feeds), is_right_(std::move(is_right)) {}

  /// Empty if the engine does not tell its passes, or none of them is to blame.
  Names fewest() {
    // Without one pass, another may take up the same nodes.
    constexpr int most_rounds = 4;
    if (!engine_.without_passes({}) || is_right_without({})) return {};
    Names off;
    for (int round = 0; round < most_rounds && off != heard_; ++round) {
      off = heard_;
      if (is_right_without(off)) return with_rules(needed(off));
    }
    return {};
  }

 private:
  bool is_right_without(const Names& off) {
    std::optional<Session> session;
    if (runtime::engine_failure([&] { session = subject_.load_on(*engine_.without_passes(off)); })) return false;
    for (const std::string& pass : session->passes()) {
      if (std::ranges::count(heard_, pass) == 0) heard_.push_back(pass);
    }
    // Without feeds only loading counts, and a model that has loaded refuses to run on none.
    const judge::Result result = subject_.run_in(*session, feeds_.is_none() ? Value::dict({}) : feeds_);
    if (feeds_.is_none()) return !result.failure || result.failure->code == "run_failed";
    return !result.failure && is_right_(result.outputs);
  }

  /// Those of `off` without which, and without the passes `beside`, all is right.
  Names needed(Names off, const Names& beside = {}) {
    // A group of rules names the fault least well, so it is the first to be spared.
    sort_by(off, [](const std::string& pass) { return !rules_within(pass).empty(); });
    const auto suffices = [&](Names fewer) {
      fewer.insert(fewer.end(), beside.begin(), beside.end());
      return !fewer.empty() && is_right_without(fewer);
    };
    return trace::fewest_needed(std::move(off), suffices);
  }

  Names with_rules(Names off) {
    for (const std::string& group : Names(off)) {
      Names others = off;
      std::erase(others, group);
      Names rules = rules_within(group);
      Names all = rules;
      all.insert(all.end(), others.begin(), others.end());
      if (rules.empty() || !is_right_without(all)) continue;
      off = needed(std::move(rules), others);
      off.insert(off.end(), others.begin(), others.end());
    }
    return off;
  }

  judge::Subject& subject_;
  const Runtime& engine_;
  const Value& feeds_;
  std::function<bool(const Value&)> is_right_;
  /// The passes that have changed the model in any trial.
  Names heard_;
};

/// Gives the finding `optimizer` the passes to switch off, if they can be found.
inline Finding with_guilty_passes(Finding finding, judge::Subject& subject, const Runtime& engine, const Value& feeds,
                                  std::function<bool(const Value&)> is_right) {
  const std::vector<std::string> passes = PassSearch(subject, engine, feeds, std::move(is_right)).fewest();
  if (passes.empty()) return finding;
  const std::string setting =
      concat(R"(("optimization.disable_specified_optimizers", ")", printable(join(passes, ";"), 400), "\")");
  append(finding.message, "; it is enough to switch off the ", passes.size() == 1 ? "pass " : "passes ",
         printable(join(passes, " and "), 400));
  finding.remedy = concat("in C++, options.AddConfigEntry", setting, "; in Python, options.add_session_config_entry",
                          setting, ". Or, since ", finding.remedy);
  return finding;
}

}  // namespace onnxprobe::detail::probes
