#pragma once

// Decides which experiments to run on one call, and what their results amount to.

#include <map>
#include <onnxprobe/locate/calls.hpp>
#include <onnxprobe/locate/reference.hpp>
#include <onnxprobe/locate/report.hpp>
#include <string>

namespace onnxprobe::detail::locate {

inline std::function<void(Id)> progress_in(const LocateOptions& options, const char* task, std::size_t total) {
  return [&options, task, total](Id done) {
    if (options.on_progress) options.on_progress(concat(task, ": ", 100 * done / total, '%'));
  };
}

struct Question {
  const Runtime& runtime;
  const LocateOptions& options;
  Runner& candidate;
  Outcome& outcome;
  Reference& reference;
  /// For each output of the candidate that has one, the name of the reference's value for it.
  std::map<std::string, std::string> counterparts;
};

/// Fills in the fault and all that goes with it. Findings and warnings go to the outcome's verdict.
void inquire(const Question& question, LocateReport& report);

}  // namespace onnxprobe::detail::locate

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/locate/inquiry_impl.hpp>
#endif
