#pragma once

#include <algorithm>
#include <initializer_list>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/runtime/machine_failure.hpp>
#include <string>
#include <string_view>

namespace onnxprobe::detail::runtime {

ONNXPROBE_DETAIL_DEFINE ErrorInfo with_machine_code(ErrorInfo error) {
  if (!is_among(error.code, {"load_failed", "run_failed", "crash", "no_engine"})) return error;
  const std::string cause = ascii_lowercase(error.cause);
  const auto says = [&](std::initializer_list<std::string_view> phrases) {
    return std::ranges::any_of(phrases,
                               [&](std::string_view phrase) { return cause.find(phrase) != std::string::npos; });
  };
  if (says({"no space left on device", "quota exceeded", "file too large", "file size limit exceeded",
            "not enough space on the disk"})) {
    error.code = "write_failed";
    error.remedy = "make room on the disk";
  } else if (says({"bad_alloc", "bad allocation", "memoryerror", "out of memory", "insufficient memory",
                   "failed to allocate", "unable to allocate", "cannot allocate memory", "memory allocation failed",
                   "memory allocation still failed", "failed to map segment", "pthread_create failed",
                   "can't start new thread"})) {
    error.code = "out_of_memory";
    error.remedy = "free some memory, or use smaller inputs";
  }
  return error;
}

}  // namespace onnxprobe::detail::runtime
