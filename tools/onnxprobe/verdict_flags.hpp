#pragma once

// What decides the verdict of the commands that give findings and warnings.

#include <array>
#include <iostream>
#include <onnxprobe/render.hpp>

#include "ci_flags.hpp"
#include "command.hpp"
#include "next_command.hpp"
#include "strays.hpp"

namespace onnxprobe::cli {

inline Argument strict_flag(bool& strict) { return {"--strict", &strict, "Exit with status 1 on a warning too"}; }

struct VerdictFlags {
  /// `arguments`, followed by these flags.
  std::vector<Argument> after(std::vector<Argument> arguments) {
    arguments.insert(arguments.end(), {strict_flag(strict), json_flag(json), text_flag(text), html_flag(html),
                                       ci.junit_flag(), ci.markdown_flag()});
    return arguments;
  }

  bool strict = false;
  bool json = false;
  std::optional<std::string> text;
  std::optional<std::string> html;
  CiFlags ci;
};

inline Argument auto_flag(bool& automatic) {
  return {"--auto", &automatic,
          "Judge by the rounding floor each output that is given no tolerance, as is the default if none is"};
}

/// Prints a report as text or as JSON, and writes the files of text that are named. `sources` are the paths of its
/// calls, and `next` is a line that ends the report, or comes just before its last. @return The exit status.
template <class Report>
int conclude(Report& report, const VerdictFlags& flags, const std::vector<std::string>& sources,
             const std::string& preamble = {}, const std::string& next = {}) {
  report.strict = flags.strict;
  // Standard error has named stray files already, so the text repeats that only where it decides the verdict.
  if (flags.strict) report = with_stray_files(std::move(report), sources);
  show_progress({});
  const auto text = [&](bool color) {
    std::string lines = to_string(report, {.color = color});
    const bool ends_with_headline = !std::is_same_v<Report, LocateReport>;
    if (!next.empty())
      lines.insert(ends_with_headline ? lines.rfind('\n', lines.size() - 2) : lines.size(), '\n' + next);
    return lines;
  };
  std::cout << (flags.json ? to_json(flags.strict ? report : with_stray_files(report, sources)) + '\n'
                           : text(use_color()));
  if (flags.text) ReportFile(*flags.text).write(preamble + text(false));
  flags.ci.write(report);
  constexpr std::array statuses{exit_fine, exit_different, exit_inconclusive};
  return statuses[static_cast<std::size_t>(report.verdict())];
}

}  // namespace onnxprobe::cli
