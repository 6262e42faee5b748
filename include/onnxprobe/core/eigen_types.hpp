#pragma once

// Eigen's matrices, arrays and Tensors as views. Tensors are recognised by their members, so that only the users of
// Eigen's Tensor module pay for its header.

#include <Eigen/Core>
#include <concepts>
#include <onnxprobe/core/eigen_internal.hpp>
#include <onnxprobe/core/view.hpp>
#include <type_traits>

namespace Eigen {
template <typename Scalar_, int NumIndices_, int Options_, typename IndexType>
class Tensor;
}  // namespace Eigen

namespace onnxprobe::detail::inline core {

template <class Derived>
const Derived& dense_derived(const Eigen::DenseBase<Derived>& dense);

template <class T>
using EigenScalar = std::remove_const_t<typename T::Scalar>;

template <class T>
concept EigenDense = requires(const T& dense) { detail::dense_derived(dense); } && Scalar<EigenScalar<T>>;

template <class T>
concept EigenTensor = !EigenDense<T> && requires(const T& tensor) {
  T::NumDimensions;
  tensor.eval();
} && Scalar<EigenScalar<T>>;

template <class T>
concept EigenType = EigenDense<T> || EigenTensor<T>;

/// Eigen 3.4 claims direct access for some indexed views, such as every second row, but gives them no `data()`.
template <class T>
constexpr bool is_indexed_view() {
  if constexpr (requires(const T& view) { view.rowIndices(); }) {
    return true;
  } else if constexpr (requires(const T& view) { view.nestedExpression(); }) {
    return is_indexed_view<std::remove_cvref_t<decltype(std::declval<const T&>().nestedExpression())>>();
  } else {
    return false;
  }
}

/// An Eigen type whose elements are in memory, as opposed to an expression.
template <class T>
concept EigenStorage =
    (EigenDense<T> && (static_cast<unsigned>(T::Flags) & Eigen::DirectAccessBit) != 0 && !is_indexed_view<T>()) ||
    (EigenTensor<T> && static_cast<bool>(T::RawAccess) && requires(const T& t) { t.data(); });

template <EigenStorage T>
TensorView eigen_view(const T& object) {
  if constexpr (EigenTensor<T>) {
    Shape shape;
    // A Tensor takes its axis as an unsigned number, and a map of one as a signed number.
    for (std::uint8_t axis = 0; axis != static_cast<int>(T::NumDimensions); ++axis) {
      shape.push_back(static_cast<std::int64_t>(object.dimension(axis)));
    }
    return view(object.data(), shape, dense_strides(shape, static_cast<int>(T::Layout) == Eigen::RowMajor));
  } else if constexpr (static_cast<bool>(T::IsVectorAtCompileTime)) {
    return view(object.data(), {object.size()}, {object.innerStride()});
  } else {
    return view(object.data(), {object.rows(), object.cols()}, {object.rowStride(), object.colStride()});
  }
}

/// The value of an Eigen expression.
template <EigenType T>
auto evaluated(const T& expression) {
  if constexpr (EigenTensor<T>) {
    using Traits = ei::traits<T>;
    return Eigen::Tensor<EigenScalar<T>, Traits::NumDimensions, Traits::Layout, typename Traits::Index>(expression);
  } else {
    return typename T::PlainObject(expression);
  }
}

}  // namespace onnxprobe::detail::inline core
