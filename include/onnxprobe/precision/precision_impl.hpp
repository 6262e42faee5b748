#pragma once

#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/costs/study.hpp>
#include <onnxprobe/precision/precision.hpp>

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE PrecisionReport precision(const Runtime& runtime, const std::filesystem::path& reference,
                                                  const std::filesystem::path& candidate,
                                                  const std::vector<Recording>& calls,
                                                  const PrecisionOptions& options) {
  return precision(runtime, reference, candidate, detail::store::recordings_in(calls), options);
}

ONNXPROBE_DETAIL_DEFINE PrecisionReport precision(const Runtime& runtime, const std::filesystem::path& reference,
                                                  const std::filesystem::path& candidate, const LazyRecordings& calls,
                                                  const PrecisionOptions& options) {
  if (calls.size() == 0) detail::fail("bad_argument", "there are no calls to run");
  validate_tolerance(options.tolerance);
  detail::judge::refuse_sets(options.compare);
  return detail::costs::Study(runtime, reference, candidate, options).run(calls);
}

}  // namespace onnxprobe
