#pragma once

// Turns C++ objects into Values, by the rules of adapters.hpp.

#include <memory>
#include <onnxprobe/core/libraries/onnxruntime.hpp>
#include <onnxprobe/core/value.hpp>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace onnxprobe {
namespace detail::inline core {

using Owner = std::shared_ptr<const void>;

inline Value tensor_value(Tensor tensor) { return ValueAccess::leaf(Value::Kind::tensor, std::move(tensor)); }

template <Scalar T>
Value scalar_value(Value::Kind kind, T scalar) {
  const auto owner = std::make_shared<const T>(std::move(scalar));
  return ValueAccess::leaf(kind, Tensor(view(owner.get(), {}), owner));
}

/// Numbers that Python's int and float cannot stand for become 0-d tensors.
template <Scalar T>
Value number_value(T number) {
  if constexpr (std::same_as<T, bool>) {
    return scalar_value(Value::Kind::boolean, number);
  } else if constexpr (std::integral<T>) {
    if (!std::in_range<std::int64_t>(number)) return scalar_value(Value::Kind::tensor, number);
    return scalar_value(Value::Kind::integer, static_cast<std::int64_t>(number));
  } else if constexpr (std::floating_point<T>) {
    return scalar_value(Value::Kind::floating, convert_float<double>(number));
  } else {
    return scalar_value(Value::Kind::tensor, number);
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
  } else {
    return key;
  }
}

template <class T>
Value borrow(T& object, const Owner& owner);

template <class T>
Value borrow_container(T& object, const Owner& owner) {
  constexpr Rule rule = rule_of<T>;
  if constexpr (rule == Rule::user_struct) {
    using Adapter = StructAdapter<std::remove_cv_t<T>>;
    const auto fields = [&](const auto&... field) {
      return std::vector<Entry>{{field.first, borrow(object.*field.second, owner)}...};
    };
    return Value::object(std::string(Adapter::name), std::apply(fields, Adapter::fields));
  } else if constexpr (rule == Rule::optional) {
    return object ? borrow(*object, owner) : Value();
  } else if constexpr (rule == Rule::map) {
    std::vector<Entry> entries;
    entries.reserve(object.size());
    for (auto& [key, item] : object) entries.push_back({to_key(key), borrow(item, owner)});
    return Value::dict(std::move(entries));
  } else if constexpr (rule == Rule::tuple) {
    const auto items = [&](auto&... item) { return std::vector<Value>{borrow(item, owner)...}; };
    return Value::tuple(std::apply(items, object));
  } else {
    std::vector<Value> items;
    for (auto&& item : object) {
      // A range that computes its items hands out temporaries, which cannot be borrowed.
      if constexpr (std::is_lvalue_reference_v<decltype(item)>) {
        items.push_back(borrow(item, owner));
      } else {
        items.push_back(to_value(std::forward<decltype(item)>(item)));
      }
    }
    return Value::list(std::move(items));
  }
}

/// A tree whose tensors point into `object`, and share `owner` if there is one.
template <class T>
Value borrow(T& object, const Owner& owner) {
  constexpr Rule rule = rule_of<T>;
  static_assert(rule != Rule::unfit,
                "this type is no tree: specialise onnxprobe::TensorAdapter, or use ONNXPROBE_STRUCT");
  static_assert(rule != Rule::unread_shape,
                "this type has a shape that onnxprobe cannot read: specialise onnxprobe::TensorAdapter for it, or pass "
                "onnxprobe::view(data, shape)");
  if constexpr (rule == Rule::none || rule == Rule::unfit || rule == Rule::unread_shape) {
    return {};
  } else if constexpr (Viewable<T>) {
    return tensor_value(Tensor(view_of(object), owner));
  } else if constexpr (rule == Rule::value) {
    return object;
  } else if constexpr (rule == Rule::tensor) {
    return tensor_value(object);
  } else if constexpr (rule == Rule::string) {
    return scalar_value(Value::Kind::string, std::string(std::string_view(object)));
  } else if constexpr (rule == Rule::number) {
    return number_value(object);
  } else if constexpr (rule == Rule::eigen) {
    return to_value(evaluated(object));
  } else if constexpr (rule == Rule::xtensor_expression) {
    const NewTensor copy = allocate_tensor(dtype_of<typename T::value_type>, Shape(object.shape()));
    evaluate_xtensor(object, copy.as<typename T::value_type>());
    return tensor_value(copy.tensor);
  } else if constexpr (rule == Rule::ort_value) {
    return tree_of_ort(object, owner);
  } else if constexpr (rule == Rule::bits) {
    return bits_value(object);
  } else {
    return borrow_container(object, owner);
  }
}

template <class T>
Value to_value(T&& object) {
  constexpr Rule rule = rule_of<T>;
  constexpr bool owns_nothing_to_borrow = (rule >= Rule::value && rule <= Rule::number) || rule == Rule::bits ||
                                          rule == Rule::xtensor_expression || (rule == Rule::eigen && !Viewable<T>);
  if constexpr (std::is_lvalue_reference_v<T> || owns_nothing_to_borrow) {
    return borrow(object, nullptr);
  } else {
    const auto owner = std::make_shared<std::remove_cv_t<T>>(std::forward<T>(object));
    return borrow(*owner, owner);
  }
}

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

}  // namespace onnxprobe
