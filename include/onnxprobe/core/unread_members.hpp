#pragma once

// Finds members that reading a type as a tree would leave out, so that objects that differ in them would match. C++
// cannot list a class's members, so this goes by sizes, and by how many initializers an aggregate takes.

#include <cstddef>
#include <onnxprobe/core/aggregates.hpp>
#include <onnxprobe/core/eigen_types.hpp>
#include <onnxprobe/core/ranges.hpp>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace onnxprobe::detail::inline core {

/// Whether an aggregate surely declares more than `Count` members. False if it cannot tell, as with a member that is an
/// array.
template <class Class, std::size_t Count>
constexpr bool declares_more_than() {
  if constexpr (std::is_aggregate_v<Class>) {
    return []<std::size_t... I>(std::index_sequence<I...>) {
      return (Count > 0 && std::is_constructible_v<Class, AnyMember<Class, I>...>) ||
             std::is_constructible_v<Class, AnyBase<Class>, AnyMember<Class, I>...>;
    }(std::make_index_sequence<Count + 1>{});
  } else {
    return false;
  }
}

template <class Class, class... Owners>
inline constexpr std::size_t times_among = (std::size_t{std::same_as<Class, Owners>} + ...);

/// Whether `fields` holds every member of `T`, as far as can be told. `bind` takes a `T` apart into that many names,
/// which is the one exact test. It does not compile if it fails, and applies only if one class declares all members.
template <class T, class Bind, class... Names, class... Members, class... Owners>
constexpr bool names_every_field(const std::tuple<std::pair<Names, Members Owners::*>...>& /*fields*/, Bind /*bind*/) {
  constexpr std::size_t most_bytes = (((sizeof(Members) + alignof(T) - 1) / alignof(T) * alignof(T)) + ...);
  constexpr bool have_one_owner = ((times_among<Owners, Owners...> == sizeof...(Owners)) && ...);
  if constexpr ((sizeof(T) > most_bytes && !std::is_polymorphic_v<T>) ||
                declares_more_than<T, times_among<T, Owners...>>() ||
                (declares_more_than<Owners, times_among<Owners, Owners...>>() || ...)) {
    return false;
  } else if constexpr (have_one_owner && !requires { std::tuple_size<T>::value; }) {
    return std::is_void_v<decltype(std::declval<Bind>()(std::declval<const T&>()))>;
  } else {
    return true;
  }
}

/// Derives from a string, an Eigen matrix or an Eigen Tensor, and adds members.
template <class T>
concept ExtendsStringOrEigenType =
    (std::derived_from<T, std::string> && sizeof(T) > sizeof(std::string)) ||
    (EigenDense<T> && requires(const T& dense) { requires sizeof(T) > sizeof(detail::dense_derived(dense)); }) ||
    (EigenTensor<T> && std::derived_from<T, typename T::Self> && sizeof(T) > sizeof(typename T::Self));

/// An aggregate with more members than a container, or a pointer and a length.
template <class T>
concept DeclaresMoreThanItems =
    std::is_class_v<T> && declares_more_than<T, std::is_trivially_destructible_v<T> ? 2 : 1>();

template <class Member, class Class>
Class* owner_of(Member Class::* member);

/// The class from which `T` has its `size`.
template <class T>
using SizedBase = std::remove_pointer_t<decltype(detail::owner_of(&T::size))>;

/// Derives from a container, and adds members. What Boost's small_vector adds is room for its items.
template <class T>
concept ExtendsContainer = requires(const T& range) { range.size(); } && Range<SizedBase<T>> &&
                           !std::is_empty_v<SizedBase<T>> && sizeof(T) > sizeof(SizedBase<T>) &&
                           !requires { T::static_capacity; };

/// Hands out the iterators of a std::vector, and is larger than one.
template <class T>
concept WrapsVectorAndMore =
    std::contiguous_iterator<IteratorOf<T>> && !std::is_pointer_v<IteratorOf<T>> &&
    sizeof(T) > sizeof(std::vector<char>) && !requires { typename T::allocator_type; } &&
    OneOf<IteratorOf<T>, typename std::vector<ItemOf<T>>::iterator, typename std::vector<ItemOf<T>>::const_iterator>;

/// Has a member by which some image or audio library says how to read its samples.
template <class T>
concept DescribesSamples =
    requires { &T::width; } || requires { &T::h; } || requires { &T::channels; } || requires { &T::sample_rate; };

/// Is no larger than a pointer and a length if it borrows, or than a std::vector if it holds its items.
template <class T>
concept AsSmallAsItsItemsNeed =
    (std::is_trivially_destructible_v<T> && sizeof(T) <= 2 * sizeof(void*) && !declares_more_than<T, 2>()) ||
    (!std::is_trivially_destructible_v<T> && std::is_copy_constructible_v<T> &&
     sizeof(T) == sizeof(std::vector<char>) && !declares_more_than<T, 1>());

/// An aggregate whose one member holds or points to the items. Braces count that member even if it is an array.
template <class T>
concept HasOneMember = std::is_aggregate_v<T> && requires { T{{}}; } && !requires { T{{}, {}}; } &&
                       !std::is_constructible_v<T, AnyBase<T>>;

/// Whether a range has, or may have, members besides its items. One that calls itself a view, or a container by having
/// a `value_type`, is trusted unless it shows otherwise. Any other must be too small to hold more.
template <Range T>
constexpr bool may_be_more_than_items() {
  if constexpr (std::is_array_v<T> || is_std_array<T> || is_instance<T, std::vector>) {
    return false;
  } else if constexpr (ExtendsContainer<T> || std::ranges::enable_view<T>) {
    return ExtendsContainer<T>;
  } else if constexpr (requires { typename T::value_type; }) {
    return WrapsVectorAndMore<T> || (Scalar<ItemOf<T>> && DescribesSamples<T>) || DeclaresMoreThanItems<T>;
  } else {
    return DescribesSamples<T> || !(AsSmallAsItsItemsNeed<T> || HasOneMember<T>);
  }
}

}  // namespace onnxprobe::detail::inline core
