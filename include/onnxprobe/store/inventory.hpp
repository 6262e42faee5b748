#pragma once

// What a tree or a file holds, as data and as text.

#include <algorithm>
#include <onnxprobe/core/string_type.hpp>
#include <onnxprobe/core/walk.hpp>
#include <onnxprobe/store/declared_dim.hpp>
#include <onnxprobe/store/onnx.hpp>
#include <optional>
#include <ostream>
#include <string>
#include <unordered_set>
#include <vector>

namespace onnxprobe {

/// The interface of an ordinary model.
struct ModelOutline {
  /// An input or an output.
  struct Port {
    std::string name = {};
    /// A dtype's name, or such as "sequence(float32)".
    std::string type = {};
    /// Absent when not even the rank is declared.
    std::optional<std::vector<DeclaredDim>> shape = {};
  };

  struct Opset {
    std::string domain = {};
    std::int64_t version = 0;
  };

  std::string producer = {};
  std::int64_t ir_version = 0;
  std::vector<Opset> opsets = {};
  std::size_t nodes = 0;          ///< In the main graph.
  std::vector<Port> inputs = {};  ///< Those without an initializer.
  std::vector<Port> outputs = {};
};

/// The leaves of a tree and their statistics. It holds no view.
struct Inventory {
  struct Item {
    Path path = {};
    Value::Kind kind = Value::Kind::none;
    /// The next three say nothing for None.
    DType dtype = DType::float32;
    Shape shape = {};
    Summary summary = {};
    /// The exact value of a leaf that has one element.
    std::string value = {};
  };

  /// `string_type` with shapes.
  std::string type = {};
  std::vector<Item> leaves = {};
  /// For an ordinary model, whose weights are the leaves.
  std::optional<ModelOutline> model = {};
};

/// Reads every element once.
[[nodiscard]] inline Inventory inventory(const Value& tree) {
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

namespace detail {

inline std::string port_type_text(const onnx::TypeProto& type) {
  const auto element = [](std::int32_t number) {
    const std::optional<DType> dtype = dtype_from_onnx(number);
    return dtype ? to_string(*dtype) : "?";
  };
  if (type.has_sequence_type()) return concat("sequence(", port_type_text(type.sequence_type().elem_type()), ')');
  if (type.has_optional_type()) return concat("optional(", port_type_text(type.optional_type().elem_type()), ')');
  if (type.has_sparse_tensor_type()) return concat("sparse(", element(type.sparse_tensor_type().elem_type()), ')');
  if (!type.has_map_type()) return element(type.tensor_type().elem_type());
  return concat("map(", element(type.map_type().key_type()), ',', port_type_text(type.map_type().value_type()), ')');
}

inline ModelOutline::Port outline_of(const onnx::ValueInfoProto& value) {
  return {value.name(), port_type_text(value.type()), declared_shape(value.type().tensor_type())};
}

inline ModelOutline outline_of(const onnx::ModelProto& model) {
  const onnx::GraphProto& graph = model.graph();
  ModelOutline outline{
      .producer = concat(model.producer_name(), model.producer_version().empty() ? "" : " ", model.producer_version()),
      .ir_version = model.ir_version(),
      .nodes = static_cast<std::size_t>(graph.node_size())};
  for (const auto& opset : model.opset_import()) outline.opsets.push_back({opset.domain(), opset.version()});
  std::unordered_set<std::string_view> weights;
  for (const auto& initializer : graph.initializer()) weights.insert(initializer.name());
  for (const auto& input : graph.input()) {
    if (!weights.contains(input.name())) outline.inputs.push_back(outline_of(input));
  }
  for (const auto& output : graph.output()) outline.outputs.push_back(outline_of(output));
  return outline;
}

/// Indented rows in aligned columns. A row's last cell, and one that is very long, widen no column.
inline std::string aligned_rows(const std::vector<std::vector<std::string>>& rows) {
  constexpr std::size_t widest = 72;
  const auto width = [](const std::string& cell) {
    return static_cast<std::size_t>(
        std::count_if(cell.begin(), cell.end(), [](char byte) { return (byte & 0xC0) != 0x80; }));
  };
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i + 1 < row.size(); ++i) {
      if (width(row[i]) <= widest) widths[i] = std::max(widths[i], width(row[i]));
    }
  }
  std::string text;
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      append(text, "  ", row[i]);
      if (i + 1 < row.size()) text.append(widths[i] - std::min(widths[i], width(row[i])), ' ');
    }
    text.push_back('\n');
  }
  return text;
}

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

}  // namespace detail

/// The structure, then a line for each leaf.
inline std::string to_string(const Inventory& found) {
  std::vector<std::vector<std::string>> rows;
  std::int64_t elements = 0;
  for (const Inventory::Item& item : found.leaves) {
    rows.push_back(detail::inventory_row(item));
    elements += detail::checked_count(item.shape);
  }
  const std::string head = !found.model ? detail::printable(found.type, 400)
                                        : detail::concat(detail::outline_text(*found.model),
                                                         "weights: ", detail::counted(rows.size(), "tensor"), ", ",
                                                         detail::counted(elements, "element"));
  return detail::concat(head, '\n', detail::aligned_rows(rows));
}

inline std::ostream& operator<<(std::ostream& stream, const Inventory& found) { return stream << to_string(found); }

}  // namespace onnxprobe
