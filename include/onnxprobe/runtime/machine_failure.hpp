#pragma once

// A full disk or a lack of memory says nothing about a model, so it must never pass for a failure of the engine.

#include <onnxprobe/core/error.hpp>
#include <onnxprobe/core/text.hpp>

namespace onnxprobe::detail::runtime {

/// Whether the machine is at fault. Such an error must end the job, and never become a verdict or a finding.
inline bool is_machine_failure(const ErrorInfo& error) {
  return is_among(error.code, {"out_of_memory", "write_failed", "io_error"});
}

/// Engines wrap the system's errors in their own, or die of them, so only their words tell.
/// @return The error, as "write_failed" or "out_of_memory" if it blames the engine for one of those.
ErrorInfo with_machine_code(ErrorInfo error);

}  // namespace onnxprobe::detail::runtime

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/runtime/machine_failure_impl.hpp>
#endif
