#pragma once

// How users' own types join a tree, and which C++ types are trees.

#include <concepts>
#include <functional>
#include <iterator>
#include <memory>
#include <onnxprobe/core/eigen_types.hpp>
#include <onnxprobe/core/libraries/libraries.hpp>
#include <onnxprobe/core/path.hpp>
#include <onnxprobe/core/ranges.hpp>
#include <onnxprobe/core/spelling.hpp>
#include <onnxprobe/core/unread_members.hpp>
#include <onnxprobe/core/view.hpp>
#include <optional>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <variant>
#include <vector>

namespace onnxprobe {

/// Specialise to save and compare your own tensor type.
///
/// `static TensorView view(const T&)` borrows its data. An optional `static T from(const Tensor&)` lets `as<T>()` and
/// `load<T>()` restore it.
template <class T>
struct TensorAdapter {};

/// Specialise to treat a class as a named object; `ONNXPROBE_STRUCT` does it in one line. An aggregate needs neither.
///
/// It needs `static constexpr std::string_view name`, and `static constexpr auto fields`, a tuple of pairs of a name
/// and a pointer to a member. Members that it leaves out are neither compared nor saved.
template <class T>
struct StructAdapter {};

/// A type whose TensorAdapter is specialised.
template <class T>
concept TensorLike = requires(const T& value) {
  { TensorAdapter<T>::view(value) } -> std::same_as<TensorView>;
};

/// The type of `none`.
struct None {};

// In the outer namespace, GCC's -Wshadow would flag every enumerator of this name.
inline namespace constants {
/// Python's None.
inline constexpr None none{};
}  // namespace constants

class Tensor;
class Value;

namespace detail::inline core {

template <class T>
concept TupleOrPair = is_instance<T, std::tuple> || is_instance<T, std::pair>;

/// Walks its numbers or pixels in one run, although it has a shape. Read as a range, 2 by 3 would match 3 by 2.
template <class T>
concept FlatRangeWithShape =
    Range<T> && HasShape<T> && (Scalar<ItemOf<T>> || requires { std::tuple_size<ItemOf<T>>::value; }) &&
    !requires { typename T::mapped_type; };

template <class T>
inline constexpr bool points_to_one = false;
template <class Target, class Deleter>
inline constexpr bool points_to_one<std::unique_ptr<Target, Deleter>> = !std::is_array_v<Target>;
template <class Target>
inline constexpr bool points_to_one<std::shared_ptr<Target>> = !std::is_array_v<Target>;

/// Its target is complete, and no array.
template <class T>
concept SmartPointer =
    points_to_one<T> && std::is_object_v<typename T::element_type> && requires { sizeof(typename T::element_type); };

/// A struct of the user's that shows all its fields. The library's own, such as Call and the options, are left out, so
/// that they are never taken for data. A structured binding would follow a `tuple_size`, which may leave fields out.
template <class T>
concept PlainAggregate =
    std::is_class_v<T> && !spelled_type<T>().starts_with("onnxprobe::") && std::is_aggregate_v<T> &&
    !requires { std::tuple_size<T>::value; } && !requires(T& object) { object.operator Value(); };

template <class T>
constexpr bool is_key() {
  if constexpr (TupleOrPair<T>) {
    return []<std::size_t... I>(std::index_sequence<I...>) {
      return (is_key<std::remove_cvref_t<std::tuple_element_t<I, T>>>() && ...);
    }(std::make_index_sequence<std::tuple_size_v<T>>{});
  } else {
    return std::convertible_to<T, Key> || std::is_enum_v<T>;
  }
}

/// The rules that turn a C++ type into a tree, in the order in which they are tried.
enum class Rule : std::uint8_t {
  unfit,
  user_tensor,
  user_struct,
  value,
  tensor,
  view,
  none,
  string,
  number,
  eigen,
  library_tensor,
  xtensor_expression,
  ort_value,
  unread_shape,
  unread_members,
  bits,
  scalar_range,
  optional,
  map,
  tuple,
  list,
  variant,
  pointer,
  reference,
  aggregate,
};

template <class T>
constexpr Rule container_rule();

template <class T>
constexpr Rule find_rule() {
  if constexpr (TensorLike<T>) {
    return Rule::user_tensor;
  } else if constexpr (requires { StructAdapter<T>::fields; }) {
    return Rule::user_struct;
  } else if constexpr (OneOf<T, Value, Tensor, TensorView>) {
    return std::same_as<T, Value> ? Rule::value : std::same_as<T, Tensor> ? Rule::tensor : Rule::view;
  } else if constexpr (OneOf<T, None, std::nullopt_t, std::nullptr_t, std::monostate>) {
    return Rule::none;
  } else if constexpr (std::convertible_to<const T&, std::string_view>) {
    return ExtendsStringOrEigenType<T> || DeclaresMoreThanItems<T> ? Rule::unread_members : Rule::string;
  } else if constexpr (Scalar<T>) {
    return Rule::number;
  } else if constexpr (EigenType<T>) {
    return ExtendsStringOrEigenType<T> ? Rule::unread_members : Rule::eigen;
  } else if constexpr (LibraryTensor<T>) {
    return Rule::library_tensor;
  } else if constexpr (Xtensor<T>) {
    return Rule::xtensor_expression;
  } else if constexpr (OrtValueLike<T>) {
    return Rule::ort_value;
  } else if constexpr (FlatRangeWithShape<T>) {
    return Rule::unread_shape;
  } else if constexpr (Range<T> && container_rule<T>() != Rule::unfit) {
    return may_be_more_than_items<T>() ? Rule::unread_members : container_rule<T>();
  } else {
    return container_rule<T>();
  }
}

template <class T>
inline constexpr Rule rule_of = find_rule<std::remove_cvref_t<T>>();

template <class... Items>
constexpr Rule if_all_fit(Rule rule) {
  return ((rule_of<Items> != Rule::unfit) && ...) ? rule : Rule::unfit;
}

template <class T>
constexpr Rule container_rule() {
  if constexpr (std::same_as<T, std::vector<bool>>) {
    return Rule::bits;
  } else if constexpr (ScalarRange<T>) {
    return Rule::scalar_range;
  } else if constexpr (is_instance<T, std::optional>) {
    return if_all_fit<typename T::value_type>(Rule::optional);
  } else if constexpr (Range<T> && requires { typename T::mapped_type; }) {
    return is_key<typename T::key_type>() ? if_all_fit<typename T::mapped_type>(Rule::map) : Rule::unfit;
  } else if constexpr (TupleOrPair<T>) {
    return []<std::size_t... I>(std::index_sequence<I...>) {
      return if_all_fit<std::tuple_element_t<I, T>...>(Rule::tuple);
    }(std::make_index_sequence<std::tuple_size_v<T>>{});
  } else if constexpr (Range<T>) {
    // A file path is a range of file paths, and never a value.
    return if_all_fit<std::conditional_t<std::same_as<ItemOf<T>, T>, void*, ItemOf<T>>>(Rule::list);
  } else if constexpr (is_instance<T, std::variant>) {
    return []<class... Alternatives>(std::variant<Alternatives...>*) {
      return if_all_fit<Alternatives...>(Rule::variant);
    }(static_cast<T*>(nullptr));
  } else if constexpr (SmartPointer<T>) {
    return if_all_fit<typename T::element_type>(Rule::pointer);
  } else if constexpr (is_instance<T, std::reference_wrapper>) {
    return if_all_fit<typename T::type>(Rule::reference);
  } else {
    // The fields are not looked at here, since a struct may hold others of its own type.
    return PlainAggregate<T> ? Rule::aggregate : Rule::unfit;
  }
}

/// A type that is one tensor, and can be viewed without building a Value.
template <class T>
concept Viewable =
    rule_of<T> == Rule::user_tensor || rule_of<T> == Rule::view || rule_of<T> == Rule::scalar_range ||
    rule_of<T> == Rule::library_tensor || (rule_of<T> == Rule::eigen && EigenStorage<std::remove_cvref_t<T>>);

template <Viewable T>
decltype(auto) view_of(const T& object) {
  if constexpr (rule_of<T> == Rule::user_tensor) {
    return TensorAdapter<T>::view(object);
  } else if constexpr (rule_of<T> == Rule::view) {
    return (object);
  } else if constexpr (rule_of<T> == Rule::eigen) {
    return eigen_view(object);
  } else if constexpr (rule_of<T> == Rule::library_tensor) {
    return detail::library_view(object);
  } else {
    return view(std::ranges::data(object), {std::ranges::size(object)});
  }
}

}  // namespace detail::inline core

/// A type that converts to a Value: a tensor, a number, a string, a struct, or a container of trees.
template <class T>
concept Tree = detail::rule_of<T> != detail::Rule::unfit;  // Else specialise TensorAdapter or use ONNXPROBE_STRUCT.

}  // namespace onnxprobe

// Each rescan of the argument expands one more field; these give 64.
#define ONNXPROBE_DETAIL_RESCAN1(...) __VA_ARGS__
#define ONNXPROBE_DETAIL_RESCAN4(...) \
  ONNXPROBE_DETAIL_RESCAN1(ONNXPROBE_DETAIL_RESCAN1(ONNXPROBE_DETAIL_RESCAN1(ONNXPROBE_DETAIL_RESCAN1(__VA_ARGS__))))
#define ONNXPROBE_DETAIL_RESCAN16(...) \
  ONNXPROBE_DETAIL_RESCAN4(ONNXPROBE_DETAIL_RESCAN4(ONNXPROBE_DETAIL_RESCAN4(ONNXPROBE_DETAIL_RESCAN4(__VA_ARGS__))))
#define ONNXPROBE_DETAIL_RESCAN64(...) \
  ONNXPROBE_DETAIL_RESCAN16(           \
      ONNXPROBE_DETAIL_RESCAN16(ONNXPROBE_DETAIL_RESCAN16(ONNXPROBE_DETAIL_RESCAN16(__VA_ARGS__))))
#define ONNXPROBE_DETAIL_CALL ()
#define ONNXPROBE_DETAIL_MORE_FIELDS() ONNXPROBE_DETAIL_FIELDS
#define ONNXPROBE_DETAIL_FIELDS(field, ...)            \
  std::pair(std::string_view(#field), &Adapted::field) \
      __VA_OPT__(, ONNXPROBE_DETAIL_MORE_FIELDS ONNXPROBE_DETAIL_CALL(__VA_ARGS__))
#define ONNXPROBE_DETAIL_MORE_BINDINGS() ONNXPROBE_DETAIL_BINDINGS
#define ONNXPROBE_DETAIL_BINDINGS(field, ...) \
  onnxprobe_##field __VA_OPT__(, ONNXPROBE_DETAIL_MORE_BINDINGS ONNXPROBE_DETAIL_CALL(__VA_ARGS__))

// Takes off a type's parentheses, if it has any. Either way the first word becomes ONNXPROBE_DETAIL_PEEL, and is
// dropped.
#define ONNXPROBE_DETAIL_PEEL(...) ONNXPROBE_DETAIL_PEEL __VA_ARGS__
#define ONNXPROBE_DETAIL_DROP_ONNXPROBE_DETAIL_PEEL
#define ONNXPROBE_DETAIL_DROP_NOW(...) ONNXPROBE_DETAIL_DROP_##__VA_ARGS__
#define ONNXPROBE_DETAIL_DROP(...) ONNXPROBE_DETAIL_DROP_NOW(__VA_ARGS__)
#define ONNXPROBE_DETAIL_TYPE(Type) ONNXPROBE_DETAIL_DROP(ONNXPROBE_DETAIL_PEEL Type)
#define ONNXPROBE_DETAIL_QUOTE_NOW(...) #__VA_ARGS__
#define ONNXPROBE_DETAIL_QUOTE(...) ONNXPROBE_DETAIL_QUOTE_NOW(__VA_ARGS__)

/// As `ONNXPROBE_STRUCT`, but it may leave fields out. Those are neither compared nor saved.
#define ONNXPROBE_PARTIAL_STRUCT(Type, ...)                                                                          \
  template <>                                                                                                        \
  struct onnxprobe::StructAdapter<ONNXPROBE_DETAIL_TYPE(Type)> {                                                     \
    using Adapted = ONNXPROBE_DETAIL_TYPE(Type);                                                                     \
    static constexpr std::string_view name =                                                                         \
        onnxprobe::detail::bare_name(ONNXPROBE_DETAIL_QUOTE(ONNXPROBE_DETAIL_TYPE(Type)));                           \
    static constexpr auto fields = std::make_tuple(ONNXPROBE_DETAIL_RESCAN64(ONNXPROBE_DETAIL_FIELDS(__VA_ARGS__))); \
  }

// If the names are too few, the compiler's error quotes the line that binds them, and with that the advice.
// clang-format off
#define ONNXPROBE_DETAIL_BIND(...) [](const auto& onnxprobe_detail_object) { \
  [[maybe_unused]] const auto& [__VA_ARGS__] = onnxprobe_detail_object; /* Name every field, or use ONNXPROBE_PARTIAL_STRUCT. */ }
// clang-format on

/// Makes a class a tree, given its name and all its fields: up to 64, and public. Use it in the global namespace.
/// A name with a comma goes in parentheses: `ONNXPROBE_STRUCT((Pair<int, float>), first, second)`.
#define ONNXPROBE_STRUCT(Type, ...)                                                                            \
  ONNXPROBE_PARTIAL_STRUCT(Type, __VA_ARGS__);                                                                 \
  static_assert(onnxprobe::detail::names_every_field<ONNXPROBE_DETAIL_TYPE(Type)>(                             \
                    onnxprobe::StructAdapter<ONNXPROBE_DETAIL_TYPE(Type)>::fields,                             \
                    ONNXPROBE_DETAIL_BIND(ONNXPROBE_DETAIL_RESCAN64(ONNXPROBE_DETAIL_BINDINGS(__VA_ARGS__)))), \
                "Name every field, or use ONNXPROBE_PARTIAL_STRUCT.")
