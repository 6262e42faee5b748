#pragma once

// What a search has found, in one clause.

#include <onnxprobe/judge/trial.hpp>
#include <onnxprobe/search/report.hpp>
#include <string>

namespace onnxprobe::detail::search {

inline std::string node_text(const LocatedNode& node) {
  const std::string made = node.outputs.empty() ? "" : concat(" -> ", printable(node.outputs[0], 60));
  return concat(printable(node.op, 40), node.name.empty() ? "" : concat(" '", printable(node.name, 60), '\''), made,
                join(std::vector(node.scope.rbegin(), node.scope.rend()), "",
                     [](const std::string& outer) { return " in " + outer; }));
}

inline std::string error_text(double error) { return error >= 1 ? "unrelated" : number_text(error, 2); }

/// Without a proof, the culprit is only the likeliest node of a stretch.
inline std::string place_of_fault(const LocatedFault& fault) {
  if (fault.proven) return concat("jumps at ", node_text(fault.culprit), " (proven)");
  if (fault.first_wrong_name.empty()) return "probably begins at " + node_text(fault.culprit);
  return concat("begins between ", fault.last_right_name.empty() ? "the start" : quoted_name(fault.last_right_name),
                " and ", quoted_name(fault.first_wrong_name), ", probably at ", node_text(fault.culprit));
}

/// For models between which no difference was found.
inline std::string agreement_text(const LocateReport& report) {
  const std::string calls = counted(report.calls.size(), "call");
  if (graph::has_code(report.findings, "provider-fallback")) return "the CPU ran all of " + calls;
  if (graph::first_undecided(report.warnings) != nullptr) return concat("a fault could hide in ", calls);
  const bool are_both_wrong = graph::has_code(report.findings, "reference-differs");
  return concat("the outputs agree in ", calls, judge::coarse_rounding_text(report.outputs),
                are_both_wrong ? ", but not with those that were recorded" : "");
}

inline std::string verdict_text(const LocateReport& report) {
  const std::string culprit = report.culprit ? node_text(*report.culprit) : "";
  switch (report.fault) {
    case Fault::none:
      return agreement_text(report) + graph::remarks_count_text(report);
    case Fault::jump:
      return report.faults.empty()
                 ? "the error jumps at " + culprit
                 : concat("the error ", place_of_fault(report.faults[0]),
                          report.faults.size() > 1 ? concat("; ", report.faults.size(), " faults in all") : "");
    case Fault::drift:
      if (graph::has_code(report.findings, "tie")) return "a choice flips within rounding, probably at " + culprit;
      if (graph::has_code(report.findings, "saturation"))
        return "a quantiser's range does not suit its values, probably at " + culprit;
      return "the error drifts up over many nodes; no single fault was found";
    case Fault::failure:
      return concat("the model fails to run, ", report.proven ? "" : "probably ", "because of ", culprit);
    case Fault::fusion:
      return "the runtime goes wrong when it fuses the nodes up to " + culprit;
    default:
      return "the outputs differ, but no node of the candidate is to blame";
  }
}

}  // namespace onnxprobe::detail::search
