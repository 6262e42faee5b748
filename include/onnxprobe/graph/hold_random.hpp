#pragma once

// Makes a random model repeat itself, so that it can be compared with itself.

#include <onnxprobe/graph/op_classes.hpp>
#include <onnxprobe/graph/operators.hpp>
#include <string>

namespace onnxprobe::detail::graph {

inline onnx::AttributeProto& add_attribute(onnx::NodeProto& node, const char* name,
                                           onnx::AttributeProto::AttributeType type) {
  onnx::AttributeProto& attribute = *node.add_attribute();
  attribute.set_name(name);
  attribute.set_type(type);
  return attribute;
}

/// Gives a random node one likely value in place of every number that it would draw. A constant is the same in each row
/// and at each position, which seeded noise would not be.
class RandomHolder {
 public:
  explicit RandomHolder(std::int64_t opset) : opset_(opset) {}

  template <class Body>
  void hold(Body& body) {
    Nodes held;
    for (onnx::NodeProto& node : *body.mutable_node()) {
      for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
        if (attribute.has_g()) hold(*attribute.mutable_g());
      }
      if (is_op(node, "Dropout") && node.input_size() > 2) node.mutable_input()->RemoveLast();
      const bool can_hold = node.op_type().starts_with("Random") && node.output_size() == 1;
      is_complete = is_complete && (can_hold || !is_random(node) || is_op(node, "Bernoulli"));
      if (is_op(node, "Bernoulli") && node.input_size() == 1 && node.output_size() == 1) {
        add_conversion(node, add(held, "Round", node.input(0), node).output(0), held);
      } else if (is_random(node) && can_hold) {
        add_constant(node, held);
      } else {
        *held.Add() = std::move(node);
      }
    }
    body.mutable_node()->Swap(&held);
  }

  /// False if a node is left that draws numbers, as a Multinomial does.
  bool is_complete = true;

 private:
  using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

  static onnx::NodeProto& add(Nodes& nodes, const char* op, const std::string& input, const onnx::NodeProto& random) {
    onnx::NodeProto& node = *nodes.Add();
    node.set_op_type(op);
    if (!input.empty()) node.add_input(input);
    node.add_output(concat(random.output(0), "/held/", op));
    return node;
  }

  static float float_attribute(const onnx::NodeProto& node, const char* name, float otherwise) {
    return find_attribute(node, name) != nullptr ? find_attribute(node, name)->f() : otherwise;
  }

  void add_constant(const onnx::NodeProto& random, Nodes& nodes) const {
    onnx::NodeProto& shape = add(nodes, random.input().empty() ? "Constant" : "Shape",
                                 random.input().empty() ? "" : random.input(0), random);
    if (const onnx::AttributeProto* sizes = random.input().empty() ? find_attribute(random, "shape") : nullptr) {
      onnx::TensorProto& stored = *add_attribute(shape, "value", onnx::AttributeProto::TENSOR).mutable_t();
      stored.set_data_type(onnx::TensorProto::INT64);
      stored.add_dims(sizes->ints_size());
      for (const std::int64_t size : sizes->ints()) stored.add_int64_data(size);
    }
    onnx::NodeProto& constant = add(nodes, "ConstantOfShape", shape.output(0), random);
    onnx::TensorProto& value = *add_attribute(constant, "value", onnx::AttributeProto::TENSOR).mutable_t();
    value.set_data_type(onnx::TensorProto::FLOAT);
    value.add_dims(1);
    // Half a deviation above the mean, since a zero would hide whatever it multiplies.
    value.add_float_data(random.op_type().starts_with("RandomNormal")
                             ? float_attribute(random, "mean", 0) + float_attribute(random, "scale", 1) / 2
                             : (float_attribute(random, "low", 0) + float_attribute(random, "high", 1)) / 2);
    add_conversion(random, constant.output(0), nodes);
  }

  void add_conversion(const onnx::NodeProto& random, const std::string& value, Nodes& nodes) const {
    constexpr std::int64_t first_with_cast_like = 15;
    const bool is_like =
        find_attribute(random, "dtype") == nullptr && !random.input().empty() && opset_ >= first_with_cast_like;
    onnx::NodeProto& conversion = add(nodes, is_like ? "CastLike" : "Cast", value, random);
    conversion.set_name(random.name());
    conversion.set_output(0, random.output(0));
    if (is_like) return conversion.add_input(random.input(0));
    add_attribute(conversion, "to", onnx::AttributeProto::INT)
        .set_i(integer_attribute(random, "dtype", onnx::TensorProto::FLOAT));
  }

  std::int64_t opset_;
};

}  // namespace onnxprobe::detail::graph
