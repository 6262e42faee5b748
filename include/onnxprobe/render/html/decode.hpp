#pragma once

#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/decode/rows.hpp>
#include <onnxprobe/render/html/charts.hpp>
#include <onnxprobe/render/html/findings.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::render {

inline std::string labelled_rows(const decode::Rows& rows) {
  std::string html = "<table>";
  for (const auto& row : rows) append(html, "<tr>", html_element("th", row[0]), html_element("td", row[1]), "</tr>\n");
  return html + "</table>\n";
}

inline std::string step_chart(const DecodedSequence& sequence) {
  std::vector<DepthPoint> points;
  points.reserve(sequence.steps.size());
  for (const DecodedStep& step : sequence.steps) {
    const std::size_t index = points.size();
    points.push_back(
        {index, step.kl.value_or(infinity),
         concat("step ", index, ", token ", sequence.reference.at(index), ": KL ",
                step.kl ? number_text(*step.kl, 3) : "not measured", ", margin ", number_text(step.margin, 3)),
         !step.same_top1});
  }
  return html_figure(depth_chart(std::move(points), "not finite", "step"),
                     "The KL divergence at each step, on the reference's tokens. Red marks a step whose top-1 differs");
}

}  // namespace onnxprobe::detail::render

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE std::string to_html(const DecodeReport& report) {
  using namespace detail::render;
  constexpr std::size_t most_sequences = 16;
  std::string body =
      labelled_rows(detail::decode::forced_rows(report)) + findings_html(report.findings, report.warnings);
  for (const DecodedSequence* sequence : detail::decode::shown_sequences(report, most_sequences)) {
    const std::size_t all_tokens = std::max(sequence->reference.size(), sequence->candidate.size());
    detail::append(body, html_element("h2", detail::decode::title_of(*sequence, report)),
                   labelled_rows(detail::decode::sequence_rows(*sequence, report, all_tokens)), step_chart(*sequence));
  }
  if (report.sequences.size() > most_sequences)
    body += html_element("p", "and " + detail::counted(report.sequences.size() - most_sequences, "more sequence"));
  return html_page("decode", detail::decode::headline_of(report), body);
}

}  // namespace onnxprobe
