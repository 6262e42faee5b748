#pragma once

// Reads back what `to_json` and `to_csv` wrote of an evaluation.

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/render/json/values.hpp>
#include <onnxprobe/render/tables/write.hpp>
#include <onnxprobe/store/files.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace onnxprobe::detail::render {

using namespace onnxprobe::eval;

/// Spreadsheets may save with semicolons or tabs; the heading tells which. Blank rows are dropped.
inline eval::Table parse_csv(std::string_view text) {
  const std::size_t first = text.find_first_of(",;\t");
  const char separator = first == std::string_view::npos ? ',' : text[first];
  eval::Table rows{{""}};
  bool quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (letter == '"' && quoted && text.substr(i + 1).starts_with('"')) {
      rows.back().back().push_back(text[++i]);
    } else if (letter == '"') {
      quoted = !quoted;
    } else if (!quoted && letter == separator) {
      rows.back().emplace_back();
    } else if (!quoted && (letter == '\n' || letter == '\r')) {
      rows.push_back({""});
    } else {
      rows.back().back().push_back(letter);
    }
  }
  if (quoted) fail("bad_results", "it ends inside a quoted cell");
  for (auto& row : rows) {
    for (std::string& cell : row) cell.erase(cell.find_last_not_of(' ') + 1).erase(0, cell.find_first_not_of(' '));
  }
  std::erase_if(rows,
                [](const auto& row) { return std::ranges::all_of(row, [](auto& cell) { return cell.empty(); }); });
  return rows;
}

/// The rows as objects whose fields are all strings.
inline Json csv_as_json(std::string_view text) {
  eval::Table rows = parse_csv(text);
  for (std::size_t i = 0; !rows.empty() && i < rows[0].size(); ++i) {
    for (char& letter : rows[0][i]) letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter | ' ') : letter;
  }
  Json results = Json::array();
  for (std::size_t row = 1; row < rows.size(); ++row) {
    if (rows[row].size() != rows[0].size()) {
      fail("bad_results", concat("row ", row, " has ", counted(rows[row].size(), "cell"), ", not ", rows[0].size()));
    }
    Json& fields = results.emplace_back(Json::object());
    for (std::size_t i = 0; i < rows[0].size(); ++i) fields[rows[0][i]] = rows[row][i].substr(rows[row][i][0] == '\'');
  }
  return {{"results", std::move(results)}};
}

/// A field as text, whether it came from JSON or from CSV. It is empty if absent or null.
inline std::string field_text(const Json& row, const char* name) {
  const auto field = row.find(name);
  if (field == row.end() || field->is_null() || field->is_structured()) return {};
  return field->is_string() ? field->get<std::string>() : field->dump();
}

inline bool field_flag(const Json& row, const char* name) {
  const std::string text = field_text(row, name);
  if (text == "1" || text == "true" || text == "True" || text == "TRUE") return true;
  if (text == "0" || text == "false" || text == "False" || text == "FALSE") return false;
  fail("bad_results", concat("'", name, "' is '", printable(text), "', but must be true or false"));
}

inline std::optional<double> field_number(const Json& row, const char* name) {
  std::string text = field_text(row, name);
  std::ranges::replace(text, ',', '.');  // where cells end with semicolons, decimals have commas
  double number = 0;
  if (text.empty()) return std::nullopt;
  if (std::from_chars(text.data(), text.data() + text.size(), number).ptr == text.data() + text.size()) return number;
  fail("bad_results", concat("'", name, "' is '", printable(text), "', but must be a number"));
}

inline Outcome parse_outcome(const Json& row) {
  if (field_flag(row, "success")) return Outcome::passed;
  if (row.contains("silent_failure") && field_flag(row, "silent_failure")) return Outcome::wrong;
  return field_text(row, "outcome") == to_string(Outcome::no_kernel) ? Outcome::no_kernel : Outcome::failed;
}

inline Record parse_record(const Json& row) {
  if (field_text(row, "case").empty() || field_text(row, "exporter").empty()) {
    fail("bad_results", "it names no 'case' or no 'exporter'");
  }
  return {.case_name = field_text(row, "case"),
          .exporter = field_text(row, "exporter"),
          .dynamic = field_flag(row, "dynamic"),
          .outcome = parse_outcome(row),
          .error_step = field_text(row, "error_step"),
          .error = field_text(row, "error"),
          .max_abs = field_number(row, "max_abs"),
          .seconds = field_number(row, "seconds").value_or(0),
          .export_seconds = field_number(row, "export_seconds").value_or(0)};
}

}  // namespace onnxprobe::detail::render

namespace onnxprobe::eval {

ONNXPROBE_DETAIL_DEFINE Evaluation parse_evaluation(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);  // spreadsheets add a byte order mark
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t\r\n")));
  const detail::render::Json json =
      text.starts_with('{') ? detail::render::Json::parse(text, nullptr, false) : detail::render::csv_as_json(text);
  if (!json.contains("results") || !json["results"].is_array() || (json["results"].empty() && !text.starts_with('{'))) {
    detail::fail("bad_results", "it is neither the JSON nor the CSV of an evaluation");
  }
  Evaluation results;
  for (const detail::render::Json& row : json["results"]) {
    const std::string place = detail::concat("row ", results.size() + 1);
    results.records.push_back(detail::at_place({}, place, [&] { return detail::render::parse_record(row); }));
  }
  if (!json.contains("exporters")) return results;
  for (const detail::render::Json& row : json["exporters"]) {
    results.exporters.push_back({detail::render::field_text(row, "name"), detail::render::field_flag(row, "available"),
                                 detail::render::field_text(row, "detail")});
  }
  return results;
}

ONNXPROBE_DETAIL_DEFINE Evaluation load_evaluation(const std::filesystem::path& file) {
  return detail::at_place(file.string(), {}, [&] { return parse_evaluation(detail::store::map_file(file).bytes); });
}

}  // namespace onnxprobe::eval
