#pragma once

#include <algorithm>
#include <onnxprobe/graph/finding.hpp>
#include <onnxprobe/graph/mapping/links.hpp>
#include <ostream>
#include <string>
#include <vector>

namespace onnxprobe {
namespace detail::graph {

inline std::string reason_text(const Link& link) {
  constexpr std::array reasons{"as given", "by name", "by words", "by order"};
  std::string text = link.ambiguous ? "by order alone (!)" : reasons[static_cast<std::size_t>(link.by)];
  if (link.cast_from) append(text, ", cast from ", to_string(*link.cast_from));
  return text;
}

}  // namespace detail::graph

/// An indented line for each link, then what is left over. Of a long list, the first links are shown, and all that only
/// the order has made.
inline std::string to_string(const Mapping& mapping) {
  constexpr std::size_t most_shown = 12;
  std::vector<std::vector<std::string>> rows;
  std::size_t doubtful = 0;
  for (const Link& link : mapping.links) {
    doubtful += link.ambiguous ? 1 : 0;
    if (rows.size() >= most_shown && link.by != MatchedBy::order) continue;
    rows.push_back({printable(link.name), "= " + detail::place_text(link.path), detail::graph::reason_text(link)});
  }
  if (rows.size() < mapping.links.size()) {
    rows.push_back({detail::concat("... and ", mapping.links.size() - rows.size(), " more")});
  }
  std::vector<std::string> unused;
  unused.reserve(mapping.unused.size());
  for (const Path& path : mapping.unused) unused.push_back(detail::place_text(path));
  if (!unused.empty()) rows.push_back({"only recorded: " + detail::first_few(unused, ", ")});
  if (!mapping.unmatched.empty()) {
    rows.push_back({"only in the model: " + printable(detail::first_few(mapping.unmatched, ", "))});
  }
  for (const std::string& note : mapping.notes) rows.push_back({note});
  if (doubtful > 0) rows.push_back({"(!) another item would fit as well; --map NAME=PATH settles it"});
  return detail::aligned_rows(rows);
}

inline std::ostream& operator<<(std::ostream& out, const Mapping& mapping) { return out << to_string(mapping); }

}  // namespace onnxprobe
