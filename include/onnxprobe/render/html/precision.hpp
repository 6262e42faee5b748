#pragma once

#include <onnxprobe/core/floats.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/precision/rows.hpp>
#include <onnxprobe/render/html.hpp>
#include <onnxprobe/render/html/charts.hpp>
#include <onnxprobe/render/html/findings.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::render {

struct Bar {
  double position;
  double height;
  bool is_marked;
};

/// Bars from zero up. Those that are negative or not finite have no height.
inline std::string bar_chart(const std::vector<Bar>& bars, const char* across,
                             const std::function<std::string(double)>& height_text) {
  constexpr double left = 60, width = 425, top = 8, height = 185;
  const auto shown = [](const Bar& bar) { return is_finite(bar.height) ? std::max(bar.height, 0.0) : 0; };
  double furthest = 1;
  double tallest = std::numeric_limits<double>::min();
  for (const Bar& bar : bars) {
    furthest = std::max(furthest, bar.position);
    tallest = std::max(tallest, shown(bar));
  }
  const double thickness = std::clamp(0.7 * width / (furthest + 1), 2.0, 24.0);
  Svg svg(500, 230);
  svg.box(left, top + height, width, 1, "#d0d7de");
  for (const Bar& bar : bars) {
    const double length = std::max(1.0, height * shown(bar) / tallest);
    svg.box(left + (width - thickness) * bar.position / furthest, top + height - length, thickness, length,
            bar.is_marked ? heat_color(1) : calm_color);
  }
  svg.label(left - 6, top + 8, "end", height_text(tallest));
  svg.label(left - 6, top + height, "end", "0");
  svg.label(left, top + height + 16, "start", "0");
  svg.label(left + width / 2, top + height + 16, "middle", across);
  svg.label(left + width, top + height + 16, "end", concat(furthest));
  return std::move(svg).close();
}

inline std::string precision_charts(const PrecisionReport& report) {
  std::vector<Bar> costs;
  for (const PrecisionUnit& unit : report.units) {
    if (unit.cost)
      costs.push_back({static_cast<double>(unit.depth), *unit.cost, std::ranges::count(report.keep, unit.name) > 0});
  }
  std::vector<Bar> losses;
  losses.reserve(report.steps.size());
  for (const PrecisionStep& step : report.steps)
    losses.push_back({static_cast<double>(step.kept), step.loss, step.kept == report.keep.size()});
  std::string html;
  if (!costs.empty())
    html += html_figure(
        bar_chart(costs, "depth in the graph", [](double share) { return compare::multiple_text(100 * share) + '%'; }),
        "What each unit costs at the output; red ones are kept");
  if (!losses.empty())
    html += html_figure(
        bar_chart(losses, "nodes kept", [](double loss) { return number_text(loss, 2); }),
        concat("The loss, by ", report.objective == "kl" ? "KL" : "noise", ", against the number of nodes kept"));
  return concat("<div class=pair>", html, "</div>\n");
}

}  // namespace onnxprobe::detail::render

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE std::string to_html(const PrecisionReport& report) {
  using namespace detail::render;
  using namespace detail::precision;
  constexpr std::size_t most_rows = 40;
  const auto outputs_table = [](const Report& outputs) {
    Rows rows = output_rows(outputs, most_rows);
    rows.insert(rows.begin(), {"output", "over all the calls"});
    return html_table(rows);
  };
  std::string body = outputs_table(report.outputs) + findings_html(report.findings, report.warnings);
  for (const std::string& note : report.notes) body += html_element("p", note);
  body += precision_charts(report);
  if (!report.keep.empty()) {
    detail::append(
        body, html_element("h2", "Keep in full precision"),
        html_element("pre", detail::join(report.keep, "\n", [](const std::string& name) { return printable(name); })),
        outputs_table(report.restored_outputs));
  }
  if (!report.units.empty())
    detail::append(body, html_element("h2", "Units"), html_table(unit_rows(report.units, most_rows)));
  detail::graph::Headline headline = headline_of(report);
  headline.text += ", with " + to_string(report.engine);
  return html_page("precision", headline, body);
}

}  // namespace onnxprobe
