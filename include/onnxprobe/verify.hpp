#pragma once

// Running models: Runtime, and checking a model against recorded calls. An engine, such as the one in
// <onnxprobe/adapters/onnxruntime.hpp>, is included on its own.

#include <onnxprobe/compare.hpp>
#include <onnxprobe/graph.hpp>
#include <onnxprobe/verify/check.hpp>
#include <onnxprobe/verify/check_text.hpp>
#include <onnxprobe/verify/locate.hpp>
#include <onnxprobe/verify/runtime.hpp>
#include <onnxprobe/verify/shape_names.hpp>
