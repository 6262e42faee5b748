#pragma once

// The reports for test runners and pull requests.

#include <onnxprobe/render.hpp>

#include "command.hpp"

namespace onnxprobe::cli {

struct CiFlags {
  Argument junit_flag() {
    Argument flag = text_file_flag("--junit", junit, "Write the report as JUnit XML, for a test runner");
    // For both files. A run that fails or is killed must not leave an earlier pass for CI to show.
    flag.before_run = [this] {
      write(ErrorInfo{.code = "unexpected", .cause = "the command did not finish; its log says why"});
    };
    return flag;
  }

  Argument markdown_flag() {
    return text_file_flag("--markdown", markdown, "Write the report as Markdown, for a pull request");
  }

  template <class Report>
  void write(const Report& report) const {
    if (junit) ReportFile(*junit).write(to_junit(report));
    if (markdown) ReportFile(*markdown).write(to_markdown(report));
  }

  std::optional<std::string> junit;
  std::optional<std::string> markdown;
};

}  // namespace onnxprobe::cli
