#pragma once

#include <chrono>
#include <filesystem>
#include <onnxprobe/eval/command.hpp>
#include <onnxprobe/eval/reference.hpp>
#include <onnxprobe/eval/select.hpp>
#include <string>
#include <vector>

namespace onnxprobe::eval {

struct PyTorchOptions {
  /// The interpreter. By default the environment variable ONNXPROBE_PYTHON, or else `python3`.
  std::string python = {};
  /// By default export_driver.py, in the share/onnxprobe of the running program or of these headers.
  std::filesystem::path driver = {};
  CommandOptions command = {};
};

namespace detail {

inline std::filesystem::path installed_driver() {
  const std::filesystem::path program = executable_path().parent_path();
  const std::filesystem::path headers = std::filesystem::path(__FILE__).parent_path() / "../../..";
  for (const auto& folder : {program / "share/onnxprobe", program / "../share/onnxprobe", headers / "share/onnxprobe",
                             headers / "examples/python"}) {
    if (file_exists(folder / "export_driver.py")) return folder / "export_driver.py";
  }
  return program / "../share/onnxprobe/export_driver.py";
}

inline std::shared_ptr<Driver> pytorch_driver(const PyTorchOptions& options) {
  std::string python = options.python.empty() ? environment_variable("ONNXPROBE_PYTHON").value_or("") : options.python;
  if (python.empty()) python = "python3";
  const std::filesystem::path script = options.driver.empty() ? installed_driver() : options.driver;
  // -B, for the driver's folder is not ours to write in.
  return std::make_shared<Driver>(
      std::vector<std::string>{python, "-B", std::filesystem::absolute(script).string()}, options.command,
      detail::file_exists(script)
          ? "run `pip install torch onnxscript`, or name another interpreter with --python or ONNXPROBE_PYTHON"
          : "name export_driver.py with --driver or PyTorchOptions::driver");
}

}  // namespace detail

/// Built-in exporters by name: `reference`, `export-strict`, `export-nostrict`, `export-nostrict-decall`,
/// `torchscript-trace` and `torchscript-script`; `pytorch` stands for the last five, which share one Python process.
/// @throws Error, which suggests the nearest name, for any other.
inline std::vector<Exporter> find_exporters(const std::vector<std::string>& names, const PyTorchOptions& options = {}) {
  const std::vector<std::string> pytorch{"export-strict", "export-nostrict", "export-nostrict-decall",
                                         "torchscript-trace", "torchscript-script"};
  std::vector<std::string> known = pytorch;
  known.insert(known.end(), {"reference", "pytorch"});
  const std::shared_ptr<detail::Driver> driver = detail::pytorch_driver(options);
  std::vector<Exporter> exporters;
  for (const std::string& item : detail::split_names(names)) {
    if (std::find(known.begin(), known.end(), item) == known.end()) detail::refuse_name("exporter", item, known);
    for (const std::string& name : item == "pytorch" ? pytorch : std::vector{item}) {
      if (std::ranges::find(exporters, name, &Exporter::name) != exporters.end()) continue;
      exporters.push_back(name == "reference" ? reference_exporter() : detail::exporter_of(driver, name));
    }
  }
  return exporters;
}

}  // namespace onnxprobe::eval
