#pragma once

#include <filesystem>
#include <functional>
#include <onnxprobe/compare/tolerance.hpp>
#include <onnxprobe/graph/mapping/links.hpp>
#include <onnxprobe/runtime/runtime.hpp>
#include <optional>
#include <string>

namespace onnxprobe {

struct LocateOptions {
  /// For the outputs. Dtypes are never checked, since one model may be the other in another precision.
  Tolerance tolerance = {};
  /// Paths are the names of the candidate's outputs.
  CompareOptions compare = {};
  /// Rules for the candidate's inputs and outputs. An output's path is the name of the reference's.
  MapOptions map = {};
  /// Runs the reference, if the candidate's runtime should not.
  std::optional<Runtime> reference_runtime = {};
  /// The bytes that intermediate tensors may take; the rest wait in an unnamed temporary file.
  std::size_t memory = std::size_t{2} << 30U;
  /// Where to write a reproducer, if the models differ: a new or empty folder, or that of an earlier reproducer.
  std::filesystem::path reproducer = {};
  /// Told what is going on, many times a second.
  std::function<void(const std::string&)> on_progress = {};
};

}  // namespace onnxprobe
