#pragma once

// Finds sizes at which a model runs, by trying them.

#include <onnxprobe/inputs/samples.hpp>

namespace onnxprobe::detail::inputs {

/// @throws Error as `generate_inputs` does.
Samples find_samples(const LoadedModel& model, const Plan& plan, const GenerateOptions& options);

}  // namespace onnxprobe::detail::inputs

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/inputs/search_impl.hpp>
#endif
