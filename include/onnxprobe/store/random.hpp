#pragma once

// Randomized tensors: the node that stands for a tensor's values, and the values that such a node stands for.

#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <onnxprobe/core/cast.hpp>
#include <onnxprobe/store/tensor_reader.hpp>
#include <string>
#include <string_view>

namespace onnxprobe::detail::store {

/// The dtypes that ONNX's random operators give.
inline bool has_random_operator(DType dtype) { return is_floating(dtype) && facts(dtype).bits >= 16; }

/// The finite values of a tensor, clamped to float32 as a node's attributes are.
struct FiniteSpread {
  double low = 0;
  double high = 0;
  double mean = 0;
  double squares = 0;  ///< Of the distances from the mean.
  double count = 0;

  void add(double value) {
    if (!std::isfinite(value)) return;
    value = std::clamp<double>(value, std::numeric_limits<float>::lowest(), std::numeric_limits<float>::max());
    low = count == 0 ? value : std::min(low, value);
    high = count == 0 ? value : std::max(high, value);
    const double distance = value - mean;
    mean += distance / ++count;
    squares += distance * (value - mean);
  }
};

/// Makes `node` a RandomNormal if the tensor holds both signs, and otherwise a RandomUniform over its range.
inline void imitate_with_random_node(const Tensor& tensor, onnx::NodeProto& node) {
  check_generated_size("randomized", tensor.dtype(), tensor.shape());
  FiniteSpread spread;
  for_each_block(tensor.view(), [&](std::span<const double> values) {
    for (const double value : values) spread.add(value);
  });
  const auto add = [&](const char* name, onnx::AttributeProto::AttributeType type) {
    onnx::AttributeProto* attribute = node.add_attribute();
    attribute->set_name(name);
    attribute->set_type(type);
    return attribute;
  };
  const auto add_float = [&](const char* name, double value) {
    add(name, onnx::AttributeProto::FLOAT)->set_f(static_cast<float>(value));
  };
  const bool is_normal = spread.low < 0 && spread.high > 0;
  node.set_op_type(is_normal ? "RandomNormal" : "RandomUniform");
  add("dtype", onnx::AttributeProto::INT)->set_i(static_cast<std::int64_t>(tensor.dtype()));
  add_float(is_normal ? "mean" : "high", is_normal ? spread.mean : spread.high);
  add_float(is_normal ? "scale" : "low", is_normal ? std::sqrt(spread.squares / spread.count) : spread.low);
  add_float("seed", 0);
  add("shape", onnx::AttributeProto::INTS)->mutable_ints()->Add(tensor.shape().begin(), tensor.shape().end());
}

/// Values from SplitMix64, since the distributions of <random> differ between standard libraries.
struct RandomValues {
  bool is_normal = false;
  double first = 0;   ///< The mean, or the low end.
  double second = 1;  ///< The scale, or the high end.
  std::uint64_t state = 0;

  /// So that tensors of different names differ.
  void mix_in(std::string_view name) {
    for (const char letter : name) state = (state ^ static_cast<std::uint8_t>(letter)) * 0x100000001B3U;
  }

  std::uint64_t next_bits() {
    std::uint64_t bits = state += 0x9E3779B97F4A7C15U;
    bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBU;
    return bits ^ (bits >> 31U);
  }

  /// In [0, 1).
  double next_fraction() { return static_cast<double>(next_bits() >> 11U) * 0x1p-53; }

  /// The explicit fma rounds the same way whether or not the compiler fuses.
  double next() {
    if (!is_normal) return std::fma(next_fraction(), second - first, first);
    const double radius = std::sqrt(-2 * std::log(1 - next_fraction()));
    return std::fma(radius * std::cos(2 * std::numbers::pi * next_fraction()), second, first);
  }
};

inline Tensor draw_tensor(RandomValues values, DType dtype, const Shape& shape) {
  const NewTensor result = allocate_pageable(dtype, shape);
  for (std::int64_t i = 0; i < result.tensor.count(); ++i) {
    const double value = values.next();
    if (dtype == DType::float64) result.as<double>()[i] = value;
    if (dtype == DType::float32) result.as<float>()[i] = static_cast<float>(value);
    if (dtype == DType::float16) result.as<Eigen::half>()[i] = Eigen::half(round_to_odd(value));
    if (dtype == DType::bfloat16) result.as<Eigen::bfloat16>()[i] = Eigen::bfloat16(round_to_odd(value));
  }
  return result.tensor;
}

inline bool is_random_node(const onnx::NodeProto& node) {
  return node.op_type() == "RandomNormal" || node.op_type() == "RandomUniform";
}

/// The values are drawn on first use. They depend on the seed and on the output's name, so that tensors differ.
inline Tensor tensor_of_random_node(const onnx::NodeProto& node) {
  RandomValues values{.is_normal = node.op_type() == "RandomNormal"};
  DType dtype = DType::float32;
  Shape shape;
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    const std::string& name = attribute.name();
    if (name == "dtype") dtype = checked_dtype(attribute.i());
    if (name == "mean" || name == "low") values.first = attribute.f();
    if (name == "scale" || name == "high") values.second = attribute.f();
    if (name == "seed") values.state = std::bit_cast<std::uint32_t>(attribute.f());
    for (int i = 0; name == "shape" && i < attribute.ints_size(); ++i) push_checked_dim(shape, attribute.ints(i));
  }
  if (!has_random_operator(dtype)) fail("bad_dtype", concat(node.op_type(), " has no dtype ", to_string(dtype)));
  check_generated_size("randomized", dtype, shape);
  values.mix_in(node.output(0));
  return defer(dtype, shape, TensorKind::array, [=] { return draw_tensor(values, dtype, shape); });
}

}  // namespace onnxprobe::detail::store
