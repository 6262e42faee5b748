#pragma once

#include <functional>
#include <onnxprobe/store/protos.hpp>
#include <onnxprobe/store/tensor_reader.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace onnxprobe::detail::store {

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

}  // namespace onnxprobe::detail::store
