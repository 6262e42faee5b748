#pragma once

// Reads a TensorProto of any dtype, from its bytes or from memory. Sizes are checked at once. Raw data, external data
// and packed floats are viewed where they lie; varints and strings are decoded on first use.

#include <algorithm>
#include <cstring>
#include <onnxprobe/core/tensor.hpp>
#include <onnxprobe/store/external_data.hpp>
#include <onnxprobe/store/onnx.hpp>
#include <onnxprobe/store/wire.hpp>
#include <optional>
#include <string>

namespace onnxprobe::detail::store {

/// The fields of a TensorProto but its typed elements, pointing into the message.
struct TensorFields {
  std::string_view name = {};
  std::int64_t data_type = 0;
  Shape shape = {};
  std::optional<std::string_view> raw = {};
  bool is_external = false;
  ExternalPlace place = {};
};

inline DType checked_dtype(std::int64_t number) {
  if (const std::optional<DType> dtype = dtype_from_onnx(number)) return *dtype;
  fail("bad_dtype", concat("the element type (data_type) ", number, " is ",
                           number == 0 ? "undefined" : "unknown: ONNX defines the dtypes 1 to 26"));
}

/// Adds a dimension, and refuses a rank over the limit before it takes memory.
inline void push_checked_dim(Shape& shape, std::int64_t dim) {
  if (shape.size() == max_rank) fail("limit_exceeded", "the tensor has too many dimensions: the limit is rank 64");
  shape.push_back(dim);
}

inline void read_external_entry(std::string_view entry, ExternalPlace& place) {
  std::string_view key;
  std::string_view value;
  wire::for_each_field(entry, [&](const wire::Field& field) {
    if (field.is(onnx::StringStringEntryProto::kKeyFieldNumber, wire::Type::bytes)) key = field.payload;
    if (field.is(onnx::StringStringEntryProto::kValueFieldNumber, wire::Type::bytes)) value = field.payload;
  });
  place.set(key, value);
}

inline TensorFields tensor_fields(std::string_view message) {
  using Proto = onnx::TensorProto;
  TensorFields fields;
  wire::for_each_field(message, [&](const wire::Field& field) {
    if (field.number == Proto::kDimsFieldNumber) {
      for (std::string_view dims = field.payload; !dims.empty();) {
        push_checked_dim(fields.shape, static_cast<std::int64_t>(wire::take_varint(dims)));
      }
    } else if (field.is(Proto::kDataTypeFieldNumber, wire::Type::varint)) {
      fields.data_type = static_cast<std::int64_t>(field.value);
    } else if (field.is(Proto::kNameFieldNumber, wire::Type::bytes)) {
      fields.name = field.payload;
    } else if (field.is(Proto::kRawDataFieldNumber, wire::Type::bytes)) {
      fields.raw = field.payload;
    } else if (field.is(Proto::kExternalDataFieldNumber, wire::Type::bytes)) {
      read_external_entry(field.payload, fields.place);
    } else if (field.is(Proto::kDataLocationFieldNumber, wire::Type::varint)) {
      fields.is_external = field.value == Proto::EXTERNAL;
    }
  });
  return fields;
}

/// The field in which ONNX lists the elements of a dtype.
struct TypedField {
  std::uint64_t number;
  const char* name;
  wire::Type type;
  std::size_t width;  ///< The bytes of the tensor that one value fills.
};

inline TypedField typed_field(DType dtype) {
  using Proto = onnx::TensorProto;
  const std::size_t width = std::max<std::size_t>(element_size(dtype), 1);
  switch (dtype) {
    case DType::float32:
    case DType::complex64:
      return {Proto::kFloatDataFieldNumber, "float_data", wire::Type::fixed32, 4};
    case DType::float64:
    case DType::complex128:
      return {Proto::kDoubleDataFieldNumber, "double_data", wire::Type::fixed64, 8};
    case DType::string:
      return {Proto::kStringDataFieldNumber, "string_data", wire::Type::bytes, width};
    case DType::int64:
      return {Proto::kInt64DataFieldNumber, "int64_data", wire::Type::varint, width};
    case DType::uint32:
    case DType::uint64:
      return {Proto::kUint64DataFieldNumber, "uint64_data", wire::Type::varint, width};
    default:
      return {Proto::kInt32DataFieldNumber, "int32_data", wire::Type::varint, width};
  }
}

/// Calls `visit(bytes)` for each string, or each run of numbers, packed or single.
template <class Visit>
void for_each_typed_run(std::string_view message, const TypedField& typed, const Visit& visit) {
  wire::for_each_field(message, [&](const wire::Field& field) {
    if (field.is(typed.number, typed.type) || field.is(typed.number, wire::Type::bytes)) visit(field.payload);
  });
}

inline std::size_t count_typed_values(std::string_view run, const TypedField& typed) {
  if (typed.type == wire::Type::bytes) return 1;
  const auto ends_varint = [](unsigned char byte) { return byte < 0x80U; };
  const bool is_varint = typed.type == wire::Type::varint;
  if (is_varint ? !run.empty() && !ends_varint(static_cast<unsigned char>(run.back()))
                : run.size() % typed.width != 0) {
    wire::refuse_malformed(concat(typed.name, " ends inside a number"));
  }
  return is_varint ? static_cast<std::size_t>(std::count_if(run.begin(), run.end(), ends_varint))
                   : run.size() / typed.width;
}

/// The values must have been counted.
inline Tensor decode_typed(std::string_view message, DType dtype, const Shape& shape) {
  const TypedField typed = typed_field(dtype);
  const NewTensor result = allocate_pageable(dtype, shape);
  auto* text = result.as<std::string>();
  auto* out = result.as<char>();
  for_each_typed_run(message, typed, [&](std::string_view run) {
    if (typed.type == wire::Type::bytes) {
      *text++ = run;
    } else if (typed.type != wire::Type::varint) {
      out = std::copy(run.begin(), run.end(), out);
    } else {
      for (; !run.empty(); out += typed.width) {
        std::uint64_t value = wire::take_varint(run);
        if (dtype == DType::boolean) value = value != 0 ? 1 : 0;
        std::memcpy(out, &value, typed.width);
      }
    }
  });
  return result.tensor;
}

/// Row-major elements in place. Files do not say whether Python had an array or a tensor, and NumPy is the default.
inline Tensor array_over(const SharedBytes& data, DType dtype, Shape shape) {
  return Tensor({data.bytes.data(), dtype, std::move(shape)}, data.owner, TensorKind::array);
}

inline Tensor typed_tensor(const SharedBytes& message, DType dtype, const Shape& shape) {
  const TypedField typed = typed_field(dtype);
  const std::size_t size = byte_size(dtype, checked_count(shape));
  std::size_t values = 0;
  std::string_view last_run;
  for_each_typed_run(message.bytes, typed, [&](std::string_view run) {
    values += count_typed_values(run, typed);
    last_run = run;
  });
  if (values != size / typed.width) {
    fail("size_mismatch",
         concat("sizes disagree: the shape (dims) of ", describe(dtype, shape), " needs ",
                counted(size / typed.width, "value"), ", but the count of elements in ", typed.name, " is ", values,
                values == 0 ? "; with no raw_data either, it is empty or truncated" : ""));
  }
  if (size == 0) return allocate_tensor(dtype, shape, TensorKind::array).tensor;
  const bool is_fixed = typed.type == wire::Type::fixed32 || typed.type == wire::Type::fixed64;
  if (is_fixed && last_run.size() == size) return array_over({last_run, message.owner}, dtype, shape);
  return defer(dtype, shape, TensorKind::array, [=] { return decode_typed(message.bytes, dtype, shape); });
}

inline std::string tensor_place(std::string_view name) {
  return name.empty() ? std::string() : concat("tensor '", printable(name), "'");
}

/// `message` is read only for typed elements; its owner keeps the raw data alive.
inline Tensor tensor_from_fields(const TensorFields& fields, const SharedBytes& message, ExternalData& external) {
  try {
    const DType dtype = checked_dtype(fields.data_type);
    const bool has_raw = fields.raw && !fields.raw->empty();
    if (!has_raw && !fields.is_external) return typed_tensor(message, dtype, fields.shape);
    if (dtype == DType::string) wire::refuse_malformed("strings belong in string_data, not in raw or external data");
    if (fields.is_external) return array_over(external.bytes(fields.place, dtype, fields.shape), dtype, fields.shape);
    check_data_size(dtype, fields.shape, "raw_data", fields.raw->size());
    return array_over({*fields.raw, message.owner}, dtype, fields.shape);
  } catch (const Error& error) {
    rethrow_at(error, {}, tensor_place(fields.name));
  }
}

/// A tensor that points into `proto`, if that holds raw data, and otherwise keeps its own data alive.
inline Tensor borrow_tensor_proto(const onnx::TensorProto& proto, ExternalData& external) {
  TensorFields fields{.name = proto.name(),
                      .data_type = proto.data_type(),
                      .shape = proto.dims(),
                      .raw = proto.raw_data(),
                      .is_external = proto.data_location() == onnx::TensorProto::EXTERNAL};
  for (const auto& entry : proto.external_data()) fields.place.set(entry.key(), entry.value());
  const bool is_typed = fields.raw->empty() && !fields.is_external;
  return tensor_from_fields(fields, is_typed ? SharedBytes::of(proto.SerializeAsString()) : SharedBytes{}, external);
}

/// A tensor that outlives `proto`: raw data is copied, and external data is mapped.
inline Tensor tensor_from_proto(const onnx::TensorProto& proto, ExternalData& external) {
  const Tensor tensor = borrow_tensor_proto(proto, external);
  return proto.raw_data().empty() ? tensor : tensor.clone();
}

/// External data is looked for in `folder`; with no folder, it is an error.
inline Tensor tensor_from_proto(const onnx::TensorProto& proto, const std::filesystem::path& folder = {}) {
  ExternalData external = folder.empty() ? ExternalData() : ExternalData::in_folder(folder);
  return tensor_from_proto(proto, external);
}

}  // namespace onnxprobe::detail::store
