#pragma once

// What a struct or a container is made of. A struct's fields come from its StructAdapter, or else from aggregates.hpp.

#include <array>
#include <onnxprobe/core/adapters.hpp>
#include <onnxprobe/core/aggregates.hpp>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <variant>

namespace onnxprobe::detail::inline core {

template <class T>
concept Struct = rule_of<T> == Rule::user_struct || rule_of<T> == Rule::aggregate;

/// Calls `visit` with all fields, in the order of `field_names`.
template <Struct T, class Visit>
auto visit_fields(T& object, const Visit& visit) {
  if constexpr (rule_of<T> == Rule::aggregate) {
    return visit_aggregate(object, visit);
  } else {
    return std::apply([&](const auto&... field) { return visit(object.*field.second...); },
                      StructAdapter<std::remove_cv_t<T>>::fields);
  }
}

template <Struct T>
inline constexpr auto field_names = [] {
  if constexpr (rule_of<T> == Rule::aggregate) {
    return names_in_aggregate<T>();
  } else {
    return std::apply(
        [](const auto&... field) { return std::array<std::string_view, sizeof...(field)>{field.first...}; },
        StructAdapter<T>::fields);
  }
}();

template <Struct T>
inline constexpr std::string_view struct_name = [] {
  if constexpr (rule_of<T> == Rule::aggregate) {
    return bare_name(spelled_type<T>());
  } else {
    return std::string_view(StructAdapter<T>::name);
  }
}();

struct TypesOfFields {
  template <class... Fields>
  TypeList<Fields...> operator()(Fields&... /*fields*/) const {
    return {};
  }
};

template <template <class...> class Template, class... Arguments>
TypeList<Arguments...> arguments_of(const Template<Arguments...>* instance);

/// The types that are read when a `T` is, one level down.
template <class T>
auto find_parts() {
  constexpr Rule rule = rule_of<T>;
  if constexpr (Struct<T>) {
    return decltype(visit_fields(std::declval<T&>(), TypesOfFields{})){};
  } else if constexpr (rule == Rule::tuple || rule == Rule::variant || rule == Rule::optional ||
                       rule == Rule::reference) {
    return decltype(detail::arguments_of(std::declval<T*>())){};
  } else if constexpr (rule == Rule::pointer) {
    return TypeList<typename T::element_type>{};
  } else if constexpr (rule == Rule::map) {
    return TypeList<typename T::mapped_type>{};
  } else if constexpr (rule == Rule::list) {
    return TypeList<ItemOf<T>>{};
  } else {
    return TypeList<>{};
  }
}

template <class T>
using PartsOf = decltype(find_parts<std::remove_cvref_t<T>>());

}  // namespace onnxprobe::detail::inline core
