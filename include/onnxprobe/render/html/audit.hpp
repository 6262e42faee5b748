#pragma once

#include <onnxprobe/audit/verdict.hpp>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/graph/dot/dot.hpp>
#include <onnxprobe/render/html.hpp>
#include <onnxprobe/render/html/findings.hpp>
#include <onnxprobe/store/onnx.hpp>
#include <onnxprobe/store/structure.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::render {

/// The nodes around the first finding that names one.
inline std::string finding_graph(const std::vector<Finding>& findings, const std::filesystem::path& file) {
  const onnx::ModelProto model = load_structure(file);
  for (const Finding& finding : findings) {
    if (finding.place.empty() || std::ranges::none_of(model.graph().node(), [&](const onnx::NodeProto& node) {
          return node.name() == finding.place;
        }))
      continue;
    return html_element("h2", "Graph") +
           html_graph(to_dot(model, {.around = {finding.place}}), "The nodes around " + quoted_name(finding.place));
  }
  return {};
}

}  // namespace onnxprobe::detail::render

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE std::string to_html(const AuditReport& report, const std::filesystem::path& model) {
  using namespace detail::render;
  std::vector<std::vector<std::string>> tests{{"test", "", ""}};
  for (const AuditTest& test : report.tests)
    tests.push_back({test.name, printable(test.reason, 400), to_string(test.status)});
  std::string body =
      html_table(tests) + findings_html(report.findings, report.warnings) + finding_graph(report.findings, model);
  if (report.generated) {
    std::vector<std::vector<std::string>> guesses{{"input or axis", "choice", "override"}};
    for (const InputGuess& guess : report.generated->guesses)
      guesses.push_back({printable(guess.name), printable(guess.choice), printable(guess.flag)});
    detail::append(body, html_element("h2", detail::concat("Generated inputs, with seed ", report.generated->seed)),
                   html_table(guesses));
  }
  detail::graph::Headline headline = detail::audit::headline_of(report);
  headline.text = detail::concat(printable(detail::utf8_of(model.filename())), ": ", headline.text, ", with ",
                                 to_string(report.engine));
  return html_page("audit", headline, body);
}

}  // namespace onnxprobe
