#pragma once

// How the tool says that it could not do its job.

#include <onnxprobe/core/error.hpp>
#include <string>

namespace onnxprobe::cli {

/// The error's text for a terminal, with the control characters of names and paths spelled out.
std::string failure_text(const ErrorInfo& error);

/// One JSON object whose `error` holds the error's parts. It keeps the fields of `result`, if that is a JSON object.
std::string failure_json(const ErrorInfo& error, const std::string& result);

}  // namespace onnxprobe::cli
