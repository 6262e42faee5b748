#pragma once

// What can be told of a range from its type.

#include <array>
#include <concepts>
#include <iterator>
#include <onnxprobe/core/dtype.hpp>
#include <type_traits>
#include <utility>

namespace onnxprobe::detail::inline core {

template <class T, template <class...> class Template>
inline constexpr bool is_instance = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool is_instance<Template<Arguments...>, Template> = true;

template <class T>
concept Range = requires(T& range) { std::ranges::begin(range) != std::ranges::end(range); };

template <Range T>
using IteratorOf = decltype(std::ranges::begin(std::declval<T&>()));

template <Range T>
using ItemOf = std::iter_value_t<IteratorOf<T>>;

template <class T>
concept ScalarRange = Range<T> && std::contiguous_iterator<IteratorOf<T>> && Scalar<ItemOf<T>>;

template <class T>
inline constexpr bool is_std_array = false;
template <class Item, std::size_t Size>
inline constexpr bool is_std_array<std::array<Item, Size>> = true;

/// Surely holds its items, as a standard container does.
template <class T>
concept OwningRange = Range<T> && (requires { typename T::allocator_type; } || is_std_array<T> || std::is_array_v<T>);

}  // namespace onnxprobe::detail::inline core
