#pragma once

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <memory>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/eval/command.hpp>
#include <onnxprobe/eval/names.hpp>
#include <onnxprobe/eval/pytorch.hpp>
#include <onnxprobe/eval/reference.hpp>
#include <onnxprobe/eval/select.hpp>
#include <onnxprobe/runtime/python.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::eval {

inline std::shared_ptr<Driver> pytorch_driver(const PyTorchOptions& options) {
  const std::string remedy =
      "run `pip install torch onnxscript`, or name another interpreter with --python or ONNXPROBE_PYTHON";
  if (options.driver.empty()) {
    return std::make_shared<Driver>(runtime::python_command(options.python, "export_driver"), options.command,
                                    runtime::python_remedy(remedy));
  }
  // -B, for the driver's folder is not ours to write in.
  return std::make_shared<Driver>(
      std::vector<std::string>{runtime::python_program(options.python), "-B",
                               utf8_of(std::filesystem::absolute(options.driver))},
      options.command,
      platform::file_exists(options.driver) ? remedy : "give --driver or PyTorchOptions::driver a script that exists");
}

}  // namespace onnxprobe::detail::eval

namespace onnxprobe::eval {

ONNXPROBE_DETAIL_DEFINE std::vector<Exporter> find_exporters(const std::vector<std::string>& names,
                                                             const PyTorchOptions& options) {
  const std::vector<std::string> pytorch{"export-strict", "export-nostrict", "export-nostrict-decall",
                                         "torchscript-trace", "torchscript-script"};
  std::vector<std::string> known = pytorch;
  known.insert(known.end(), {"reference", "pytorch"});
  const std::shared_ptr<detail::eval::Driver> driver = detail::eval::pytorch_driver(options);
  std::vector<Exporter> exporters;
  for (const std::string& item : detail::eval::split_names(names)) {
    if (std::find(known.begin(), known.end(), item) == known.end()) detail::eval::refuse_name("exporter", item, known);
    for (const std::string& name : item == "pytorch" ? pytorch : std::vector{item}) {
      if (std::ranges::find(exporters, name, &Exporter::name) != exporters.end()) continue;
      exporters.push_back(name == "reference" ? reference_exporter() : detail::eval::exporter_of(driver, name));
    }
  }
  return exporters;
}

}  // namespace onnxprobe::eval
