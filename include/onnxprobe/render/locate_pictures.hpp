#pragma once

#include <filesystem>
#include <onnxprobe/graph/dot.hpp>
#include <onnxprobe/render/compare_html.hpp>
#include <onnxprobe/verify/locate/flow.hpp>
#include <onnxprobe/verify/locate_report.hpp>
#include <string>
#include <vector>

namespace onnxprobe {
namespace detail {

/// The suspects, and the nodes up to two steps from them. Without suspects, the last node stands in.
inline std::set<int> neighbourhood(const LocateReport& report, const Flow& flow) {
  constexpr std::size_t most = 24;
  Ids shown;
  for (const LocatedNode& suspect : report.region) {
    const auto is_suspect = [&](const FlowNode& node) { return std::cmp_equal(node.position, suspect.position); };
    const auto found = std::find_if(flow.nodes.begin(), flow.nodes.end(), is_suspect);
    if (found == flow.nodes.end()) fail("bad_argument", "the report is not about this model");
    add_id(shown, static_cast<Id>(found - flow.nodes.begin()));
  }
  if (shown.empty() && !flow.nodes.empty()) shown.push_back(flow.nodes.size() - 1);
  for (int step = 0; step < 2; ++step) {
    for (const Id node : Ids(shown)) {
      Ids near;
      for (const Id id : flow.varying_inputs(node)) near.push_back(flow.values[id].maker);
      for (const Id id : flow.nodes[node].outputs)
        near.insert(near.end(), flow.values[id].readers.begin(), flow.values[id].readers.end());
      for (const Id id : near) add_id(shown, shown.size() < most ? id : no_id);
    }
  }
  std::set<int> positions;
  for (const Id node : shown) positions.insert(flow.nodes[node].position);
  return positions;
}

inline NodeMark mark_of(const LocatedNode& node, const LocateReport& report) {
  constexpr double rounding = 1e-6;
  const auto is_same = [&](const LocatedNode& suspect) { return suspect.position == node.position; };
  const bool is_culprit = report.culprit && is_same(*report.culprit);
  const std::string role = is_culprit ? report.fault == Fault::drift ? "ADDS MOST\n" : "CULPRIT\n"
                           : std::any_of(report.region.begin(), report.region.end(), is_same) ? "suspect\n"
                                                                                              : "";
  if (report.fault == Fault::failure && !node.error)
    return {is_culprit ? heat_color(1) : "#eeeeee", role + "did not run"};
  const double error = is_culprit ? report.culprit->error_after : node.error.value_or(node.error_after);
  if (!node.error && error <= rounding) return {"#eeeeee", role + "no counterpart"};
  return {error <= rounding ? "#d8f0dc" : heat_color(1 - std::log10(error) / std::log10(rounding)),
          concat(role, "error ", error_text(error))};
}

inline std::string depth_section(const LocateReport& report) {
  constexpr std::size_t most = 5000;
  std::vector<DepthPoint> points;
  for (std::size_t i = 0; i < report.nodes.size(); ++i) {
    const LocatedNode& node = report.nodes[i];
    const bool is_culprit = report.culprit && report.culprit->position == node.position;
    if (!is_culprit && (i % (report.nodes.size() / most + 1) != 0 || (!node.error && node.error_after < 1e-6)))
      continue;
    const double error = is_culprit ? report.culprit->error_after : node.error.value_or(1);
    points.push_back({node.depth, error < 1 ? error : std::numeric_limits<double>::infinity(),
                      concat(describe(node), ": ", error_text(error)), is_culprit});
  }
  return html_element("h2", "Error along the graph") +
         html_figure(depth_chart(std::move(points), "unrelated"),
                     "Each node's relative error against the nearest tensor of the reference; the culprit is red");
}

}  // namespace detail

/// The culprit's neighbourhood in Graphviz's DOT language, coloured by error. `candidate` is the model that was
/// examined.
[[nodiscard]] inline std::string to_dot(const LocateReport& report, const std::filesystem::path& candidate) {
  const detail::Flow flow(detail::read_model_file(candidate));
  detail::Drawing drawing{.only_marked = true};
  for (const int position : detail::neighbourhood(report, flow)) drawing.marks[position] = {};
  for (const auto* nodes : {&report.nodes, &report.region}) {
    for (const LocatedNode& node : *nodes) {
      if (const auto mark = drawing.marks.find(static_cast<int>(node.position)); mark != drawing.marks.end())
        mark->second = detail::mark_of(node, report);
    }
  }
  return detail::draw_graph(flow.model.proto.graph(), drawing);
}

/// A page that needs no network. It has the graph if Graphviz is installed.
[[nodiscard]] inline std::string to_html(const LocateReport& report, const std::filesystem::path& candidate) {
  std::string body = "<table>";
  for (const auto& [label, lines] : detail::report_rows(report)) {
    detail::append(body, "<tr>", detail::html_element("th", label), "<td>",
                   detail::join(lines, "<br>", detail::html_text), "</td></tr>\n");
  }
  detail::append(body, "</table>\n", detail::depth_section(report));
  if (const auto& tensor = report.first_wrong) {
    detail::append(body, detail::html_element("h2", "The first wrong tensor, " + detail::printable(tensor->name)),
                   detail::error_pictures(tensor->expected, tensor->actual));
  }
  if (report.culprit) {
    detail::append(body, detail::html_element("h2", "Graph"),
                   detail::html_graph(to_dot(report, candidate),
                                      "Green nodes are right; yellow to red ones are further and further off"));
  }
  if (!report.outputs.leaves.empty()) {
    detail::append(body, detail::html_element("h2", "Outputs"), detail::leaves_table(report.outputs));
    if (!report.first_wrong)
      body += detail::leaf_sections(report.outputs, report.expected_outputs, report.actual_outputs);
  }
  return detail::html_page("locate", report.match(), detail::verdict_text(report), body);
}

}  // namespace onnxprobe
