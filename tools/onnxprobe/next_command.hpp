#pragma once

// The `repair` command that follows from the one which is running.

#include <algorithm>
#include <onnxprobe/verify.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "command.hpp"

namespace onnxprobe::cli {

template <class Report>
bool has_mendable_finding(const Report& report) {
  return std::ranges::any_of(report.findings, [](const Finding& finding) {
    constexpr std::array codes{"float16-overflow", "optimizer", "static-output-dim", "wrong-output-dim"};
    return std::ranges::count(codes, finding.code) > 0;
  });
}

/// The same models and flags, but for those that write a report. `recordings` are named with --inputs instead.
inline std::string repair_line(const std::vector<std::string>& recordings = {}) {
  constexpr std::array with_value{"--dot", "--html", "--keep", "--max-opset", "--repro", "--text"};
  std::vector<std::string> words{"onnxprobe", "repair", "-o", "repaired.onnx"};
  const std::vector<std::string>& typed = typed_words();
  for (std::size_t i = 1; i < typed.size(); ++i) {
    const std::string flag = typed[i].substr(0, typed[i].find('='));
    if (std::ranges::count(with_value, flag) > 0) {
      i += flag == typed[i] ? 1U : 0U;
    } else if (flag != "--json" && flag != "--force" && std::ranges::count(recordings, typed[i]) == 0) {
      words.push_back(typed[i]);
    }
  }
  for (const std::string& recording : recordings) words.insert(words.end(), {"--inputs", recording});
  return "to mend it: " + command_line(words) + '\n';
}

}  // namespace onnxprobe::cli
