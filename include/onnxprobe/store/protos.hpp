#pragma once

// Parses and serializes ONNX's messages, with errors where protobuf is silent.

#include <google/protobuf/io/coded_stream.h>

#include <cstdint>
#include <onnxprobe/store/limits.hpp>
#include <onnxprobe/store/onnx.hpp>
#include <onnxprobe/store/wire.hpp>
#include <string>
#include <string_view>

namespace onnxprobe::detail::store {

/// Parses `bytes` on top of what `message` holds.
inline void merge_message(google::protobuf::MessageLite& message, std::string_view bytes) {
  if (bytes.size() > max_proto_bytes) fail("limit_exceeded", "the model exceeds protobuf's limit of 2 GiB");
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const std::uint8_t*>(bytes.data()),
                                               static_cast<int>(bytes.size()));
  if (!message.MergeFromCodedStream(&input) || !input.ConsumedEntireMessage()) {
    wire::refuse_malformed("protobuf cannot parse it, or its nesting is too deep");
  }
}

/// @throws Error past 2 GiB, where protobuf itself gives an empty string.
inline std::string proto_bytes(const google::protobuf::MessageLite& message) {
  check_proto_size(message.ByteSizeLong());
  return message.SerializeAsString();
}

inline void require_graph(const onnx::ModelProto& model) {
  if (!model.has_graph()) fail("no_graph", "the file holds no graph: it is truncated, or not an ONNX model");
}

inline void refer_to_external_data(onnx::TensorProto& tensor, const std::string& location, std::size_t offset,
                                   std::size_t length) {
  const auto add = [&](const char* key, const std::string& value) {
    onnx::StringStringEntryProto& entry = *tensor.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  };
  tensor.set_data_location(onnx::TensorProto::EXTERNAL);
  tensor.clear_external_data();
  add("location", location);
  add("offset", concat(offset));
  add("length", concat(length));
}

}  // namespace onnxprobe::detail::store
