#pragma once

#include <filesystem>
#include <functional>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/eval/case.hpp>
#include <onnxprobe/store.hpp>
#include <onnxprobe/store/model_file.hpp>
#include <optional>
#include <string>

namespace onnxprobe::eval {

/// A model, or the reason why there is none.
struct Export {
  /// It holds its weights itself.
  std::optional<onnx::ModelProto> model = {};
  /// `export`, or `convert` when there was a program but no ONNX came of it.
  std::string error_step = "export";
  std::string error = {};
  /// Whatever the exporter printed.
  std::string log = {};
};

/// Whether an exporter can be used on this machine.
struct Availability {
  bool available = true;
  /// The exporter's versions; or why it is unavailable, and how to get it.
  std::string detail = {};
};

/// Turns cases into ONNX models.
struct Exporter {
  std::string name = {};  ///< Letters, digits, '_', '-' and '.', for it names a folder.
  /// Exports the case on its first input set, leaving its dynamic axes free if asked. It may throw to fail.
  std::function<Export(const Case&, bool dynamic)> run = {};
  /// Asked before `run`, perhaps often. Without it, the exporter is always available.
  std::function<Availability()> availability = {};
};

}  // namespace onnxprobe::eval

namespace onnxprobe::detail::eval {

inline Value dynamic_axes_value(const Case& a_case) {
  std::vector<Value> axes;
  axes.reserve(a_case.dynamic.size());
  for (const DynamicAxis& axis : a_case.dynamic) {
    axes.push_back(Value::dict(
        {{"input", axis.input}, {"axis", axis.axis}, {"name", axis.name}, {"min", axis.min}, {"max", axis.max}}));
  }
  return Value::list(std::move(axes));
}

/// `side` is "inputs" or "outputs".
inline std::filesystem::path set_file(const std::filesystem::path& folder, std::size_t set, const char* side) {
  return folder / concat("set", set, '.', side, ".onnx");
}

inline void make_folder(const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) throw Error({.code = "write_failed", .file = utf8_of(folder), .cause = error.message()});
}

}  // namespace onnxprobe::detail::eval

namespace onnxprobe::eval {

/// Writes what an exporter elsewhere needs: a recording `setK` of every input set, and the axes in `dynamic.onnx`.
inline void save_case(const std::filesystem::path& folder, const Case& a_case) {
  detail::eval::validate(a_case);
  detail::eval::make_folder(folder);
  save(folder / "dynamic.onnx", detail::eval::dynamic_axes_value(a_case));
  std::size_t set = 0;
  for (const auto* sets : {&a_case.input_sets, &a_case.eager_only_sets}) {
    for (const Arguments& arguments : *sets) {
      save(detail::eval::set_file(folder, set, "inputs"), detail::eval::named_arguments(a_case, arguments));
      save(detail::eval::set_file(folder, set++, "outputs"), a_case.eager(arguments));
    }
  }
}

/// Models that were exported elsewhere. For each combination it takes the first that exists of `CASE.MODE.onnx`,
/// `CASE.MODE/model.onnx` and `CASE.onnx`, where the mode is `static` or `dynamic`.
inline Exporter folder_exporter(std::string name, const std::filesystem::path& folder) {
  const auto run = [folder](const Case& a_case, bool dynamic) {
    const std::string stem = detail::concat(a_case.name, dynamic ? ".dynamic" : ".static");
    for (const auto& file : {folder / detail::path_of(stem + ".onnx"), folder / detail::path_of(stem) / "model.onnx",
                             folder / detail::path_of(a_case.name + ".onnx")}) {
      if (detail::platform::file_exists(file)) return Export{.model = detail::store::read_whole_model(file)};
    }
    return Export{.error = detail::concat(detail::utf8_of(folder), " holds no ", stem, ".onnx")};
  };
  const auto availability = [folder] {
    std::error_code ignored;
    const bool found = std::filesystem::is_directory(folder, ignored);
    return Availability{found, found ? "" : detail::utf8_of(folder) + " is not a folder"};
  };
  return {std::move(name), run, availability};
}

}  // namespace onnxprobe::eval
