#pragma once

// One model on two engines, or on one that it kills. Every tensor has its counterpart by name, so nothing is matched.

#include <onnxprobe/locate/calls.hpp>
#include <onnxprobe/locate/report.hpp>

namespace onnxprobe::detail::locate {

/// Fills in the fault of a call that does not match. Findings and warnings go to the outcome's verdict.
void inquire_by_node(const Runtime& engine, const LocateOptions& options, Runner& candidate, Outcome& outcome,
                     LocateReport& report);

}  // namespace onnxprobe::detail::locate

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/locate/engines_impl.hpp>
#endif
