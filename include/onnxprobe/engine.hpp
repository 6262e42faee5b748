#pragma once

// Bringing an engine: the Engine concept, helpers for its author, and workers, which run it in another process.

#include <onnxprobe/core/enter.hpp>

#include <onnxprobe/runtime/authoring.hpp>
#include <onnxprobe/runtime/dump.hpp>
#include <onnxprobe/runtime/runtime.hpp>
#include <onnxprobe/runtime/serve.hpp>
#include <onnxprobe/runtime/worker.hpp>
#include <onnxprobe/store/onnx.hpp>

#include <onnxprobe/core/leave.hpp>
