#pragma once

// Reads back what `to_json` and `to_csv` wrote of an evaluation.

#include <algorithm>
#include <filesystem>
#include <map>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/render/json/values.hpp>
#include <onnxprobe/render/tables/write.hpp>
#include <onnxprobe/store/decimal.hpp>
#include <onnxprobe/store/files.hpp>
#include <onnxprobe/store/limits.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

namespace onnxprobe::detail::render {

using namespace onnxprobe::eval;

/// Blank rows are dropped.
inline eval::Table parse_csv(std::string_view text, char separator) {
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

/// The table from its heading on, which is the first line that names the columns `case` and `exporter`. So a title and
/// Excel's "sep=;" are passed over. Spreadsheets may save with other separators than commas; the heading tells which.
inline eval::Table table_from_heading(std::string_view text) {
  for (std::string_view rest = text; !rest.empty();) {
    std::string line = ascii_lowercase(rest.substr(0, rest.find_first_of("\r\n")));
    const std::size_t length = line.size();
    std::erase(line, '"');
    for (const char separator : {',', ';', '\t', '|'}) {
      const eval::Table cells = parse_csv(line, separator);
      const auto has = [&](const char* name) { return !cells.empty() && std::ranges::count(cells[0], name) > 0; };
      if (has("case") && has("exporter")) return parse_csv(rest, separator);
    }
    rest.remove_prefix(std::min(length + 1, rest.size()));
  }
  fail("bad_results",
       "it is neither the JSON nor the CSV of an evaluation: no line names the columns 'case' and 'exporter'",
       "write one with `onnxprobe eval --csv FILE`");
}

/// The rows as objects whose fields are all strings.
inline Json csv_as_json(std::string_view text) {
  const eval::Table rows = table_from_heading(text);
  std::vector<std::string> columns;
  for (const std::string& cell : rows.at(0)) {
    const std::string name = ascii_lowercase(cell);
    if (is_among(name, {"case", "exporter", "dynamic", "success", "silent_failure", "outcome"}) &&
        std::ranges::count(columns, name) > 0) {
      fail("bad_results", concat("the heading has the column ", quoted_name(name), " twice"));
    }
    columns.push_back(name);
  }
  Json results = Json::array();
  for (const std::vector<std::string>& row : std::span(rows).subspan(1)) {
    // Files that were joined with cat repeat their heading.
    if (row == rows[0]) continue;
    if (row.size() != columns.size()) {
      throw Error({.code = "bad_results",
                   .place = concat("row ", results.size() + 1),
                   .cause = concat("the row that starts with ", quoted_name(row[0]), " has ",
                                   counted(row.size(), "cell"), ", but the heading has ", columns.size())});
    }
    Json& fields = results.emplace_back(Json::object());
    for (std::size_t i = 0; i < columns.size(); ++i) fields[columns[i]] = row[i].substr(row[i][0] == '\'');
  }
  if (results.empty()) fail("bad_results", "the CSV has a heading, but no rows");
  return {{"results", std::move(results)}};
}

inline Json parse_json(std::string_view text) {
  try {
    return Json::parse(text, [](int depth, Json::parse_event_t, Json&) {
      return store::check_nesting(static_cast<std::size_t>(depth)), true;
    });
  } catch (const Json::exception& error) {
    fail("bad_results", concat("it is not valid JSON: ", printable(error.what())));
  }
}

/// A field as text, whether it came from JSON or from CSV. It is empty if absent or null.
inline std::string field_text(const Json& row, const char* name) {
  const auto field = row.find(name);
  if (field == row.end() || field->is_null() || field->is_structured()) return {};
  return field->is_string() ? field->get<std::string>() : field->dump();
}

/// Where cells end with semicolons, decimals have commas.
inline std::optional<double> spelled_number(std::string text) {
  std::ranges::replace(text, ',', '.');
  return store::whole_real(text);
}

/// A column of ones and zeros becomes "1.0" and "0.0" in pandas, once it has a gap.
inline bool field_flag(const Json& row, const char* name) {
  const std::string text = field_text(row, name);
  const std::optional<double> number = spelled_number(text);
  if (number == 1.0 || ascii_lowercase(text) == "true") return true;
  if (number == 0.0 || ascii_lowercase(text) == "false") return false;
  if (!row.contains(name)) fail("bad_results", concat("it has no '", name, "'"));
  fail("bad_results", concat("'", name, "' is '", printable(text), "', but must be true, false, 1 or 0"));
}

inline std::optional<double> field_number(const Json& row, const char* name) {
  const std::string text = field_text(row, name);
  if (const std::optional<double> number = spelled_number(text); number || text.empty()) return number;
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

/// Only one row of a combination would count, and it could be the one that hides a regression.
inline void refuse_contradictions(const Evaluation& results) {
  std::map<std::tuple<std::string_view, std::string_view, bool>, std::size_t> first_rows;
  for (std::size_t row = 0; row < results.size(); ++row) {
    const Record& record = results[row];
    const std::size_t first =
        first_rows.try_emplace({record.case_name, record.exporter, record.dynamic}, row).first->second;
    if (results[first].outcome == record.outcome) continue;
    throw Error({.code = "bad_results",
                 .place = concat("row ", row + 1),
                 .cause = concat(printable(record.case_name), " is there twice for ", printable(record.exporter), ", ",
                                 eval::mode_name(record.dynamic), ": as ", to_string(results[first].outcome),
                                 " in row ", first + 1, ", and here as ", to_string(record.outcome)),
                 .remedy = "delete the row that is out of date"});
  }
}

}  // namespace onnxprobe::detail::render

namespace onnxprobe::eval {

ONNXPROBE_DETAIL_DEFINE Evaluation parse_evaluation(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);  // spreadsheets add a byte order mark
  if (text.substr(0, 4).find('\0') != std::string_view::npos || text.starts_with("PK\3\4")) {
    detail::fail("bad_results", "it is text in UTF-16, a workbook or another binary file", "save it as CSV in UTF-8");
  }
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  const detail::render::Json json = first != std::string_view::npos && text[first] == '{'
                                        ? detail::render::parse_json(text)
                                        : detail::render::csv_as_json(text);
  if (!json.contains("results") || !json["results"].is_array()) {
    detail::fail("bad_results", "the JSON is not that of an evaluation: it has no list of 'results'");
  }
  Evaluation results;
  for (const detail::render::Json& row : json["results"]) {
    const std::string place = detail::concat("row ", results.size() + 1);
    results.records.push_back(detail::at_place({}, place, [&] { return detail::render::parse_record(row); }));
  }
  detail::render::refuse_contradictions(results);
  if (!json.contains("exporters")) return results;
  for (const detail::render::Json& row : json["exporters"]) {
    results.exporters.push_back({detail::render::field_text(row, "name"), detail::render::field_flag(row, "available"),
                                 detail::render::field_text(row, "detail")});
  }
  return results;
}

ONNXPROBE_DETAIL_DEFINE Evaluation load_evaluation(const std::filesystem::path& file) {
  return detail::at_place(detail::utf8_of(file), {},
                          [&] { return parse_evaluation(detail::store::map_file(file).bytes); });
}

}  // namespace onnxprobe::eval
