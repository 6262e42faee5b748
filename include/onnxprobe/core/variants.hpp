#pragma once

// A variant is read as the alternative that it holds. A tree does not keep that alternative's C++ type, so
// `variant<Relu, Gelu>` would match whichever it held. Such a variant is a dict from its index to the alternative.

#include <algorithm>
#include <onnxprobe/core/parts.hpp>
#include <type_traits>

namespace onnxprobe::detail::inline core {

/// Whether `T` is of a kind, or holds one outside any struct.
template <template <class> class Kind, class T>
constexpr bool mentions() {
  if constexpr (Struct<T> || rule_of<T> == Rule::number) {
    return Kind<std::remove_cvref_t<T>>::value;
  } else if constexpr (rule_of<T> == Rule::scalar_range) {
    return Kind<ItemOf<T>>::value;
  } else {
    return []<class... Parts>(TypeList<Parts...>) { return (mentions<Kind, Parts>() || ...); }(PartsOf<T>{});
  }
}

template <class T>
using IsStruct = std::bool_constant<Struct<T>>;

template <class T>
using IsWholeNumber = std::bool_constant<WholeNumber<T>>;

/// Whether two types may mean different things by equal trees.
template <class A, class B>
constexpr bool look_alike() {
  if constexpr (Struct<A> && Struct<B>) {
    return std::is_permutation(field_names<A>.begin(), field_names<A>.end(), field_names<B>.begin(),
                               field_names<B>.end());
  } else {
    return std::same_as<A, B> || (mentions<IsStruct, A>() && mentions<IsStruct, B>()) ||
           (mentions<std::is_enum, A>() && mentions<IsWholeNumber, B>()) ||
           (mentions<IsWholeNumber, A>() && mentions<std::is_enum, B>());
  }
}

template <class First, class... Rest>
constexpr bool any_look_alike(TypeList<First, Rest...> /*alternatives*/) {
  if constexpr (sizeof...(Rest) == 0) {
    return false;
  } else {
    return (look_alike<std::remove_cv_t<First>, std::remove_cv_t<Rest>>() || ...) ||
           any_look_alike(TypeList<Rest...>{});
  }
}

template <class Variant>
inline constexpr bool keeps_its_index = any_look_alike(PartsOf<Variant>{});

}  // namespace onnxprobe::detail::inline core
