#pragma once

// The weights of an ordinary model by name: its initializers, dense and sparse, those of subgraphs included.

#include <cstring>
#include <onnxprobe/core/to_value.hpp>
#include <onnxprobe/store/model_file.hpp>
#include <onnxprobe/store/sparse.hpp>
#include <string>
#include <unordered_map>
#include <vector>

namespace onnxprobe::detail::formats {

inline Tensor dense_weight(store::ModelFile& model, const onnx::SparseTensorProto& sparse) {
  const Tensor values = model.tensor(sparse.values());
  const DType dtype = values.dtype();
  const Shape shape = sparse.dims();
  if (dtype == DType::string || is_packed(dtype))
    fail("bad_dtype", concat("sparse ", to_string(dtype), " is unsupported"));
  store::check_generated_size("sparse", dtype, shape);
  const auto positions = values.count() == 0
                             ? std::vector<std::int64_t>()
                             : store::sparse_positions(model.tensor(sparse.indices()), values.count(), shape);
  return defer(dtype, shape, TensorKind::array, [=] {
    const NewTensor dense = store::allocate_pageable(dtype, shape);
    std::memset(dense.data, 0, store::elements_size(dense.tensor));
    std::int64_t next = 0;
    for (const std::int64_t position : positions) {
      copy_elements(values.view(), next++, 1, dense.as<char>() + byte_size(dtype, position));
    }
    return dense.tensor;
  });
}

inline void collect_weights(store::ModelFile& model, const onnx::GraphProto& graph, std::vector<Entry>& found) {
  for (const auto& dense : graph.initializer()) found.push_back({dense.name(), model.tensor(dense)});
  for (const auto& sparse : graph.sparse_initializer()) {
    const std::string& name = sparse.values().name();
    found.push_back({name, at_place({}, store::tensor_place(name), [&] { return dense_weight(model, sparse); })});
  }
  for (const auto& node : graph.node()) {
    for (const auto& attribute : node.attribute()) {
      if (attribute.has_g()) collect_weights(model, attribute.g(), found);
      for (const auto& subgraph : attribute.graphs()) collect_weights(model, subgraph, found);
    }
  }
}

/// A dict. Sibling subgraphs may use one name, so its repeats are `NAME#1`, `NAME#2` and so on.
inline Value weights_of(store::ModelFile& model) {
  std::vector<Entry> found;
  collect_weights(model, model.proto.graph(), found);
  std::unordered_map<std::string, std::size_t> uses;
  for (Entry& entry : found) {
    if (const std::size_t earlier = uses[entry.key.text()]++; earlier > 0)
      entry.key = concat(entry.key.text(), '#', earlier);
  }
  return Value::dict(std::move(found));
}

}  // namespace onnxprobe::detail::formats
