#pragma once

#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/render/html/charts.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::render {

inline graph::Headline headline_of(const Report& report) {
  std::string line = compare::headline(report, false);
  line.pop_back();
  return graph::Headline::of(report.match() ? Verdict::match : Verdict::different, "MATCH", "DIFFERENT",
                             line.substr(line.find(' ') + 1));
}

inline std::string leaves_table(const Report& report) {
  std::vector<std::vector<std::string>> rows{{"leaf", "type", "mismatches", "largest error", "MSE", ""}};
  const bool has_floors =
      std::ranges::any_of(report.leaves, [](const LeafReport& leaf) { return leaf.floor.has_value(); });
  if (has_floors) rows[0].insert(rows[0].end() - 1, {"rounding floor", "error in floors"});
  for (const bool passing : {false, true}) {
    for (const LeafReport& leaf : report.leaves) {
      if (leaf.match() != passing) continue;
      const bool is_measured = !leaf.set && (leaf.match() || leaf.problem == Problem::values);
      rows.push_back({compare::leaf_name(leaf), leaf.expected.type.empty() ? leaf.actual.type : leaf.expected.type,
                      is_measured ? concat(leaf.mismatches, " of ", leaf.count)
                      : leaf.set  ? compare::pairing_text(*leaf.set)
                                  : to_string(leaf.problem),
                      is_measured ? number_text(leaf.max_abs, 3) : "", is_measured ? number_text(leaf.mse, 3) : "",
                      passing ? "matches" : "differs"});
      if (!has_floors) continue;
      rows.back().insert(rows.back().end() - 1, {leaf.floor ? number_text(leaf.floor->rms, 2) : "",
                                                 leaf.floor ? compare::multiple_text(leaf.floor->multiple) : ""});
    }
  }
  return html_table(rows);
}

/// None if the tree has no such item.
inline Value item_at(Value tree, const Path& path) {
  for (const Key& key : path.keys) {
    const Value* item = tree.find(key);
    tree = item != nullptr ? Value(*item) : Value();
  }
  return tree;
}

/// Figures and pictures for the first leaves that fail; if none does, for the one with the largest error.
inline std::string leaf_sections(const Report& report, const Value& expected, const Value& actual) {
  constexpr std::size_t most = 6;
  std::vector<const LeafReport*> shown;
  for (const LeafReport& leaf : report.leaves) {
    if (!leaf.match() && shown.size() < most) shown.push_back(&leaf);
  }
  if (report.match()) {
    shown.push_back(
        &*std::max_element(report.leaves.begin(), report.leaves.end(),
                           [](const auto& left, const auto& right) { return left.max_abs < right.max_abs; }));
  }
  std::string html;
  for (const LeafReport* leaf : shown) {
    std::string text;
    compare::append_leaf(text, *leaf, false);
    append(html, html_element("h2", compare::leaf_name(*leaf)), html_element("pre", text));
    // The trees may hold a set's items in different orders.
    const auto is_its_set = [&](const LeafReport& other) { return other.set && other.set->has_leaf(leaf->path); };
    if (std::ranges::none_of(report.leaves, is_its_set))
      html.append(error_pictures(item_at(expected, leaf->path), item_at(actual, leaf->path)));
  }
  return html;
}

}  // namespace onnxprobe::detail::render

namespace onnxprobe {

[[nodiscard]] ONNXPROBE_DETAIL_DEFINE std::string to_html(const Report& report, const Value& expected,
                                                          const Value& actual) {
  return detail::render::html_page(
      "compare", detail::render::headline_of(report),
      detail::render::leaves_table(report) + detail::render::leaf_sections(report, expected, actual));
}

}  // namespace onnxprobe
