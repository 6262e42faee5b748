#pragma once

// Models as graphs: their inputs, the order of their functions, lint, the dump scope and drawings. Runs nothing.

#include <onnxprobe/graph/dot.hpp>
#include <onnxprobe/graph/dump.hpp>
#include <onnxprobe/graph/feeds.hpp>
#include <onnxprobe/graph/functions.hpp>
#include <onnxprobe/graph/inputs.hpp>
#include <onnxprobe/graph/lint.hpp>
#include <onnxprobe/graph/mapping.hpp>
#include <onnxprobe/graph/mapping_text.hpp>
