#pragma once

// Protobuf's wire format. Protobuf itself copies every byte that it reads or writes; this lets tensors stay in place.

#include <cstdint>
#include <onnxprobe/store/limits.hpp>
#include <string>
#include <string_view>

namespace onnxprobe::detail::store::wire {

enum class Type : std::uint8_t { varint = 0, fixed64 = 1, bytes = 2, fixed32 = 5 };

struct Field {
  std::uint64_t number = 0;
  Type type = Type::varint;
  std::uint64_t value = 0;        ///< Of a varint.
  std::string_view payload = {};  ///< What follows the tag and the length.
  std::string_view whole = {};    ///< From the tag on.

  [[nodiscard]] bool is(std::uint64_t wanted, Type wanted_type) const {
    return number == wanted && type == wanted_type;
  }
};

[[noreturn]] ONNXPROBE_DETAIL_COLD inline void refuse_malformed(const std::string& evidence) {
  fail("malformed", concat("the file is corrupt, or not ONNX at all: ", evidence));
}

/// Removes a varint from the front of `rest`.
inline std::uint64_t take_varint(std::string_view& rest) {
  std::uint64_t value = 0;
  for (unsigned shift = 0; shift < 70; shift += 7) {
    if (rest.empty()) refuse_truncated("unexpected end of a protobuf message");
    const auto byte = static_cast<std::uint8_t>(rest.front());
    rest.remove_prefix(1);
    value |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80U) return value;
  }
  refuse_malformed("a protobuf number is longer than 10 bytes");
}

/// Removes a field from the front of `rest`.
inline Field take_field(std::string_view& rest) {
  const std::string_view start = rest;
  const std::uint64_t tag = take_varint(rest);
  Field field{.number = tag >> 3U, .type = static_cast<Type>(tag & 7U)};
  std::uint64_t size = 0;
  if (field.number == 0) refuse_malformed("a protobuf field has the number 0");
  if (field.type == Type::varint) {
    std::string_view after = rest;
    field.value = take_varint(after);
    size = rest.size() - after.size();
  } else if (field.type == Type::bytes) {
    size = take_varint(rest);
  } else if (field.type == Type::fixed32 || field.type == Type::fixed64) {
    size = field.type == Type::fixed32 ? 4 : 8;
  } else {
    refuse_malformed(concat("protobuf field ", field.number, " has the invalid wire type ", tag & 7U));
  }
  if (size > rest.size()) {
    refuse_truncated(concat("protobuf field ", field.number, " of ", size, " bytes runs past the end, where only ",
                            rest.size(), " remain"));
  }
  field.payload = rest.substr(0, size);
  rest.remove_prefix(size);
  field.whole = start.substr(0, start.size() - rest.size());
  return field;
}

template <class Visit>
void for_each_field(std::string_view message, const Visit& visit) {
  while (!message.empty()) visit(take_field(message));
}

inline void append_varint(std::string& out, std::uint64_t value) {
  for (; value >= 0x80U; value >>= 7U) out.push_back(static_cast<char>(value | 0x80U));
  out.push_back(static_cast<char>(value));
}

inline void append_number(std::string& out, std::uint64_t number, std::uint64_t value) {
  append_varint(out, number << 3U);
  append_varint(out, value);
}

/// The tag and the length of a field whose `size` bytes follow.
inline void append_head(std::string& out, std::uint64_t number, std::uint64_t size) {
  append_varint(out, number << 3U | 2U);
  append_varint(out, size);
}

inline void append_bytes(std::string& out, std::uint64_t number, std::string_view bytes) {
  append_head(out, number, bytes.size());
  out.append(bytes);
}

inline constexpr std::size_t fixed_head_size = 6;

/// Like `append_head` for a number below 16, but always of one size, so that padding inside moves nothing.
inline std::string fixed_head(std::uint64_t number, std::uint64_t size) {
  std::string head(1, static_cast<char>(number << 3U | 2U));
  for (int i = 0; i < 4; ++i, size >>= 7U) head.push_back(static_cast<char>(size | 0x80U));
  head.push_back(static_cast<char>(size));
  return head;
}

}  // namespace onnxprobe::detail::store::wire
