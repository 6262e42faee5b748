#pragma once

// Running models: auditing one, checking it against recorded calls, locating its faults and repairing it. An engine,
// such as the one in <onnxprobe/adapters/onnxruntime.hpp>, is included on its own. With onnxprobe::compiled, a file
// that makes or reads an `onnx::ModelProto` also includes <onnxprobe/engine.hpp> or <onnxprobe/graph.hpp>.

#include <onnxprobe/core/enter.hpp>

#include <onnxprobe/audit/audit.hpp>
#include <onnxprobe/check/check.hpp>
#include <onnxprobe/check/conformance.hpp>
#include <onnxprobe/check/text.hpp>
#include <onnxprobe/compare.hpp>
#include <onnxprobe/decode/decode.hpp>
#include <onnxprobe/graph/declarations.hpp>
#include <onnxprobe/graph/mapping/shape_names.hpp>
#include <onnxprobe/locate/locate.hpp>
#include <onnxprobe/locate/taps.hpp>
#include <onnxprobe/precision/precision.hpp>
#include <onnxprobe/repair/repair.hpp>
#include <onnxprobe/runtime/authoring.hpp>
#include <onnxprobe/runtime/dump.hpp>
#include <onnxprobe/runtime/runtime.hpp>
#include <onnxprobe/runtime/serve.hpp>
#include <onnxprobe/runtime/worker.hpp>

#include <onnxprobe/core/leave.hpp>
