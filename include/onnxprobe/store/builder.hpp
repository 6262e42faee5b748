#pragma once

// Trees as ModelProtos in memory, under the names that Python's onnx-diagnostic gives these functions.

#include <filesystem>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/store/plan.hpp>
#include <onnxprobe/store/save.hpp>
#include <string>
#include <unordered_set>
#include <vector>

namespace onnxprobe {

struct BuildOptions {
  /// Replaces floats by a random node of their spread, and integers by others of their range. Masks, positions, sizes,
  /// text and single numbers are kept; `randomization_of` names them.
  bool randomize = false;
};

/// Builds a model without inputs whose outputs are the given tensors, which it copies.
///
/// Each `append` throws Error, and adds nothing, if its name is empty or taken, or its value is of the wrong kind.
class MiniOnnxBuilder {
 public:
  /// A tensor; a number or a string is a 0-d one.
  void append_output_initializer(const std::string& name, const Value& tensor, const BuildOptions& options = {}) {
    detail::at_place({}, printable(name), [&] {
      const std::vector<std::string> wanted{name, detail::concat("t_", name)};
      require_free(wanted);
      const auto [stored, is_random_node] = options.randomize ? detail::store::randomized(tensor.tensor(), name, name)
                                                              : detail::store::StoredLeaf{tensor.tensor()};
      plan_.add_tensor(name, is_random_node ? stored : stored.clone(), is_random_node);
      take(wanted);
    });
  }

  /// A list or tuple of tensors of one dtype.
  void append_output_sequence(const std::string& name, const Value& tensors) {
    detail::at_place({}, printable(name), [&] {
      if (!tensors.is_sequence()) refuse_kind(tensors, "a list or a tuple");
      const std::vector<std::string> wanted = sequence_names(name, tensors.size());
      require_free(wanted);
      plan_.add_sequence(name, copy_items(tensors));
      take(wanted);
    });
  }

  /// A dict from strings to tensors of one dtype, as the outputs `NAME___keys` and `NAME___values`.
  void append_output_dict(const std::string& name, const Value& tensors) {
    detail::at_place({}, printable(name), [&] {
      if (!tensors.is_mapping()) refuse_kind(tensors, "a dict");
      const std::string keys = detail::concat(name, detail::store::names::keys_suffix);
      const std::string values = detail::concat(name, detail::store::names::values_suffix);
      std::vector<std::string> wanted = sequence_names(values, tensors.size());
      wanted.insert(wanted.end(), {name, keys, detail::concat("t_", keys)});
      require_free(wanted);
      const std::vector<Tensor> items = copy_items(tensors);
      plan_.add_tensor(keys, key_tensor(tensors), false);
      plan_.add_sequence(values, items);
      take(wanted);
    });
  }

  // A misuse picks one of these. The compiler's one error then quotes its line, and with that the advice.
  // clang-format off
  template <class = void> void append_output_initializer(detail::Any, detail::Any = {}, detail::Any = {}) = delete;  // Pass onnxprobe::view(pointer, shape), specialise TensorAdapter or use ONNXPROBE_STRUCT.
  template <class = void> void append_output_sequence(detail::Any, detail::Any = {}) = delete;  // Pass onnxprobe::view(pointer, shape), specialise TensorAdapter or use ONNXPROBE_STRUCT.
  template <class = void> void append_output_dict(detail::Any, detail::Any = {}) = delete;  // Pass onnxprobe::view(pointer, shape), specialise TensorAdapter or use ONNXPROBE_STRUCT.
  // clang-format on

  /// @throws Error if protobuf could not serialize the model; `save` has no such limit.
  [[nodiscard]] onnx::ModelProto to_onnx() const { return finished().to_proto(); }

  /// Writes the model as `onnxprobe::save` does. What is randomized was settled by each `append`.
  void save(const std::filesystem::path& file, const SaveOptions& options = {}) const {
    detail::at_place(detail::utf8_of(file), {}, [&] {
      if (options.randomize)
        detail::fail("bad_argument", "a builder randomizes in append_output_initializer, not in save");
      detail::store::save_plan(file, finished(), options);
    });
  }

 private:
  [[noreturn]] static void refuse_kind(const Value& value, const char* wanted) {
    detail::fail("wrong_kind", detail::concat("found ", detail::describe(value), ", not ", wanted));
  }

  static std::vector<std::string> sequence_names(const std::string& name, std::size_t count) {
    std::vector<std::string> all{name};
    for (std::size_t i = 0; i < count; ++i) all.push_back(detail::store::ModelPlan::item_name(name, i));
    return all;
  }

  static std::vector<Tensor> copy_items(const Value& container) {
    std::vector<Tensor> copies;
    for (const Value& item : container.items()) {
      copies.push_back(item.tensor().clone());
      if (copies.back().dtype() == copies.front().dtype()) continue;
      detail::fail("wrong_dtype",
                   detail::concat("an ONNX sequence has one dtype, but item ", copies.size() - 1, " is ",
                                  to_string(copies.back().dtype()), " and the first is ", to_string(copies[0].dtype())),
                   "use save or create_onnx_model_from_input_tensors, which take any tree");
    }
    return copies;
  }

  static Tensor key_tensor(const Value& mapping) {
    std::vector<std::string> keys;
    for (std::size_t i = 0; i < mapping.size(); ++i) {
      const Key key = mapping.key(i);
      if (key.kind() != Key::Kind::string)
        detail::fail("bad_key", detail::concat("the key ", key.str(), " is no string"));
      keys.push_back(key.text());
    }
    return {std::move(keys), {mapping.size()}};
  }

  void require_free(const std::vector<std::string>& wanted) const {
    for (const std::string& name : wanted) {
      if (name.empty()) detail::fail("bad_argument", "an output needs a name");
      if (taken_.contains(name))
        detail::fail("duplicate_key", detail::concat("the name '", printable(name), "' is taken"));
    }
  }

  /// The first name is the output's.
  void take(const std::vector<std::string>& wanted) {
    looks_nested_ = (taken_.empty() || looks_nested_) && detail::store::names::is_nested(wanted.front());
    taken_.insert(wanted.begin(), wanted.end());
  }

  [[nodiscard]] detail::store::ModelPlan finished() const {
    detail::store::ModelPlan plan = plan_;
    if (looks_nested_) plan.add_metadata(detail::store::names::layout_entry, "free");
    return plan;
  }

  detail::store::ModelPlan plan_;
  std::unordered_set<std::string> taken_;
  bool looks_nested_ = false;
};

/// The model that `save` would write. @throws Error if protobuf could not serialize it; `save` has no such limit.
[[nodiscard]] onnx::ModelProto create_onnx_model_from_input_tensors(const Value& tree,
                                                                    const BuildOptions& options = {});

// clang-format off
template <class = void> onnx::ModelProto create_onnx_model_from_input_tensors(detail::Any, detail::Any = {}) = delete;  // Pass onnxprobe::view(pointer, shape), specialise TensorAdapter or use ONNXPROBE_STRUCT.
// clang-format on

/// The tree that `load` would read from this model. It owns its data. @throws Error as `load` does, and for external
/// data.
[[nodiscard]] Value create_input_tensors_from_onnx_model(const onnx::ModelProto& model);

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/store/builder_impl.hpp>
#endif
