#pragma once

// Tolerances as users type them: `1e-3` for every leaf, `logits=1e-3` for some. The locale plays no part.

#include <charconv>
#include <onnxprobe/compare/tolerance.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace onnxprobe::detail {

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

inline double parse_number(std::string_view typed) {
  std::string_view text = trimmed(typed);
  if (text.starts_with('+')) text.remove_prefix(1);
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error == std::errc::result_out_of_range) {
    fail("bad_number", concat("'", printable(typed), "' is outside the range of float64"));
  }
  if (error != std::errc() || end != text.data() + text.size()) {
    fail("bad_number", concat("'", printable(typed), "' is not a number"), number_remedy(text));
  }
  return number;
}

struct TypedTolerances {
  Tolerance tolerance;
  std::vector<LeafTolerance> per_leaf;
};

/// Each text is `NUMBER` or `PATTERN=NUMBER`. @throws Error that names the flag.
inline TypedTolerances parse_tolerances(const std::vector<std::string>& atol, const std::vector<std::string>& rtol,
                                        const std::vector<std::string>& quantile) {
  TypedTolerances typed;
  const auto read = [&](const std::vector<std::string>& texts, std::optional<double>& for_all,
                        std::optional<double> LeafTolerance::* member) {
    for (const std::string& text : texts) {
      // A key may hold an equals sign; a number never does.
      const std::size_t equals = text.rfind('=');
      LeafTolerance leaf{.pattern = text.substr(0, equals)};
      leaf.*member = parse_number(std::string_view(text).substr(equals + 1));
      validate_tolerance(leaf);
      if (equals == std::string::npos) {
        for_all = leaf.*member;
      } else {
        typed.per_leaf.push_back(leaf);
      }
    }
  };
  at_place({}, "--atol", [&] { read(atol, typed.tolerance.atol, &LeafTolerance::atol); });
  at_place({}, "--rtol", [&] { read(rtol, typed.tolerance.rtol, &LeafTolerance::rtol); });
  at_place({}, "--quantile", [&] { read(quantile, typed.tolerance.quantile, &LeafTolerance::quantile); });
  return typed;
}

}  // namespace onnxprobe::detail
