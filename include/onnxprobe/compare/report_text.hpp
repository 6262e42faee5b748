#pragma once

#include <algorithm>
#include <array>
#include <cstdlib>
#include <onnxprobe/compare/report.hpp>
#include <onnxprobe/core/color.hpp>
#include <onnxprobe/core/floats.hpp>
#include <ostream>
#include <string>

namespace onnxprobe {
namespace detail::compare {

inline std::string tolerance_text(const LeafReport& leaf) {
  if (leaf.floor && leaf.floor->decides) return "held to its rounding floor";
  if (leaf.quality && (leaf.mismatches == 0 || !leaf.quality->gate_failure.empty())) return "held to its gates";
  std::string text = concat("atol ", leaf.atol, ", rtol ", leaf.rtol);
  if (leaf.quantile) append(text, ", quantile ", number_text(*leaf.quantile));
  return text;
}

/// Three digits that are never below `number`, so that a tolerance copied from a report passes.
ONNXPROBE_DETAIL_COLD inline std::string rounded_up_text(double number) {
  for (double bound = number; is_finite(bound); bound = std::nextafter(bound * 1.001, infinity)) {
    // libc++ 19 has no std::from_chars for floats. Without a decimal point, std::strtod does not depend on the locale.
    std::array<char, 16> text{};
    std::to_chars(text.data(), &text.back(), bound, std::chars_format::scientific, 2);
    const std::string whole = concat(text[0], text[2], text[3], 'e', std::strtol(&text[5], nullptr, 10) - 2);
    if (std::strtod(whole.c_str(), nullptr) >= number) return number_text(bound, 3);
  }
  return number_text(number);
}

/// "0.62", "14" or "2650".
ONNXPROBE_DETAIL_COLD inline std::string multiple_text(double multiple) {
  return std::abs(multiple) >= 99.5 && std::abs(multiple) < 1e6 ? number_text(std::round(multiple), 6)
                                                                : number_text(multiple, 2);
}

ONNXPROBE_DETAIL_COLD inline std::string quality_text(const Quality& quality) {
  return concat("SNR ", number_text(quality.snr_db, 3), " dB, worst row's cosine ", quality.row_cosine, ", top-1 ",
                number_text(quality.top1, 4), quality.kl ? ", KL " + number_text(*quality.kl, 3) : "");
}

inline std::string leaf_name(const LeafReport& leaf) {
  return leaf.set ? "the set " + printable(leaf.path.keys[0].text()) : place_text(leaf.path);
}

inline const char* fate_of(const UnpairedItem& item) {
  return !item.actual ? "missing" : !item.expected ? "extra" : "changed";
}

ONNXPROBE_DETAIL_COLD inline std::string pairing_text(const SetReport& set) {
  if (!set.obstacle.empty()) return set.obstacle;
  std::int64_t changed = 0;
  for (const UnpairedItem& item : set.unpaired) changed += item.expected && item.actual ? 1 : 0;
  std::string text = concat(set.matched, " of ", std::max(set.expected_count, set.actual_count), " items along axis ",
                            set.axis, " pair");
  if (!set.unpaired.empty())
    append(text, "; ", set.expected_count - set.matched - changed, " missing, ",
           set.actual_count - set.matched - changed, " extra, ", changed, " changed");
  return text;
}

ONNXPROBE_DETAIL_COLD inline void append_set(std::string& text, const SetReport& set) {
  constexpr std::size_t most = 10;
  append(text, pairing_text(set), '\n');
  for (std::size_t i = 0; i < std::min(set.unpaired.size(), most); ++i) {
    const UnpairedItem& item = set.unpaired[i];
    append(text, "  ", fate_of(item), ' ', to_string(item.expected ? *item.expected : *item.actual), ": ", item.values,
           '\n');
  }
  if (set.unpaired.size() > most) append(text, "  ... and ", set.unpaired.size() - most, " more\n");
}

/// What is wrong with a leaf, or how many of its elements differ, in one line.
ONNXPROBE_DETAIL_COLD inline std::string problem_text(const LeafReport& leaf) {
  if (leaf.set) return pairing_text(*leaf.set);
  switch (leaf.problem) {
    case Problem::missing:
      return concat("missing from actual; expected ", leaf.expected.type);
    case Problem::unexpected:
      return concat("only in actual, which has ", leaf.actual.type);
    case Problem::shape:
    case Problem::dtype:
    case Problem::kind:
      return concat(to_string(leaf.problem), " differs: expected ", leaf.expected.type, ", actual ", leaf.actual.type,
                    "; values unchecked");
    default:
      if (leaf.quality && !leaf.quality->gate_failure.empty()) return leaf.quality->gate_failure;
      const double share =
          100 * static_cast<double>(leaf.mismatches) / static_cast<double>(std::max<std::int64_t>(leaf.count, 1));
      return concat(leaf.mismatches, " of ", leaf.count, " elements differ (", number_text(share, 3), "%)");
  }
}

ONNXPROBE_DETAIL_COLD inline void append_worst(std::string& text, const LeafReport& leaf) {
  constexpr std::size_t columns = 5;
  std::array<std::array<std::string, columns>, 6> cells{{{"index", "expected", "actual", "error", "allowed"}}};
  const std::size_t rows = std::min(leaf.worst.size() + 1, cells.size());
  for (std::size_t row = 1; row < rows; ++row) {
    const WorstElement& element = leaf.worst[row - 1];
    cells[row][0] = to_string(element.index);
    cells[row][1] = element.expected;
    cells[row][2] = element.actual;
    cells[row][3] = number_text(element.error, 4);
    cells[row][4] = number_text(element.allowed, 4);
  }
  for (std::size_t row = 0; row < rows; ++row) {
    for (std::size_t column = 0; column < columns; ++column) {
      std::size_t width = 0;
      for (const auto& other : cells) width = std::max(width, other[column].size());
      text.append("  ")
          .append(cells[row][column])
          .append(column + 1 < columns ? width - cells[row][column].size() : 0, ' ');
    }
    text.push_back('\n');
  }
}

ONNXPROBE_DETAIL_COLD inline void append_statistics(std::string& text, const LeafReport& leaf) {
  if (leaf.expected.dtype == DType::string) return;
  append(text, "  largest error ", leaf.max_abs, ", relative ", leaf.max_rel, "; mean ", leaf.mean_abs, "; MSE ",
         leaf.mse, "; cosine ", number_text(leaf.cosine, 9), '\n');
  if (leaf.expected.nans + leaf.expected.infinities + leaf.actual.nans + leaf.actual.infinities == 0) {
    if (!is_integer(*leaf.expected.dtype) && leaf.expected.dtype != DType::boolean)
      text.append("  no NaN or infinity\n");
    return;
  }
  append(text, "  NaN: ", leaf.expected.nans, " expected, ", leaf.actual.nans,
         " actual; infinite: ", leaf.expected.infinities, " expected, ", leaf.actual.infinities, " actual; ",
         leaf.non_finite_mismatches, " of these pairs differ\n");
}

ONNXPROBE_DETAIL_COLD inline void append_requested(std::string& text, const LeafReport& leaf) {
  if (leaf.max_ulp) append(text, "  largest distance: ", *leaf.max_ulp, " ULP\n");
  for (const ErrorQuantile& quantile : leaf.error_quantiles) {
    append(text, "  quantile ", quantile.share, " of the error: ", quantile.error, '\n');
  }
  constexpr std::size_t most_bins = 24;
  std::size_t bins_left = 0;
  for (const HistogramBin& bin : leaf.histogram) bins_left += bin.count > 0 ? 1U : 0U;
  std::int64_t count = 0;
  for (const HistogramBin& bin : leaf.histogram) {
    // Where there are too many decades to show, the smallest share a line.
    count += bin.count;
    if (bin.count == 0 || bins_left-- > most_bins) continue;
    std::string line = bin.high == 0 ? "  error 0" : concat("  error < ", bin.high);
    line.resize(18, ' ');
    append(text, line, std::string(static_cast<std::size_t>(1 + 29 * count / leaf.count), '#'), ' ', count, '\n');
    count = 0;
  }
}

inline bool has_remarks(const LeafReport& leaf) {
  return leaf.mismatches > 0 || leaf.quality || leaf.set || !leaf.warnings.empty() || leaf.max_ulp ||
         !leaf.error_quantiles.empty() || !leaf.histogram.empty();
}

ONNXPROBE_DETAIL_COLD inline void append_leaf(std::string& text, const LeafReport& leaf, bool color) {
  append(text, '\n', painted(leaf_name(leaf), Color::bold, color), "  ");
  if (leaf.set) return append_set(text, *leaf.set);
  if (leaf.problem == Problem::none || leaf.problem == Problem::values) {
    text.append(leaf.expected.type);
    if (leaf.actual.type != leaf.expected.type) append(text, " against ", leaf.actual.type);
    append(text, "  (", tolerance_text(leaf), ")\n  ");
  }
  if (leaf.quality) append(text, quality_text(*leaf.quality), leaf.match() ? "\n" : "\n  ");
  if (!leaf.quality || !leaf.match())
    append(text, problem_text(leaf), leaf.match() && leaf.mismatches > 0 ? "; passes by quantile\n" : "\n");
  if (leaf.problem == Problem::values) {
    append_worst(text, leaf);
    append_statistics(text, leaf);
    if (leaf.floor) {
      append(text, "  the error is ", multiple_text(leaf.floor->multiple), " times the rounding floor of ",
             number_text(leaf.floor->rms, 2),
             leaf.floor->explains_error ? ": rounding explains it\n" : ": rounding does not explain it\n");
    } else if (leaf.atol_needed) {
      append(text, "  would pass with atol ", rounded_up_text(*leaf.atol_needed), " at this rtol\n");
    }
  }
  append_requested(text, leaf);
  for (const Hint& hint : leaf.hints)
    append(text, "  ", painted("hint:", Color::yellow, color), ' ', hint.message, '\n');
  for (const std::string& warning : leaf.warnings)
    append(text, "  ", painted("warning:", Color::yellow, color), ' ', warning, '\n');
}

ONNXPROBE_DETAIL_COLD inline std::string headline(const Report& report, bool color) {
  std::size_t failures = 0;
  std::size_t sets = 0;
  std::int64_t elements = 0;
  const LeafReport* furthest = nullptr;
  for (const LeafReport& leaf : report.leaves) {
    if (leaf.set && !leaf.set->unpaired.empty() && (!leaf.match() || report.match()))
      return concat(leaf.match() ? painted("MATCH", Color::green, color) : painted("DIFFERENT", Color::red, color),
                    ": ", pairing_text(*leaf.set), '\n');
    sets += leaf.set ? 1U : 0U;
    failures += leaf.match() ? 0U : 1U;
    elements += leaf.count;
    if (leaf.max_abs > (furthest != nullptr ? furthest->max_abs : 0)) furthest = &leaf;
  }
  const std::string leaves = counted(report.leaves.size() - sets, "leaf", "leaves");
  if (!report.match()) return concat(painted("DIFFERENT", Color::red, color), ": ", failures, " of ", leaves, '\n');
  std::string text = concat(painted("MATCH", Color::green, color), ": ", leaves, ", ", counted(elements, "element"));
  if (furthest == nullptr) return text.append(elements > 0 ? ", all equal\n" : "\n");
  append(text, "; largest error ", furthest->max_abs);
  if (!furthest->path.keys.empty()) append(text, " in ", place_text(furthest->path));
  return text.append("\n");
}

}  // namespace detail::compare

/// The verdict, then the failing leaves, then the passing ones that have a warning, a mismatch or a requested figure.
/// Its length is bounded by `max_leaves`.
ONNXPROBE_DETAIL_COLD inline std::string to_string(const Report& report, const TextOptions& options = {}) {
  std::string text = detail::compare::headline(report, options.color);
  std::size_t shown = 0;
  for (const bool passing : {false, true}) {
    std::size_t omitted = 0;
    for (const LeafReport& leaf : report.leaves) {
      if (leaf.match() != passing || (passing && !detail::compare::has_remarks(leaf))) continue;
      if (++shown <= options.max_leaves) {
        detail::compare::append_leaf(text, leaf, options.color);
      } else if (!passing && (shown - options.max_leaves - 1) / 3 < options.max_leaves) {
        detail::append(text, shown == options.max_leaves + 1 ? "\n" : "", detail::place_text(leaf.path), "  ",
                       detail::compare::problem_text(leaf), '\n');
      } else {
        ++omitted;
      }
    }
    if (omitted > 0)
      detail::append(text, "\n... and ", omitted, passing ? " more that pass with remarks\n" : " more that differ\n");
  }
  return text;
}

inline std::ostream& operator<<(std::ostream& stream, const Report& report) { return stream << to_string(report); }

}  // namespace onnxprobe
