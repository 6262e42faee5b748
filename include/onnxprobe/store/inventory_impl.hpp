#pragma once

#include <cstdint>
#include <onnxprobe/core/lists.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/core/string_type.hpp>
#include <onnxprobe/core/walk.hpp>
#include <onnxprobe/store/inventory.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::store {

inline std::vector<std::string> inventory_row(const Inventory::Item& item) {
  const bool is_tensor = item.kind == Value::Kind::tensor;
  std::vector<std::string> row{place_text(item.path),
                               is_tensor ? describe(item.dtype, item.shape) : to_string(item.kind)};
  if (!item.value.empty()) row.push_back(item.value);
  if (item.value.empty() && !std::isnan(item.summary.min)) {
    const auto bound = [&](double number) {
      return is_integer(item.dtype) ? python_number(number, item.dtype) : concat(number);
    };
    row.insert(row.end(), {"min " + bound(item.summary.min), "max " + bound(item.summary.max),
                           concat("mean ", item.summary.mean)});
  }
  if (item.value.empty() && item.summary.nans > 0) row.push_back(counted(item.summary.nans, "NaN"));
  return row;
}

inline std::string ports_text(const std::vector<ModelOutline::Port>& ports) {
  std::vector<std::vector<std::string>> rows;
  for (const ModelOutline::Port& port : ports) {
    const auto dim_text = [](const DeclaredDim& dim) { return printable(to_string(dim)); };
    rows.push_back(
        {printable(port.name), port.shape ? concat(port.type, '[', join(*port.shape, ",", dim_text), ']') : port.type});
  }
  return aligned_rows(rows);
}

inline std::string outline_text(const ModelOutline& model) {
  const auto opset_text = [](const ModelOutline::Opset& opset) {
    return concat(opset.domain.empty() ? "ai.onnx" : printable(opset.domain), ' ', opset.version);
  };
  return concat("ONNX model, IR ", model.ir_version, ", ", counted(model.nodes, "node"),
                model.producer.empty() ? "" : ", from ", printable(model.producer),
                "\nopsets: ", join(model.opsets, ", ", opset_text), "\ninputs:\n", ports_text(model.inputs),
                "outputs:\n", ports_text(model.outputs));
}

}  // namespace onnxprobe::detail::store

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE Inventory inventory(const Value& tree) {
  Inventory found{.type = string_type(tree, {.with_shape = true})};
  Path root;
  detail::for_each_leaf(tree, root, [&](const Path& path, const Value& leaf) {
    if (leaf.is_none()) return found.leaves.push_back({path});
    const TensorView& tensor = leaf.tensor().view();
    found.leaves.push_back({path, leaf.kind(), tensor.dtype(), tensor.shape(), summarize(tensor),
                            tensor.count() == 1 ? detail::element_text(tensor, 0) : ""});
  });
  return found;
}

ONNXPROBE_DETAIL_DEFINE std::string to_string(const Inventory& found) {
  std::vector<std::vector<std::string>> rows;
  std::int64_t elements = 0;
  for (const Inventory::Item& item : found.leaves) {
    rows.push_back(detail::store::inventory_row(item));
    elements += detail::checked_count(item.shape);
  }
  const std::string head = !found.model ? printable(found.type, 400)
                                        : detail::concat(detail::store::outline_text(*found.model),
                                                         "weights: ", detail::counted(rows.size(), "tensor"), ", ",
                                                         detail::counted(elements, "element"));
  return detail::concat(head, '\n', detail::aligned_rows(rows));
}

}  // namespace onnxprobe
