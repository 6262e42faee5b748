#pragma once

// The three answers of a command that runs a model, and the one rule that chooses among them.

#include <algorithm>
#include <array>
#include <cstdint>
#include <onnxprobe/core/color.hpp>
#include <onnxprobe/graph/finding.hpp>
#include <string>
#include <vector>

namespace onnxprobe {

/// What a report amounts to.
enum class Verdict : std::uint8_t {
  /// The outputs agree, by a test that could have failed.
  match,
  /// They differ, or there is a finding.
  different,
  /// No difference was found, but none could have been. The report says what would decide it.
  inconclusive,
};

inline std::string to_string(Verdict verdict) {
  constexpr std::array names{"match", "different", "inconclusive"};
  return names[static_cast<std::size_t>(verdict)];
}

namespace detail::graph {

inline const Finding* first_undecided(const std::vector<Finding>& warnings) {
  const auto found = std::ranges::find_if(warnings, &Finding::undecided);
  return found == warnings.end() ? nullptr : &*found;
}

/// `compared` is what the comparisons alone amount to. The report's findings and warnings can only make it worse.
template <class AnyReport>
Verdict verdict_of(const AnyReport& report, Verdict compared) {
  if (compared == Verdict::different || !report.findings.empty() || (report.strict && !report.warnings.empty()))
    return Verdict::different;
  return first_undecided(report.warnings) != nullptr ? Verdict::inconclusive : compared;
}

/// The first line of a page, and the first or the last of a text.
struct Headline {
  Verdict verdict;
  std::string word;
  std::string text;

  /// `passes` and `fails` are the command's words for a match and for a difference.
  static Headline of(Verdict verdict, const char* passes, const char* fails, std::string text) {
    const std::array words{passes, fails, "INCONCLUSIVE"};
    return {verdict, words[static_cast<std::size_t>(verdict)], std::move(text)};
  }

  [[nodiscard]] std::string line(bool color) const {
    constexpr std::array colors{Color::green, Color::red, Color::yellow};
    return concat(painted(word, colors[static_cast<std::size_t>(verdict)], color), ": ", text, '\n');
  }
};

/// Such as "; 1 finding; 2 warnings".
template <class AnyReport>
std::string remarks_count_text(const AnyReport& report) {
  std::string text;
  if (!report.findings.empty()) append(text, "; ", counted(report.findings.size(), "finding"));
  if (!report.warnings.empty())
    append(text, "; ", counted(report.warnings.size(), "warning"), report.strict ? ", which --strict fails" : "");
  return text;
}

}  // namespace detail::graph
}  // namespace onnxprobe
