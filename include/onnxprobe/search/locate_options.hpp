#pragma once

#include <filesystem>
#include <functional>
#include <onnxprobe/compare/tolerance.hpp>
#include <onnxprobe/graph/mapping/links.hpp>
#include <onnxprobe/graph/verdict.hpp>
#include <onnxprobe/runtime/runtime.hpp>
#include <optional>
#include <string>

namespace onnxprobe {

/// How `locate` feeds the models, judges their outputs, and what it writes.
struct LocateOptions {
  /// For the outputs. Dtypes are never checked, since one model may be the other in another precision.
  Tolerance tolerance = {};
  /// Paths are the names of the candidate's outputs.
  CompareOptions compare = {};
  /// Rules for the inputs of both models, and for the candidate's outputs, whose paths are the names of the
  /// reference's.
  MapOptions map = {};
  /// Runs the reference. By default that is the candidate's runtime, unoptimised. If it is another engine, and the
  /// candidate is right on it, the two engines are compared node by node.
  std::optional<Runtime> reference_runtime = {};
  /// The bytes that intermediate tensors may take; the rest wait in an unnamed temporary file.
  std::size_t memory = std::size_t{2} << 30U;
  /// Where to write a reproducer, if the models differ: a new or empty folder, or that of an earlier reproducer.
  std::filesystem::path reproducer = {};
  /// Told what is going on, many times a second.
  std::function<void(const std::string&)> on_progress = {};
  /// An output that is given no tolerance and no gate passes when rounding explains its error. If no output is given
  /// any, that is so without this.
  bool auto_tolerance = false;
  /// For `locate_by_activations`: the tree of callN.steps.onnx, which the Python recorder writes beside the
  /// activations.
  Value steps = {};
  /// Told what is known so far, as work goes on. The verdict is `different` once that is certain, and `inconclusive`
  /// until then.
  std::function<void(Verdict, const std::string&)> on_interim = {};
};

}  // namespace onnxprobe
