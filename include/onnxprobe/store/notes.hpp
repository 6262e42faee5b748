#pragma once

// Drops a model's doc strings and metadata, in which exporters leave stack traces and the paths of the user's machine.
//
// Older onnx headers hold most of these fields, and some of the messages around them, as unknown bytes. So this works
// on the wire format, with the field numbers of onnx.proto.

#include <algorithm>
#include <array>
#include <cstdint>
#include <onnxprobe/store/protos.hpp>
#include <onnxprobe/store/wire.hpp>
#include <string>
#include <string_view>

namespace onnxprobe::detail::store {
namespace notes {

/// What a field holds. A note is a `doc_string`, or an entry of `metadata_props`.
enum Kind : std::uint8_t { model, training, function, graph, node, attribute, value_info, sparse, tensor, note };

struct Member {
  Kind owner;
  std::uint64_t number;
  Kind kind;
};

/// Every field that is a note, or that may have one inside.
inline constexpr auto members = std::to_array<Member>({
    {model, 6, note},        {model, 14, note},       {model, 7, graph},         {model, 20, training},
    {model, 25, function},   {training, 1, graph},    {training, 2, graph},      {function, 8, note},
    {function, 14, note},    {function, 7, node},     {function, 11, attribute}, {function, 12, value_info},
    {graph, 10, note},       {graph, 16, note},       {graph, 1, node},          {graph, 5, tensor},
    {graph, 15, sparse},     {graph, 11, value_info}, {graph, 12, value_info},   {graph, 13, value_info},
    {node, 6, note},         {node, 9, note},         {node, 5, attribute},      {attribute, 13, note},
    {attribute, 5, tensor},  {attribute, 10, tensor}, {attribute, 6, graph},     {attribute, 11, graph},
    {attribute, 22, sparse}, {attribute, 23, sparse}, {value_info, 3, note},     {value_info, 4, note},
    {sparse, 1, tensor},     {sparse, 2, tensor},     {tensor, 12, note},        {tensor, 16, note},
});

inline bool has_external_data(std::string_view tensor_bytes) {
  bool is_external = false;
  wire::for_each_field(tensor_bytes, [&](const wire::Field& field) {
    if (field.number == onnx::TensorProto::kDataLocationFieldNumber) is_external = field.value != 0;
  });
  return is_external;
}

inline void append_without_notes(std::string& out, std::string_view message, Kind kind, std::size_t depth) {
  check_nesting(depth);
  // A tensor that was loaded into its model may still name the file that it came from.
  const bool drops_location = kind == tensor && !has_external_data(message);
  wire::for_each_field(message, [&](const wire::Field& field) {
    if (drops_location && field.number == onnx::TensorProto::kExternalDataFieldNumber) return;
    const auto member = std::ranges::find_if(
        members, [&](const Member& known) { return known.owner == kind && field.is(known.number, wire::Type::bytes); });
    if (member == members.end()) {
      out.append(field.whole);
    } else if (member->kind != note) {
      const std::size_t start = out.size();
      append_without_notes(out, field.payload, member->kind, depth + 1);
      std::string head;
      wire::append_head(head, field.number, out.size() - start);
      out.insert(start, head);
    }
  });
}

}  // namespace notes

/// Serializes a model that is to be shared. It computes the same, and keeps its names.
inline std::string bytes_without_notes(const onnx::ModelProto& model) {
  const std::string whole = proto_bytes(model);
  std::string bytes;
  bytes.reserve(whole.size());
  notes::append_without_notes(bytes, whole, notes::model, 0);
  return bytes;
}

}  // namespace onnxprobe::detail::store
