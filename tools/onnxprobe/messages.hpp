#pragma once

// The tool's own errors and wording.

#include <cstddef>
#include <onnxprobe/core/error.hpp>
#include <onnxprobe/core/text.hpp>
#include <string>
#include <string_view>
#include <utility>

namespace onnxprobe::cli {

[[noreturn]] inline void refuse_argument(std::string cause, std::string remedy = {}) {
  throw Error({.code = "bad_argument", .cause = std::move(cause), .remedy = std::move(remedy)});
}

/// What the user typed, in quotes and fit for a terminal.
inline std::string as_typed(std::string_view text) { return std::string("'").append(printable(text)).append("'"); }

inline std::string counted(std::size_t count, const char* singular, const char* plural) {
  return std::to_string(count).append(" ").append(count == 1 ? singular : plural);
}

/// Calls `work`. An Error that it throws gets `text` for the `part` that it lacks, such as `&ErrorInfo::file`.
template <class Work>
auto naming(std::string ErrorInfo::* part, const std::string& text, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    ErrorInfo info = error.info();
    if ((info.*part).empty()) info.*part = text;
    throw Error(std::move(info));
  }
}

}  // namespace onnxprobe::cli
