#pragma once

// Numbers as users type them. The locale plays no part.

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cmath>
#include <cstdlib>
#include <string>
#include <string_view>
#include <system_error>

#include "messages.hpp"

namespace onnxprobe::cli {

inline std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const std::size_t first = text.find_first_not_of(blanks);
  return first == std::string_view::npos ? "" : text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

inline std::string number_remedy(std::string_view text) {
  if (text.find(',') != std::string_view::npos) return "write a decimal point, not a comma, as in 0.001";
  if (text.ends_with('%')) return "write a share, not a percentage: 0.99 for 99%";
  const bool ascii =
      std::all_of(text.begin(), text.end(), [](char c) { return static_cast<unsigned char>(c) < 0x80U; });
  return ascii ? "write it as 1e-3 or 0.001"
               : "it holds a character that is not ASCII; type it again, as 1e-3 or 0.001";
}

/// Reads all of `text`. libc++ 19 has no std::from_chars for floats, and the tool never leaves the "C" locale.
inline std::errc read_real(const std::string& text, double& number) {
  // std::strtod would take blanks, a plus sign and hexadecimal too.
  if (text.empty() || text.starts_with('+') || text.find_first_of(" \t\n\v\f\rxX") != std::string::npos)
    return std::errc::invalid_argument;
  char* end = nullptr;
  errno = 0;
  number = std::strtod(text.c_str(), &end);
  if (errno == ERANGE && (number == 0 || std::isinf(number))) return std::errc::result_out_of_range;
  return end == text.c_str() + text.size() ? std::errc() : std::errc::invalid_argument;
}

inline double parse_number(std::string_view typed) {
  std::string_view text = trimmed(typed);
  if (text.starts_with('+')) text.remove_prefix(1);
  double number = 0;
  const std::errc error = read_real(std::string(text), number);
  if (error == std::errc::result_out_of_range) {
    throw Error({.code = "bad_number", .cause = as_typed(typed) + " is outside the range of float64"});
  }
  if (error != std::errc()) {
    throw Error({.code = "bad_number", .cause = as_typed(typed) + " is not a number", .remedy = number_remedy(text)});
  }
  return number;
}

/// "2G", "1.5GiB", "512M" or a number of bytes, as the value of `flag`.
inline std::size_t parse_size(const std::string& flag, const std::string& text) {
  const std::size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  std::string unit = text.substr(digits);
  for (char& letter : unit) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  const std::size_t power = unit.empty() ? 0 : std::string_view("bkmgt").find(unit[0]);
  const bool is_unit = power != std::string::npos &&
                       (unit.size() <= 1 || (power > 0 && (unit.substr(1) == "b" || unit.substr(1) == "ib")));
  double number = 0;
  const std::errc error = read_real(text.substr(0, digits), number);
  const double bytes = is_unit ? std::ldexp(number, 10 * static_cast<int>(power)) : 0;
  if (error != std::errc() || bytes < 1024 || bytes > 1e18) {
    refuse_argument(flag + " is " + as_typed(text) + ", which is no size of 1K or more", "give one such as 512M or 2G");
  }
  return static_cast<std::size_t>(bytes);
}

}  // namespace onnxprobe::cli
