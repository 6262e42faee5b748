#pragma once

#include <onnxprobe/graph/finding.hpp>
#include <onnxprobe/render/html/page.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::render {

inline std::string findings_html(const std::vector<Finding>& findings, const std::vector<Finding>& warnings) {
  std::string html;
  for (const auto* list : {&findings, &warnings}) {
    for (const Finding& finding : *list) {
      append(html, "<p>",
             html_element("b", concat(list == &findings   ? ""
                                      : finding.undecided ? "undecided: "
                                                          : "warning: ",
                                      finding.code)),
             ' ', html_text(finding.message), "<br>", html_element("i", finding.remedy), "</p>\n");
    }
  }
  return html;
}

}  // namespace onnxprobe::detail::render
