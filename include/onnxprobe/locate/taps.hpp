#pragma once

// Finds where a model that was written by hand goes wrong, from tensors that it has tapped. It needs no map of names.

#include <filesystem>
#include <onnxprobe/locate/text.hpp>
#include <onnxprobe/search/locate_options.hpp>
#include <onnxprobe/search/report.hpp>
#include <onnxprobe/store/recording.hpp>
#include <onnxprobe/store/taps.hpp>

namespace onnxprobe {

/// Runs the reference model on the inputs of `call`, and holds each tap to the tensor that has its values, by that
/// tensor's rounding floor. It names the first wrong tap, and the slip that reproduces it, if it is a usual one.
///
/// Of the options, the tolerances apply to the taps, by their names, and `reproducer` is refused.
/// @throws Error if there are no taps, or the reference does not run; never for a difference.
[[nodiscard]] LocateReport locate(const Runtime& runtime, const std::filesystem::path& reference, const Taps& taps,
                                  const Recording& call, const LocateOptions& given = {});

/// The same against PyTorch's operators, which needs no engine. `recording` is callN.steps.onnx, or the activations
/// file beside it. The floors are estimated, and no slip is tried.
[[nodiscard]] LocateReport locate(const std::filesystem::path& recording, const Taps& taps,
                                  const LocateOptions& given = {});

/// For tests. @throws Error, with the code "mismatch" and the report's text, unless `locate` finds a match.
void assert_taps_match(const Runtime& runtime, const std::filesystem::path& reference, const Taps& taps,
                       const Recording& call, const LocateOptions& given = {});

/// The same against PyTorch's operators.
void assert_taps_match(const std::filesystem::path& recording, const Taps& taps, const LocateOptions& given = {});

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/locate/taps_impl.hpp>
#endif
