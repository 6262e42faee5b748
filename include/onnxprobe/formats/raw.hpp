#pragma once

// Raw dumps: a tensor's elements and nothing else, row-major and little-endian. The type has to come from elsewhere.

#include <algorithm>
#include <onnxprobe/store/declared_dim.hpp>
#include <onnxprobe/store/tensor_reader.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace onnxprobe::detail::formats {

/// What is known of a dump.
struct RawType {
  DType dtype = DType::float32;
  /// Absent when not even the rank is known.
  std::optional<std::vector<DeclaredDim>> dims = {};

  static RawType of(DType dtype, const Shape& shape) {
    std::vector<DeclaredDim> fixed;
    for (const std::int64_t size : shape) fixed.push_back({.size = size});
    return {dtype, std::move(fixed)};
  }

  /// Whether a dump's size settles its shape, as it does with one open dimension at most.
  [[nodiscard]] bool is_settled() const {
    return dims && std::ranges::count_if(*dims, [](const DeclaredDim& dim) { return !dim.size; }) <= 1;
  }

  [[nodiscard]] std::string str() const {
    const auto dim_text = [](const DeclaredDim& dim) { return printable(to_string(dim)); };
    return dims ? concat(to_string(dtype), '[', join(*dims, ",", dim_text), ']') : to_string(dtype);
  }
};

inline constexpr const char* raw_remedy =
    "give its type, as in --raw 'float32[1,3,224,224]'; `convert FILE FILE.npy --raw ...` stores that with the data";

/// `lack` says why nothing gives the type.
[[noreturn]] ONNXPROBE_DETAIL_COLD inline void refuse_raw(std::size_t size, std::string_view lack = {},
                                                          const char* remedy = raw_remedy) {
  fail("raw_dump",
       concat("the file has no header, so it is taken for a raw dump of ", counted(size, "byte"),
              ", which does not say its dtype or shape", lack.empty() ? "" : "; ", lack),
       remedy);
}

[[noreturn]] ONNXPROBE_DETAIL_COLD inline void refuse_needless_type() {
  fail("bad_argument", "the type of a raw dump is given, but the data is in a format that says its own",
       "leave out --raw");
}

/// "float32[2,8]"; "float32[-1,8]" or "float32[?,8]" with one dimension left open; or "float32" without a shape.
inline RawType parse_raw_type(std::string_view typed) {
  const auto refuse = [&](const std::string& why) {
    fail("bad_argument", concat("the type of a raw dump is ", quoted_name(typed), ", ", why),
         "write it as float32[1,3,224,224], with -1 for one dimension that follows from the size");
  };
  std::string text = ascii_lowercase(typed);
  std::erase(text, ' ');
  const std::size_t bracket = std::min(text.find('['), text.size());
  const auto* named = std::ranges::find(dtype_facts, text.substr(0, bracket), &DTypeFacts::name);
  if (named == dtype_facts.end()) refuse("which starts with no dtype such as float32, float16, int64 or uint8");
  RawType type{.dtype = store::checked_dtype(named - dtype_facts.begin() + 1)};
  if (bracket == text.size()) return type;
  if (text.back() != ']') refuse("which lacks its closing bracket");
  std::vector<DeclaredDim>& dims = type.dims.emplace();
  std::string_view rest = std::string_view(text).substr(bracket + 1, text.size() - bracket - 2);
  while (!rest.empty()) {
    const std::string_view word = rest.substr(0, rest.find_first_of(",x"));
    rest.remove_prefix(std::min(word.size() + 1, rest.size()));
    dims.push_back({.size = store::whole_decimal<std::int64_t>(word)});
    if (word == "-1" || word == "?") {
      dims.back().size.reset();
    } else if (dims.back().size.value_or(-1) < 0) {
      refuse(concat("where ", quoted_name(word), " is no size"));
    }
  }
  if (!type.is_settled()) refuse("which leaves more than one dimension open");
  return type;
}

/// The shape under which `size` bytes are of this type, if there is one. It is flat where the type is not settled.
inline std::optional<Shape> raw_shape(std::size_t size, const RawType& type) {
  const auto held = static_cast<std::int64_t>(size * 8 / static_cast<std::size_t>(facts(type.dtype).bits));
  const std::vector<DeclaredDim> dims = type.dims.value_or(std::vector<DeclaredDim>(1));
  Shape shape;
  for (const DeclaredDim& dim : dims) shape.push_back(dim.size.value_or(1));
  const std::int64_t fixed = checked_count(shape);
  if (fixed == 0) return std::nullopt;
  const auto open = std::ranges::find_if(dims, [](const DeclaredDim& dim) { return !dim.size; });
  if (open != dims.end()) shape[static_cast<std::size_t>(open - dims.begin())] = held / fixed;
  if (byte_size(type.dtype, checked_count(shape)) != size) return std::nullopt;
  return type.is_settled() ? shape : Shape{checked_count(shape)};
}

/// Views a dump in place. `source` says where the type comes from, such as "the model's 'x'".
inline Tensor read_raw(const store::SharedBytes& dump, const RawType& type, std::string_view source) {
  const std::size_t size = dump.bytes.size();
  if (type.dtype == DType::string) refuse_raw(size, concat(source, " is of strings, which no raw dump holds"));
  if (const std::optional<Shape> shape = raw_shape(size, type)) return store::array_over(dump, type.dtype, *shape);
  Shape fixed;
  for (const DeclaredDim& dim : type.dims.value_or(std::vector<DeclaredDim>())) {
    if (dim.size) fixed.push_back(*dim.size);
  }
  const bool is_exact = type.dims && fixed.size() == type.dims->size();
  fail("size_mismatch",
       concat("sizes disagree: the raw dump has ", counted(size, "byte"), ", but ", source, ", ", type.str(),
              ", needs ", is_exact ? "" : "a multiple of ", byte_size(type.dtype, checked_count(fixed))),
       concat("if the dump is whole, ", raw_remedy));
}

}  // namespace onnxprobe::detail::formats
