#pragma once

#include <onnxprobe/check/report.hpp>
#include <onnxprobe/judge/trial.hpp>
#include <string>

namespace onnxprobe::detail::check {

inline graph::Headline headline_of(const CheckReport& report) {
  const std::string calls = counted(report.calls.size(), "call");
  const auto failures = std::ranges::count(report.calls, Verdict::different, &CallReport::verdict);
  std::string coarse;
  for (const CallReport& call : report.calls) {
    if (coarse.empty()) coarse = judge::coarse_rounding_text(call.report);
  }
  std::string text = report.match() ? calls + coarse : concat("the outputs agree in ", calls, coarse);
  if (graph::first_undecided(report.warnings) != nullptr) text = "a fault could hide in " + calls;
  if (graph::has_code(report.warnings, "unrepeated-failure"))
    text += ", since what threw when it was recorded runs here";
  if (graph::has_code(report.findings, "provider-fallback")) text = "the CPU ran all of " + calls;
  const auto far_off = std::ranges::count(report.pooled, false, &PooledOutput::match);
  if (report.match() && !report.pooled.empty()) text = concat("the gates hold over ", calls);
  if (far_off > 0) text = concat(counted(far_off, "output"), " too far off over ", calls);
  if (failures > 0) text = concat(failures, " of ", calls);
  return graph::Headline::of(report.verdict(), "MATCH", failures + far_off > 0 ? "DIFFERENT" : "FAILED",
                             text + graph::remarks_count_text(report));
}

}  // namespace onnxprobe::detail::check
