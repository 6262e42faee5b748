#pragma once

#include <filesystem>
#include <onnxprobe/eval/command.hpp>
#include <string>
#include <vector>

namespace onnxprobe::eval {

struct PyTorchOptions {
  /// The interpreter. By default the environment variable ONNXPROBE_PYTHON, or else `python3`.
  std::string python = {};
  /// A script that calls `onnxprobe.export_driver.serve` with modules of your own. By default that function serves the
  /// built-in cases, and the package is found as for `Worker::in_python`.
  std::filesystem::path driver = {};
  CommandOptions command = {};
};

/// Built-in exporters by name: `reference`, `export-strict`, `export-nostrict`, `export-nostrict-decall`,
/// `torchscript-trace` and `torchscript-script`; `pytorch` stands for the last five, which share one Python process.
/// @throws Error, which suggests the nearest name, for any other.
std::vector<Exporter> find_exporters(const std::vector<std::string>& names, const PyTorchOptions& options = {});

}  // namespace onnxprobe::eval

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/eval/pytorch_impl.hpp>
#endif
