#pragma once

// xtensor's containers and strided views as views, and its other expressions as copies.

#include <concepts>
#include <onnxprobe/core/view.hpp>

namespace onnxprobe::detail::inline core {

template <class T>
concept Xtensor = requires(const T& expression) {
  T::static_layout;
  expression.dimension();
  expression.template cbegin<decltype(expression.layout())::row_major>();
} && Scalar<typename T::value_type>;

template <class T>
concept XtensorStorage = Xtensor<T> && requires(const T& tensor) {
  { tensor.data() } -> std::convertible_to<const typename T::value_type*>;
  tensor.data_offset();
  tensor.strides();
};

template <XtensorStorage T>
TensorView library_view(const T& tensor) {
  return view(tensor.data() + tensor.data_offset(), Shape(tensor.shape()), Shape(tensor.strides()));
}

/// Writes an expression's elements in row-major order.
template <Xtensor T>
void evaluate_xtensor(const T& expression, typename T::value_type* out) {
  constexpr auto order = decltype(expression.layout())::row_major;
  const auto end = expression.template cend<order>();
  for (auto element = expression.template cbegin<order>(); element != end; ++element) *out++ = *element;
}

}  // namespace onnxprobe::detail::inline core
