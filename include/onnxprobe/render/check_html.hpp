#pragma once

#include <filesystem>
#include <onnxprobe/graph/dot.hpp>
#include <onnxprobe/render/compare_html.hpp>
#include <onnxprobe/verify/check_text.hpp>
#include <onnxprobe/verify/locate/flow.hpp>
#include <string>
#include <vector>

namespace onnxprobe {

/// A page for `check`. A report holds no tensors, so the page watches the calls: `options.on_call = std::ref(page)`.
class CheckPage {
 public:
  /// Draws the first call that differs, or else the first call.
  void operator()(const CallReport& call, const Value& expected, const Value& actual) {
    if (shows_difference_ || (call.match() && !sections_.empty())) return;
    shows_difference_ = !call.match();
    sections_ = detail::concat(detail::html_element("h2", "Outputs of " + detail::printable(call.name)),
                               detail::leaves_table(call.report), detail::leaf_sections(call.report, expected, actual));
  }

  /// The page needs no network. It has the graph if Graphviz is installed.
  [[nodiscard]] std::string to_html(const CheckReport& report, const std::filesystem::path& model) const {
    const detail::Flow flow(detail::read_model_file(model));
    const auto failing =
        std::count_if(report.calls.begin(), report.calls.end(), [](const CallReport& call) { return !call.match(); });
    const std::string verdict = detail::concat(detail::printable(model.filename().string()), ": ", failing, " of ",
                                               detail::counted(report.calls.size(), "call"), " wrong, ",
                                               detail::counted(report.findings.size(), "finding"));
    return detail::html_page(
        "check", report.match(), verdict,
        detail::concat(summary(report), depth_section(report, flow), sections_, graph_section(report, flow)));
  }

 private:
  static std::string summary(const CheckReport& report) {
    std::vector<std::vector<std::string>> rows{{"call", "largest error", ""}};
    for (const CallReport& call : report.calls) {
      double largest = 0;
      for (const LeafReport& leaf : call.report.leaves) largest = std::max(largest, leaf.max_abs);
      rows.push_back({detail::printable(call.name),
                      call.error ? detail::printable(call.error->cause, 400) : detail::number_text(largest, 3),
                      call.error     ? "fails"
                      : call.match() ? "matches"
                                     : "differs"});
    }
    std::string html = detail::html_table(rows);
    for (const Finding& finding : report.findings) {
      detail::append(html, "<p>", detail::html_element("b", finding.code), ' ', detail::html_text(finding.message),
                     "<br>", detail::html_element("i", finding.remedy), "</p>\n");
    }
    return detail::concat(html, "<details><summary>The whole report</summary>",
                          detail::html_element("pre", to_string(report)), "</details>\n");
  }

  /// Calls `visit(call, leaf, node)` for each output that was compared, and the node that makes it.
  template <class Visit>
  static void for_each_output(const CheckReport& report, const detail::Flow& flow, const Visit& visit) {
    for (const CallReport& call : report.calls) {
      for (const Link& link : call.outputs.links) {
        const detail::Id id = flow.find(link.name);
        const auto leaf = std::find_if(call.report.leaves.begin(), call.report.leaves.end(),
                                       [&](const LeafReport& own) { return own.path == link.path; });
        if (id != detail::no_id && flow.values[id].maker != detail::no_id && leaf != call.report.leaves.end())
          visit(call, *leaf, flow.nodes[flow.values[id].maker]);
      }
    }
  }

  static std::string depth_section(const CheckReport& report, const detail::Flow& flow) {
    std::vector<detail::DepthPoint> points;
    for_each_output(report, flow, [&](const CallReport& call, const LeafReport& leaf, const detail::FlowNode& node) {
      const bool is_measured = leaf.match() || (leaf.problem == Problem::values && leaf.non_finite_mismatches == 0);
      points.push_back({node.depth, is_measured ? leaf.max_abs : std::numeric_limits<double>::infinity(),
                        detail::concat(detail::place_text(leaf.path), " in ", detail::printable(call.name)),
                        !leaf.match()});
    });
    if (points.empty()) return {};
    return detail::html_element("h2", "Error along the graph") +
           detail::html_figure(
               detail::depth_chart(std::move(points), "no measure"),
               "The largest error of each output in each call; red ones differ. locate shows the nodes between.");
  }

  /// The nodes that fail or make outputs, and the nearest before them.
  static std::string graph_section(const CheckReport& report, const detail::Flow& flow) {
    constexpr std::size_t most = 24;
    detail::Drawing drawing{.only_marked = true};
    std::vector<const detail::FlowNode*> shown;
    const auto show = [&](const detail::FlowNode& node) {
      if (shown.size() < most && drawing.marks.emplace(node.position, detail::NodeMark{}).second)
        shown.push_back(&node);
    };
    const auto mark = [&](const detail::FlowNode& node, const char* note) {
      show(node);
      if (drawing.marks.contains(node.position)) drawing.marks[node.position] = {detail::heat_color(0.8), note};
    };
    for (const CallReport& call : report.calls) {
      for (const detail::FlowNode& node : flow.nodes) {
        if (call.error && !call.error->place.empty() && node.proto->name() == call.error->place)
          mark(node, "fails to run");
      }
    }
    for_each_output(report, flow, [&](const CallReport&, const LeafReport& leaf, const detail::FlowNode& node) {
      if (!leaf.match()) mark(node, "its output differs");
    });
    if (shown.empty())
      for_each_output(report, flow,
                      [&](const CallReport&, const LeafReport&, const detail::FlowNode& node) { show(node); });
    for (std::size_t i = 0; i < shown.size() && shown.size() < most / 2; ++i) {
      for (const detail::Id id : shown[i]->inputs) {
        if (id != detail::no_id && flow.values[id].maker != detail::no_id) show(flow.nodes[flow.values[id].maker]);
      }
    }
    if (shown.empty()) return {};
    return detail::html_element("h2", "Graph") +
           detail::html_graph(detail::draw_graph(flow.model.proto.graph(), drawing),
                              "The nodes that fail or make outputs, and those just before them");
  }

  std::string sections_;
  bool shows_difference_ = false;
};

}  // namespace onnxprobe
