#pragma once

// Copies Values back into C++ objects, for `Value::as<T>`. Dtypes, shapes and numbers must fit: the only loss is
// that a Python float is rounded to a C++ `float`.

#include <algorithm>
#include <memory>
#include <onnxprobe/core/compiler.hpp>
#include <onnxprobe/core/fits.hpp>
#include <onnxprobe/core/floats.hpp>
#include <onnxprobe/core/refusals.hpp>
#include <onnxprobe/core/value.hpp>
#include <tuple>
#include <utility>
#include <variant>

namespace onnxprobe::detail::inline core {

[[noreturn]] ONNXPROBE_DETAIL_COLD inline void refuse_restore(const char* code, const Value& value, const Path& path,
                                                              const std::string& wanted) {
  throw_error(
      Error({.code = code, .place = place_text(path), .cause = concat("found ", describe(value), ", not ", wanted)}));
}

template <class T>
T restore(const Value& value, Path& path);

template <class T>
std::remove_cv_t<T> restore_item(const Value& container, const Key& key, Path& path) {
  path.keys.push_back(key);
  auto item = restore<std::remove_cv_t<T>>(container[key], path);
  path.keys.pop_back();
  return item;
}

inline const Tensor& tensor_to_restore(const Value& value, const Path& path, std::optional<DType> dtype = {}) {
  if (is_container(value) || value.is_none()) refuse_restore("wrong_kind", value, path, "a tensor");
  if (dtype && value.tensor().dtype() != *dtype) {
    refuse_restore("wrong_dtype", value, path, concat("a tensor of ", to_string(*dtype)));
  }
  return value.tensor();
}

inline std::int64_t vector_length(const Value& value, const Path& path) {
  if (!is_vector_shape(value.tensor().shape())) refuse_restore("wrong_shape", value, path, "a vector");
  return value.tensor().count();
}

template <Scalar T>
void copy_to(const TensorView& tensor, T* out, bool row_major = true) {
  Shape order;
  for (std::size_t axis = 0; axis < tensor.rank(); ++axis) {
    order.push_back(static_cast<std::int64_t>(row_major ? axis : tensor.rank() - 1 - axis));
  }
  const TensorView source = permuted(tensor, order);
  if constexpr (std::same_as<T, std::string>) {
    for (std::int64_t i = 0; i < source.count(); ++i) out[i] = string_at(source, i);
  } else if constexpr (std::same_as<T, bool>) {
    read_as(source, 0, source.count(), out);
  } else {
    copy_elements(source, 0, source.count(), out);
  }
}

/// Whether rounding to `T` leaves a finite number finite, and a number other than zero other than zero.
template <std::floating_point T>
bool is_in_range_of(double number) {
  if constexpr (std::same_as<T, float>) {
    // Ties round to even: the first of these to zero, and the second to infinity.
    constexpr double half_of_smallest = 0x1p-150;
    constexpr double half_beyond_largest = 0x1.FFFFFFp127;
    const std::uint64_t size = magnitude_bits(number);
    return size == 0 || !is_finite(number) ||
           (size > magnitude_bits(half_of_smallest) && size < magnitude_bits(half_beyond_largest));
  } else {
    return true;
  }
}

template <Scalar T>
T restore_scalar(const Value& value, const Path& path) {
  [[maybe_unused]] const auto refuse = [&](const auto& number) {
    refuse_restore("out_of_range", value, path, concat(to_string(dtype_of<T>), ", which cannot hold ", number));
  };
  if constexpr (WholeNumber<T> || OneOf<T, float, double>) {
    if (value.kind() == Value::Kind::integer) {
      const std::int64_t number = *value.tensor().data<std::int64_t>();
      if (!holds_exactly<T>(number)) refuse(number);
      return static_cast<T>(number);
    }
  }
  if constexpr (OneOf<T, float, double>) {
    if (value.kind() == Value::Kind::floating) {
      const double number = *value.tensor().data<double>();
      if (!is_in_range_of<T>(number)) refuse(number);
      return convert_float<T>(number);
    }
  }
  const Tensor& tensor = tensor_to_restore(value, path, dtype_of<T>);
  if (tensor.rank() != 0) refuse_restore("wrong_shape", value, path, "a scalar");
  T scalar{};
  copy_to(tensor.view(), &scalar);
  return scalar;
}

template <EigenDense T>
T restore_eigen(const Value& value, const Path& path) {
  const Tensor& tensor = tensor_to_restore(value, path, dtype_of<EigenScalar<T>>);
  if constexpr (static_cast<bool>(T::IsVectorAtCompileTime)) vector_length(value, path);
  const std::optional<Shape> shape = shape_in<T>(tensor);
  if (!shape) {
    const auto size = [](int most) { return most == Eigen::Dynamic ? std::string("?") : concat(most); };
    refuse_restore("wrong_shape", value, path,
                   concat("a matrix [", size(T::MaxRowsAtCompileTime), ",", size(T::MaxColsAtCompileTime), "]"));
  }
  T matrix;
  matrix.resize((*shape)[0], (*shape)[1]);
  copy_to(tensor.view(), matrix.data(), static_cast<bool>(T::IsRowMajor));
  return matrix;
}

template <EigenTensor T>
T restore_eigen(const Value& value, const Path& path) {
  const Tensor& tensor = tensor_to_restore(value, path, dtype_of<EigenScalar<T>>);
  constexpr auto rank = static_cast<std::size_t>(T::NumDimensions);
  const Shape found = without_leading_ones(tensor.shape(), rank);
  if (found.size() != rank) refuse_restore("wrong_shape", value, path, concat("a tensor of rank ", rank));
  std::array<typename T::Index, rank> dims{};
  for (std::size_t axis = 0; axis != rank; ++axis) dims[axis] = static_cast<typename T::Index>(found[axis]);
  T result;
  if constexpr (requires { result.resize(dims); }) result.resize(dims);
  if (const Shape shape = eigen_view(result).shape(); shape != found) {
    refuse_restore("wrong_shape", value, path, concat("a tensor of shape ", to_string(shape)));
  }
  copy_to(tensor.view(), result.data(), static_cast<int>(T::Layout) == Eigen::RowMajor);
  return result;
}

template <class T>
T restore_scalars(const Value& value, const Path& path) {
  const Tensor& tensor = tensor_to_restore(value, path, dtype_of<ItemOf<T>>);
  const auto length = static_cast<std::size_t>(vector_length(value, path));
  T range{};
  if constexpr (requires { range.resize(length); }) range.resize(length);
  if (range.size() != length) refuse_restore("wrong_shape", value, path, concat("a vector of ", range.size()));
  if constexpr (rule_of<T> == Rule::bits) {
    for (std::size_t i = 0; i < length; ++i) range[i] = element_as<bool>(tensor.view(), static_cast<std::int64_t>(i));
  } else {
    copy_to(tensor.view(), range.data());
  }
  return range;
}

/// The key must fit `T`.
template <class T>
T restore_key(const Key& key) {
  if constexpr (std::same_as<T, Key>) {
    return key;
  } else if constexpr (TupleOrPair<T>) {
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      return T{restore_key<std::tuple_element_t<I, T>>(key.items()[I])...};
    }(std::make_index_sequence<std::tuple_size_v<T>>{});
  } else if constexpr (std::same_as<T, std::string>) {
    return key.text();
  } else {
    return static_cast<T>(key.number());
  }
}

/// Also restores a C array, which no function can return.
template <class T>
void restore_into(T& target, const Value& value, Path& path) {
  if constexpr (!std::is_array_v<T>) {
    target = restore<T>(value, path);
  } else if constexpr (rule_of<T> == Rule::string) {
    const auto text = restore_scalar<std::string>(value, path);
    if (text.size() > std::size(target)) {
      refuse_restore("wrong_length", value, path, concat("one of at most ", counted(std::size(target), "byte")));
    }
    std::fill(std::copy(text.begin(), text.end(), target), std::end(target), '\0');
  } else {
    if constexpr (rule_of<T> == Rule::scalar_range) {
      if (!value.is_sequence()) {
        const Tensor& tensor = tensor_to_restore(value, path, dtype_of<ItemOf<T>>);
        if (std::cmp_not_equal(vector_length(value, path), std::size(target))) {
          refuse_restore("wrong_shape", value, path, concat("a vector of ", std::size(target)));
        }
        return copy_to(tensor.view(), target);
      }
    }
    if (!value.is_sequence()) refuse_restore("wrong_kind", value, path, "a list or a tuple");
    if (value.size() != std::size(target))
      refuse_restore("wrong_length", value, path, counted(std::size(target), "item"));
    for (std::size_t i = 0; i < value.size(); ++i) {
      path.keys.emplace_back(i);
      restore_into(target[i], value.items()[i], path);
      path.keys.pop_back();
    }
  }
}

template <class T>
void restore_field(T& field, std::string_view name, const Value& object, Path& path) {
  path.keys.emplace_back(name);
  if (const Value* item = object.find(name)) {
    restore_into(field, *item, path);
  } else if (!MayBeAbsent<T>) {
    at_place({}, place_text(path), [&] { refuse_key(object, name); });
  }
  path.keys.pop_back();
}

template <class T>
T restore_struct(const Value& value, Path& path) {
  if (!value.is_mapping()) refuse_restore("wrong_kind", value, path, concat("a ", struct_name<T>));
  T object{};
  visit_fields(object, [&](auto&... fields) {
    [[maybe_unused]] std::size_t next = 0;
    (restore_field(fields, field_names<T>[next++], value, path), ...);
  });
  return object;
}

template <class T, std::size_t Index = 0>
T restore_alternative(std::size_t index, const Value& value, Path& path) {
  if constexpr (Index + 1 < std::variant_size_v<T>) {
    if (index != Index) return restore_alternative<T, Index + 1>(index, value, path);
  }
  using Alternative = std::remove_cv_t<std::variant_alternative_t<Index, T>>;
  if constexpr (keeps_its_index<T>) {
    return T(std::in_place_index<Index>, restore_item<Alternative>(value, Index, path));
  } else {
    return T(std::in_place_index<Index>, restore<Alternative>(value, path));
  }
}

template <class T>
T restore_variant(const Value& value, Path& path) {
  for (const Strictness strictness : {Strictness::exact, Strictness::loose}) {
    if (const auto index = fitting_alternative<T>(value, strictness, PartsOf<T>{})) {
      return restore_alternative<T>(*index, value, path);
    }
  }
  refuse_restore("wrong_kind", value, path,
                 keeps_its_index<T> ? "a dict from the index of one of the variant's alternatives to its value"
                                    : "one of the variant's alternatives");
}

template <class T>
T restore_pointer(const Value& value, Path& path) {
  using Target = std::remove_cv_t<typename T::element_type>;
  return value.is_none() ? T() : T(std::make_unique<Target>(restore<Target>(value, path)));
}

template <class T>
T restore_sequence(const Value& value, Path& path) {
  if (!value.is_sequence()) refuse_restore("wrong_kind", value, path, "a list or a tuple");
  if constexpr (requires { std::tuple_size<T>::value; }) {
    constexpr std::size_t size = std::tuple_size_v<T>;
    if (value.size() != size) refuse_restore("wrong_length", value, path, counted(size, "item"));
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      return T{restore_item<std::tuple_element_t<I, T>>(value, I, path)...};
    }(std::make_index_sequence<size>{});
  } else {
    T range;
    for (std::size_t i = 0; i < value.size(); ++i) range.insert(range.end(), restore_item<ItemOf<T>>(value, i, path));
    if constexpr (requires { typename T::key_type; }) {
      if (range.size() != value.size()) refuse_restore("wrong_length", value, path, "items that all differ");
    }
    return range;
  }
}

template <class T>
T restore_map(const Value& value, Path& path) {
  if (!value.is_mapping()) refuse_restore("wrong_kind", value, path, "a dict");
  T map;
  for (std::size_t i = 0; i < value.size(); ++i) {
    const Key key = value.key(i);
    if (!fits_key<typename T::key_type>(key)) {
      at_place({}, place_text(path), [&] {
        fail("wrong_kind", concat("the key '", printable(key.str()), "' does not fit the map's key type"));
      });
    }
    map.emplace(restore_key<typename T::key_type>(key), restore_item<typename T::mapped_type>(value, key, path));
  }
  return map;
}

template <class T>
T restore(const Value& value, Path& path) {
  constexpr Rule rule = rule_of<T>;
  if constexpr (rule == Rule::none) {
    if (!value.is_none()) refuse_restore("wrong_kind", value, path, "None");
    return {};
  } else if constexpr (rule == Rule::user_tensor) {
    const Tensor& tensor = tensor_to_restore(value, path);
    return at_place({}, place_text(path), [&] { return TensorAdapter<T>::from(tensor); });
  } else if constexpr (Struct<T>) {
    return restore_struct<T>(value, path);
  } else if constexpr (rule == Rule::value) {
    return value;
  } else if constexpr (rule == Rule::tensor) {
    return tensor_to_restore(value, path);
  } else if constexpr (rule == Rule::string || rule == Rule::number) {
    return restore_scalar<T>(value, path);
  } else if constexpr (rule == Rule::eigen) {
    return restore_eigen<T>(value, path);
  } else if constexpr (rule == Rule::bits || rule == Rule::scalar_range) {
    // Python writes a list of numbers where C++ would have a tensor.
    return value.is_sequence() ? restore_sequence<T>(value, path) : restore_scalars<T>(value, path);
  } else if constexpr (rule == Rule::optional) {
    return value.is_none() ? T() : T(restore<typename T::value_type>(value, path));
  } else if constexpr (rule == Rule::pointer) {
    return restore_pointer<T>(value, path);
  } else if constexpr (rule == Rule::variant) {
    return restore_variant<T>(value, path);
  } else if constexpr (rule == Rule::map) {
    return restore_map<T>(value, path);
  } else {
    return restore_sequence<T>(value, path);
  }
}

template <class T>
T from_value(const Value& value) {
  Path path;
  if constexpr (FirstRefused<Use::restore, T>::why != Refusal::none) {
    FirstRefused<Use::restore, T>::explain();
    refuse_restore("wrong_kind", value, path, {});
  } else {
    return restore<std::remove_cv_t<T>>(value, path);
  }
}

}  // namespace onnxprobe::detail::inline core
