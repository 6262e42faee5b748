#pragma once

// Holds an engine to the contract in docs/engines.md.

#include <onnxprobe/graph/finding.hpp>
#include <onnxprobe/runtime/runtime.hpp>
#include <vector>

namespace onnxprobe {

/// Runs a few small models of Add, Sub, Relu and Identity on the engine.
/// @return A finding with the code "engine-contract" for each rule that it breaks; `place` names the rule.
[[nodiscard]] std::vector<Finding> check_engine(const Runtime& engine);

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/check/conformance_impl.hpp>
#endif
