#pragma once

// Infers dtypes and shapes, symbols included.
//
// ONNX's own inference is not used. It would need all of libonnx, in version 1.12 it reads newer operators by their old
// definitions, and a tool for broken models cannot rely on it to survive them.

#include <functional>
#include <onnxprobe/core/dtype.hpp>
#include <onnxprobe/graph/value_info.hpp>
#include <onnxprobe/store/onnx.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace onnxprobe::detail::graph {

/// What is declared or follows from the rules, for each value of one graph. Nothing is guessed.
class KnownValues {
 public:
  /// Before IR 4, an initializer is a constant even if it is listed as an input.
  KnownValues(const onnx::GraphProto& graph, std::int64_t ir_version) { infer(graph, ir_version); }

  /// An unknown name has neither a dtype nor a shape.
  [[nodiscard]] const ValueInfo& operator[](std::string_view name) const {
    static const ValueInfo unknown;
    const auto found = values_.find(std::string(name));
    return found == values_.end() ? unknown : found->second;
  }

 private:
  /// No constructor is compiled once, since Clang would emit only one of its two forms.
  void infer(const onnx::GraphProto& graph, std::int64_t ir_version);

  std::unordered_map<std::string, ValueInfo> values_;
};

/// What is believed of a value's type, by its name; null if nothing is.
using TypeHints = std::function<const onnx::TypeProto*(const std::string&)>;

/// Declares the dtype and rank of the outputs, which ONNX requires and most engines need.
///
/// Follows the types from the model's inputs through its nodes, which must be in order. Where no rule decides, as for a
/// custom operator, it takes the hint, or else the type of the node's first input.
/// @return Whether rules decided every output.
bool declare_output_types(onnx::ModelProto& model, const TypeHints& hints);

/// The dtype of each output of a standard operator without a body; nothing unless all are tensors of known dtypes.
std::optional<std::vector<DType>> output_dtypes(const onnx::NodeProto& node,
                                                const std::vector<std::optional<DType>>& inputs);

}  // namespace onnxprobe::detail::graph

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/graph/types_impl.hpp>
#endif
