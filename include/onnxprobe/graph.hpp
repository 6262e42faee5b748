#pragma once

// Models as graphs: their inputs, the order of their functions, lint and drawings. Runs nothing.

#include <onnxprobe/core/enter.hpp>

#include <onnxprobe/graph/declarations.hpp>
#include <onnxprobe/store.hpp>

#include <onnxprobe/core/leave.hpp>
