#pragma once

// Anything shaped like std::mdspan, as a view.

#include <concepts>
#include <onnxprobe/core/view.hpp>
#include <type_traits>

namespace onnxprobe::detail::inline core {

template <Scalar T>
void typed_pointer(const T* elements);

/// An accessor that computes its elements, as std::linalg::scaled does, shows other numbers than the memory holds.
template <class T>
concept ComputesElements = !std::is_lvalue_reference_v<typename T::reference>;

template <class T>
concept NeverStrided = std::bool_constant<!T::is_always_strided()>::value;

template <class T>
concept Mdspan = requires(const T& span) {
  span.rank();
  span.extent(0);
  span.stride(0);
  detail::typed_pointer(span.data_handle());
} && !ComputesElements<T> && !NeverStrided<T>;

/// For rank 0, which has no `stride`.
template <class T>
concept ScalarMdspan =
    requires(const T& span) { detail::typed_pointer(span.data_handle()); } && T::rank() == 0 && !ComputesElements<T>;

template <class T>
  requires Mdspan<T> || ScalarMdspan<T>
TensorView library_view(const T& span) {
  Shape shape;
  Shape strides;
  if constexpr (!ScalarMdspan<T>) {
    for (std::uint8_t axis = 0; axis != span.rank(); ++axis) {
      shape.push_back(static_cast<std::int64_t>(span.extent(axis)));
      strides.push_back(static_cast<std::int64_t>(span.stride(axis)));
    }
  }
  TensorView elements = view(span.data_handle(), std::move(shape), std::move(strides));
  if constexpr (requires { &span.accessor().access(span.data_handle(), 0); }) {
    const std::int64_t last = elements.count() == 0 ? 0 : offset_of(elements, elements.count() - 1);
    if (last != 0 &&
        &span.accessor().access(span.data_handle(), static_cast<std::size_t>(last)) != span.data_handle() + last) {
      fail("bad_argument", "this mdspan's accessor does not read the memory that its strides describe",
           "specialise onnxprobe::TensorAdapter for it");
    }
  }
  return elements;
}

}  // namespace onnxprobe::detail::inline core
