#pragma once

#include <cmath>
#include <onnxprobe/core/compiler.hpp>
#include <onnxprobe/core/floats.hpp>
#include <onnxprobe/core/summary.hpp>
#include <onnxprobe/core/to_value.hpp>
#include <string>

namespace onnxprobe {

struct StringTypeOptions {
  bool with_shape = false;    ///< `T1s5x6` in place of `T1r2`.
  bool with_min_max = false;  ///< Adds `[min,max:Amean]` to tensors, and their values to numbers.
  std::size_t limit = 20;     ///< A list or tuple of this many items shows only its first.
};

namespace detail::inline core {

/// A number of `dtype` as Python prints it.
inline std::string python_number(double number, DType dtype) {
  if (dtype == DType::boolean) return number != 0 ? "True" : "False";
  const bool plain = number == 0 || (std::abs(number) >= 1e-4 && std::abs(number) < 1e16) || is_integer(dtype);
  if (!is_finite(number)) return number_text(number);
  std::array<char, 48> buffer{};
  const auto format = plain ? std::chars_format::fixed : std::chars_format::scientific;
  std::string text(buffer.data(), std::to_chars(buffer.data(), buffer.data() + buffer.size(), number, format).ptr);
  return text.append(plain && !is_integer(dtype) && text.find('.') == std::string::npos ? ".0" : "");
}

/// The element at row-major `position`, exactly, and in the fewest digits that tell it from its dtype's other values.
ONNXPROBE_DETAIL_COLD inline std::string element_text(const TensorView& tensor, std::int64_t position) {
  const DType dtype = tensor.dtype();
  if (dtype == DType::string) return concat('"', printable(string_at(tensor, position), 60), '"');
  const std::int64_t offset = offset_of(tensor, position);
  // float64 holds every other element exactly.
  if (dtype == DType::int64) return concat(load_unaligned<std::int64_t>(tensor.data(), offset));
  if (dtype == DType::uint64) return concat(load_unaligned<std::uint64_t>(tensor.data(), offset));
  std::string text;
  for (std::size_t part = 0; part < (is_complex(dtype) ? 2U : 1U); ++part) {
    double number = 0;
    convert_run(static_cast<const std::byte*>(tensor.data()) + part * element_size(dtype) / 2, dtype, offset, 1, 1,
                &number);
    if (dtype == DType::boolean) return number != 0 ? "True" : "False";
    if (is_integer(dtype)) return concat(static_cast<std::int64_t>(number));
    const bool is_wide = dtype == DType::float64 || dtype == DType::complex128;
    const std::string digits = is_wide ? number_text(number) : number_text(static_cast<float>(number));
    append(text, part == 1 && digits[0] != '-' ? "+" : "", digits, part == 1 ? "j" : "");
  }
  return text;
}

inline std::string scalar_text(const TensorView& scalar) {
  return is_floating(scalar.dtype()) ? python_number(element_as(scalar, 0), scalar.dtype()) : element_text(scalar, 0);
}

inline std::string range_text(const TensorView& tensor) {
  if (tensor.count() == 0) return "[empty]";
  if (tensor.rank() == 0) return concat('=', scalar_text(tensor));
  if (tensor.dtype() == DType::string) return {};
  const Summary summary = summarize(tensor);
  const std::string nans = summary.nans > 0 ? concat('N', summary.nans, "nans") : "";
  if (is_nan(summary.min)) return concat('[', nans, ']');
  return concat('[', python_number(summary.min, tensor.dtype()), ',', python_number(summary.max, tensor.dtype()), ":A",
                python_number(summary.mean, DType::float64), nans, ']');
}

inline void append_type(std::string& text, const Value& value, const StringTypeOptions& options);

inline void append_sequence_type(std::string& text, const Value& value, const StringTypeOptions& options) {
  const bool is_list = value.kind() == Value::Kind::list;
  const bool cut = value.size() >= options.limit && value.size() > 1;
  if (is_list || cut) append(text, '#', value.size());
  text.push_back(is_list ? '[' : '(');
  for (const Value& item : value.items().first(cut ? 1 : value.size())) {
    append_type(text, item, options);
    text.push_back(',');
  }
  if (cut) {
    text.append("...");
  } else if (value.size() > (is_list ? 0U : 1U)) {
    text.pop_back();
  }
  text.push_back(is_list ? ']' : ')');
}

inline void append_mapping_type(std::string& text, const Value& value, const StringTypeOptions& options) {
  const bool named = value.kind() == Value::Kind::object;
  bool braces = !named;
  for (std::size_t i = 0; braces && i < value.size(); ++i) {
    braces = value.key(i).kind() == Key::Kind::integer || value.key(i).kind() == Key::Kind::boolean;
  }
  append(text, named ? value.class_name() : "", braces ? "{" : named ? "(" : "dict(");
  for (std::size_t i = 0; i < value.size(); ++i) {
    append(text, i == 0 ? "" : named ? ", " : ",", value.key(i).str(), named ? '=' : ':');
    append_type(text, value.items()[i], options);
  }
  text.push_back(braces ? '}' : ')');
}

inline void append_type(std::string& text, const Value& value, const StringTypeOptions& options) {
  if (value.is_sequence()) return append_sequence_type(text, value, options);
  if (value.is_mapping()) return append_mapping_type(text, value, options);
  if (!value.is_tensor()) {
    text.append(to_string(value.kind()));
    if (value.is_number() && options.with_min_max) append(text, '=', scalar_text(value.tensor().view()));
    return;
  }
  const Tensor& tensor = value.tensor();
  append(text, tensor.kind() == TensorKind::array ? 'A' : 'T', static_cast<int>(tensor.dtype()),
         options.with_shape ? concat('s', join(tensor.shape(), "x")) : concat('r', tensor.rank()));
  if (options.with_min_max) text.append(range_text(tensor.view()));
}

}  // namespace detail::inline core

/// A tree's structure in one line, as onnx-diagnostic prints it: `dict(ids:T7r2,past:#2[T1r4,T1r4])`.
///
/// `T` is a tensor and `A` a NumPy array; the number after it is the ONNX dtype.
inline std::string string_type(const Value& tree, const StringTypeOptions& options = {}) {
  std::string text;
  detail::append_type(text, tree, options);
  return text;
}

}  // namespace onnxprobe
