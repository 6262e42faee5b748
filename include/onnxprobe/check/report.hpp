#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <onnxprobe/compare/report.hpp>
#include <onnxprobe/compare/tolerance.hpp>
#include <onnxprobe/core/value.hpp>
#include <onnxprobe/graph/finding.hpp>
#include <onnxprobe/graph/mapping/links.hpp>
#include <onnxprobe/graph/verdict.hpp>
#include <onnxprobe/runtime/runtime.hpp>
#include <optional>
#include <string>
#include <vector>

namespace onnxprobe {

/// What became of one recording.
struct CallReport {
  std::string name = {};
  /// Why the call did not run. The report is then empty.
  std::optional<ErrorInfo> error = {};
  /// The recorded outputs, under their own paths, against the model's.
  Report report = {};
  Mapping inputs = {};
  Mapping outputs = {};
  /// Its outputs differ, but by what may be rounding or a tie. Or it threw when it was recorded but runs now, and its
  /// report is empty. A warning says why that is open.
  bool undecided = false;
  /// The code of the finding that an experiment on this call has given; empty if none has.
  std::string finding = {};

  [[nodiscard]] Verdict verdict() const {
    const bool has_nothing_to_compare = undecided && report.leaves.empty();
    if (error || !(report.match() || has_nothing_to_compare)) return Verdict::different;
    return undecided ? Verdict::inconclusive : Verdict::match;
  }

  [[nodiscard]] bool match() const { return verdict() == Verdict::match; }
};

/// How to go on from a difference whose cause is not known.
struct Lead {
  /// What the errors look like, and what usually makes such errors.
  std::string pattern = {};
  /// The command that finds the node, for a shell. Words in capitals stand for files that `check` does not know.
  std::string command = {};
};

/// The range in which a figure lies with 95% confidence, if the calls are a random sample of the model's use.
struct Interval {
  double low = 0;
  double high = 0;
};

/// One call's figures for one output.
struct PooledCall {
  /// A position in the report's calls.
  std::size_t call = 0;
  Quality quality = {};
};

/// One output's figures over all calls together.
struct PooledOutput {
  Path path = {};
  /// Without a gate, it fails only if it is no nearer than zeros would be.
  bool gated = false;
  std::size_t calls = 0;
  std::int64_t rows = 0;
  Quality quality = {};
  /// Absent with fewer than three calls. The worst row's cosine is no mean, and has none.
  std::optional<Interval> snr_db_interval = {};
  std::optional<Interval> top1_interval = {};
  std::optional<Interval> kl_interval = {};
  /// Up to five, the worst first.
  std::vector<PooledCall> worst = {};

  [[nodiscard]] bool match() const { return quality.gate_failure.empty(); }
};

/// What became of each call, and why.
struct CheckReport {
  std::vector<CallReport> calls = {};
  std::vector<Finding> findings = {};
  /// The names left a cache's order open, and the outputs showed it to be the other one. See MapOptions.
  bool other_input_order = false;
  bool other_output_order = false;
  /// What deserves a look, or leaves the verdict open.
  std::vector<Finding> warnings = {};
  RuntimeInfo engine = {};
  /// Set it to count a warning as a finding.
  bool strict = false;
  /// For calls that differ with no finding to explain it.
  std::optional<Lead> lead = {};
  /// With `CheckOptions::pool`: the outputs that fail, then those with a gate, then the rest.
  std::vector<PooledOutput> pooled = {};

  [[nodiscard]] Verdict verdict() const {
    bool differs = false;
    for (const CallReport& call : calls) differs = differs || call.verdict() == Verdict::different;
    for (const PooledOutput& output : pooled) differs = differs || !output.match();
    return detail::graph::verdict_of(*this, differs         ? Verdict::different
                                            : calls.empty() ? Verdict::inconclusive
                                                            : Verdict::match);
  }

  /// Whether the verdict is `match`.
  [[nodiscard]] bool match() const { return verdict() == Verdict::match; }
  explicit operator bool() const { return match(); }
};

/// How `check` feeds the model and judges its outputs.
struct CheckOptions {
  Tolerance tolerance = {};
  /// A pattern in `per_leaf` may also be the exact name of one of the model's outputs.
  CompareOptions compare = {};
  /// For inputs and outputs alike.
  MapOptions map = {};
  /// Report an opset above this, even if the runtime supports it.
  std::optional<std::int64_t> max_opset = {};
  /// Told what is about to happen, such as "call 3 of 40".
  std::function<void(const std::string&)> on_progress = {};
  /// Called after each call that was compared, with two trees in which the paths of its report lead to what was
  /// compared.
  std::function<void(const CallReport&, const Value& expected, const Value& actual)> on_call = {};
  /// An output that is given no tolerance and no gate passes when rounding explains its error. If no output is given
  /// any, that is so without this.
  bool auto_tolerance = false;
  /// An engine that is trusted. Experiments, such as measuring the rounding floor, run on it if it loads the model.
  std::optional<Runtime> reference_runtime = {};
  /// Gives the tree of callN.steps.onnx for the call at this position, or None. PyTorch's operators in it show a
  /// branch.
  std::function<Value(std::size_t)> load_steps = {};
  /// The bytes that intermediate tensors may take; the rest wait in an unnamed temporary file.
  std::size_t memory = std::size_t{2} << 30U;
  /// Told what is known so far, as work goes on. The verdict is `different` once that is certain, and `inconclusive`
  /// until then.
  std::function<void(Verdict, const std::string&)> on_interim = {};
  /// Gates hold over all calls together. A call then fails only by what is no gate, such as a NaN or another shape.
  bool pool = false;
};

}  // namespace onnxprobe
