#pragma once

// The symbols of an axis may be formulas, such as "past + seq" or "(s0 - 1)//2 + 1".

#include <cctype>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <functional>
#include <onnxprobe/core/floats.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace onnxprobe::detail::inputs {

/// Gives the size that a name stands for, if it has one.
using SizeOf = std::function<std::optional<std::int64_t>(const std::string&)>;

/// Whole numbers and names, with + - * // and brackets.
class Formula {
 public:
  /// Nothing if the text is no such formula, a name has no size, or the result is no size.
  static std::optional<std::int64_t> value(std::string_view text, const SizeOf& size_of) {
    // Deep brackets would exhaust the stack, and sizes beyond this are not exact in a double.
    constexpr std::size_t longest_text = 500;
    constexpr double largest_size = 0x1p52;
    if (text.size() > longest_text) return std::nullopt;
    Formula formula(text, size_of);
    const double result = formula.sum();
    const bool is_size = !formula.take(")") && formula.rest_.empty() && is_at_most(0, result) && result <= largest_size;
    return is_size ? std::optional(static_cast<std::int64_t>(result)) : std::nullopt;
  }

 private:
  Formula(std::string_view text, const SizeOf& size_of) : rest_(text), size_of_(size_of) {}

  bool take(std::string_view sign) {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    const bool is_there = rest_.starts_with(sign);
    if (is_there) rest_.remove_prefix(sign.size());
    return is_there;
  }

  double sum() {
    double result = product();
    for (bool adds = false; (adds = take("+")) || take("-");) result += adds ? product() : -product();
    return result;
  }

  double product() {
    double result = term();
    for (bool multiplies = false; (multiplies = take("*")) || take("//");) {
      const double other = term();
      result = multiplies ? result * other : other == 0 ? not_a_number : std::floor(result / other);
    }
    return result;
  }

  /// NaN for what is malformed, which every later step passes on.
  double term() {
    if (take("(")) {
      const double inner = sum();
      return take(")") ? inner : not_a_number;
    }
    std::size_t length = 0;
    while (length < rest_.size() &&
           (std::isalnum(static_cast<unsigned char>(rest_[length])) != 0 || rest_[length] == '_'))
      ++length;
    const std::string word(rest_.substr(0, length));
    rest_.remove_prefix(length);
    std::int64_t number = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + length, number);
    const std::optional<std::int64_t> size = word.empty()                                          ? std::nullopt
                                             : error == std::errc() && end == word.data() + length ? number
                                                                                                   : size_of_(word);
    return size ? static_cast<double>(*size) : not_a_number;
  }

  std::string_view rest_;
  const SizeOf& size_of_;
};

}  // namespace onnxprobe::detail::inputs
