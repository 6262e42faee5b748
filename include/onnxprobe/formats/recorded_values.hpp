#pragma once

// Reads one side of a recording. The model gives the types that .pb files and raw dumps do not hold.

#include <filesystem>
#include <map>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/formats/recording_names.hpp>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

namespace onnxprobe::detail::formats {

using DeclaredValues = std::vector<const onnx::ValueInfoProto*>;

/// The inputs that have no initializer, which are those that test folders number.
inline DeclaredValues declared_inputs(const onnx::ModelProto* model) {
  DeclaredValues inputs;
  if (model == nullptr) return inputs;
  std::unordered_set<std::string_view> initialized;
  for (const auto& initializer : model->graph().initializer()) initialized.insert(initializer.name());
  for (const auto& input : model->graph().input()) {
    if (!initialized.contains(input.name())) inputs.push_back(&input);
  }
  return inputs;
}

inline DeclaredValues declared_outputs(const onnx::ModelProto* model) {
  DeclaredValues outputs;
  for (int i = 0; model != nullptr && i < model->graph().output_size(); ++i)
    outputs.push_back(&model->graph().output(i));
  return outputs;
}

/// For a file of stored tensors.
inline std::vector<std::string> unfetched_in(const std::filesystem::path& file) {
  // A pipe can be read only once.
  if (store::is_special_file(file)) return {};
  const store::StoredModel stored = store::index_model(store::map_file(file), file);
  return lines_of(stored.metadata(store::unfetched_entry).value_or(""));
}

class RecordingReader {
 public:
  explicit RecordingReader(const onnx::ModelProto* model) : model_(model) {}

  Value inputs(const std::filesystem::path& path) {
    const DeclaredValues declared = declared_inputs(model_);
    if (is_test_data_set(path)) return numbered_values(path, "input_", declared);
    if (is_folder(path)) refuse_recording(path, "it is a folder, where one recording's inputs are needed");
    return file_values(path, declared);
  }

  /// Those of the `inputs` that were read from `path`.
  Value outputs(const std::filesystem::path& path) {
    reads_outputs_ = true;
    const DeclaredValues declared = declared_outputs(model_);
    if (is_folder(path)) {
      Value values = numbered_values(path, "output_", declared);
      if (values.size() == 0) refuse_recording(path, "output_0.pb is missing");
      return values;
    }
    CallInFile source = CallInFile::named(path);
    source.file = outputs_file_of(source.file);
    if (lowercase_extension(source.file) != ".json") source.call.reset();
    return file_values(source.path(), declared);
  }

  /// The positions, among the model's outputs, of the raw dumps that were read flat, because only a run can tell their
  /// shapes.
  [[nodiscard]] const std::vector<std::size_t>& unshaped_outputs() const { return unshaped_outputs_; }

  /// The submodules that were in training mode when the inputs were recorded.
  std::vector<std::string> training;
  /// The outputs that the call did not ask for.
  std::vector<std::string> unfetched;

 private:
  /// Files are positional, so this is a tuple. It is a dict only if they carry the declared names in another order.
  Value numbered_values(const std::filesystem::path& folder, std::string_view prefix, const DeclaredValues& declared) {
    std::vector<Value> values;
    std::vector<Entry> named;
    std::unordered_set<std::string> unclaimed;
    for (const onnx::ValueInfoProto* value : declared) unclaimed.insert(value->name());
    bool is_in_order = true;
    for (const auto& [number, file] : numbered_files(folder, prefix)) {
      if (number != values.size()) refuse_recording(folder, concat(prefix, values.size(), ".pb is missing"));
      const onnx::ValueInfoProto* wanted = number < declared.size() ? declared[number] : nullptr;
      DataFile data = read_file_or_dump(file, type_for(file, wanted));
      if (data.format == FileFormat::raw) data.value = dump_value(file, data.dump, declared, number);
      if (wanted != nullptr && (data.name.empty() || data.name == wanted->name())) note_sizes(*wanted, data.value);
      values.push_back(data.value);
      if (unclaimed.erase(data.name) > 0) named.push_back({data.name, data.value});
      is_in_order = is_in_order && wanted != nullptr && wanted->name() == data.name;
    }
    return is_in_order || named.size() != values.size() ? Value::tuple(std::move(values))
                                                        : Value::dict(std::move(named));
  }

  Value file_values(const std::filesystem::path& file, const DeclaredValues& declared) {
    const onnx::TypeProto* type = type_for(file, declared.size() == 1 ? declared.front() : nullptr);
    DataFile data = read_file_or_dump(file, type);
    if (data.model) refuse_recording(file, "it is an ordinary model, not recorded data");
    require_one_call(file, data);
    if (!reads_outputs_) training = std::move(data.training);
    if (reads_outputs_ && data.format == FileFormat::onnx) unfetched = unfetched_in(file);
    if (data.format == FileFormat::raw && declared.size() > 1) {
      at_place(utf8_of(file), {}, [&] {
        refuse_raw(data.dump.bytes.size(),
                   concat("it holds one tensor, but the model has ", declared.size(), ' ', role(), 's'),
                   "put the dumps into a folder test_data_set_0, as input_0.bin, input_1.bin, output_0.bin and so on");
      });
    }
    if (data.format == FileFormat::raw) data.value = dump_value(file, data.dump, declared, 0);
    for (std::size_t i = 0; i < declared.size(); ++i) {
      const Key key = data.value.is_mapping() ? Key(declared[i]->name()) : Key(i);
      const Value* item = data.value.is_tensor() && i == 0 ? &data.value : data.value.find(key);
      if (item != nullptr) note_sizes(*declared[i], *item);
    }
    return type != nullptr && !data.value.is_tensor() && data.format == FileFormat::pb ? tuple(data.value) : data.value;
  }

  /// Only a .pb file needs the declared type to be parsed.
  static const onnx::TypeProto* type_for(const std::filesystem::path& file, const onnx::ValueInfoProto* wanted) {
    return wanted != nullptr && format_by_extension(file) == FileFormat::pb ? &wanted->type() : nullptr;
  }

  [[nodiscard]] const char* role() const { return reads_outputs_ ? "output" : "input"; }

  void require_one_call(const std::filesystem::path& file, const DataFile& data) {
    const auto refuse = [&](std::string cause, std::string remedy) {
      throw Error(
          {.code = "several_calls", .file = utf8_of(file), .cause = std::move(cause), .remedy = std::move(remedy)});
    };
    if (data.runs.size() > 1) {
      refuse(concat("it holds the results of several runners: ",
                    printable(join(data.runs, ", ", [](const PolygraphyRun& run) { return run.runner; }))),
             "save those of the reference alone, with one runner in `polygraphy run`");
    }
    const std::size_t calls = data.runs.empty() ? 1 : data.runs.front().calls.size();
    if (reads_outputs_ && calls != input_calls_) {
      refuse(concat("it holds ", counted(calls, "call"), ", but its inputs file holds ", input_calls_),
             "save both files in one run");
    }
    if (calls > 1 && !CallInFile::named(file).call) {
      refuse(concat("it holds ", calls, " calls, where one is needed"),
             concat("name one, as in '", utf8_of(file), "#0'"));
    }
    input_calls_ = calls;
  }

  /// Learns what the names of dimensions stand for in this call.
  void note_sizes(const onnx::ValueInfoProto& declared, const Value& value) {
    const auto dims = store::declared_shape(declared.type().tensor_type());
    if (reads_outputs_ || !dims || !value.is_tensor() || value.tensor().rank() != dims->size()) return;
    for (std::size_t axis = 0; axis < dims->size(); ++axis) {
      const std::string& symbol = (*dims)[axis].symbol;
      if (!symbol.empty() && symbol != "?") sizes_.emplace(symbol, value.tensor().shape()[axis]);
    }
  }

  /// Exporters give one name to dimensions that differ, so the sizes of names only count where they are needed and fit.
  [[nodiscard]] RawType with_known_sizes(const RawType& declared, std::size_t dump_size) const {
    if (!declared.dims || declared.is_settled()) return declared;
    std::vector<DeclaredDim> dims = *declared.dims;
    for (DeclaredDim& dim : dims) {
      if (const auto known = sizes_.find(dim.symbol); known != sizes_.end()) dim.size = known->second;
    }
    const RawType filled{declared.dtype, std::move(dims)};
    return raw_shape(dump_size, filled) ? filled : declared;
  }

  Tensor dump_value(const std::filesystem::path& file, const store::SharedBytes& dump, const DeclaredValues& declared,
                    std::size_t position) {
    return at_place(utf8_of(file), {}, [&] {
      const std::size_t size = dump.bytes.size();
      if (position >= declared.size()) refuse_raw(size, concat("no ", role(), " of a model goes with it"));
      const std::string source = concat("the model's ", role(), ' ', quoted_name(declared[position]->name()));
      const auto& tensor_type = declared[position]->type().tensor_type();
      const std::optional<DType> dtype = dtype_from_onnx(tensor_type.elem_type());
      if (!dtype) refuse_raw(size, concat(source, " is not declared as a tensor"));
      const RawType type = with_known_sizes({*dtype, store::declared_shape(tensor_type)}, size);
      if (!type.is_settled() && !reads_outputs_)
        refuse_raw(size, concat(source, ", ", type.str(), ", leaves the shape open"));
      if (!type.is_settled()) unshaped_outputs_.push_back(position);
      return read_raw(dump, type, source);
    });
  }

  const onnx::ModelProto* model_;
  bool reads_outputs_ = false;
  std::size_t input_calls_ = 1;
  std::map<std::string, std::int64_t> sizes_;
  std::vector<std::size_t> unshaped_outputs_;
};

}  // namespace onnxprobe::detail::formats
