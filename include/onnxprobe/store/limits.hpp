#pragma once

// What a file may ask for. Each limit lies above what models need, and is checked before anything is allocated.

#include <bit>
#include <cstddef>
#include <onnxprobe/core/view.hpp>

namespace onnxprobe::detail::store {

static_assert(std::endian::native == std::endian::little, "files are mapped as they are, so little-endian only");

inline constexpr std::size_t max_nesting = 256;
inline constexpr std::size_t max_header_bytes = 100'000'000;
inline constexpr std::size_t max_generated_bytes = std::size_t{4} << 30U;
inline constexpr std::size_t max_inflated_bytes = std::size_t{16} << 30U;

/// Protobuf's 2 GiB, less the few bytes that its parser keeps in reserve.
inline constexpr std::size_t max_proto_bytes = (std::size_t{1} << 31U) - 64;

inline void check_nesting(std::size_t depth) {
  if (depth > max_nesting) fail("limit_exceeded", concat("the nesting is deeper than the limit of ", max_nesting));
}

/// For a tensor whose elements are not in the file: a `what` one is "randomized" or "sparse".
inline void check_generated_size(const char* what, DType dtype, const Shape& shape) {
  if (byte_size(dtype, checked_count(shape)) > max_generated_bytes) {
    fail("limit_exceeded", concat("the ", what, " tensor ", describe(dtype, shape),
                                  " is too large: its size exceeds the limit of 4 GiB"));
  }
}

inline void check_header_size(std::uint64_t size) {
  if (size > max_header_bytes) {
    fail("limit_exceeded", concat("the header's length, ", size, " bytes, is too large: the limit is 100 MB"));
  }
}

[[noreturn]] ONNXPROBE_DETAIL_COLD inline void refuse_truncated(const std::string& evidence) {
  fail("truncated", concat("the file is truncated (incomplete): ", evidence), "download or copy it again");
}

/// Refuses data that is not as long as its dtype and shape say. `holder` is what holds it, such as "raw_data".
inline void check_data_size(DType dtype, const Shape& shape, std::string_view holder, std::uint64_t size) {
  const std::size_t needed = byte_size(dtype, checked_count(shape));
  if (size == needed) return;
  fail("size_mismatch",
       concat("sizes disagree: the shape of ", describe(dtype, shape), " needs ", needed, " bytes, but ", holder,
              " holds ", size, size < needed ? ", which is too short" : ", which is too long"));
}

inline void check_proto_size(std::size_t size) {
  if (size > max_proto_bytes) {
    fail("too_large", concat("the proto would take ", size, " bytes, and protobuf cannot serialize more than 2 GiB"),
         "use save, which writes an .onnx file with external data");
  }
}

}  // namespace onnxprobe::detail::store
