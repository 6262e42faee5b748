#pragma once

// Copies Values back into C++ objects, for `Value::as<T>`. Dtypes, shapes and numbers must fit: the only loss is
// that a Python float is rounded to a C++ `float`.

#include <algorithm>
#include <bit>
#include <limits>
#include <onnxprobe/core/compiler.hpp>
#include <onnxprobe/core/floats.hpp>
#include <onnxprobe/core/value.hpp>
#include <tuple>
#include <utility>

namespace onnxprobe::detail::inline core {

[[noreturn]] ONNXPROBE_DETAIL_COLD inline void refuse_restore(const char* code, const Value& value, const Path& path,
                                                              const std::string& wanted) {
  throw_error(
      Error({.code = code, .place = place_text(path), .cause = concat("found ", describe(value), ", not ", wanted)}));
}

template <class T>
T restore_item(const Value& container, const Key& key, Path& path) {
  path.keys.push_back(key);
  T item = restore<T>(container[key], path);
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

/// The length of a tensor of shape (n), (n,1) or (1,n).
inline std::int64_t vector_length(const Value& value, const Path& path) {
  const Shape& shape = value.tensor().shape();
  if (shape.size() != 1 && (shape.size() != 2 || (shape[0] != 1 && shape[1] != 1))) {
    refuse_restore("wrong_shape", value, path, "a vector");
  }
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

template <class T>
bool holds_exactly(std::int64_t number) {
  if constexpr (std::integral<T>) {
    return std::in_range<T>(number);
  } else {
    const auto bits = static_cast<std::uint64_t>(number);
    const std::uint64_t magnitude = number < 0 ? 0 - bits : bits;
    return 64 - std::countl_zero(magnitude) - std::countr_zero(magnitude) <= std::numeric_limits<T>::digits;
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
  if constexpr (PlainInteger<T> || std::floating_point<T>) {
    if (value.kind() == Value::Kind::integer) {
      const std::int64_t number = *value.tensor().data<std::int64_t>();
      if (!holds_exactly<T>(number)) refuse(number);
      return static_cast<T>(number);
    }
  }
  if constexpr (std::floating_point<T>) {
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
  static_assert(std::derived_from<T, typename T::PlainObject>, "only Eigen types that own their data can be restored");
  const Tensor& tensor = tensor_to_restore(value, path, dtype_of<EigenScalar<T>>);
  Shape shape = tensor.shape();
  if constexpr (static_cast<bool>(T::IsVectorAtCompileTime)) {
    const std::int64_t length = vector_length(value, path);
    shape = T::ColsAtCompileTime == 1 ? Shape{length, 1} : Shape{1, length};
  }
  const auto fits = [](std::int64_t size, int fixed, int most) {
    return (fixed == Eigen::Dynamic || size == fixed) && (most == Eigen::Dynamic || size <= most);
  };
  if (shape.size() != 2 || !fits(shape[0], T::RowsAtCompileTime, T::MaxRowsAtCompileTime) ||
      !fits(shape[1], T::ColsAtCompileTime, T::MaxColsAtCompileTime)) {
    const auto size = [](int most) { return most == Eigen::Dynamic ? std::string("?") : concat(most); };
    refuse_restore("wrong_shape", value, path,
                   concat("a matrix [", size(T::MaxRowsAtCompileTime), ",", size(T::MaxColsAtCompileTime), "]"));
  }
  T matrix;
  matrix.resize(shape[0], shape[1]);
  copy_to(tensor.view(), matrix.data(), static_cast<bool>(T::IsRowMajor));
  return matrix;
}

template <EigenTensor T>
T restore_eigen(const Value& value, const Path& path) {
  const Tensor& tensor = tensor_to_restore(value, path, dtype_of<EigenScalar<T>>);
  constexpr auto rank = static_cast<std::size_t>(T::NumDimensions);
  if (tensor.rank() != rank) refuse_restore("wrong_shape", value, path, concat("a tensor of rank ", rank));
  std::array<typename T::Index, rank> dims{};
  for (std::size_t axis = 0; axis != rank; ++axis) dims[axis] = static_cast<typename T::Index>(tensor.shape()[axis]);
  T result;
  if constexpr (requires { result.resize(dims); }) result.resize(dims);
  if (const Shape shape = eigen_view(result).shape(); shape != tensor.shape()) {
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

template <class T>
T restore_key(const Key& key, const Path& path) {
  if constexpr (std::same_as<T, Key>) {
    return key;
  } else if constexpr (TupleOrPair<T>) {
    if (key.kind() == Key::Kind::tuple && key.items().size() == std::tuple_size_v<T>) {
      return [&]<std::size_t... I>(std::index_sequence<I...>) {
        return T{restore_key<std::tuple_element_t<I, T>>(key.items()[I], path)...};
      }(std::make_index_sequence<std::tuple_size_v<T>>{});
    }
  } else if constexpr (std::same_as<T, bool>) {
    if (key.kind() == Key::Kind::boolean) return key.number() != 0;
  } else if constexpr (std::integral<T>) {
    if (key.kind() == Key::Kind::integer && std::in_range<T>(key.number())) return static_cast<T>(key.number());
  } else {
    static_assert(std::same_as<T, std::string>, "a restored key must own its text");
    if (key.kind() == Key::Kind::string) return key.text();
  }
  throw_error(Error({.code = "wrong_kind",
                     .place = place_text(path),
                     .cause = concat("the key '", printable(key.str()), "' does not fit the map's key type")}));
}

template <class T>
T restore_struct(const Value& value, Path& path) {
  using Adapter = StructAdapter<T>;
  if (!value.is_mapping()) refuse_restore("wrong_kind", value, path, concat("a ", Adapter::name));
  T object{};
  const auto restore_field = [&]<class Member, class Class>(std::string_view name, Member Class::* member) {
    if (value.find(name) != nullptr) {
      object.*member = restore_item<Member>(value, name, path);
    } else if (!is_instance<Member, std::optional>) {
      at_place({}, place_text(path / name), [&] { refuse_key(value, name); });
    }
  };
  std::apply([&](const auto&... field) { (restore_field(field.first, field.second), ...); }, Adapter::fields);
  return object;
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
    map.emplace(restore_key<typename T::key_type>(key, path), restore_item<typename T::mapped_type>(value, key, path));
  }
  return map;
}

template <class T>
T restore(const Value& value, Path& path) {
  constexpr Rule rule = rule_of<T>;
  constexpr bool is_only_read = rule == Rule::unfit || rule == Rule::view || rule == Rule::none ||
                                (rule >= Rule::library_tensor && rule <= Rule::unread_members) ||
                                (rule == Rule::user_tensor && !requires { TensorAdapter<T>::from(value.tensor()); });
  static_assert(!is_only_read,
                "this type cannot be made from a Value: specialise onnxprobe::TensorAdapter with a `from`, or use "
                "ONNXPROBE_STRUCT");
  if constexpr (is_only_read) {
    refuse_restore("wrong_kind", value, path, {});
  } else if constexpr (rule == Rule::user_tensor) {
    const Tensor& tensor = tensor_to_restore(value, path);
    return at_place({}, place_text(path), [&] { return TensorAdapter<T>::from(tensor); });
  } else if constexpr (rule == Rule::user_struct) {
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
  } else if constexpr (rule == Rule::map) {
    return restore_map<T>(value, path);
  } else {
    return restore_sequence<T>(value, path);
  }
}

}  // namespace onnxprobe::detail::inline core
