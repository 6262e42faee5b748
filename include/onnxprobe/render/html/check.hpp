#pragma once

#include <filesystem>
#include <onnxprobe/check/headline.hpp>
#include <onnxprobe/check/pool_text.hpp>
#include <onnxprobe/check/text.hpp>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/core/floats.hpp>
#include <onnxprobe/graph/dot/dot.hpp>
#include <onnxprobe/graph/index.hpp>
#include <onnxprobe/judge/trial.hpp>
#include <onnxprobe/render/html.hpp>
#include <onnxprobe/render/html/compare.hpp>
#include <onnxprobe/render/html/findings.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::render {

inline std::string pooled_section(const CheckReport& report) {
  std::vector<std::vector<std::string>> worst = check::worst_call_rows(report);
  worst.insert(worst.begin(), {"call", "figures"});
  return concat(html_element("h2", "Over all calls, with 95% confidence intervals"),
                html_table(check::pooled_rows(report, TextOptions().max_leaves)),
                html_element("h2", "The worst calls for " + place_text(report.pooled[0].path)), html_table(worst));
}

inline std::string calls_section(const CheckReport& report) {
  std::vector<std::vector<std::string>> rows{{"call", "largest error", ""}};
  for (const CallReport& call : report.calls) {
    double largest = 0;
    for (const LeafReport& leaf : call.report.leaves) largest = std::max(largest, leaf.max_abs);
    rows.push_back({printable(call.name), call.error ? printable(call.error->cause, 400) : number_text(largest, 3),
                    call.error       ? "fails"
                    : call.match()   ? "matches"
                    : call.undecided ? "undecided"
                                     : "differs"});
  }
  std::string html = report.pooled.empty()
                         ? html_table(rows)
                         : concat(pooled_section(report), "<details><summary>Each call, gates aside</summary>",
                                  html_table(rows), "</details>\n");
  html.append(findings_html(report.findings, report.warnings));
  return concat(html, "<details><summary>The whole report</summary>", html_element("pre", to_string(report)),
                "</details>\n");
}

/// Calls `visit(call, leaf, node)` for each output that was compared, and the node that makes it.
template <class Visit>
void for_each_output(const CheckReport& report, const graph::Graph& graph, const Visit& visit) {
  for (const CallReport& call : report.calls) {
    for (const Link& link : call.outputs.links) {
      const graph::Id id = graph.find(link.name);
      const auto leaf = std::find_if(call.report.leaves.begin(), call.report.leaves.end(),
                                     [&](const LeafReport& own) { return own.path == link.path; });
      if (id != graph::no_id && graph.values[id].maker != graph::no_id && leaf != call.report.leaves.end())
        visit(call, *leaf, graph.nodes[graph.values[id].maker]);
    }
  }
}

inline std::string depth_section(const CheckReport& report, const graph::Graph& graph) {
  std::vector<DepthPoint> points;
  for_each_output(report, graph, [&](const CallReport& call, const LeafReport& leaf, const graph::Node& node) {
    const bool is_measured = leaf.match() || (leaf.problem == Problem::values && leaf.non_finite_mismatches == 0);
    points.push_back({node.depth, is_measured ? leaf.max_abs : infinity,
                      concat(place_text(leaf.path), " in ", printable(call.name)), !leaf.match()});
  });
  if (points.empty()) return {};
  return html_element("h2", "Error along the graph") +
         html_figure(depth_chart(std::move(points), "no measure"),
                     "The largest error of each output in each call; red ones differ. locate shows the nodes between.");
}

/// The nodes that fail or make outputs, and the nearest before them.
inline std::string graph_section(const CheckReport& report, const graph::Graph& graph) {
  constexpr std::size_t most = 24;
  graph::Drawing drawing{.only_marked = true};
  std::vector<const graph::Node*> shown;
  const auto show = [&](const graph::Node& node) {
    if (shown.size() < most && drawing.marks.emplace(node.site.position, graph::NodeMark{}).second)
      shown.push_back(&node);
  };
  const auto mark = [&](const graph::Node& node, const char* note) {
    show(node);
    if (drawing.marks.contains(node.site.position)) drawing.marks[node.site.position] = {heat_color(0.8), note};
  };
  for (const CallReport& call : report.calls) {
    for (const graph::Node& node : graph.nodes) {
      if (call.error && !call.error->place.empty() && node.proto->name() == call.error->place)
        mark(node, "fails to run");
    }
  }
  for_each_output(report, graph, [&](const CallReport&, const LeafReport& leaf, const graph::Node& node) {
    if (!leaf.match()) mark(node, "its output differs");
  });
  if (shown.empty())
    for_each_output(report, graph, [&](const CallReport&, const LeafReport&, const graph::Node& node) { show(node); });
  for (std::size_t i = 0; i < shown.size() && shown.size() < most / 2; ++i) {
    for (const graph::Id id : shown[i]->inputs) {
      if (id != graph::no_id && graph.values[id].maker != graph::no_id) show(graph.nodes[graph.values[id].maker]);
    }
  }
  if (shown.empty()) return {};
  return html_element("h2", "Graph") + html_graph(graph::draw_graph(graph.model.proto.graph(), drawing),
                                                  "The nodes that fail or make outputs, and those just before them");
}

}  // namespace onnxprobe::detail::render

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE void CheckPage::operator()(const CallReport& call, const Value& expected, const Value& actual) {
  if (shows_difference_ || (call.match() && !sections_.empty())) return;
  shows_difference_ = !call.match();
  const Report report = detail::judge::without_advice(call.report);
  sections_ =
      detail::concat(detail::render::html_element("h2", "Outputs of " + printable(call.name)),
                     detail::render::leaves_table(report), detail::render::leaf_sections(report, expected, actual));
}

ONNXPROBE_DETAIL_DEFINE std::string CheckPage::to_html(const CheckReport& report,
                                                       const std::filesystem::path& model) const {
  using namespace detail::render;
  const detail::graph::Graph graph(detail::store::read_model_file(model));
  detail::graph::Headline headline = detail::check::headline_of(report);
  headline.text = detail::concat(printable(detail::utf8_of(model.filename())), ": ", headline.text, ", with ",
                                 to_string(report.engine));
  return html_page(
      "check", headline,
      detail::concat(calls_section(report), sections_, depth_section(report, graph), graph_section(report, graph)));
}

}  // namespace onnxprobe
