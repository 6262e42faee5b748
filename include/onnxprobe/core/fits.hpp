#pragma once

// Whether a Value has the structure, dtypes and shapes that a C++ type can hold. A variant is restored by this.

#include <algorithm>
#include <bit>
#include <limits>
#include <onnxprobe/core/floats.hpp>
#include <onnxprobe/core/value.hpp>
#include <onnxprobe/core/variants.hpp>
#include <optional>
#include <utility>

namespace onnxprobe::detail::inline core {

template <class T>
bool holds_exactly(std::int64_t number) {
  if constexpr (WholeNumber<T>) {
    return std::in_range<IntegerOf<T>>(number);
  } else {
    const auto bits = static_cast<std::uint64_t>(number);
    const std::uint64_t magnitude = number < 0 ? 0 - bits : bits;
    return 64 - std::countl_zero(magnitude) - std::countr_zero(magnitude) <= std::numeric_limits<T>::digits;
  }
}

/// Drops leading axes of 1, such as a batch of one, while there are more than `rank` axes.
inline Shape without_leading_ones(const Shape& shape, std::size_t rank) {
  Shape rest;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (!rest.empty() || shape[axis] != 1 || shape.size() - axis <= rank) rest.push_back(shape[axis]);
  }
  return rest;
}

/// (n), (n,1) or (1,n), after any leading axes of 1.
inline bool is_vector_shape(const Shape& shape) {
  const Shape rest = without_leading_ones(shape, 1);
  return rest.size() == 1 || (rest.size() == 2 && rest[1] == 1);
}

/// The sizes that a `T` takes to hold a tensor of this shape, if it can.
template <EigenDense T>
std::optional<Shape> shape_in(const Tensor& tensor) {
  Shape shape = without_leading_ones(tensor.shape(), 2);
  if constexpr (static_cast<bool>(T::IsVectorAtCompileTime)) {
    if (!is_vector_shape(shape)) return std::nullopt;
    shape = T::ColsAtCompileTime == 1 ? Shape{tensor.count(), 1} : Shape{1, tensor.count()};
  }
  const auto allows = [](std::int64_t size, int fixed, int most) {
    return (fixed == Eigen::Dynamic || size == fixed) && (most == Eigen::Dynamic || size <= most);
  };
  if (shape.size() != 2 || !allows(shape[0], T::RowsAtCompileTime, T::MaxRowsAtCompileTime) ||
      !allows(shape[1], T::ColsAtCompileTime, T::MaxColsAtCompileTime)) {
    return std::nullopt;
  }
  return shape;
}

template <EigenTensor T>
std::optional<Shape> shape_in(const Tensor& tensor) {
  constexpr auto rank = static_cast<std::size_t>(T::NumDimensions);
  Shape shape = without_leading_ones(tensor.shape(), rank);
  if (shape.size() != rank) return std::nullopt;
  if constexpr (!requires(T& result) { result.resize(result.dimensions()); }) {
    const T fixed;
    if (eigen_view(fixed).shape() != shape) return std::nullopt;
  }
  return shape;
}

/// A field of this type may be missing from a stored struct.
template <class T>
concept MayBeAbsent = rule_of<T> == Rule::optional || rule_of<T> == Rule::pointer;

template <class T>
inline constexpr std::optional<std::size_t> fixed_length = []() -> std::optional<std::size_t> {
  if constexpr (std::is_array_v<T>) return std::extent_v<T>;
  if constexpr (requires { std::tuple_size<T>::value; }) return std::tuple_size_v<T>;
  return std::nullopt;
}();

/// How closely a value must fit a type.
enum class Strictness : std::uint8_t {
  exact,  ///< Reading the restored object gives the same tree.
  loose,  ///< `as<T>()` takes it, as it takes an int for a float, or a batch of one for a matrix.
};

template <class T>
bool fits_type(const Value& value, Strictness strictness);

template <Scalar T>
bool fits_scalar(const Value& value, Strictness strictness) {
  constexpr bool is_float = OneOf<T, float, double>;
  if constexpr (WholeNumber<T> || is_float) {
    if (value.kind() == Value::Kind::integer) {
      return (!is_float || strictness == Strictness::loose) && holds_exactly<T>(*value.tensor().data<std::int64_t>());
    }
  }
  if constexpr (is_float) {
    if (value.kind() == Value::Kind::floating) {
      const double number = *value.tensor().data<double>();
      return strictness == Strictness::loose || !is_finite(number) ||
             magnitude_bits(convert_float<double>(convert_float<T>(number))) == magnitude_bits(number);
    }
  }
  if (value.is_none() || is_container(value)) return false;
  // These are read as numbers or text, not as 0-d tensors. Only the largest of uint64 are not.
  constexpr bool is_never_tensor =
      is_float || OneOf<T, bool, std::string> || (WholeNumber<T> && dtype_of<T> != DType::uint64);
  if (is_never_tensor && value.is_tensor() && strictness == Strictness::exact) return false;
  return value.tensor().dtype() == dtype_of<T> && value.tensor().rank() == 0;
}

template <class T>
bool fits_tensor(const Value& value, Strictness strictness) {
  if (!value.is_tensor()) return false;
  const Tensor& tensor = value.tensor();
  if constexpr (rule_of<T> == Rule::eigen) {
    const std::optional<Shape> shape = shape_in<T>(tensor);
    if (!shape || tensor.dtype() != dtype_of<EigenScalar<T>>) return false;
    constexpr bool has_rank_one = requires { requires static_cast<bool>(T::IsVectorAtCompileTime); };
    return strictness == Strictness::loose || tensor.rank() == (has_rank_one ? 1 : shape->size());
  } else if constexpr (rule_of<T> == Rule::bits || rule_of<T> == Rule::scalar_range) {
    const auto count = static_cast<std::size_t>(tensor.count());
    return tensor.dtype() == dtype_of<ItemOf<T>> && fixed_length<T>.value_or(count) == count &&
           (strictness == Strictness::loose ? is_vector_shape(tensor.shape()) : tensor.rank() == 1);
  } else {
    return true;
  }
}

template <class T, class... Fields>
bool fits_struct(const Value& value, Strictness strictness, TypeList<Fields...> /*fields*/) {
  if (!value.is_mapping() || (strictness == Strictness::exact && value.size() != sizeof...(Fields))) return false;
  [[maybe_unused]] std::size_t next = 0;
  [[maybe_unused]] const auto fits_next = [&]<class Field>(TypeList<Field>) {
    const Value* item = value.find(field_names<T>[next++]);
    return item != nullptr ? fits_type<Field>(*item, strictness)
                           : MayBeAbsent<Field> && strictness == Strictness::loose;
  };
  return (fits_next(TypeList<Fields>{}) && ...);
}

template <class Item>
bool items_fit(const Value& container, Strictness strictness) {
  return std::all_of(container.items().begin(), container.items().end(),
                     [&](const Value& item) { return fits_type<std::remove_cv_t<Item>>(item, strictness); });
}

template <class T>
bool fits_key(const Key& key) {
  if constexpr (TupleOrPair<T>) {
    return key.kind() == Key::Kind::tuple && key.items().size() == std::tuple_size_v<T> &&
           [&]<std::size_t... I>(std::index_sequence<I...>) {
             return (fits_key<std::tuple_element_t<I, T>>(key.items()[I]) && ...);
           }(std::make_index_sequence<std::tuple_size_v<T>>{});
  } else if constexpr (WholeNumber<T>) {
    return key.kind() == Key::Kind::integer && holds_exactly<T>(key.number());
  } else {
    return std::same_as<T, Key> || key.kind() == (std::same_as<T, bool> ? Key::Kind::boolean : Key::Kind::string);
  }
}

/// The index of the first alternative of a variant that a value fits.
template <class Variant, class... Alternatives>
std::optional<std::size_t> fitting_alternative(const Value& value, Strictness strictness,
                                               TypeList<Alternatives...> /*alternatives*/) {
  std::size_t index = 0;
  if constexpr (keeps_its_index<Variant>) {
    if (!value.is_mapping() || value.size() != 1 || !fits_key<std::size_t>(value.key(0))) return std::nullopt;
    index = static_cast<std::size_t>(value.key(0).number());
  } else {
    for (const auto test : {&fits_type<std::remove_cv_t<Alternatives>>...}) {
      if (test(value, strictness)) break;
      ++index;
    }
  }
  return index < sizeof...(Alternatives) ? std::optional(index) : std::nullopt;
}

template <class T, class... Parts>
bool fits_container(const Value& value, Strictness strictness, TypeList<Parts...> parts) {
  constexpr Rule rule = rule_of<T>;
  if constexpr (Struct<T>) {
    return fits_struct<T>(value, strictness, parts);
  } else if constexpr (MayBeAbsent<T>) {
    return value.is_none() || (fits_type<std::remove_cv_t<Parts>>(value, strictness) && ...);
  } else if constexpr (rule == Rule::variant) {
    return fitting_alternative<T>(value, strictness, parts).has_value();
  } else if constexpr (rule == Rule::map) {
    if (!value.is_mapping() || (strictness == Strictness::exact && value.kind() != Value::Kind::dict)) return false;
    for (std::size_t i = 0; i < value.size(); ++i) {
      if (!fits_key<typename T::key_type>(value.key(i))) return false;
    }
    return items_fit<Parts...>(value, strictness);
  } else {
    constexpr Value::Kind kind = rule == Rule::tuple ? Value::Kind::tuple : Value::Kind::list;
    if (!value.is_sequence() || (strictness == Strictness::exact && value.kind() != kind)) return false;
    if (fixed_length<T>.value_or(value.size()) != value.size()) return false;
    if constexpr (rule == Rule::tuple) {
      [[maybe_unused]] std::size_t next = 0;
      return (fits_type<std::remove_cv_t<Parts>>(value.items()[next++], strictness) && ...);
    } else {
      return items_fit<Parts...>(value, strictness);
    }
  }
}

template <class T>
bool fits_type(const Value& value, Strictness strictness) {
  constexpr Rule rule = rule_of<T>;
  if constexpr (rule == Rule::value) {
    return true;
  } else if constexpr (rule == Rule::none) {
    return value.is_none();
  } else if constexpr (rule == Rule::string) {
    return fits_scalar<std::string>(value, strictness);
  } else if constexpr (rule == Rule::number) {
    return fits_scalar<T>(value, strictness);
  } else if constexpr (rule == Rule::bits || rule == Rule::scalar_range) {
    if (!value.is_sequence()) return fits_tensor<T>(value, strictness);
    return strictness == Strictness::loose && fits_container<T>(value, strictness, TypeList<ItemOf<T>>{});
  } else if constexpr (rule == Rule::eigen || rule == Rule::tensor || rule == Rule::user_tensor) {
    return fits_tensor<T>(value, strictness);
  } else {
    return fits_container<T>(value, strictness, PartsOf<T>{});
  }
}

}  // namespace onnxprobe::detail::inline core
