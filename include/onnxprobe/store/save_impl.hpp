#pragma once

#include <algorithm>
#include <filesystem>
#include <onnxprobe/core.hpp>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/store/model_file.hpp>
#include <onnxprobe/store/plan.hpp>
#include <onnxprobe/store/save.hpp>
#include <onnxprobe/store/stored_model.hpp>
#include <onnxprobe/store/tensor_writer.hpp>
#include <onnxprobe/store/tree_planner.hpp>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace onnxprobe::detail::store {

/// The names of a model's own data files: "in.onnx.data", "in.onnx.1.data" and so on.
inline std::string data_file_name(const std::filesystem::path& model, std::size_t number) {
  const std::string name = utf8_of(model.filename());
  return number == 0 ? concat(name, ".data") : concat(name, '.', number, ".data");
}

inline bool is_own_data_file(const std::filesystem::path& model, std::string_view location) {
  const std::string number = utf8_of(path_of(location).stem().extension());
  const auto parsed = number.empty() ? std::nullopt : whole_decimal<std::size_t>(std::string_view(number).substr(1));
  return location == data_file_name(model, 0) || location == data_file_name(model, parsed.value_or(0));
}

/// The data files that the model at `file` uses and that are named after it. Any others may be shared.
inline std::set<std::string> own_data_files(const std::filesystem::path& file) {
  std::set<std::string> locations;
  std::error_code ignored;
  if (!is_regular_file(file, ignored)) return {};
  try {
    const SharedBytes previous = map_file(file);
    const auto note = [&](const wire::Field& field, bool is_in_graph) {
      if (!is_initializer(field, is_in_graph)) return;
      const std::string_view location = tensor_fields(field.payload).place.location;
      if (!location.empty() && is_own_data_file(file, location)) locations.emplace(location);
    };
    for_each_model_field(previous.bytes, note);
  } catch (const Error&) {
    // What is not a model has no data, and may be replaced like any other file.
    return {};
  }
  return locations;
}

/// Writes a plan as one file, or as a model and the data file `location`.
class PlanWriter {
 public:
  PlanWriter(const ModelPlan& plan, std::string location)
      : plan_(plan), model_fields_(plan.model_fields()), location_(std::move(location)) {
    size_ = for_each_initializer([](const Tensor&, const std::string&) {});
  }

  /// Of the model's file.
  [[nodiscard]] std::size_t size() const { return size_; }

  [[nodiscard]] bool has_data() const {
    const auto& all = plan_.initializers();
    return std::any_of(all.begin(), all.end(), [&](const NamedTensor& named) { return is_external(named.tensor); });
  }

  /// The graph comes last, so that a file that is cut anywhere is seen to be.
  template <class File>
  void write_model(File& file) const {
    file.write(model_fields_);
    file.write(
        wire::fixed_head(onnx::ModelProto::kGraphFieldNumber, size_ - model_fields_.size() - wire::fixed_head_size));
    file.write(plan_.graph_fields());
    for_each_initializer([&](const Tensor& tensor, const std::string& head) {
      file.write(head);
      if (!is_external(tensor)) write_elements(file, tensor);
    });
  }

  void write_data(AtomicFile& file) const {
    std::size_t end = 0;
    for (const auto& [name, tensor] : plan_.initializers()) {
      if (!is_external(tensor)) continue;
      const std::size_t start = external_start(end, elements_size(tensor));
      file.write(std::string(start - end, '\0'));
      write_elements(file, tensor);
      end = start + elements_size(tensor);
    }
  }

 private:
  /// Runtimes mishandle empty external tensors, and small ones would gain nothing.
  [[nodiscard]] bool is_external(const Tensor& tensor) const {
    return !location_.empty() && tensor.dtype() != DType::string && elements_size(tensor) >= data_alignment;
  }

  /// Calls `visit(tensor, head)` with the bytes that precede each tensor's elements. @return Where the last one ends.
  template <class Visit>
  std::size_t for_each_initializer(const Visit& visit) const {
    std::size_t end = model_fields_.size() + wire::fixed_head_size + plan_.graph_fields().size();
    std::size_t data_end = 0;
    for (const auto& [name, tensor] : plan_.initializers()) {
      end += wire::fixed_head_size;
      std::size_t size = elements_size(tensor);
      std::string head;
      if (is_external(tensor)) {
        onnx::TensorProto reference;
        data_end = external_start(data_end, size);
        refer_to_external_data(reference, location_, data_end, size);
        data_end += std::exchange(size, 0);
        append_tensor_description(head, tensor, name);
        head.append(reference.SerializeAsString());
      } else {
        head = inline_tensor_head(tensor, name, end);
      }
      end += head.size() + size;
      visit(tensor, head.insert(0, wire::fixed_head(onnx::GraphProto::kInitializerFieldNumber, head.size() + size)));
    }
    return end;
  }

  const ModelPlan& plan_;
  std::string model_fields_;
  std::string location_;
  std::size_t size_ = 0;
};

/// A name that neither the previous file nor any other uses: a renamed model still needs the data of its old name.
inline std::string free_data_file(const std::filesystem::path& file, const std::set<std::string>& previous) {
  for (std::size_t number = 0;; ++number) {
    std::string name = data_file_name(file, number);
    std::error_code ignored;
    if (!previous.contains(name) && !exists(symlink_status(folder_of(file) / path_of(name), ignored))) return name;
  }
}

inline void write_with_data(const PlanWriter& writer, const std::filesystem::path& file,
                            const std::filesystem::path& data_file, bool flush) {
  if (writer.size() > max_proto_bytes) {
    fail("too_large", "the names and strings alone exceed protobuf's 2 GiB, and cannot be external data",
         "save the tree in several files");
  }
  refuse_special_file(file, "a model with external data");
  AtomicFile model(file);
  writer.write_model(model);
  if (!writer.has_data()) return model.commit(flush);
  AtomicFile data(data_file);
  data.take_permissions_of(file);
  writer.write_data(data);
  data.commit(flush);
  try {
    model.commit(flush);
  } catch (const Error&) {
    // Only the flush can fail after the rename, and then the new model needs its data.
    if (!own_data_files(file).contains(utf8_of(data_file.filename()))) platform::remove_file(data_file);
    throw;
  }
}

ONNXPROBE_DETAIL_DEFINE void save_plan(const std::filesystem::path& target, const ModelPlan& plan,
                                       const SaveOptions& options) {
  const std::filesystem::path file = link_target(target);
  const std::set<std::string> previous = own_data_files(file);
  if (const PlanWriter whole(plan, {}); whole.size() <= std::min(options.external_above, max_proto_bytes)) {
    AtomicFile model(file);
    whole.write_model(model);
    model.commit(options.flush);
  } else {
    const std::string location = free_data_file(file, previous);
    write_with_data(PlanWriter(plan, location), file, folder_of(file) / path_of(location), options.flush);
  }
  for (const std::string& name : previous) platform::remove_file(folder_of(file) / path_of(name));
}

ONNXPROBE_DETAIL_DEFINE std::size_t save_in_place(const std::filesystem::path& file, const Value& tree) {
  const ModelPlan plan = TreePlanner::plan(tree, false);
  const PlanWriter whole(plan, {});
  if (whole.size() > max_proto_bytes) {
    std::filesystem::remove(file);
    save_plan(file, plan, {});
    return std::filesystem::file_size(file);
  }
  BufferedFile out(platform::OpenFile::for_overwriting(file));
  whole.write_model(out);
  out.drain();
  return whole.size();
}

}  // namespace onnxprobe::detail::store

namespace onnxprobe {

// A compiler quotes the second line when it cannot convert an argument.
ONNXPROBE_DETAIL_DEFINE void save(const std::filesystem::path& file,
                                  const Value& tree,  // For your own type, specialise TensorAdapter.
                                  const SaveOptions& options) {
  detail::at_place(detail::utf8_of(file), {}, [&] {
    detail::store::save_plan(file, detail::store::TreePlanner::plan(tree, options.randomize), options);
  });
}

}  // namespace onnxprobe
