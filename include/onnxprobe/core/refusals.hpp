#pragma once

// Finds the first part of a type that cannot be read whole, or cannot be restored. So however deep that part lies, and
// however many there are, the compiler gives one short error that names it.

#include <onnxprobe/core/parts.hpp>
#include <type_traits>

namespace onnxprobe::detail::inline core {

enum class Use : std::uint8_t { read, restore };

enum class Refusal : std::uint8_t {
  none,
  no_tree,
  pointer,
  shape,
  members,
  uncounted_fields,
  odd_fields,
  perhaps_array,
  perhaps_derived,
  no_from,
  borrows,
  not_constructible,
};

/// A smart pointer to a number, which is often the first of many: `std::shared_ptr<float>(new float[n], deleter)`.
template <class T>
concept PerhapsArray = rule_of<T> == Rule::pointer && rule_of<typename T::element_type> == Rule::number &&
                       !std::same_as<T, std::unique_ptr<typename T::element_type>>;

/// A smart pointer to a base class, whose fields may be only some of the object's.
template <class T>
concept PerhapsDerived = rule_of<T> == Rule::pointer && Struct<typename T::element_type> &&
                         std::is_polymorphic_v<typename T::element_type> && !std::is_final_v<typename T::element_type>;

template <class... Fields>
constexpr bool has_pointer(TypeList<Fields...> /*fields*/) {
  return (std::is_pointer_v<std::remove_all_extents_t<Fields>> || ...);
}

template <class T>
constexpr Refusal refusal_to_read() {
  constexpr Rule rule = rule_of<T>;
  if constexpr (rule == Rule::unfit) {
    return Refusal::no_tree;
  } else if constexpr (rule == Rule::unread_shape) {
    return Refusal::shape;
  } else if constexpr (rule == Rule::unread_members) {
    return Refusal::members;
  } else if constexpr (PerhapsArray<T>) {
    return Refusal::perhaps_array;
  } else if constexpr (PerhapsDerived<T>) {
    return Refusal::perhaps_derived;
  } else if constexpr (rule != Rule::aggregate) {
    return Refusal::none;
  } else if constexpr (!field_count<T>.has_value()) {
    return Refusal::uncounted_fields;
  } else if constexpr (!HasPlainFields<T>) {
    return Refusal::odd_fields;
  } else {
    // Even a `const char*` may be a buffer, whose bytes after the first zero would not be read.
    return has_pointer(PartsOf<T>{}) ? Refusal::pointer : Refusal::none;
  }
}

template <class T>
constexpr bool is_restored_key() {
  if constexpr (TupleOrPair<T>) {
    return []<class... Items>(TypeList<Items...>) {
      return (is_restored_key<Items>() && ...);
    }(decltype(detail::arguments_of(std::declval<T*>())){});
  } else {
    return OneOf<T, Key, std::string> || std::integral<T> || std::is_enum_v<T>;
  }
}

/// Whether a `T` holds what it shows, as a span or a block does not.
template <class T>
constexpr bool holds_its_data() {
  constexpr Rule rule = rule_of<T>;
  if constexpr (rule == Rule::string) {
    return std::same_as<T, std::string> || std::is_array_v<T>;
  } else if constexpr (rule == Rule::eigen && EigenDense<T>) {
    return std::derived_from<T, typename T::PlainObject>;
  } else if constexpr (rule == Rule::eigen) {
    return EigenStorage<T> && std::is_default_constructible_v<T>;
  } else if constexpr (rule == Rule::map) {
    return is_restored_key<typename T::key_type>();
  } else if constexpr (rule == Rule::pointer) {
    return OneOf<T, std::unique_ptr<typename T::element_type>, std::shared_ptr<typename T::element_type>>;
  } else if constexpr (rule == Rule::tuple) {
    return []<class... Items>(TypeList<Items...>) { return !(std::is_reference_v<Items> || ...); }(PartsOf<T>{});
  } else {
    return rule != Rule::view && rule != Rule::reference && !std::ranges::enable_view<T>;
  }
}

template <class T>
constexpr bool can_be_filled() {
  constexpr Rule rule = rule_of<T>;
  if constexpr (Struct<T>) {
    return requires { T{}; } && []<class... Fields>(TypeList<Fields...>) {
      return (std::is_move_assignable_v<std::remove_all_extents_t<Fields>> && ...);
    }(PartsOf<T>{});
  } else if constexpr ((rule == Rule::list || rule == Rule::scalar_range) && !std::is_array_v<T>) {
    return requires { std::tuple_size<T>::value; } ||
           requires(T& range) { T().insert(range.end(), std::declval<ItemOf<T>>()); };
  } else {
    return rule != Rule::none || std::is_default_constructible_v<T>;
  }
}

template <class T>
constexpr Refusal refusal_to_restore() {
  constexpr Rule rule = rule_of<T>;
  if constexpr (rule == Rule::unfit || (rule >= Rule::library_tensor && rule <= Rule::unread_members)) {
    return Refusal::no_from;
  } else if constexpr (rule == Rule::user_tensor) {
    return requires(const Tensor& tensor) { TensorAdapter<T>::from(tensor); } ? Refusal::none : Refusal::no_from;
  } else if constexpr (!holds_its_data<T>()) {
    return Refusal::borrows;
  } else if constexpr (refusal_to_read<T>() != Refusal::none) {
    return refusal_to_read<T>();
  } else {
    return can_be_filled<T>() ? Refusal::none : Refusal::not_constructible;
  }
}

/// Calling `explain` is a compile error, unless `Why` is `none`.
template <class T, Refusal Why>
struct Refused {
  static constexpr Refusal why = Why;

  static constexpr void explain() {
    static_assert(Why != Refusal::no_tree,
                  "this type is no tree: specialise onnxprobe::TensorAdapter, or use ONNXPROBE_STRUCT");
    static_assert(Why != Refusal::pointer,
                  "this struct has a pointer, which does not tell how many elements it points to: specialise "
                  "onnxprobe::TensorAdapter, or hold a std::span or a std::string_view");
    static_assert(Why != Refusal::shape,
                  "this type has a shape that onnxprobe cannot read: specialise onnxprobe::TensorAdapter for it, or "
                  "pass onnxprobe::view(data, shape)");
    static_assert(Why != Refusal::members,
                  "this type seems to have members besides its elements: use ONNXPROBE_STRUCT, specialise "
                  "onnxprobe::TensorAdapter, or pass std::views::all(x) for the elements alone");
    static_assert(Why != Refusal::uncounted_fields,
                  "this struct's fields cannot be counted, as with inherited fields, a reference or more than 64: name "
                  "them in ONNXPROBE_STRUCT, or pass an onnxprobe::dict of them");
    static_assert(Why != Refusal::odd_fields,
                  "this struct has a bit-field, an anonymous union, a reference or a packed field: pass an "
                  "onnxprobe::dict of its fields, or hold a std::variant or a std::reference_wrapper");
    static_assert(Why != Refusal::perhaps_array,
                  "this smart pointer may point to many numbers: pass onnxprobe::view(pointer.get(), shape), or "
                  "*pointer if it points to one");
    static_assert(Why != Refusal::perhaps_derived,
                  "this smart pointer may point to a derived class, whose own fields would not be read: pass the "
                  "object as its own type, or make the class final");
    static_assert(Why != Refusal::no_from,
                  "this type cannot be made from a Value: specialise onnxprobe::TensorAdapter with a `from`, or use "
                  "ONNXPROBE_STRUCT");
    static_assert(Why != Refusal::borrows,
                  "this type cannot be made from a Value, since it does not own its data or its keys: ask for one that "
                  "does, such as std::vector, std::string or Eigen::MatrixXf");
    static_assert(Why != Refusal::not_constructible,
                  "this type cannot be made from a Value: a struct needs a default constructor and fields that are not "
                  "const, and a container needs `insert`");
  }
};

using NotRefused = Refused<void, Refusal::none>;

template <Use How, class T, class... Outer>
auto first_refused();

template <Use How, class... Outer>
NotRefused first_refused_among(TypeList<> /*parts*/);

template <Use How, class... Outer, class Part, class... Rest>
auto first_refused_among(TypeList<Part, Rest...> /*parts*/) {
  using First = decltype(first_refused<How, std::remove_cvref_t<Part>, Outer...>());
  if constexpr (First::why != Refusal::none) {
    return First{};
  } else {
    return decltype(first_refused_among<How, Outer...>(TypeList<Rest...>{})){};
  }
}

/// `Outer` are the structs that `T` lies within. A struct may hold others of its own type.
template <Use How, class T, class... Outer>
auto first_refused() {
  constexpr Refusal why = [] {
    if constexpr (How == Use::read) {
      return refusal_to_read<T>();
    } else {
      return refusal_to_restore<T>();
    }
  }();
  if constexpr (why != Refusal::none) {
    return Refused<T, why>{};
  } else if constexpr (OneOf<T, Outer...>) {
    return NotRefused{};
  } else if constexpr (Struct<T>) {
    return decltype(first_refused_among<How, T, Outer...>(PartsOf<T>{})){};
  } else {
    return decltype(first_refused_among<How, Outer...>(PartsOf<T>{})){};
  }
}

template <Use How, class T>
using FirstRefused = decltype(first_refused<How, std::remove_cvref_t<T>>());

}  // namespace onnxprobe::detail::inline core
