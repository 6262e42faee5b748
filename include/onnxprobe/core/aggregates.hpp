#pragma once

// Finds the fields of a plain struct, and their names, without a macro. It finds all of them, or says why it cannot.

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <onnxprobe/core/arity.hpp>
#include <onnxprobe/core/spelling.hpp>
#include <optional>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

namespace onnxprobe::detail::inline core {

template <class... Items>
struct TypeList {};

/// Initialises a member of `Class`, of any type, but none of its bases.
template <class Class, std::size_t Position>
struct AnyMember {
  template <class T>
    requires(!std::is_base_of_v<T, Class>)
  operator T() const;
};

template <class Class, std::size_t Position = 0, bool OnlyEmpty = false>
struct AnyBase {
  template <class T>
    requires(std::is_base_of_v<T, Class> && !std::is_same_v<T, Class> && (!OnlyEmpty || std::is_empty_v<T>))
  operator T() const;
};

struct AnyReference {
  template <class T>
  operator T&() const;
};

template <class T>
concept UnnamedUnion = std::is_union_v<T> && bare_name(spelled_type<T>()) == unnamed_type;

/// The deleted conversion keeps the compiler from looking for a union inside a member.
struct AnyUnnamedUnion {
  template <UnnamedUnion T>
  operator T() const;
  template <class T>
  operator T() const = delete;
};

template <class T, std::size_t... I>
constexpr std::size_t count_bases() {
  if constexpr (requires { T{AnyBase<T, I>{}..., AnyBase<T>{}}; } && sizeof...(I) < most_fields) {
    return count_bases<T, I..., sizeof...(I)>();
  } else {
    return sizeof...(I);
  }
}

template <class T, std::size_t... I>
constexpr bool are_empty_bases(std::index_sequence<I...> /*bases*/) {
  return std::is_constructible_v<T, AnyBase<T, I, true>...>;
}

template <class T, std::size_t Count>
concept TakesNoMoreThan = Arity<Count>::template takes<T> && !Arity<Count>::template takes<T, AnyMember<T, 0>> &&
                          !Arity<Count>::template takes<T, AnyReference>;

/// Counts by empty braces. That fails if a member has no default constructor, as an Eigen::Map has none.
template <class T, std::size_t Count = 0>
constexpr std::optional<std::size_t> count_by_braces() {
  if constexpr (Count < most_fields && Arity<std::min(Count + 1, most_fields)>::template takes<T>) {
    return count_by_braces<T, Count + 1>();
  } else if constexpr (!TakesNoMoreThan<T, Count>) {
    return std::nullopt;
  } else {
    constexpr std::size_t bases = count_bases<T>();
    return are_empty_bases<T>(std::make_index_sequence<bases>{}) ? std::optional(Count - bases) : std::nullopt;
  }
}

/// Counts by arguments in parentheses. That fails if a member is an array, or if there is a base.
template <class T, std::size_t... I>
constexpr std::optional<std::size_t> count_by_arguments() {
  if constexpr (sizeof...(I) > 0 && std::is_constructible_v<T, AnyMember<T, I>...> &&
                !std::is_constructible_v<T, AnyMember<T, I>..., AnyMember<T, 0>> &&
                !std::is_constructible_v<T, AnyMember<T, I>..., AnyReference> &&
                !requires { T(std::declval<AnyMember<T, I>>()..., {}); }) {
    return sizeof...(I);
  } else if constexpr (sizeof...(I) < most_fields) {
    return count_by_arguments<T, I..., sizeof...(I)>();
  } else {
    return std::nullopt;
  }
}

template <class T>
inline constexpr std::optional<std::size_t> field_count = [] {
  if constexpr (count_by_braces<T>().has_value()) {
    return count_by_braces<T>();
  } else {
    return count_by_arguments<T>();
  }
}();

/// Calls `visit` with all the fields of an aggregate whose fields can be counted.
template <class T, class Visit>
constexpr auto visit_aggregate(T& object, const Visit& visit) {
  return Arity<*field_count<std::remove_const_t<T>>>::visit(object, visit);
}

struct AddressesOfFields {
  template <class... Fields>
  constexpr std::tuple<const Fields*...> operator()(const Fields&... fields) const {
    return {std::addressof(fields)...};
  }
};

template <class T>
constexpr auto addresses_of_fields() {
  return visit_aggregate(unmade<T>.object, AddressesOfFields{});
}

template <class T, class... Fields>
constexpr bool are_aligned_in(const std::tuple<const Fields*...>& /*addresses*/) {
  return ((alignof(Fields) <= alignof(T)) && ...);
}

template <class T, std::size_t... I>
constexpr bool has_unnamed_union(std::index_sequence<I...> /*positions*/) {
  return (Arity<I>::template takes<T, AnyUnnamedUnion> || ...);
}

/// No field is an anonymous union, a bit-field, a reference or packed. The addresses of the last three are no
/// constants, or are misaligned.
template <class T>
concept HasPlainFields = !has_unnamed_union<T>(std::make_index_sequence<*field_count<T>>{}) &&
                         std::is_class_v<decltype(addresses_of_fields<T>())> &&
                         requires { typename std::enable_if_t<are_aligned_in<T>(addresses_of_fields<T>())>; };

template <class T>
inline constexpr auto field_addresses = addresses_of_fields<T>();

template <class T, class... Fields, std::size_t... I>
constexpr std::array<std::string_view, sizeof...(I)> spelled_fields(const std::tuple<const Fields*...>& /*addresses*/,
                                                                    std::index_sequence<I...> /*positions*/) {
  return {spelled_field<T, FieldAddress<Fields>{std::get<I>(field_addresses<T>)}>()...};
}

template <class T>
constexpr auto names_in_aggregate() {
  return spelled_fields<T>(field_addresses<T>, std::make_index_sequence<*field_count<T>>{});
}

}  // namespace onnxprobe::detail::inline core
