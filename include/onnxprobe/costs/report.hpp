#pragma once

// What `precision` is given, and what it finds.

#include <functional>
#include <onnxprobe/compare/report.hpp>
#include <onnxprobe/compare/tolerance.hpp>
#include <onnxprobe/graph/finding.hpp>
#include <onnxprobe/graph/mapping/links.hpp>
#include <onnxprobe/graph/verdict.hpp>
#include <onnxprobe/runtime/runtime.hpp>
#include <optional>
#include <string>
#include <vector>

namespace onnxprobe {

/// A node of the reference that the candidate computes in integers or in float16.
struct PrecisionUnit {
  /// The reference's node. If the candidate has fused several, this is the first that has a weight.
  std::string name = {};
  std::string op = {};
  /// The most nodes on a way to it from an input.
  std::size_t depth = 0;
  /// Its own result on the reference's inputs, against the reference's.
  double snr_db = 0;
  double row_cosine = 1;
  /// Its weights against the reference's; absent if it has none.
  std::optional<double> weight_snr_db = {};
  /// The largest share of values that one of its static quantisers clips.
  std::optional<double> saturation = {};
  /// For float16: 65504 over the largest size of its result. Below 1, it overflows.
  std::optional<double> headroom = {};
  /// The share of the outputs' loss that goes when the reference's version runs in its place; absent if that was not
  /// measured. Units that were tried only together share their group's equally.
  std::optional<double> cost = {};
  std::size_t group_size = 1;
};

/// The loss that is left with some nodes restored.
struct PrecisionStep {
  std::size_t kept = 0;
  double loss = 0;
};

/// What `precision` finds.
struct PrecisionReport {
  /// A leaf for each output, with its `quality` over all the calls.
  Report outputs = {};
  /// The costliest first. Empty if gates pass and no list is asked for.
  std::vector<PrecisionUnit> units = {};
  /// The names of the reference's nodes that are best left in full precision, and the outputs with those restored.
  std::vector<std::string> keep = {};
  Report restored_outputs = {};
  /// What the search made as small as it could: "kl" for logits or under such a gate, else "noise", which is the power
  /// of the errors over that of the outputs. With gates, the loss is a multiple of what they allow.
  std::string objective = {};
  std::vector<PrecisionStep> steps = {};
  std::vector<Finding> findings = {};
  std::vector<Finding> warnings = {};
  /// What limits the result, such as gates that no list meets.
  std::vector<std::string> notes = {};
  RuntimeInfo engine = {};
  /// Whether any gate or tolerance was given.
  bool gated = false;
  /// Set it to count a warning as a finding.
  bool strict = false;

  /// Of the candidate as it is.
  [[nodiscard]] Verdict verdict() const {
    return detail::graph::verdict_of(*this, outputs.match() ? Verdict::match : Verdict::different);
  }

  /// Whether the verdict is `match`.
  [[nodiscard]] bool match() const { return verdict() == Verdict::match; }
  explicit operator bool() const { return match(); }
};

/// What `precision` holds the candidate to, and what it searches for.
struct PrecisionOptions {
  /// Its gates hold over all the calls together. An output without a gate or a tolerance passes if it is finite, and
  /// nearer to the reference than zeros would be.
  Tolerance tolerance = {};
  /// Paths are the names of the candidate's outputs.
  CompareOptions compare = {};
  MapOptions map = {};
  /// How many nodes to name. With gates that fail, the list ends as soon as it meets them, and has no limit by default.
  /// Without it, costs are measured only if something fails; 0 asks for them alone.
  std::optional<std::size_t> keep = {};
  /// Runs the reference and the experiments. By default that is the candidate's runtime, unoptimised.
  std::optional<Runtime> reference_runtime = {};
  /// The bytes that intermediate tensors may take; the rest wait in an unnamed temporary file.
  std::size_t memory = std::size_t{2} << 30U;
  std::function<void(const std::string&)> on_progress = {};
  /// Told what is known so far, as work goes on. The verdict is `different` once that is certain, and `inconclusive`
  /// until then.
  std::function<void(Verdict, const std::string&)> on_interim = {};
};

}  // namespace onnxprobe
