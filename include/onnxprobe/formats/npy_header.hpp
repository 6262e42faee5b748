#pragma once

// The header of a .npy file, in versions 1 to 3: a Python dict of the dtype, the order and the shape.

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <onnxprobe/store/tensor_reader.hpp>
#include <onnxprobe/store/tensor_writer.hpp>
#include <optional>
#include <string>

namespace onnxprobe::detail::formats {

struct NpyHeader {
  DType dtype = DType::float32;
  char kind = 'f';            ///< NumPy's letter; strings are 'U' for UTF-32 or 'S' for bytes.
  std::size_t item_size = 0;  ///< In the file.
  bool is_big_endian = false;
  bool is_fortran = false;
  Shape shape = {};
  std::size_t data_offset = 0;
};

/// NumPy's letter for a dtype of its own.
inline std::optional<char> npy_kind(DType dtype) {
  constexpr std::string_view letters = "fiubcU";
  if (dtype >= DType::bfloat16) return std::nullopt;
  return letters[static_cast<std::size_t>(family(dtype))];
}

[[noreturn]] ONNXPROBE_DETAIL_COLD inline void refuse_npy_dtype(std::string_view descr, char kind) {
  if (kind == 'O') {
    fail("pickle", "the array holds pickled Python objects (dtype object), and reading those would run code",
         "give each array a name of its own, as in numpy.savez(FILE, **arrays), or save any nesting with "
         "onnxprobe.save");
  }
  fail("bad_dtype", concat("the dtype (descr) '", printable(descr), "' is unsupported: ONNX has no such element type"),
       kind == 'V' ? "NumPy saves bfloat16 and float8 as untyped bytes; use .safetensors or .onnx for those" : "");
}

inline void parse_npy_dtype(std::string_view descr, NpyHeader& header) {
  std::string_view rest = descr;
  header.is_big_endian = rest.starts_with('>');
  if (rest.find_first_of("<>|=") == 0) rest.remove_prefix(1);
  header.kind = rest.empty() ? '\0' : rest.front();
  const auto size = store::whole_decimal<std::uint32_t>(rest.substr(rest.empty() ? 0 : 1));
  header.item_size = std::size_t{size.value_or(0)} * (header.kind == 'U' ? 4 : 1);
  header.dtype = DType::string;
  if (size && (header.kind == 'U' || header.kind == 'S')) return;
  for (std::int64_t number = 1; const std::optional<DType> dtype = dtype_from_onnx(number); ++number) {
    header.dtype = *dtype;
    if (npy_kind(*dtype) == header.kind && element_size(*dtype) == header.item_size) return;
  }
  refuse_npy_dtype(descr, header.kind);
}

/// Reads the little of Python's syntax that a header uses.
class NpyDictParser {
 public:
  explicit NpyDictParser(std::string_view text) : rest_(text) {}

  NpyHeader parse() {
    NpyHeader header;
    std::array<bool, 3> seen{};
    expect("{");
    for (bool has_more = true; !take("}"); has_more = take(",")) {
      if (!has_more) refuse("',' or '}'");
      const std::string_view key = quoted();
      expect(":");
      if (key == "descr") {
        seen[0] = true;
        parse_descr(header);
      } else if (key == "fortran_order") {
        seen[1] = true;
        header.is_fortran = take("True");
        if (!header.is_fortran) expect("False");
      } else if (key == "shape") {
        seen[2] = true;
        header.shape = shape();
      } else {
        fail("malformed", concat("the .npy header has the unknown key '", printable(key), "'"));
      }
    }
    if (seen != std::array{true, true, true}) fail("malformed", "the .npy header lacks descr, fortran_order or shape");
    return header;
  }

 private:
  [[noreturn]] void refuse(std::string_view wanted) const {
    fail("malformed", concat("the .npy header is corrupt: expected ", wanted, " at \"", printable(rest_, 24), '"'));
  }

  bool take(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    const bool is_next = rest_.starts_with(token);
    rest_.remove_prefix(is_next ? token.size() : 0);
    return is_next;
  }

  void expect(std::string_view token) {
    if (!take(token)) refuse(concat('\'', token, '\''));
  }

  std::string_view quoted() {
    const char quote = take("'") ? '\'' : take("\"") ? '"' : '\0';
    const std::size_t end = rest_.find(quote);
    if (quote == '\0' || end == std::string_view::npos) refuse("a quoted string");
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  void parse_descr(NpyHeader& header) {
    if (take("[") || take("(")) {
      fail("bad_dtype", "the dtype is structured: the array is a table of records, not a tensor",
           "save each field as an array of its own, with numpy.savez");
    }
    parse_npy_dtype(quoted(), header);
  }

  Shape shape() {
    Shape dims;
    expect("(");
    for (bool has_more = true; !take(")"); has_more = take(",")) {
      std::int64_t dim = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), dim);
      if (error == std::errc::result_out_of_range) fail("bad_shape", "the shape is too large: a dimension overflows");
      if (!has_more || error != std::errc()) refuse("a dimension of the shape");
      rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
      take("L");  // Python 2 marked long integers.
      store::push_checked_dim(dims, dim);
    }
    return dims;
  }

  std::string_view rest_;
};

/// The text of the header, and so the offset of the data.
inline std::string_view npy_header_text(std::string_view file) {
  if (!store::npy_magic.starts_with(file.substr(0, store::npy_magic.size()))) {
    fail("wrong_format", "not a NumPy .npy file: the magic signature and the header are missing",
         "write it with numpy.save; tofile and savetxt record neither dtype nor shape");
  }
  if (file.size() < 12) store::refuse_truncated("it ends inside the .npy header");
  const auto major = static_cast<std::uint8_t>(file[6]);
  if (major < 1 || major > 3) fail("newer_version", concat("the .npy header has the unsupported version ", major));
  const std::size_t start = major == 1 ? 10 : 12;
  const std::size_t size =
      major == 1 ? load_unaligned<std::uint16_t>(&file[8]) : load_unaligned<std::uint32_t>(&file[8]);
  store::check_header_size(size);
  if (size > file.size() - start) store::refuse_truncated(concat("its header of ", size, " bytes runs past the end"));
  return file.substr(start, size);
}

/// NumPy saves None as a pickled scalar of dtype object. Its pickle ends by appending None ("Na") to the list of the
/// elements, and closing the tuple ("t") of the array's state.
inline void refuse_if_none(std::string_view header, std::string_view start) {
  constexpr std::size_t pickle_end = 8;
  const auto has = [](std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
  };
  if (!has(header, "'|O'") || !has(header, "'shape': ()") || !has(start.substr(start.size() - pickle_end), "Nat"))
    return;
  fail("pickle", "it is None, which NumPy saves as a pickled Python object, and reading those would run code",
       "leave it out, as in numpy.savez(FILE, **{k: v for k, v in arrays.items() if v is not None}), or save with "
       "onnxprobe.save, which keeps None");
}

/// Parses the header at the `start` of a file, and holds it to the file's size.
inline NpyHeader parse_npy_header(std::string_view start, std::uint64_t file_size) {
  const std::string_view text = npy_header_text(start);
  refuse_if_none(text, start);
  NpyHeader header = NpyDictParser(text).parse();
  header.data_offset = static_cast<std::size_t>(text.data() - start.data()) + text.size();
  const auto count = static_cast<std::uint64_t>(checked_count(header.shape));
  if (count > 0 && header.item_size > std::numeric_limits<std::uint64_t>::max() / count)
    refuse_shape(header.shape, " is too large: its size in bytes overflows");
  const std::uint64_t needed = count * header.item_size;
  if (header.item_size == 0) store::check_generated_size("string", header.dtype, header.shape);
  const std::uint64_t held = file_size - header.data_offset;
  const auto sizes = [&] {
    return concat("the header's shape, ", describe(header.dtype, header.shape), ", needs ", needed,
                  " bytes, but the size of the data is ", held);
  };
  if (held < needed) store::refuse_truncated(concat(sizes(), ", which is too short"));
  if (held > needed) fail("size_mismatch", concat("sizes disagree: ", sizes(), ", with extra trailing bytes"));
  return header;
}

/// Version 1, which suffices for any rank up to 64, padded so that the data is aligned.
inline std::string npy_header_bytes(std::string_view descr, const Shape& shape) {
  std::string text = concat("{'descr': '", descr, "', 'fortran_order': False, 'shape': (", join(shape, ", "),
                            shape.size() == 1 ? "," : "", "), }");
  text.append(store::padding_after(10 + text.size() + 1), ' ').push_back('\n');
  return concat(store::npy_magic, '\1', '\0', static_cast<char>(text.size() & 255U),
                static_cast<char>(text.size() >> 8U), text);
}

}  // namespace onnxprobe::detail::formats
