#pragma once

// The flags that make sets of leaves.

#include <onnxprobe/compare.hpp>
#include <string>
#include <vector>

#include "command.hpp"
#include "list_options.hpp"
#include "numbers.hpp"

namespace onnxprobe::cli {

class SetFlags {
 public:
  /// `arguments`, followed by these flags.
  std::vector<Argument> after(std::vector<Argument> arguments) {
    arguments.insert(arguments.end(),
                     {{.names = "--set",
                       .destination = &sets_,
                       .help = "The rows of these leaves, joined by commas, are the items of one set, in any order",
                       .value_name = "PATH,PATH...",
                       .takes_one_word = true},
                      {"--min-matched", &min_matched_,
                       "The share of a set's items that must pair, of the larger side; 1 by default", "SHARE"},
                      {"--set-axis", &axis_,
                       "The axis of a set's items; by default 1 if the shapes show a batch, and else 0", "N"}});
    return arguments;
  }

  [[nodiscard]] CompareOptions added_to(CompareOptions options) const {
    if (sets_.empty() && (min_matched_ || axis_)) refuse_argument("--min-matched and --set-axis need --set");
    if (axis_.value_or(0) < 0) refuse_argument("--set-axis must be 0 or more");
    const double share =
        naming(&ErrorInfo::place, "--min-matched", [&] { return min_matched_ ? parse_number(*min_matched_) : 1; });
    for (const std::string& text : sets_) {
      ItemSet& set = options.sets.emplace_back(comma_separated(text), share);
      if (axis_) set.axis = static_cast<std::size_t>(*axis_);
    }
    return options;
  }

 private:
  std::vector<std::string> sets_;
  std::optional<std::string> min_matched_;
  std::optional<std::int64_t> axis_;
};

}  // namespace onnxprobe::cli
