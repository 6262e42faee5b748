#pragma once

#include <algorithm>
#include <filesystem>
#include <onnxprobe/core/floats.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/graph/dot/dot.hpp>
#include <onnxprobe/graph/index.hpp>
#include <onnxprobe/judge/trial.hpp>
#include <onnxprobe/locate/rows.hpp>
#include <onnxprobe/locate/text.hpp>
#include <onnxprobe/render/html/compare.hpp>
#include <onnxprobe/render/html/findings.hpp>
#include <set>
#include <string>
#include <vector>

namespace onnxprobe::detail::render {

/// The suspects, and the nodes up to two steps from them. Without suspects, the last node stands in.
inline std::set<int> neighbourhood(const LocateReport& report, const graph::Graph& graph) {
  constexpr std::size_t most = 24;
  graph::Ids shown;
  for (const LocatedNode& suspect : report.region) {
    const auto is_suspect = [&](const graph::Node& node) {
      return std::cmp_equal(node.site.position, suspect.position);
    };
    const auto found = std::find_if(graph.nodes.begin(), graph.nodes.end(), is_suspect);
    if (found == graph.nodes.end()) fail("bad_argument", "the report is not about this model");
    graph::add_id(shown, static_cast<graph::Id>(found - graph.nodes.begin()));
  }
  if (shown.empty() && !graph.nodes.empty()) shown.push_back(graph.nodes.size() - 1);
  for (int step = 0; step < 2; ++step) {
    for (const graph::Id node : graph::Ids(shown)) {
      graph::Ids neighbours;
      for (const graph::Id id : graph.varying_inputs(node)) neighbours.push_back(graph.values[id].maker);
      for (const graph::Id id : graph.nodes[node].outputs)
        neighbours.insert(neighbours.end(), graph.values[id].readers.begin(), graph.values[id].readers.end());
      for (const graph::Id id : neighbours) graph::add_id(shown, shown.size() < most ? id : graph::no_id);
    }
  }
  std::set<int> positions;
  for (const graph::Id node : shown) positions.insert(graph.nodes[node].site.position);
  return positions;
}

inline graph::NodeMark mark_of(const LocatedNode& node, const LocateReport& report) {
  constexpr double rounding = 1e-6;
  const auto is_same = [&](const LocatedNode& suspect) { return suspect.position == node.position; };
  const bool is_culprit = report.culprit && is_same(*report.culprit);
  const std::string role = is_culprit ? report.fault == Fault::drift ? "ADDS MOST\n" : "CULPRIT\n"
                           : std::any_of(report.region.begin(), report.region.end(), is_same) ? "suspect\n"
                                                                                              : "";
  if (!report.taps.empty()) return {is_culprit ? heat_color(1) : "#eeeeee", role + "before the wrong tap"};
  if (report.fault == Fault::failure && !node.error)
    return {is_culprit ? heat_color(1) : "#eeeeee", role + "did not run"};
  const double error = is_culprit ? report.culprit->error_after : node.error.value_or(node.error_after);
  if (!node.error && error <= rounding) return {"#eeeeee", role + "no counterpart"};
  return {error <= rounding ? "#d8f0dc" : heat_color(1 - std::log10(error) / std::log10(rounding)),
          concat(role, "error ", locate::error_text(error))};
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
    points.push_back({node.depth, error < 1 ? error : infinity,
                      concat(locate::node_text(node), ": ", locate::error_text(error)), is_culprit});
  }
  return html_element("h2", "Error along the graph") +
         html_figure(depth_chart(std::move(points), "unrelated"),
                     "Each node's relative error against the nearest tensor of the reference; the culprit is red");
}

inline std::string taps_section(const LocateReport& report) {
  // The table of a long run begins a little before its first wrong tap.
  constexpr std::size_t most_before = 100;
  std::vector<std::vector<std::string>> rows{{"tap", "source", "reference", "error", "verdict"}};
  const std::size_t first = std::max(report.wrong_tap.value_or(0), most_before) - most_before;
  for (const LocatedTap& tap : std::span(report.taps).subspan(first)) {
    const bool is_first_wrong = report.wrong_tap && &tap == &report.taps[*report.wrong_tap];
    rows.push_back({printable(tap.name), printable(tap.source), printable(tap.reference_name),
                    locate::tap_error_text(tap), is_first_wrong ? "differs: the first" : to_string(tap.status)});
  }
  return html_element("h2", first == 0 ? "Taps" : concat("Taps, after the first ", first)) + html_table(rows);
}

}  // namespace onnxprobe::detail::render

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE std::string to_dot(const LocateReport& report, const std::filesystem::path& candidate) {
  const detail::graph::Graph graph(detail::store::read_model_file(candidate));
  detail::graph::Drawing drawing{.only_marked = true};
  for (const int position : detail::render::neighbourhood(report, graph)) drawing.marks[position] = {};
  for (const auto* nodes : {&report.nodes, &report.region}) {
    for (const LocatedNode& node : *nodes) {
      if (const auto mark = drawing.marks.find(static_cast<int>(node.position)); mark != drawing.marks.end())
        mark->second = detail::render::mark_of(node, report);
    }
  }
  return detail::graph::draw_graph(graph.model.proto.graph(), drawing);
}

ONNXPROBE_DETAIL_DEFINE std::string to_html(const LocateReport& report, const std::filesystem::path& candidate) {
  std::string body = "<table>";
  for (const auto& [label, lines] : detail::locate::report_rows(report)) {
    detail::append(body, "<tr>", detail::render::html_element("th", label), "<td>",
                   detail::join(lines, "<br>", detail::render::html_text), "</td></tr>\n");
  }
  detail::append(body, "</table>\n", detail::render::findings_html(report.findings, report.warnings),
                 report.taps.empty() ? detail::render::depth_section(report) : detail::render::taps_section(report));
  if (const auto& tensor = report.first_wrong) {
    detail::append(body, detail::render::html_element("h2", "The first wrong tensor, " + printable(tensor->name)),
                   detail::render::error_pictures(tensor->expected, tensor->actual));
  }
  if (report.culprit) {
    detail::append(body, detail::render::html_element("h2", "Graph"),
                   detail::render::html_graph(
                       to_dot(report, candidate),
                       report.taps.empty() ? "Green nodes are right; yellow to red ones are further and further off"
                                           : "The reference, around the node whose edit reproduces the tap"));
  }
  if (!report.outputs.leaves.empty()) {
    detail::append(body, detail::render::html_element("h2", "Outputs"), detail::render::leaves_table(report.outputs));
    if (!report.first_wrong)
      body += detail::render::leaf_sections(detail::judge::without_advice(report.outputs), report.expected_outputs,
                                            report.actual_outputs);
  }
  return detail::render::html_page("locate", detail::locate::headline_of(report), body);
}

}  // namespace onnxprobe
