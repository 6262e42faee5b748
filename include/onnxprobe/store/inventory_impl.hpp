#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <map>
#include <onnxprobe/core/lists.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/core/sort.hpp>
#include <onnxprobe/core/string_type.hpp>
#include <onnxprobe/core/walk.hpp>
#include <onnxprobe/store/inventory.hpp>
#include <span>
#include <string>
#include <utility>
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

inline constexpr std::size_t no_limit = std::numeric_limits<std::size_t>::max();

inline std::string ports_text(const std::vector<ModelOutline::Port>& ports, std::size_t most) {
  std::vector<std::vector<std::string>> rows;
  for (const ModelOutline::Port& port : std::span(ports).first(std::min(most, ports.size()))) {
    const auto dim_text = [](const DeclaredDim& dim) { return printable(to_string(dim)); };
    rows.push_back(
        {printable(port.name), port.shape ? concat(port.type, '[', join(*port.shape, ",", dim_text), ']') : port.type});
  }
  if (rows.size() < ports.size()) rows.push_back({concat("... and ", ports.size() - rows.size(), " more")});
  return aligned_rows(rows);
}

/// Indented lines such as "MatMul 12, Add 8".
inline std::string operators_text(const std::vector<ModelOutline::Operator>& operators) {
  constexpr std::size_t line_width = 100;
  std::string text;
  std::string line;
  for (const auto& [domain, name, count] : operators) {
    const std::string item = concat(printable(domain), domain.empty() ? "" : ".", printable(name), ' ', count);
    if (!line.empty() && line.size() + item.size() > line_width) append(text, std::exchange(line, {}), ",\n");
    append(line, line.empty() ? "  " : ", ", item);
  }
  return concat(text, line, line.empty() ? "" : "\n");
}

inline std::string outline_text(const ModelOutline& model, bool is_brief) {
  // A decoder has two inputs and two outputs for each layer; the first few show their pattern.
  const std::size_t most_ports = is_brief ? 12 : no_limit;
  const auto opset_text = [](const ModelOutline::Opset& opset) {
    return concat(opset.domain.empty() ? "ai.onnx" : printable(opset.domain), ' ', opset.version);
  };
  return concat("ONNX model, IR ", model.ir_version, ", ", counted(model.nodes, "node"),
                model.producer.empty() ? "" : ", from ", printable(model.producer),
                "\nopsets: ", join(model.opsets, ", ", opset_text), "\ninputs:\n", ports_text(model.inputs, most_ports),
                "outputs:\n", ports_text(model.outputs, most_ports), "operators:\n", operators_text(model.operators));
}

/// "weights: 3 tensors, 70 elements (float32 64, int64 6)"
inline std::string weights_text(const std::vector<Inventory::Item>& weights) {
  std::map<DType, std::int64_t> by_dtype;
  std::int64_t elements = 0;
  for (const Inventory::Item& item : weights) {
    by_dtype[item.dtype] += checked_count(item.shape);
    elements += checked_count(item.shape);
  }
  const auto share = [](const auto& entry) { return concat(to_string(entry.first), ' ', entry.second); };
  return concat("weights: ", counted(weights.size(), "tensor"), ", ", counted(elements, "element"),
                by_dtype.size() > 1 ? concat(" (", join(by_dtype, ", ", share), ')') : "");
}

inline std::string inventory_text(const Inventory& found, std::size_t most) {
  std::vector<const Inventory::Item*> items;
  items.reserve(found.leaves.size());
  for (const Inventory::Item& item : found.leaves) items.push_back(&item);
  const bool by_size = found.model && items.size() > most;
  if (by_size) {
    sort_stably(items,
                [](auto* left, auto* right) { return checked_count(left->shape) > checked_count(right->shape); });
  }
  std::vector<std::vector<std::string>> rows;
  std::size_t not_finite = 0;
  for (const Inventory::Item* item : items) {
    const bool is_finite = item->summary.nans == 0 && !std::isinf(item->summary.min) && !std::isinf(item->summary.max);
    if (rows.size() < most || (!is_finite && not_finite++ < most)) rows.push_back(inventory_row(*item));
  }
  if (rows.size() < items.size())
    rows.push_back({concat("... and ", items.size() - rows.size(), " more; --all lists them")});
  const std::string head = found.model ? concat(outline_text(*found.model, most != no_limit),
                                                weights_text(found.leaves), by_size ? "; the largest:" : "")
                                       : printable(found.type, 400);
  return concat(head, '\n', aligned_rows(rows));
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
  return detail::store::inventory_text(found, detail::store::no_limit);
}

ONNXPROBE_DETAIL_DEFINE std::string to_string(const Inventory& found, const TextOptions& options) {
  return detail::store::inventory_text(found, options.max_leaves);
}

}  // namespace onnxprobe
