#pragma once

// All of graph.hpp but the definitions of ONNX's classes, which are slow to compile.

#include <onnxprobe/graph/dot/dot.hpp>
#include <onnxprobe/graph/inputs.hpp>
#include <onnxprobe/graph/lint/lint.hpp>
#include <onnxprobe/graph/mapping/mapping.hpp>
#include <onnxprobe/graph/mapping/text.hpp>
#include <onnxprobe/graph/reorder.hpp>
#include <onnxprobe/store/declarations.hpp>
