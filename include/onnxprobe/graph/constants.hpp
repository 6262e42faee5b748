#pragma once

#include <cstdint>
#include <onnxprobe/core/string_type.hpp>
#include <onnxprobe/graph/value_info.hpp>
#include <onnxprobe/store/tensor_reader.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace onnxprobe::detail::graph {

/// The constants of one graph: its Constant nodes and its initializers. Only tiny ones are ever read.
class Constants {
 public:
  static constexpr int most_elements = 8;

  /// An initializer that a caller may override is no constant, but before IR 4 none can be.
  explicit Constants(const onnx::GraphProto& graph, bool inputs_override = true) {
    for (const onnx::TensorProto& tensor : graph.initializer()) sources_[tensor.name()].tensor = &tensor;
    for (int i = 0; inputs_override && i < graph.input_size(); ++i) sources_.erase(graph.input(i).name());
    for (const onnx::NodeProto& node : graph.node()) {
      if (!is_op(node, "Constant") || node.output_size() != 1 || node.attribute_size() != 1) continue;
      const onnx::AttributeProto& attribute = node.attribute(0);
      sources_[node.output(0)] = {attribute.has_t() ? &attribute.t() : nullptr, &attribute};
    }
  }

  explicit Constants(const onnx::ModelProto& model) : Constants(model.graph(), model.ir_version() >= 4) {}

  /// The dtype and shape, if the value is a constant.
  [[nodiscard]] std::optional<ValueInfo> info(std::string_view name) const {
    const auto found = sources_.find(name);
    if (found == sources_.end()) return std::nullopt;
    if (found->second.tensor != nullptr) return value_info(*found->second.tensor);
    const std::optional<Tensor> listed = tiny(name);
    return listed ? std::optional(ValueInfo{.dtype = listed->dtype(), .shape = fixed_dims(listed->shape())})
                  : std::nullopt;
  }

  /// The elements, if they are a few sound real numbers inside the model.
  [[nodiscard]] std::optional<Tensor> tiny(std::string_view name) const {
    const auto found = sources_.find(name);
    if (found == sources_.end()) return std::nullopt;
    return found->second.tensor != nullptr ? tiny_tensor(*found->second.tensor) : tiny_list(*found->second.attribute);
  }

  /// The elements of a tiny constant of integers.
  [[nodiscard]] std::optional<std::vector<std::int64_t>> integers(std::string_view name) const {
    const std::optional<Tensor> tensor = tiny(name);
    if (!tensor || !is_integer(tensor->dtype())) return std::nullopt;
    std::vector<std::int64_t> numbers(static_cast<std::size_t>(tensor->count()));
    read_as(tensor->view(), 0, tensor->count(), numbers.data());
    return numbers;
  }

  static std::optional<Tensor> tiny_tensor(const onnx::TensorProto& stored) {
    const std::optional<DType> dtype = dtype_from_onnx(stored.data_type());
    if (!dtype || *dtype == DType::string || is_complex(*dtype)) return std::nullopt;
    if (stored.data_location() == onnx::TensorProto::EXTERNAL) return std::nullopt;
    try {
      if (checked_count(stored.dims()) > most_elements) return std::nullopt;
      return store::tensor_from_proto(stored).clone();
    } catch (const Error&) {
      return std::nullopt;  // A broken constant must not stop a drawing or an explanation; lint reports it.
    }
  }

 private:
  struct Source {
    const onnx::TensorProto* tensor = nullptr;
    const onnx::AttributeProto* attribute = nullptr;
  };

  static std::optional<Tensor> tiny_list(const onnx::AttributeProto& value) {
    if (value.ints_size() > most_elements || value.floats_size() > most_elements) return std::nullopt;
    if (value.name() == "value_int") return Tensor(std::vector<std::int64_t>{value.i()}, {});
    if (value.name() == "value_float") return Tensor(std::vector{value.f()}, {});
    if (value.name() == "value_ints") {
      return Tensor(std::vector<std::int64_t>(value.ints().begin(), value.ints().end()), {value.ints_size()});
    }
    if (value.name() != "value_floats") return std::nullopt;
    return Tensor(std::vector<float>(value.floats().begin(), value.floats().end()), {value.floats_size()});
  }

  std::unordered_map<std::string_view, Source> sources_;
};

/// "0.5" or "[2,7,32]", in row-major order.
inline std::string elements_text(const Tensor& tensor) {
  std::string text;
  for (std::int64_t i = 0; i < tensor.count(); ++i) append(text, i == 0 ? "" : ",", element_text(tensor.view(), i));
  return tensor.rank() == 0 ? text : concat('[', text, ']');
}

}  // namespace onnxprobe::detail::graph
