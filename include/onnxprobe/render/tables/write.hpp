#pragma once

// An evaluation as CSV and as Markdown. Names and messages stay text in both.

#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/eval/matrix.hpp>
#include <onnxprobe/eval/results.hpp>
#include <string>
#include <string_view>

namespace onnxprobe::detail::render {

/// A spreadsheet would run a cell that starts with one of these, so an apostrophe goes before it.
inline constexpr std::string_view formula_starts = "=+-@\t\r'";

inline std::string csv_cell(std::string text) {
  if (!text.empty() && formula_starts.find(text[0]) != std::string_view::npos) text.insert(text.begin(), '\'');
  if (text.find_first_of(",\"\r\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char letter : text) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted.append("\"");
}

inline std::string markdown_text(std::string_view text) {
  constexpr std::string_view markup = "\\`*_[]<>|&~#$!";
  const std::string shown = printable(text, 1000);
  std::string escaped;
  for (const char letter : shown) {
    // An underscore can only open emphasis at the start of a word.
    const bool is_inert = letter == '_' && !escaped.empty() && escaped.back() >= '0' &&
                          (escaped.back() <= '9' || ((escaped.back() | ' ') >= 'a' && (escaped.back() | ' ') <= 'z'));
    if (!is_inert && markup.find(letter) != std::string_view::npos) escaped.push_back('\\');
    escaped.push_back(letter);
  }
  return escaped;
}

}  // namespace onnxprobe::detail::render

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE std::string to_csv(const eval::Evaluation& results) {
  std::string text =
      "case,exporter,dynamic,success,outcome,silent_failure,error_step,error,max_abs,seconds,export_seconds\n";
  for (const eval::Record& row : results) {
    detail::append(text, detail::render::csv_cell(row.case_name), ',', detail::render::csv_cell(row.exporter),
                   row.dynamic ? ",true," : ",false,", row.success() ? "1," : "0,", to_string(row.outcome),
                   row.outcome == eval::Outcome::wrong ? ",1," : ",0,", detail::render::csv_cell(row.error_step), ',',
                   detail::render::csv_cell(row.error), ',', row.max_abs ? detail::number_text(*row.max_abs) : "", ',',
                   row.seconds, ',', row.export_seconds, '\n');
  }
  return text;
}

ONNXPROBE_DETAIL_DEFINE std::string to_markdown(const eval::Evaluation& results) {
  using detail::append;
  using detail::render::markdown_text;
  std::string text;
  if (results.size() != 0) {
    const detail::eval::Table table = detail::eval::matrix(results);
    for (const auto& row : table) {
      append(text, "| ", detail::join(row, " | ", markdown_text), " |\n");
      if (&row == &table.front()) append(text, '|', detail::join(row, "", [](const auto&) { return "---|"; }), '\n');
    }
    append(text, '\n', detail::eval::legend(results), "\n\n");
  }
  for (const eval::Record& record : results) {
    if (record.outcome == eval::Outcome::wrong) append(text, "- **Wrong:** ", markdown_text(to_string(record)), '\n');
  }
  for (const eval::ExporterStatus& status : results.exporters) {
    if (status.detail.empty()) continue;
    append(text, "- ", markdown_text(status.name),
           status.available ? ": " : " is unavailable: ", markdown_text(status.detail), '\n');
  }
  return text;
}

}  // namespace onnxprobe
