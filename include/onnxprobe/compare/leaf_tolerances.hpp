#pragma once

// Finds the tolerance of each leaf from the patterns of `CompareOptions::per_leaf`.

#include <onnxprobe/compare/tolerance.hpp>
#include <onnxprobe/core/path.hpp>
#include <onnxprobe/core/utf8.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace onnxprobe::detail::compare {

/// `*` stands for any text and `?` for one character. Brackets are plain text, because paths hold them.
inline bool glob_matches(std::string_view pattern, std::string_view text) {
  std::size_t star = std::string_view::npos;
  std::size_t star_end = 0;
  std::size_t at = 0;
  for (std::size_t read = 0; read < text.size();) {
    const bool more = at < pattern.size();
    if (more && pattern[at] == '*') {
      star = at++;
      star_end = read;
    } else if (more && pattern[at] == '?') {
      ++at;
      for (++read; read < text.size() && continues_character(text[read]);) ++read;
    } else if (more && pattern[at] == text[read]) {
      ++at;
      ++read;
    } else if (star != std::string_view::npos) {
      at = star + 1;
      read = ++star_end;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*', at) == std::string_view::npos;
}

/// Whether the pattern matches the path, or that of a container above it, in either spelling.
ONNXPROBE_DETAIL_COLD inline bool pattern_covers(std::string_view pattern, const Path& path) {
  for (const std::string& text : {path.str(), path.dotted()}) {
    for (std::size_t end = 1; end < text.size(); ++end) {
      if ((text[end] == '.' || text[end] == '[') && glob_matches(pattern, std::string_view(text).substr(0, end)))
        return true;
    }
    if (glob_matches(pattern, text)) return true;
  }
  return false;
}

class LeafTolerances {
 public:
  /// @throws Error for a tolerance that is negative or NaN, or a quantile outside [0, 1].
  LeafTolerances(const Tolerance& tolerance, const CompareOptions& options)
      : base_(tolerance), rules_(options.per_leaf) {
    validate_limits(tolerance);
    for (const double share : options.error_quantiles) validate_quantile(share);
    for (const LeafTolerance& rule : rules_) validate_limits(rule);
  }

  Tolerance at(const Path& path) { return rules_.empty() ? base_ : apply_rules(path); }

  /// A gate on SNR for the leaves that the patterns leave without any limit.
  Gate least_snr_otherwise;

  /// @throws Error if a pattern has matched no path, which is most often a typing mistake.
  void require_all_used() const {
    for (std::size_t i = 0; i < rules_.size(); ++i) {
      if (used_.empty() || used_[i] == 0) refuse_pattern(rules_[i].pattern);
    }
  }

 private:
  static constexpr std::size_t shown_paths = 8;

  ONNXPROBE_DETAIL_RARE Tolerance apply_rules(const Path& path) {
    used_.resize(rules_.size());
    if (++seen_count_ <= shown_paths) append(seen_, seen_count_ > 1 ? ", " : "", place_text(path));
    Tolerance tolerance = base_;
    for (std::size_t i = 0; i < rules_.size(); ++i) {
      const LeafTolerance& rule = rules_[i];
      if (!pattern_covers(rule.pattern, path)) continue;
      used_[i] = 1;
      if (rule.atol) tolerance.atol = rule.atol;
      if (rule.rtol) tolerance.rtol = rule.rtol;
      if (rule.quantile) tolerance.quantile = rule.quantile;
      if (rule.min_snr) tolerance.min_snr = rule.min_snr;
      if (rule.min_cosine) tolerance.min_cosine = rule.min_cosine;
      if (rule.min_top1) tolerance.min_top1 = rule.min_top1;
      if (rule.max_kl) tolerance.max_kl = rule.max_kl;
      tolerance.equal_nan = rule.equal_nan.value_or(tolerance.equal_nan);
      tolerance.check_dtype = rule.check_dtype.value_or(tolerance.check_dtype);
    }
    if (!sets_limit(tolerance)) tolerance.min_snr = least_snr_otherwise;
    return tolerance;
  }

  [[noreturn]] ONNXPROBE_DETAIL_RARE void refuse_pattern(const std::string& pattern) const {
    fail("unmatched_pattern", concat("the pattern '", printable(pattern), "' matches no leaf"),
         concat("the leaves are ", seen_, seen_count_ > shown_paths ? ", ..." : ""));
  }

  const Tolerance& base_;
  const std::vector<LeafTolerance>& rules_;
  /// One flag for each rule.
  std::string used_;
  std::string seen_;
  std::size_t seen_count_ = 0;
};

/// For one leaf, where nobody asks which patterns are used.
inline Tolerance tolerance_at(const Path& path, const Tolerance& tolerance, const CompareOptions& options) {
  return options.per_leaf.empty() ? tolerance : LeafTolerances(tolerance, options).at(path);
}

}  // namespace onnxprobe::detail::compare
