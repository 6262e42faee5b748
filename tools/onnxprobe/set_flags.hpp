#pragma once

// The flags that make sets of leaves.

#include <onnxprobe/compare.hpp>
#include <sstream>
#include <string>
#include <vector>

#include "command.hpp"
#include "numbers.hpp"

namespace onnxprobe::cli {

class SetFlags {
 public:
  /// `arguments`, followed by these flags.
  std::vector<Argument> after(std::vector<Argument> arguments) {
    arguments.insert(
        arguments.end(),
        {{"--set", &sets_, "The rows of these leaves are the items of one set, in any order", "PATH,PATH..."},
         {"--min-matched", &min_matched_, "The share of a set's items that must pair, of the larger side; 1 by default",
          "SHARE"},
         {"--set-axis", &axis_, "The axis of a set's items; by default 1 if the shapes show a batch, and else 0",
          "N"}});
    return arguments;
  }

  [[nodiscard]] CompareOptions added_to(CompareOptions options) const {
    if (sets_.empty() && (min_matched_ || axis_)) refuse_argument("--min-matched and --set-axis need --set");
    if (axis_.value_or(0) < 0) refuse_argument("--set-axis must be 0 or more");
    const double share =
        naming(&ErrorInfo::place, "--min-matched", [&] { return min_matched_ ? parse_number(*min_matched_) : 1; });
    for (const std::string& text : sets_) {
      ItemSet& set = options.sets.emplace_back(paths_in(text), share);
      if (axis_) set.axis = static_cast<std::size_t>(*axis_);
    }
    return options;
  }

 private:
  static std::vector<std::string> paths_in(const std::string& text) {
    std::istringstream words(text);
    std::vector<std::string> paths;
    for (std::string word; std::getline(words >> std::ws, word, ',');)
      paths.push_back(word.erase(word.find_last_not_of(' ') + 1));
    return paths;
  }

  std::vector<std::string> sets_;
  std::optional<std::string> min_matched_;
  std::optional<std::int64_t> axis_;
};

}  // namespace onnxprobe::cli
