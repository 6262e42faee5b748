#pragma once

// What the search for inputs takes and finds.

#include <functional>
#include <onnxprobe/inputs/choices.hpp>
#include <onnxprobe/inputs/plan.hpp>
#include <onnxprobe/runtime/runtime.hpp>
#include <onnxprobe/runtime/time_limit.hpp>
#include <onnxprobe/trace/executor.hpp>
#include <vector>

namespace onnxprobe::detail::inputs {

/// A call that ran.
struct SampleCall {
  std::string name;
  Value feeds;
  Value outputs;
};

/// Axes that have one size in every call, and what became of each size that was tried.
struct AxisTrial {
  struct Refusal {
    std::int64_t size;
    ErrorInfo error;
    Value feeds;
  };

  std::vector<Axis> axes;
  std::vector<std::int64_t> valid = {};
  std::vector<Refusal> refused = {};
  std::vector<std::int64_t> too_slow = {};
  /// By an operator or by the engine's kernel for it, which is no fault of the model.
  std::vector<std::int64_t> ruled_out = {};
  /// The user has chosen its sizes.
  bool is_given = false;
};

struct Samples {
  std::vector<SampleCall> calls = {};
  std::vector<AxisTrial> axes = {};
  GeneratedInputs generated = {};
};

/// The model of a plan, loaded.
struct LoadedModel {
  const Session& session;
  runtime::Seconds load_time;
  /// Is called only if sizes within the model must be seen.
  std::function<const trace::Executor&()> executor;
};

}  // namespace onnxprobe::detail::inputs
