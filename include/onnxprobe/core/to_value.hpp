#pragma once

// Turns C++ objects into Values, by the rules of adapters.hpp.

#include <memory>
#include <onnxprobe/core/libraries/onnxruntime.hpp>
#include <onnxprobe/core/refusals.hpp>
#include <onnxprobe/core/value.hpp>
#include <onnxprobe/core/variants.hpp>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace onnxprobe {
namespace detail::inline core {

using Owner = std::shared_ptr<const void>;

template <Scalar T>
Value scalar_value(Value::Kind kind, T scalar) {
  const auto owner = std::make_shared<const T>(std::move(scalar));
  return ValueAccess::leaf(kind, Tensor(view(owner.get(), {}), owner));
}

/// Numbers that Python's int and float cannot stand for become 0-d tensors.
template <Scalar T>
Value number_value(const T& number) {
  if constexpr (std::same_as<T, bool>) {
    return scalar_value(Value::Kind::boolean, number);
  } else if constexpr (WholeNumber<T>) {
    const auto integer = static_cast<IntegerOf<T>>(number);
    if (!std::in_range<std::int64_t>(integer)) return scalar_value(Value::Kind::tensor, integer);
    return scalar_value(Value::Kind::integer, static_cast<std::int64_t>(integer));
  } else if constexpr (OneOf<T, float, double>) {
    return scalar_value(Value::Kind::floating, convert_float<double>(number));
  } else {
    return tensor_value(copy_of(view(&number, {})));
  }
}

inline Value bits_value(const std::vector<bool>& bits) {
  const NewTensor copy = allocate_tensor(DType::boolean, {bits.size()});
  std::copy(bits.begin(), bits.end(), copy.as<bool>());
  return tensor_value(copy.tensor);
}

template <class T>
Key to_key(const T& key) {
  if constexpr (TupleOrPair<T>) {
    return std::apply([](const auto&... items) { return Key::tuple({to_key(items)...}); }, key);
  } else if constexpr (std::is_enum_v<T>) {
    return static_cast<IntegerOf<T>>(key);
  } else {
    return key;
  }
}

/// An array of characters is read whole, but for the zeros that pad its end, as NumPy reads its strings.
template <class T>
std::string whole_text(const T& object) {
  if constexpr (std::is_bounded_array_v<T>) {
    const std::string_view all(object, std::size(object));
    return std::string(all.substr(0, all.find_last_not_of('\0') + 1));
  } else {
    return std::string(std::string_view(object));
  }
}

/// How a tree keeps the data of an object.
enum class Hold : std::uint8_t {
  borrow,  ///< The object is a variable, which outlives the tree.
  share,   ///< The object is part of a temporary, which the tree has taken over.
  copy,    ///< The object may be gone when the statement ends.
};

/// Whether taking a `T` over may not keep its data alive. The type of a block or a span does not tell whether it points
/// into a variable or into another temporary, as `forward().row(0)` does.
template <class T>
constexpr bool may_point_elsewhere() {
  constexpr Rule rule = rule_of<T>;
  if constexpr (rule == Rule::eigen && EigenDense<T>) {
    return !std::derived_from<T, Eigen::PlainObjectBase<typename T::PlainObject>>;
  } else if constexpr (rule == Rule::eigen) {
    return !requires(T& tensor) { tensor.resize(tensor.dimensions()); };
  } else if constexpr (rule == Rule::user_tensor || rule == Rule::library_tensor) {
    return std::is_trivially_destructible_v<T>;
  } else if constexpr (rule == Rule::ort_value) {
    return std::is_copy_constructible_v<T>;
  } else if constexpr (rule == Rule::pointer) {
    return !OneOf<T, std::unique_ptr<typename T::element_type>, std::shared_ptr<typename T::element_type>>;
  } else {
    return (rule == Rule::scalar_range || rule == Rule::map || rule == Rule::list) && !OwningRange<T>;
  }
}

template <Hold How, class T>
Value tree_of(T& object, const Owner& owner);

/// A tuple may hold references: to variables if `std::tie` made it, and to temporaries if `std::forward_as_tuple` did.
template <Hold How, class T, std::size_t... I>
Value tree_of_tuple(T& object, [[maybe_unused]] const Owner& owner, std::index_sequence<I...> /*positions*/) {
  return Value::tuple(
      std::vector<Value>{tree_of<(std::is_rvalue_reference_v<std::tuple_element_t<I, T>> ? Hold::copy : How)>(
          std::get<I>(object), owner)...});
}

/// Counts the pointers that this thread is following, so that a cycle ends in an error and not in a stack overflow.
class FollowedPointer {
 public:
  FollowedPointer() {
    if (depth() == most_depth) {
      fail("limit_exceeded", concat("pointers lead more than ", most_depth, " deep, or in a cycle"),
           "leave out the pointer that leads back, with ONNXPROBE_PARTIAL_STRUCT");
    }
    ++depth();
  }
  FollowedPointer(const FollowedPointer&) = delete;
  FollowedPointer& operator=(const FollowedPointer&) = delete;
  ~FollowedPointer() { --depth(); }

 private:
  /// As deep as a tree may be saved.
  static constexpr int most_depth = 256;

  static int& depth() {
    thread_local int count = 0;
    return count;
  }
};

template <Hold How, class T>
Value tree_of_struct(T& object, const Owner& owner) {
  using Type = std::remove_cv_t<T>;
  std::vector<Entry> entries;
  entries.reserve(field_names<Type>.size());
  visit_fields(object, [&](auto&... fields) {
    (entries.push_back({field_names<Type>[entries.size()], tree_of<How>(fields, owner)}), ...);
  });
  return Value::object(std::string(struct_name<Type>), std::move(entries));
}

template <Hold How, class T>
Value tree_of_variant(T& object, const Owner& owner) {
  if (object.valueless_by_exception()) fail("bad_argument", "the variant lost its value to an exception");
  Value held = std::visit([&](auto& alternative) { return tree_of<How>(alternative, owner); }, object);
  if constexpr (keeps_its_index<std::remove_cv_t<T>>) held = Value::dict({{object.index(), std::move(held)}});
  return held;
}

template <Hold How, class T>
Value tree_of_container(T& object, const Owner& owner) {
  constexpr Rule rule = rule_of<T>;
  if constexpr (Struct<T>) {
    return tree_of_struct<How>(object, owner);
  } else if constexpr (rule == Rule::variant) {
    return tree_of_variant<How>(object, owner);
  } else if constexpr (rule == Rule::pointer) {
    const FollowedPointer followed;
    return object ? tree_of<How>(*object, owner) : Value();
  } else if constexpr (rule == Rule::reference) {
    const FollowedPointer followed;
    return tree_of<How>(object.get(), owner);
  } else if constexpr (rule == Rule::optional) {
    return object ? tree_of<How>(*object, owner) : Value();
  } else if constexpr (rule == Rule::map) {
    std::vector<Entry> entries;
    entries.reserve(object.size());
    for (auto& [key, item] : object) entries.push_back({to_key(key), tree_of<How>(item, owner)});
    return Value::dict(std::move(entries));
  } else if constexpr (rule == Rule::tuple) {
    return tree_of_tuple<How>(object, owner, std::make_index_sequence<std::tuple_size_v<T>>{});
  } else {
    std::vector<Value> items;
    for (auto&& item : object) {
      // A range that computes its items hands out temporaries. One that can be read only once may reuse one buffer.
      if constexpr (std::is_lvalue_reference_v<decltype(item)>) {
        items.push_back(tree_of<(std::forward_iterator<IteratorOf<T>> ? How : Hold::copy)>(item, owner));
      } else {
        items.push_back(to_value(std::forward<decltype(item)>(item)));
      }
    }
    return Value::list(std::move(items));
  }
}

/// `owner` is the temporary that `Hold::share` speaks of.
template <Hold How, class T>
Value tree_of(T& object, const Owner& owner) {
  constexpr Rule rule = rule_of<T>;
  if constexpr (rule == Rule::none) {
    return {};
  } else if constexpr (How == Hold::share && may_point_elsewhere<std::remove_cv_t<T>>()) {
    return tree_of<Hold::copy>(object, nullptr);
  } else if constexpr (Viewable<T> && How == Hold::copy && rule != Rule::view) {
    return tensor_value(copy_of(view_of(object)));
  } else if constexpr (Viewable<T>) {
    return tensor_value(Tensor(view_of(object), owner));
  } else if constexpr (rule == Rule::value) {
    return object;
  } else if constexpr (rule == Rule::tensor) {
    return tensor_value(object);
  } else if constexpr (rule == Rule::string) {
    return scalar_value(Value::Kind::string, whole_text(object));
  } else if constexpr (rule == Rule::number) {
    return number_value(object);
  } else if constexpr (rule == Rule::eigen) {
    const auto result = std::make_shared<decltype(evaluated(object))>(evaluated(object));
    return tensor_value(Tensor(eigen_view(*result), result));
  } else if constexpr (rule == Rule::xtensor_expression) {
    const NewTensor copy = allocate_tensor(dtype_of<typename T::value_type>, Shape(object.shape()));
    evaluate_xtensor(object, copy.as<typename T::value_type>());
    return tensor_value(copy.tensor);
  } else if constexpr (rule == Rule::ort_value) {
    const Value tree = tree_of_ort(object, owner);
    return How == Hold::copy ? tree.clone() : tree;
  } else if constexpr (rule == Rule::bits) {
    return bits_value(object);
  } else {
    return tree_of_container<How>(object, owner);
  }
}

template <class T>
Value to_value(T&& object) {
  constexpr Rule rule = rule_of<T>;
  constexpr bool owns_nothing_to_borrow = (rule >= Rule::value && rule <= Rule::number) || rule == Rule::bits ||
                                          rule == Rule::xtensor_expression || (rule == Rule::eigen && !Viewable<T>);
  if constexpr (FirstRefused<Use::read, T>::why != Refusal::none) {
    FirstRefused<Use::read, T>::explain();
    return {};
  } else if constexpr (std::is_lvalue_reference_v<T> || owns_nothing_to_borrow) {
    return tree_of<Hold::borrow>(object, nullptr);
  } else if constexpr (may_point_elsewhere<std::remove_cv_t<T>>() || !std::is_constructible_v<std::remove_cv_t<T>, T>) {
    return tree_of<Hold::copy>(object, nullptr);
  } else {
    const auto owner = std::make_shared<std::remove_cv_t<T>>(std::forward<T>(object));
    return tree_of<Hold::share>(*owner, owner);
  }
}

/// Any argument of a deleted overload. If that is a template, it is a worse match than every other, a user's too.
struct Any {
  Any() = default;
  template <class T>
  Any(const T& object);
};

}  // namespace detail::inline core

/// An item for `dict`, or a named argument for `call`.
template <Tree T>
Entry kw(Key key, T&& value) {
  return {std::move(key), Value(std::forward<T>(value))};
}

/// A list of the items, as Python's `[a, b]`.
template <Tree... Items>
Value list(Items&&... items) {
  return Value::list(std::vector<Value>{Value(std::forward<Items>(items))...});
}

/// A tuple of the items, as Python's `(a, b)`.
template <Tree... Items>
Value tuple(Items&&... items) {
  return Value::tuple(std::vector<Value>{Value(std::forward<Items>(items))...});
}

/// A dict of `kw` items, in their order.
template <std::same_as<Entry>... Entries>
Value dict(Entries... entries) {
  return Value::dict(std::vector<Entry>{std::move(entries)...});
}

// A misuse picks one of these. The compiler's one error then quotes its line, and with that the advice.
// clang-format off
template <class = void> Entry kw(detail::Any, detail::Any = {}) = delete;  // Pass onnxprobe::view(pointer, shape), specialise TensorAdapter or use ONNXPROBE_STRUCT.
template <class = void> Value list(detail::Any, detail::Any = {}, detail::Any = {}, detail::Any = {}, detail::Any = {}, detail::Any = {}) = delete;  // Pass onnxprobe::view(pointer, shape), specialise TensorAdapter or use ONNXPROBE_STRUCT.
template <class = void> Value tuple(detail::Any, detail::Any = {}, detail::Any = {}, detail::Any = {}, detail::Any = {}, detail::Any = {}) = delete;  // Pass onnxprobe::view(pointer, shape), specialise TensorAdapter or use ONNXPROBE_STRUCT.
template <class = void> Value dict(detail::Any, detail::Any = {}, detail::Any = {}, detail::Any = {}, detail::Any = {}, detail::Any = {}) = delete;  // Write each item as onnxprobe::kw(key, value).
// clang-format on

}  // namespace onnxprobe
