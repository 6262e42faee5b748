#pragma once

// Reads the elements of a view of any dtype, layout and alignment, one at a time or by the block.

#include <complex>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <onnxprobe/core/compiler.hpp>
#include <onnxprobe/core/small_floats.hpp>
#include <onnxprobe/core/view.hpp>
#include <string>

namespace onnxprobe::detail::inline core {

/// Element `offset` of an array of `T` that may be misaligned.
template <class T>
T load_unaligned(const void* data, std::int64_t offset = 0) {
  T value;
  std::memcpy(static_cast<void*>(&value),
              static_cast<const std::byte*>(data) + offset * static_cast<std::int64_t>(sizeof(T)), sizeof(T));
  return value;
}

/// The bits of element `offset` of a packed dtype of `bits` bits.
inline unsigned packed_code(const void* data, std::int64_t offset, int bits) {
  const std::int64_t bit = offset * bits;
  return static_cast<unsigned>(load_unaligned<std::uint8_t>(data, bit >> 3) >> (bit & 7)) & ((1U << bits) - 1);
}

/// Sets element `offset` of a packed dtype, whose bits must be zero.
inline void set_packed_code(void* data, std::int64_t offset, int bits, unsigned code) {
  const std::int64_t bit = offset * bits;
  static_cast<std::byte*>(data)[bit >> 3] |= static_cast<std::byte>((code & ((1U << bits) - 1)) << (bit & 7));
}

inline int packed_integer(const void* data, std::int64_t offset, DType dtype) {
  const int bits = facts(dtype).bits;
  const auto code = static_cast<int>(packed_code(data, offset, bits));
  const int sign = family(dtype) == Family::signed_integer ? 1 << (bits - 1) : 0;
  return (code ^ sign) - sign;
}

/// Converts `length` elements, `stride` apart from `offset` on, to `Out`. A complex number gives its real part.
template <class Out>
ONNXPROBE_DETAIL_NOINLINE void convert_run(const void* data, DType dtype, std::int64_t offset, std::int64_t stride,
                                           std::int64_t length, Out* out) {
  const auto each = [&](const auto& read) {
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): int8 holds numbers, not characters.
    for (std::int64_t i = 0; i < length; ++i) out[i] = static_cast<Out>(read(offset + i * stride));
  };
  const auto plain = [&]<class T>(T /*type*/, std::int64_t parts = 1) {
    each([&](std::int64_t at) { return load_unaligned<T>(data, at * parts); });
  };
  switch (dtype) {
    case DType::float32:
    case DType::complex64:
      return plain(float{}, is_complex(dtype) ? 2 : 1);
    case DType::float64:
    case DType::complex128:
      return plain(double{}, is_complex(dtype) ? 2 : 1);
    case DType::int8:
      return plain(std::int8_t{});
    case DType::int16:
      return plain(std::int16_t{});
    case DType::int32:
      return plain(std::int32_t{});
    case DType::int64:
      return plain(std::int64_t{});
    case DType::uint8:
      return plain(std::uint8_t{});
    case DType::uint16:
      return plain(std::uint16_t{});
    case DType::uint32:
      return plain(std::uint32_t{});
    case DType::uint64:
      return plain(std::uint64_t{});
    case DType::boolean:
      return each([&](std::int64_t at) { return load_unaligned<std::uint8_t>(data, at) != 0; });
    case DType::float16:
      return each([&](std::int64_t at) { return float16_value(load_unaligned<std::uint16_t>(data, at)); });
    case DType::bfloat16:
      return each([&](std::int64_t at) { return bfloat16_value(load_unaligned<std::uint16_t>(data, at)); });
    case DType::string:
      fail("wrong_dtype", "a tensor of strings holds no numbers");
    default:
      break;
  }
  if (is_integer(dtype)) return each([&](std::int64_t at) { return packed_integer(data, at, dtype); });
  const auto& table = tiny_float_table(dtype);
  each([&, bits = facts(dtype).bits](std::int64_t at) { return table[packed_code(data, at, bits)]; });
}

/// Converts `count` elements from row-major position `first`. `Out` may be an integer only for integer dtypes.
template <class Out>
void read_as(const TensorView& tensor, std::int64_t first, std::int64_t count, Out* out) {
  for_each_run(tensor, first, count, [&](std::int64_t offset, std::int64_t stride, std::int64_t length) {
    convert_run(tensor.data(), tensor.dtype(), offset, stride, length, out);
    out += length;
  });
}

/// The element at row-major `position`.
template <class Out = double>
Out element_as(const TensorView& tensor, std::int64_t position) {
  Out value{};
  convert_run(tensor.data(), tensor.dtype(), offset_of(tensor, position), 1, 1, &value);
  return value;
}

inline const std::string& string_at(const TensorView& tensor, std::int64_t position) {
  return static_cast<const std::string*>(tensor.data())[offset_of(tensor, position)];
}

/// The real (0) or imaginary (1) parts of a complex tensor.
inline TensorView complex_part(const TensorView& tensor, std::size_t part) {
  const DType dtype = tensor.dtype() == DType::complex64 ? DType::float32 : DType::float64;
  Shape strides = tensor.strides();
  for (std::int64_t& stride : strides) stride *= 2;
  const std::size_t skip = tensor.count() == 0 ? 0 : part * element_size(dtype);
  return {static_cast<const std::byte*>(tensor.data()) + skip, dtype, tensor.shape(), std::move(strides)};
}

template <std::size_t Size>
void gather_run(const std::byte* from, std::int64_t stride, std::int64_t length, std::byte* to) {
  constexpr auto size = static_cast<std::int64_t>(Size);
  for (std::int64_t i = 0; i < length; ++i) std::memcpy(to + i * size, from + i * stride * size, Size);
}

/// Copies `count` elements from row-major position `first` into `byte_size(dtype, count)` dense bytes; not for
/// strings. Padding bits after a packed dtype are zero.
ONNXPROBE_DETAIL_NOINLINE inline void copy_elements(const TensorView& tensor, std::int64_t first, std::int64_t count,
                                                    void* out) {
  const int bits = facts(tensor.dtype()).bits;
  const auto size = static_cast<std::int64_t>(element_size(tensor.dtype()));
  if (size == 0 && count > 0) std::memset(out, 0, byte_size(tensor.dtype(), count));
  std::int64_t done = 0;
  for_each_run(tensor, first, count, [&](std::int64_t offset, std::int64_t stride, std::int64_t length) {
    const std::byte* from = static_cast<const std::byte*>(tensor.data()) + offset * size;
    std::byte* to = static_cast<std::byte*>(out) + done * size;
    if (size == 0) {
      for (std::int64_t i = 0; i < length; ++i) {
        set_packed_code(out, done + i, bits, packed_code(tensor.data(), offset + i * stride, bits));
      }
    } else if (stride == 1) {
      std::memcpy(to, from, static_cast<std::size_t>(length * size));
    } else {
      constexpr std::array gathers{gather_run<1>, gather_run<2>, gather_run<4>, gather_run<8>, gather_run<16>};
      gathers[static_cast<std::size_t>(std::countr_zero(static_cast<std::size_t>(size)))](from, stride, length, to);
    }
    done += length;
  });
}

}  // namespace onnxprobe::detail::inline core
