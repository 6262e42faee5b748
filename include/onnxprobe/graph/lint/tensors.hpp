#pragma once

// Tensors whose data is missing or has the wrong size. No element is read, but for the indices of sparse tensors.

#include <onnxprobe/graph/finding.hpp>
#include <onnxprobe/graph/walk.hpp>
#include <onnxprobe/store/sparse.hpp>
#include <onnxprobe/store/tensor_reader.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::graph {

class TensorLinter {
 public:
  /// Without `external`, external data is taken on trust.
  TensorLinter(store::ExternalData* external, std::int64_t ir_version)
      : external_(external), may_have_newer_dtypes_(ir_version > newest_known_ir) {}

  void lint(const onnx::GraphProto& graph) {
    for (const onnx::TensorProto& dense : graph.initializer()) inspect(dense.name(), dense);
    for (const onnx::SparseTensorProto& sparse : graph.sparse_initializer()) inspect(sparse.values().name(), sparse);
  }

  void lint(const onnx::NodeProto& node) {
    for_each_subgraph(node, [&](const onnx::AttributeProto&, const onnx::GraphProto& graph) { lint(graph); });
    const std::string& name = node.output().empty() ? node.name() : node.output(0);
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      if (attribute.has_t()) inspect(name, attribute.t());
      if (attribute.has_sparse_tensor()) inspect(name, attribute.sparse_tensor());
      for (const onnx::TensorProto& dense : attribute.tensors()) inspect(name, dense);
      for (const onnx::SparseTensorProto& sparse : attribute.sparse_tensors()) inspect(name, sparse);
    }
  }

  void report(std::vector<Finding>& findings) const { broken_.report(findings); }

 private:
  template <class Stored>
  void inspect(const std::string& name, const Stored& tensor) {
    try {
      require_whole(tensor);
    } catch (const Error& error) {
      if (error.info().code == "out_of_memory") throw;
      broken_.add(name, concat(quoted_name(name), ": ", error.info().cause));
    }
  }

  [[nodiscard]] bool is_at_hand(const onnx::TensorProto& tensor) const {
    return external_ != nullptr || tensor.data_location() != onnx::TensorProto::EXTERNAL;
  }

  Tensor borrow(const onnx::TensorProto& tensor) {
    return borrow_tensor_proto(tensor, external_ != nullptr ? *external_ : none_at_hand_);
  }

  void require_whole(const onnx::TensorProto& dense) {
    if (is_at_hand(dense) && (dtype_from_onnx(dense.data_type()) || !may_have_newer_dtypes_)) borrow(dense);
  }

  void require_whole(const onnx::SparseTensorProto& sparse) {
    require_whole(sparse.values());
    const std::int64_t values = checked_count(sparse.values().dims());
    if (values > 0 && !sparse.has_indices()) fail("malformed", "the sparse tensor has values, but no indices");
    if (!sparse.has_indices() || !is_at_hand(sparse.indices())) return;
    Tensor indices = borrow(sparse.indices());
    // ONNX asks for int64, but ONNX Runtime takes and writes narrower indices too.
    if (is_integer(indices.dtype())) indices = cast(indices, DType::int64);
    store::sparse_positions(indices, values, sparse.dims());
  }

  /// The last version of the format of which `DType` has every dtype.
  static constexpr std::int64_t newest_known_ir = 13;

  store::ExternalData* external_;
  bool may_have_newer_dtypes_;
  store::ExternalData none_at_hand_;
  FindingBuilder broken_{"bad-tensor", "copy the model again with all its data files, or export it afresh"};
};

inline void lint_tensors(const onnx::ModelProto& model, store::ExternalData* external, std::vector<Finding>& findings) {
  TensorLinter tensors(external, model.ir_version());
  tensors.lint(model.graph());
  for_each_model_node(model, [&](const onnx::NodeProto& node) { tensors.lint(node); });
  tensors.report(findings);
}

}  // namespace onnxprobe::detail::graph
