#pragma once

// The files that a Runtime writes within a `dump_onnx` scope.

#include <atomic>
#include <filesystem>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/runtime/dump.hpp>
#include <onnxprobe/store/model_file.hpp>
#include <onnxprobe/store/notes.hpp>
#include <onnxprobe/store/save.hpp>
#include <onnxprobe/store/tensor_reader.hpp>
#include <onnxprobe/store/tensor_writer.hpp>
#include <optional>
#include <string>

namespace onnxprobe::detail::runtime {

/// Writes a model that needs nothing but `file` and, if it has external data, `file`.data.
inline void write_model_with_data(onnx::ModelProto model, store::ExternalData& external,
                                  const std::filesystem::path& file) {
  const std::filesystem::path data_file = path_of(utf8_of(file) + ".data");
  std::optional<store::AtomicFile> data;
  std::size_t offset = 0;
  const auto move_data = [&](onnx::TensorProto& stored) {
    if (stored.data_location() != onnx::TensorProto::EXTERNAL) return;
    if (!data) data.emplace(data_file);
    const Tensor tensor = borrow_tensor_proto(stored, external);
    const std::size_t size = store::elements_size(tensor);
    const std::size_t start = store::external_start(offset, size);
    data->write(std::string(start - offset, '\0'));
    write_elements(*data, tensor);
    stored.clear_external_data();
    store::refer_to_external_data(stored, utf8_of(data_file.filename()), start, size);
    offset = start + size;
  };
  store::for_each_tensor_proto(*model.mutable_graph(), move_data);
  for (onnx::FunctionProto& function : *model.mutable_functions()) store::for_each_tensor_proto(function, move_data);
  if (data) data->commit();
  store::write_file_atomically(file, store::bytes_without_notes(model));
}

inline std::string dump_prefix() { return platform::environment_variable(dump_variable).value_or(""); }

/// The files of one loaded model.
class ModelDump {
 public:
  ModelDump(const onnx::ModelProto& model, store::ExternalData external) : prefix_(dump_prefix()) {
    prepare_dump_folder(folder_of(path_of(prefix_)), false);
    std::size_t number = 0;
    do {
      stem_ = concat(prefix_, number++);
    } while (!platform::claim_file(path_of(stem_ + ".onnx")));
    try {
      write_model_with_data(model, external, path_of(stem_ + ".onnx"));
    } catch (...) {
      platform::remove_file(path_of(stem_ + ".onnx"));
      throw;
    }
  }

  /// Returns `run()`, and records the call if the dump is still on.
  template <class Run>
  Value record(const Value& feeds, const Run& run) {
    if (dump_prefix() != prefix_) return run();
    const std::string call = concat(stem_, ".call", calls_++);
    save(path_of(call + ".inputs.onnx"), feeds);
    Value outputs = run();
    save(path_of(call + ".outputs.onnx"), outputs);
    return outputs;
  }

 private:
  std::string prefix_;
  std::string stem_;
  std::atomic<std::size_t> calls_ = 0;
};

}  // namespace onnxprobe::detail::runtime
