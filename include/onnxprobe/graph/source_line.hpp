#pragma once

// Where in the user's program a node comes from, if the exporter left that in the model.

#include <onnxprobe/graph/walk.hpp>
#include <onnxprobe/store/wire.hpp>
#include <string>
#include <string_view>

namespace onnxprobe::detail::graph {

/// An entry of a node's `metadata_props`. Older onnx headers lack that field, so it is read from the bytes.
inline std::string node_metadata(const onnx::NodeProto& node, std::string_view key) {
  constexpr std::uint64_t metadata_props = 9;
  using Pair = onnx::StringStringEntryProto;
  std::string value;
  store::wire::for_each_field(node.SerializeAsString(), [&](const store::wire::Field& field) {
    Pair entry;
    if (field.number == metadata_props && entry.ParseFromString(std::string(field.payload)) && entry.key() == key)
      value = entry.value();
  });
  return value;
}

/// "file.py:LINE" for a frame such as `File "file.py", line 12, in forward` or `file.py(12): forward`; else empty.
inline std::string frame_place(std::string_view line) {
  const std::size_t end = line.find(".py");
  if (end == std::string_view::npos) return {};
  const std::size_t quote = line.rfind('"', end);
  const std::string_view file = line.substr(quote + 1, end + 3 - (quote + 1));
  std::string_view rest = line.substr(end + 3);
  const std::string_view before = quote == std::string_view::npos ? "(" : "\", line ";
  if (!rest.starts_with(before) || file.find("/torch/") != std::string_view::npos) return {};
  rest.remove_prefix(before.size());
  const std::string_view number = rest.substr(0, rest.find_first_not_of("0123456789"));
  return number.empty() ? "" : concat(file, ':', number);
}

/// The innermost line outside PyTorch that made the node; empty if the model does not say.
inline std::string source_line(const onnx::NodeProto& node) {
  const std::string stack = node_metadata(node, "pkg.torch.onnx.stack_trace");
  // That stack ends with the innermost frame. TorchScript's, in the doc string, starts with it.
  std::string place;
  for (std::string_view rest = stack.empty() ? node.doc_string() : stack;
       !rest.empty() && (place.empty() || !stack.empty());) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    if (std::string found = frame_place(line); !found.empty()) place = std::move(found);
  }
  return place;
}

/// Whether the exporter says that the node belongs to the submodule, such as "blocks.0.mlp".
inline bool is_in_module(const onnx::NodeProto& node, const std::string& module) {
  if (module.empty()) return false;
  if (node_metadata(node, "pkg.torch.onnx.name_scopes").find(module + '\'') != std::string::npos) return true;
  // TorchScript names a node /blocks.0/mlp/Add.
  std::string dotted = node.name();
  std::replace(dotted.begin(), dotted.end(), '/', '.');
  return dotted.find(concat('.', module, '.')) != std::string::npos;
}

}  // namespace onnxprobe::detail::graph
