#pragma once

#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/render/html.hpp>
#include <onnxprobe/render/html/findings.hpp>
#include <onnxprobe/render/html/page.hpp>
#include <onnxprobe/repair/rows.hpp>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE std::string to_html(const RepairReport& report) {
  using namespace detail::render;
  using namespace detail::repair;
  const auto section = [](const char* title, std::vector<std::string> heading, Rows rows) {
    rows.insert(rows.begin(), std::move(heading));
    return rows.size() == 1 ? "" : html_element("h2", title) + html_table(rows);
  };
  Rows tried;
  for (const std::string& line : report.tried) tried.push_back({line});
  return html_page("repair", headline_of(report),
                   detail::concat(section("Figures", {"", "size", "one run", "outputs"}, figure_rows(report)),
                                  findings_html(report.findings, report.warnings),
                                  section("Edits", {"kind", "node", "reason"}, edit_rows(report, report.edits.size())),
                                  section("Tried", {""}, tried)));
}

}  // namespace onnxprobe
