#pragma once

// What a command has to say beside its comparisons.

#include <algorithm>
#include <functional>
#include <onnxprobe/graph/finding.hpp>
#include <onnxprobe/graph/verdict.hpp>
#include <utility>
#include <vector>

namespace onnxprobe::detail::judge {

/// Tells a command's caller how many of its calls have been judged, and how many of those differ.
inline void tell_interim(const std::function<void(Verdict, const std::string&)>& listener, std::size_t differing,
                         std::size_t done, std::size_t all) {
  if (!listener) return;
  const std::string calls = done == all ? counted(all, "call") : concat("the first ", done, " of ", all, " calls");
  if (differing > 0) return listener(Verdict::different, concat(differing, " of ", calls));
  listener(Verdict::inconclusive, "no difference in " + calls);
}

/// Findings and warnings, each code once.
struct Remarks {
  std::vector<Finding> findings = {};
  std::vector<Finding> warnings = {};

  void add_finding(Finding finding) {
    std::erase_if(warnings, [&](const Finding& warning) { return warning.code == finding.code; });
    if (!graph::has_code(findings, finding.code)) findings.push_back(std::move(finding));
  }

  void add_warning(Finding warning) {
    const auto earlier = std::ranges::find(warnings, warning.code, &Finding::code);
    if (earlier != warnings.end() && warning.undecided && !earlier->undecided) {
      *earlier = std::move(warning);
    } else if (earlier == warnings.end() && !graph::has_code(findings, warning.code)) {
      warnings.push_back(std::move(warning));
    }
  }

  /// A finding if it `does_harm`, and else a warning.
  void add(Finding remark, bool does_harm) {
    if (does_harm) return add_finding(std::move(remark));
    add_warning(std::move(remark));
  }

  void add_undecided(Finding warning) {
    warning.undecided = true;
    add_warning(std::move(warning));
  }

  void add(const Remarks& others) {
    for (const Finding& finding : others.findings) add_finding(finding);
    for (const Finding& warning : others.warnings) add_warning(warning);
  }
};

}  // namespace onnxprobe::detail::judge
