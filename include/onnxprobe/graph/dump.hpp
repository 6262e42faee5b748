#pragma once

// While ONNXRT_DUMP_PATH holds a prefix, a Runtime writes each model that it loads as PREFIX<n>.onnx, and each call as
// the recording PREFIX<n>.call<k>.inputs.onnx and .outputs.onnx. The model is written before it loads, and the inputs
// before it runs, so that a crash leaves both behind.

#include <atomic>
#include <filesystem>
#include <mutex>
#include <onnxprobe/store.hpp>
#include <onnxprobe/store/model_file.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe {

struct DumpOptions {
  /// Created if need be. Without one, the prefix stands alone.
  std::filesystem::path folder = {};
  /// First remove the regular files directly in `folder`, if one is named.
  bool clean = false;
};

namespace detail {

inline constexpr const char* dump_variable = "ONNXRT_DUMP_PATH";

inline void prepare_dump_folder(const std::filesystem::path& folder, bool clean) {
  try {
    std::filesystem::create_directories(folder);
    if (!clean) return;
    std::vector<std::filesystem::path> files;
    for (const auto& entry : std::filesystem::directory_iterator(folder)) {
      if (std::filesystem::is_regular_file(entry.symlink_status())) files.push_back(entry.path());
    }
    for (const std::filesystem::path& file : files) std::filesystem::remove(file);
  } catch (const std::filesystem::filesystem_error& error) {
    fail_on_file("write", error.path1(), error.code().value());
  }
}

/// Writes a model that needs nothing but `file` and, if it has external data, `file`.data.
inline void write_model_with_data(onnx::ModelProto model, ExternalData& external, const std::filesystem::path& file) {
  const std::filesystem::path data_file = file.string() + ".data";
  std::optional<AtomicFile> data;
  std::size_t offset = 0;
  const auto move_data = [&](onnx::TensorProto& stored) {
    if (stored.data_location() != onnx::TensorProto::EXTERNAL) return;
    if (!data) data.emplace(data_file);
    const Tensor tensor = borrow_tensor_proto(stored, external);
    const std::size_t size = elements_size(tensor);
    write_elements(*data, tensor);
    data->write(std::string(padding_after(size), '\0'));
    stored.clear_external_data();
    refer_to_external_data(stored, data_file.filename().string(), offset, size);
    offset += size + padding_after(size);
  };
  for_each_tensor_proto(*model.mutable_graph(), move_data);
  for (onnx::FunctionProto& function : *model.mutable_functions()) for_each_tensor_proto(function, move_data);
  if (data) data->commit();
  write_file_atomically(file, proto_bytes(model));
}

inline std::string dump_prefix() { return environment_variable(dump_variable).value_or(""); }

/// The files of one loaded model.
class ModelDump {
 public:
  ModelDump(const onnx::ModelProto& model, ExternalData external) : prefix_(dump_prefix()) {
    static std::mutex numbering;
    const std::lock_guard lock(numbering);
    prepare_dump_folder(folder_of(prefix_), false);
    std::error_code ignored;
    std::size_t number = 0;
    do {
      stem_ = concat(prefix_, number++);
    } while (std::filesystem::exists(stem_ + ".onnx", ignored));
    write_model_with_data(model, external, stem_ + ".onnx");
  }

  /// Returns `run()`, and records the call if the dump is still on.
  template <class Run>
  Value record(const Value& feeds, const Run& run) {
    if (dump_prefix() != prefix_) return run();
    const std::string call = concat(stem_, ".call", calls_++);
    save(call + ".inputs.onnx", feeds);
    Value outputs = run();
    save(call + ".outputs.onnx", outputs);
    return outputs;
  }

 private:
  std::string prefix_;
  std::string stem_;
  std::atomic<std::size_t> calls_ = 0;
};

}  // namespace detail

/// Holds ONNXRT_DUMP_PATH, and gives it back its earlier value, or none, when it ends.
///
/// The environment belongs to the whole process: begin and end a scope while no other thread reads it.
class [[nodiscard]] DumpScope {
 public:
  DumpScope(const DumpScope&) = delete;
  DumpScope& operator=(const DumpScope&) = delete;
  ~DumpScope() { detail::set_environment_variable(detail::dump_variable, earlier_); }

 private:
  friend DumpScope dump_onnx(const std::string& prefix, const DumpOptions& options);

  explicit DumpScope(const std::string& path) : earlier_(detail::environment_variable(detail::dump_variable)) {
    detail::set_environment_variable(detail::dump_variable, path);
  }

  std::optional<std::string> earlier_;
};

/// Sets ONNXRT_DUMP_PATH to `folder/prefix_` for the life of the scope.
inline DumpScope dump_onnx(const std::string& prefix, const DumpOptions& options = {}) {
  if (!options.folder.empty()) detail::prepare_dump_folder(options.folder, options.clean);
  return DumpScope((options.folder / "").string() + prefix + "_");
}

}  // namespace onnxprobe
