#pragma once

// What the searches for hints share: the test that a guess explains every element, the test that it does not do so by
// chance, a limit on their work, and the hints that they have found.

#include <algorithm>
#include <cmath>
#include <onnxprobe/compare/hints/window.hpp>
#include <onnxprobe/compare/kernels/element_rule.hpp>
#include <onnxprobe/compare/report.hpp>
#include <onnxprobe/core/floats.hpp>
#include <onnxprobe/core/text.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::compare {

class HintSearch {
 public:
  /// `count` is that of the larger tensor.
  HintSearch(const Limits& limits, std::int64_t count, std::vector<Hint>& hints)
      : limits_(limits), hints_(hints), budget_(least_budget + passes_in_budget * count) {}

  [[nodiscard]] const Limits& limits() const { return limits_; }

  /// Whether a search among many guesses may go on.
  [[nodiscard]] bool has_budget() const { return budget_ > 0; }

  [[nodiscard]] ONNXPROBE_DETAIL_NOINLINE bool matches(double expected, double actual) const {
    return judge(expected, actual, limits_).match;
  }

  /// Whether two windows of one count match when both are read in row-major order.
  ONNXPROBE_DETAIL_RARE bool match_in_order(const Window& expected, const Window& actual) {
    // Scattered probes dismiss most wrong guesses at once, even when the tensors begin with padding.
    // Their number is prime and their spacing odd, so that they do not keep to one column.
    constexpr std::int64_t probes = 1021;
    constexpr std::int64_t probe_length = 4;
    const std::int64_t spacing = std::max(expected.count() / probes, probe_length) | 1;
    budget_ -= cost_of_guess;
    return all_match({expected, actual, probe_length, spacing - probe_length}) && all_match({expected, actual});
  }

  /// Whether unrelated data would hardly match `values` in any of `guesses` tries. Each change from one element to the
  /// next is evidence, and the more so the more values the tolerance tells apart. So padding and masks count for
  /// little.
  [[nodiscard]] ONNXPROBE_DETAIL_RARE bool is_beyond_chance(const Window& values, double guesses) const {
    const double least_step = is_floating(values.dtype) ? 0 : 1;
    double low = infinity;
    double high = -infinity;
    double changes = 0;
    double before = 0;
    PairReader reader(values, values);
    for (double value = 0; reader.next(value, value); before = value) {
      const bool is_first = high < low;
      if (!is_finite(value)) continue;
      low = std::min(low, value);
      high = std::max(high, value);
      if (is_first || matches(before, value)) continue;
      const double step = std::max(2 * limits_.allowed(std::max(-low, high)), least_step);
      if (std::pow(std::min(1 + (high - low) / step, most_values), ++changes) * max_chance >= guesses) return true;
    }
    return false;
  }

  /// Adds a hint, whose message `say` may continue.
  ONNXPROBE_DETAIL_RARE void add_hint(const char* code, std::initializer_list<TextPiece> pieces) {
    // This compiles several times quicker than `push_back`, and a leaf has few hints.
    std::vector<Hint> longer(hints_.size() + 1);
    for (std::size_t i = 0; i < hints_.size(); ++i) {
      longer[i].code.swap(hints_[i].code);
      longer[i].message.swap(hints_[i].message);
    }
    longer.back().code.append(code);
    hints_.swap(longer);
    say(pieces);
  }

  ONNXPROBE_DETAIL_NOINLINE void say(std::initializer_list<TextPiece> pieces) {
    append_pieces(hints_.back().message, pieces);
  }

 private:
  /// How often noise may get a hint.
  static constexpr double max_chance = 1e-3;
  /// Real data crowds into few of the values that its range allows.
  static constexpr double most_values = 100;
  /// The pairs that the guesses may read. Data that is nearly constant lets a wrong guess get far.
  static constexpr std::int64_t least_budget = 1 << 22;
  static constexpr std::int64_t passes_in_budget = 2;
  /// Setting a guess up takes as long as reading this many pairs.
  static constexpr std::int64_t cost_of_guess = 32;

  ONNXPROBE_DETAIL_NOINLINE bool all_match(PairReader reader) {
    for (double expected = 0, actual = 0; reader.next(expected, actual); --budget_) {
      if (!matches(expected, actual)) return false;
    }
    return true;
  }

  const Limits& limits_;
  std::vector<Hint>& hints_;
  std::int64_t budget_;
};

}  // namespace onnxprobe::detail::compare
