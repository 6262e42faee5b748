#pragma once

// Finds the nodes at which a model goes wrong. Values propose which tensors correspond, so that names, the order of
// nodes and fusion do not matter. Experiments decide.

#include <filesystem>
#include <onnxprobe/locate/text.hpp>
#include <onnxprobe/search/locate_options.hpp>
#include <onnxprobe/search/report.hpp>
#include <onnxprobe/store/recording.hpp>
#include <vector>

namespace onnxprobe {

/// Runs both models on the inputs of `calls`, and if their outputs differ, names the candidate's node that is to blame.
///
/// The two may be one file, since the reference runs unoptimised. If the calls have outputs, the reference is held to
/// them.
/// @throws Error if a model cannot be read, the reference does not run, or the two have no tensor in common; never for
/// a difference, nor for a node of the candidate that fails.
[[nodiscard]] LocateReport locate(const Runtime& runtime, const std::filesystem::path& reference,
                                  const std::filesystem::path& candidate, const std::vector<Recording>& calls,
                                  const LocateOptions& given = {});

/// The same, for calls that are loaded one at a time.
[[nodiscard]] LocateReport locate(const Runtime& runtime, const std::filesystem::path& reference,
                                  const std::filesystem::path& candidate, const LazyRecordings& calls,
                                  const LocateOptions& given = {});

/// The same against what PyTorch's submodules returned during `call`: a dict from their names to their outputs, in the
/// order of completion, as the Python recorder writes it.
///
/// If the call has no recorded outputs, each output is held to the nearest activation of its shape.
[[nodiscard]] LocateReport locate_by_activations(const Runtime& runtime, const Value& activations,
                                                 const std::filesystem::path& candidate, const Recording& call,
                                                 const LocateOptions& given = {});

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/locate/locate_impl.hpp>
#endif
