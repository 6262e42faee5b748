#pragma once

// What the built-in cases are written with: fillings for their inputs, and tensors as Eigen arrays.

#include <Eigen/Core>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <onnxprobe/eval/case.hpp>
#include <vector>

namespace onnxprobe::detail::eval {

using Grid = Eigen::Array<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Integers = std::vector<std::int64_t>;

/// Element `position` of the stream `seed`, in [0, 1). Unlike <random>'s distributions, it is the same everywhere.
inline float unit_random(std::uint64_t seed, std::int64_t position) {
  std::uint64_t bits = ((seed << 32U) + static_cast<std::uint64_t>(position) + 1) * 0x9E3779B97F4A7C15U;  // SplitMix64
  bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9U;
  bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBU;
  return static_cast<float>(bits >> 40U) * 0x1p-24F;
}

inline float normal_random(std::uint64_t seed, std::int64_t position) {
  const float radius = std::sqrt(-2 * std::log(1 - unit_random(seed, 2 * position)));
  return radius * std::cos(2 * std::numbers::pi_v<float> * unit_random(seed, 2 * position + 1));
}

template <class Element>
Value filled(const Shape& shape, const Element& element) {
  const NewTensor made = allocate_tensor(dtype_of<decltype(element(0))>, shape);
  auto* const data = made.as<decltype(element(0))>();
  for (std::int64_t i = 0, count = made.tensor.count(); i < count; ++i) data[i] = element(i);
  return made.tensor;
}

inline Value uniform(const Shape& shape, std::uint64_t seed = 0) {
  return filled(shape, [seed](std::int64_t i) { return unit_random(seed, i); });
}

inline Value negative(const Shape& shape) {
  return filled(shape, [](std::int64_t i) { return -unit_random(0, i); });
}

inline Value normal(const Shape& shape, std::uint64_t seed = 0) {
  return filled(shape, [seed](std::int64_t i) { return normal_random(seed, i); });
}

/// Normal, with every third element zero.
inline Value with_zeros(const Shape& shape) {
  return filled(shape, [](std::int64_t i) { return i % 3 == 0 ? 0.0F : normal_random(0, i); });
}

/// 10, 11, 12...
inline Value ramp(const Shape& shape) {
  return filled(shape, [](std::int64_t i) { return static_cast<float>(10 + i); });
}

inline Value integers(Integers elements) {
  const Shape shape{elements.size()};
  return Tensor(std::move(elements), shape);
}

inline const Shape& shape_of(const Value& value) { return value.tensor().shape(); }

inline Integers integers_of(const Value& value) {
  const auto* data = value.tensor().data<std::int64_t>();
  return {data, data + value.tensor().count()};
}

/// A tensor with its last axis as the columns, and all the others as the rows.
inline Grid grid(const Value& value) {
  const Tensor tensor = cast(value.tensor(), DType::float32);
  const std::int64_t columns = tensor.shape()[tensor.rank() - 1];
  return Grid::Map(tensor.data<float>(), tensor.count() / columns, columns);
}

inline Value result(const Grid& elements, const Shape& shape) {
  return Tensor(std::vector<float>(elements.data(), elements.data() + elements.size()), shape);
}

inline Value result(const Grid& elements) { return result(elements, {elements.rows(), elements.cols()}); }

/// Eigen's own sin and sqrt are approximations that change with the compiler's flags, which a right answer must not.
inline Grid each(const Grid& elements, float (*function)(float)) { return elements.unaryExpr(function); }

inline Grid row_sums(const Grid& elements) { return elements.rowwise().sum(); }

/// The rows and the columns of the elements that are not zero, in row-major order.
inline std::pair<Integers, Integers> nonzero_positions(const Grid& elements) {
  std::pair<Integers, Integers> positions;
  for (Eigen::Index i = 0; i < elements.size(); ++i) {
    if (elements.data()[i] == 0) continue;
    positions.first.push_back(i / elements.cols());
    positions.second.push_back(i % elements.cols());
  }
  return positions;
}

/// Declares the first axis of each input dynamic, and all of them equal.
inline std::vector<DynamicAxis> batch_of(std::initializer_list<const char*> inputs) {
  std::vector<DynamicAxis> axes;
  for (const char* input : inputs) axes.push_back({input, 0, "N"});
  return axes;
}

}  // namespace onnxprobe::detail::eval
