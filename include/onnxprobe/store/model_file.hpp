#pragma once

// Reads the structure of a model file, and leaves its weights in the file.

#include <google/protobuf/io/coded_stream.h>

#include <filesystem>
#include <functional>
#include <onnxprobe/store/tensor_reader.hpp>
#include <onnxprobe/store/tensor_writer.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail {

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

/// Parses a model, and turns its large initializers and constants into references to the place where they lie.
class StructureParser {
 public:
  /// Small tensors stay in the proto, since shape inference reads those and does not follow references.
  StructureParser(std::string_view file, std::string location, std::size_t smallest_left = 16384)
      : file_(file), location_(std::move(location)), smallest_left_(smallest_left) {}

  void parse(onnx::ModelProto& model) {
    descend(file_, model, [&](const wire::Field& field) {
      return field.number == onnx::ModelProto::kGraphFieldNumber && parse(field.payload, *model.mutable_graph());
    });
  }

 private:
  /// Protobuf's own limit.
  static constexpr int deepest = 100;

  /// Gives each large field to `take`, and to protobuf all that `take` declines.
  bool descend(std::string_view bytes, google::protobuf::MessageLite& message,
               const std::function<bool(const wire::Field&)>& take) {
    if (++depth_ > deepest) fail("limit_exceeded", "the nesting of subgraphs is deeper than protobuf's limit");
    wire::for_each_field(bytes, [&](const wire::Field& field) {
      if (location_.empty() || field.payload.size() < smallest_left_ || !take(field))
        merge_message(message, field.whole);
    });
    --depth_;
    return true;
  }

  bool parse(std::string_view bytes, onnx::GraphProto& graph) {
    return descend(bytes, graph, [&](const wire::Field& field) {
      if (field.number == onnx::GraphProto::kNodeFieldNumber) return parse(field.payload, *graph.add_node());
      return field.number == onnx::GraphProto::kInitializerFieldNumber &&
             parse(field.payload, *graph.add_initializer());
    });
  }

  bool parse(std::string_view bytes, onnx::NodeProto& node) {
    return descend(bytes, node, [&](const wire::Field& field) {
      return field.number == onnx::NodeProto::kAttributeFieldNumber && parse(field.payload, *node.add_attribute());
    });
  }

  bool parse(std::string_view bytes, onnx::AttributeProto& attribute) {
    return descend(bytes, attribute, [&](const wire::Field& field) {
      if (field.number == onnx::AttributeProto::kGFieldNumber) return parse(field.payload, *attribute.mutable_g());
      // Runtimes follow a reference in a Constant's value, but not in every other attribute.
      return field.number == onnx::AttributeProto::kTFieldNumber && attribute.name() == "value" &&
             parse(field.payload, *attribute.mutable_t());
    });
  }

  bool parse(std::string_view bytes, onnx::TensorProto& tensor) {
    const TensorFields fields = tensor_fields(bytes);
    const std::optional<DType> dtype = dtype_from_onnx(fields.data_type);
    std::string_view left;
    descend(bytes, tensor, [&](const wire::Field& field) {
      if (!dtype || dtype == DType::string || fields.is_external || !left.empty()) return false;
      const TypedField typed = typed_field(*dtype);
      const bool is_raw = fields.raw ? field.payload.data() == fields.raw->data()
                                     : field.number == typed.number && typed.type != wire::Type::varint;
      const auto count = at_place({}, tensor_place(fields.name), [&] { return checked_count(fields.shape); });
      if (is_raw && field.payload.size() == byte_size(*dtype, count)) left = field.payload;
      return !left.empty();
    });
    // Last, because an explicit data_location may follow the data.
    if (!left.empty())
      refer_to_external_data(tensor, location_, static_cast<std::size_t>(left.data() - file_.data()), left.size());
    return true;
  }

  std::string_view file_;
  std::string location_;
  std::size_t smallest_left_;
  int depth_ = 0;
};

/// A model whose large tensors are external data that points into the model's own file.
///
/// So `proto` is small, may be changed, and is a valid model wherever external data is looked for in `folder()`.
struct ModelFile {
  onnx::ModelProto proto = {};
  std::filesystem::path file = {};
  ExternalData external = {};

  [[nodiscard]] std::filesystem::path folder() const { return folder_of(file); }

  /// Any tensor of the model, mapped if it is external. It outlives this object.
  Tensor tensor(const onnx::TensorProto& stored) {
    return at_place(file.string(), {}, [&] { return tensor_from_proto(stored, external); });
  }
};

inline ModelFile parse_model_file(const SharedBytes& contents, const std::filesystem::path& file) {
  ModelFile model{.file = file, .external = ExternalData::beside(file)};
  std::error_code ignored;
  // A pipe cannot be opened a second time.
  const std::string location = is_regular_file(file, ignored) ? file.filename().string() : std::string();
  if (!location.empty()) model.external.provide(location, contents);
  at_place(file.string(), {}, [&] {
    refuse_unless_protobuf(contents.bytes);
    StructureParser(contents.bytes, location).parse(model.proto);
    require_graph(model.proto);
  });
  return model;
}

/// @throws Error, naming the file, if it is no ONNX model. External data is not opened.
inline ModelFile read_model_file(const std::filesystem::path& file) { return parse_model_file(map_file(file), file); }

/// Calls `visit` with every TensorProto in a graph or a function, subgraphs included.
template <class Body>
void for_each_tensor_proto(Body& body, const std::function<void(onnx::TensorProto&)>& visit) {
  if constexpr (std::same_as<Body, onnx::GraphProto>) {
    for (auto& tensor : *body.mutable_initializer()) visit(tensor);
    for (auto& sparse : *body.mutable_sparse_initializer()) {
      visit(*sparse.mutable_values());
      visit(*sparse.mutable_indices());
    }
  }
  for (auto& node : *body.mutable_node()) {
    for (auto& attribute : *node.mutable_attribute()) {
      if (attribute.has_t()) visit(*attribute.mutable_t());
      for (auto& tensor : *attribute.mutable_tensors()) visit(tensor);
      if (attribute.has_g()) for_each_tensor_proto(*attribute.mutable_g(), visit);
      for (auto& graph : *attribute.mutable_graphs()) for_each_tensor_proto(graph, visit);
    }
  }
}

/// Copies all external data into the proto. @throws Error if protobuf could not serialize the result.
inline void inline_external_data(onnx::ModelProto& model, ExternalData& external) {
  std::size_t size = model.ByteSizeLong();
  const auto copy_in = [&](onnx::TensorProto& stored) {
    if (stored.data_location() != onnx::TensorProto::EXTERNAL) return;
    const Tensor tensor = borrow_tensor_proto(stored, external);
    check_proto_size(size += elements_size(tensor));
    stored.mutable_raw_data()->assign(static_cast<const char*>(tensor.view().data()), elements_size(tensor));
    stored.clear_external_data();
    stored.clear_data_location();
  };
  for_each_tensor_proto(*model.mutable_graph(), copy_in);
  for (auto& function : *model.mutable_functions()) for_each_tensor_proto(function, copy_in);
}

/// A model that needs no file any more.
inline onnx::ModelProto read_whole_model(const std::filesystem::path& file) {
  ModelFile model = read_model_file(file);
  at_place(file.string(), {}, [&] { inline_external_data(model.proto, model.external); });
  return std::move(model.proto);
}

}  // namespace onnxprobe::detail
