#pragma once

// What to say of a difference that no experiment of `check` explains.

#include <algorithm>
#include <filesystem>
#include <onnxprobe/check/report.hpp>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/core/pasting.hpp>
#include <onnxprobe/platform/files.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe::detail::check {

inline std::string pattern_of(const LeafReport& leaf) {
  // Of the elements. A fault that reaches a whole tensor still leaves some within their floor.
  constexpr double few = 0.5;
  // Of the cosine: an error of 1% of the values, and one that is as large as they are.
  constexpr double nearly_equal = 0.99995;
  constexpr double unrelated = 0.5;
  if (leaf.problem != Problem::values)
    return "has another shape or type, as after a step that was lost, added or traced at one size";
  if (leaf.non_finite_mismatches > 0)
    return "has NaNs or infinities on one side, as after an overflow or a mask that hides a whole row";
  if (static_cast<double>(leaf.mismatches) < few * static_cast<double>(leaf.count))
    return "is right in most elements, as when a mask, an edge or the treatment of some values differs";
  if (leaf.cosine >= nearly_equal)
    return "is slightly off everywhere, as after a wrong epsilon, an approximated function or rounded weights";
  if (leaf.cosine < unrelated)
    return "is unrelated to the recorded values, as with a wrong layout, or inputs or weights that changed places";
  return "is off everywhere, but still resembles the recorded values, as when one layer of many is wrong";
}

/// Nothing unless a call ran and gave wrong outputs.
inline std::optional<Lead> lead_for(const std::vector<CallReport>& calls, const std::filesystem::path& model,
                                    const MapOptions& map) {
  const auto is_wrong = [](const LeafReport& leaf) {
    return !leaf.match() && leaf.problem != Problem::missing && leaf.problem != Problem::unexpected &&
           leaf.problem != Problem::dtype && !leaf.set;
  };
  for (const CallReport& call : calls) {
    const auto leaf = std::ranges::find_if(call.report.leaves, is_wrong);
    if (call.error || leaf == call.report.leaves.end()) continue;
    std::string activations = call.name;
    if (const std::size_t at = activations.rfind(".inputs."); at != std::string::npos)
      activations.replace(at, std::string::npos, ".activations.onnx");
    const bool has_activations = activations != call.name && platform::file_exists(path_of(activations));
    const bool is_file = !call.name.empty() && platform::file_exists(path_of(call.name));
    std::string command = concat("onnxprobe locate ", has_activations ? shell_word(activations) : "REFERENCE", ' ',
                                 model.empty() ? "MODEL" : shell_word(utf8_of(model)), " --inputs ",
                                 is_file ? shell_word(call.name) : "CALL");
    for (const MapRule& rule : map.rules) append(command, " --map ", shell_word(concat(rule.name, '=', rule.path)));
    return Lead{concat(place_text(leaf->path), ' ', pattern_of(*leaf)), std::move(command)};
  }
  return std::nullopt;
}

}  // namespace onnxprobe::detail::check
