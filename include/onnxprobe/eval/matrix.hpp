#pragma once

// An evaluation as a matrix of cases by exporter, and as text.

#include <algorithm>
#include <onnxprobe/compare/report.hpp>
#include <onnxprobe/core/color.hpp>
#include <onnxprobe/eval/results.hpp>
#include <ostream>
#include <string>
#include <vector>

namespace onnxprobe::detail::eval {

using Table = std::vector<std::vector<std::string>>;

inline constexpr std::string_view wrong_mark = "WRONG";

inline std::string mark(const Record& record) {
  if (record.outcome == Outcome::wrong) return std::string(wrong_mark);
  if (record.outcome == Outcome::no_kernel) return "no kernel";
  return record.success() ? "ok" : record.error_step;
}

template <class Field>
std::vector<Field> distinct(const Evaluation& results, Field Record::* field) {
  std::vector<Field> seen;
  for (const Record& record : results) {
    if (std::find(seen.begin(), seen.end(), record.*field) == seen.end()) seen.push_back(record.*field);
  }
  return seen;
}

/// The static text and the dynamic one, or only one if `collapse` and they agree.
inline std::string both_modes(const std::vector<std::string>& texts, bool collapse) {
  return collapse && texts.front() == texts.back() ? texts.front() : join(texts, " / ");
}

/// A heading, a row for each case, then the totals.
inline Table matrix(const Evaluation& results) {
  const std::vector<std::string> cases = distinct(results, &Record::case_name);
  std::vector<bool> modes = distinct(results, &Record::dynamic);
  if (modes.size() == 2) modes = {false, true};
  Table table{{"case"}};
  for (const std::string& name : cases) table.push_back({name});
  table.push_back({concat("passed of ", cases.size())});
  for (const std::string& exporter : distinct(results, &Record::exporter)) {
    table.front().push_back(exporter);
    std::vector<int> passed(modes.size());
    for (std::size_t row = 0; row < cases.size(); ++row) {
      std::vector<std::string> marks;
      for (const bool dynamic : modes) {
        const Record* record = results.find(cases[row], exporter, dynamic);
        passed[marks.size()] += record != nullptr && record->success() ? 1 : 0;
        marks.push_back(record != nullptr ? mark(*record) : "-");
      }
      table[row + 1].push_back(both_modes(marks, true));
    }
    table.back().push_back(join(passed, " / "));
  }
  return table;
}

inline std::string legend(const Evaluation& results) {
  const std::vector<bool> modes = distinct(results, &Record::dynamic);
  return concat(modes.size() == 2 ? "Cells read static / dynamic where the two differ"
                                  : concat("All exports are ", mode_name(modes.front())),
                ". A failure shows its step; ", wrong_mark, " runs and gives wrong results.");
}

inline std::string aligned(const Table& table, bool color) {
  std::vector<std::size_t> widths(table.front().size());
  for (const auto& row : table) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], printable(row[i]).size());
  }
  std::string text;
  for (const auto& row : table) {
    const bool is_margin = &row == &table.front() || &row == &table.back();
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string cell = printable(row[i]);
      const Color failure = cell.find(wrong_mark) == std::string::npos ? Color::yellow : Color::red;
      const Color tint = is_margin ? Color::bold : cell == "ok" ? Color::green : failure;
      append(text, painted(cell, tint, color && (is_margin || i > 0)),
             i + 1 < row.size() ? std::string(widths[i] + 2 - cell.size(), ' ') : "\n");
    }
  }
  return text;
}

}  // namespace onnxprobe::detail::eval

namespace onnxprobe::eval {

/// A line for each case, with the feature that it stresses.
inline std::string to_string(const std::vector<Case>& cases) {
  detail::eval::Table table{{"case", "feature"}};
  for (const Case& a_case : cases) table.push_back({a_case.name, a_case.feature});
  return detail::eval::aligned(table, false);
}

/// One line, such as "SignatureInt1, export-strict, dynamic: diff.1: ...".
inline std::string to_string(const Record& record) {
  const std::string verdict = record.success() ? "ok" : detail::concat(record.error_step, ": ", record.error);
  return printable(detail::concat(record.case_name, ", ", record.exporter, ", ",
                                  detail::eval::mode_name(record.dynamic), ": ", verdict),
                   400);
}

/// The matrix, every silent failure, up to `max_leaves` other failures, and the exporters' versions.
inline std::string to_string(const Evaluation& results, const TextOptions& options = {}) {
  using detail::append;
  std::string text;
  if (results.size() != 0) {
    append(text, detail::eval::aligned(detail::eval::matrix(results), options.color), '\n',
           detail::eval::legend(results), '\n');
  }
  for (const auto& [outcome, title] :
       {std::pair{Outcome::wrong, "Silent failures"}, std::pair{Outcome::failed, "Failures"},
        std::pair{Outcome::no_kernel, "Kernels that the runtime lacks"}}) {
    const std::size_t limit = outcome == Outcome::wrong ? results.size() : options.max_leaves;
    std::size_t count = 0;
    for (const Record& record : results) {
      if (record.outcome != outcome) continue;
      if (count == 0) append(text, '\n', detail::painted(title, detail::Color::bold, options.color), '\n');
      if (++count <= limit) append(text, "  ", to_string(record), '\n');
    }
    if (count > limit) append(text, "  and ", count - limit, " more, which JSON and CSV give in full\n");
  }
  if (!text.empty()) text.push_back('\n');
  if (results.engine && results.engine != RuntimeInfo()) append(text, "engine: ", to_string(*results.engine), '\n');
  for (const ExporterStatus& status : results.exporters) {
    if (status.detail.empty()) continue;
    append(text, printable(status.name), status.available ? ": " : " is unavailable: ", printable(status.detail, 1000),
           '\n');
  }
  return text;
}

inline std::ostream& operator<<(std::ostream& out, const Record& record) { return out << to_string(record); }
inline std::ostream& operator<<(std::ostream& out, const Evaluation& results) { return out << to_string(results); }

}  // namespace onnxprobe::eval
