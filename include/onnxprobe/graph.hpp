#pragma once

// Models as graphs: their inputs, the order of their functions, lint, the dump scope and drawings. Runs nothing.

#include <onnxprobe/core/enter.hpp>

#include <onnxprobe/graph/dot/dot.hpp>
#include <onnxprobe/graph/functions.hpp>
#include <onnxprobe/graph/inputs.hpp>
#include <onnxprobe/graph/lint/lint.hpp>
#include <onnxprobe/graph/mapping/mapping.hpp>
#include <onnxprobe/graph/mapping/text.hpp>
#include <onnxprobe/runtime/dump.hpp>
#include <onnxprobe/store.hpp>

#include <onnxprobe/core/leave.hpp>
