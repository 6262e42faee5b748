#pragma once

// What `repair` is given, and what it does.

#include <filesystem>
#include <functional>
#include <onnxprobe/compare/report.hpp>
#include <onnxprobe/compare/tolerance.hpp>
#include <onnxprobe/graph/finding.hpp>
#include <onnxprobe/graph/mapping/links.hpp>
#include <onnxprobe/graph/verdict.hpp>
#include <onnxprobe/inputs/choices.hpp>
#include <onnxprobe/runtime/runtime.hpp>
#include <optional>
#include <string>
#include <vector>

namespace onnxprobe {

/// One change to the model.
struct RepairEdit {
  /// "fault", "barrier", "float32", "restore", "declaration" or "training".
  std::string kind = {};
  /// The node, or the output, by its name in the model that was given.
  std::string node = {};
  std::string reason = {};
};

/// How a model fares on the engine.
struct RepairFigures {
  /// With gates, over all the calls. Otherwise in the call that is furthest off.
  Report outputs = {};
  /// Why it does not run; empty if it does.
  std::string error = {};
  /// Of its file and its external data.
  std::size_t bytes = 0;
  /// For one run of the first call, once the model is warm.
  double seconds = 0;
};

/// What `repair` has done.
struct RepairReport {
  /// The file that was written, read back and passed; empty if there is none.
  std::filesystem::path output = {};
  /// Those of that file. Without one, those that helped, but not enough.
  std::vector<RepairEdit> edits = {};
  RepairFigures before = {};
  /// Absent if no file was written.
  std::optional<RepairFigures> after = {};
  std::size_t calls = 0;
  /// Variations of the calls that had no part in the search, and what the file makes of them.
  std::size_t unseen_calls = 0;
  Report unseen = {};
  /// Each kind of edit that was looked for, and what came of it.
  std::vector<std::string> tried = {};
  std::vector<Finding> findings = {};
  std::vector<Finding> warnings = {};
  RuntimeInfo engine = {};
  /// As in the options.
  bool strict = false;

  [[nodiscard]] Verdict verdict() const {
    const bool is_open = detail::graph::first_undecided(warnings) != nullptr;
    return detail::graph::verdict_of(*this, !output.empty() ? Verdict::match
                                            : is_open       ? Verdict::inconclusive
                                                            : Verdict::different);
  }

  /// Whether the verdict is `match`.
  [[nodiscard]] bool match() const { return verdict() == Verdict::match; }
  explicit operator bool() const { return match(); }
};

/// What `repair` holds the model to.
struct RepairOptions {
  /// A model that is right. Without one, the model is held to itself, unoptimised and in float32, and is audited.
  std::filesystem::path reference = {};
  /// Gates hold over all the calls together. Without a tolerance or a gate, the rounding floor judges.
  Tolerance tolerance = {};
  /// Paths are the names of the model's outputs.
  CompareOptions compare = {};
  MapOptions map = {};
  /// As in LocateOptions.
  bool auto_tolerance = false;
  /// Used if there are no calls.
  GenerateOptions generate = {};
  /// Runs the reference and the experiments. By default that is the model's runtime, unoptimised.
  std::optional<Runtime> reference_runtime = {};
  /// The bytes that intermediate tensors may take; the rest wait in an unnamed temporary file.
  std::size_t memory = std::size_t{2} << 30U;
  /// A warning counts as a finding, so that no file is written.
  bool strict = false;
  std::function<void(const std::string&)> on_progress = {};
};

}  // namespace onnxprobe
