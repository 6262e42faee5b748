#pragma once

// The error for an input that nothing feeds.

#include <algorithm>
#include <onnxprobe/core/value.hpp>
#include <onnxprobe/graph/mapping/links.hpp>
#include <onnxprobe/graph/value_info.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::graph {

inline std::string candidate_text(const Value& tree, const Path& path) {
  const Value& value = tree.at(path);
  const std::string type =
      value.is_tensor() ? describe(value.tensor().dtype(), value.tensor().shape()) : describe(value);
  return concat(place_text(path), " (", type, ')');
}

inline void require_every_input(const std::vector<ValueInfo>& slots, const Value& tree, const Mapping& mapping,
                                const char* remedy) {
  if (mapping.unmatched.empty()) return;
  const std::string& name = mapping.unmatched.front();
  const auto slot =
      std::find_if(slots.begin(), slots.end(), [&](const ValueInfo& input) { return input.name == name; });
  std::string cause = concat("nothing feeds the input '", printable(name), "' (", printable(type_text(*slot)), ')');
  if (mapping.unmatched.size() > 1) append(cause, " or ", counted(mapping.unmatched.size() - 1, "other"));
  const auto listed = [&](const auto& range, const auto& show) { return printable(join(range, ", ", show), 600); };
  if (!mapping.unused.empty()) {
    append(cause, "; the candidates left are ",
           listed(mapping.unused, [&](const Path& path) { return candidate_text(tree, path); }));
  } else if (!mapping.links.empty()) {
    append(cause, "; every candidate is taken: ", listed(mapping.links, [&](const Link& link) {
             return concat(candidate_text(tree, link.path), " by ", link.name);
           }));
  } else {
    cause.append("; there is no candidate");
  }
  throw Error({.code = "unmatched_input", .place = printable(name), .cause = std::move(cause), .remedy = remedy});
}

}  // namespace onnxprobe::detail::graph
