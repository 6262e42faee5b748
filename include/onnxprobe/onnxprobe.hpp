#pragma once

// Storing, inferring, comparing and drawing. Needs Eigen, onnx and protobuf.

#include <onnxprobe/core/enter.hpp>

#include <onnxprobe/compare.hpp>
#include <onnxprobe/core.hpp>
#include <onnxprobe/graph.hpp>
#include <onnxprobe/shapes.hpp>
#include <onnxprobe/store.hpp>

#include <onnxprobe/core/leave.hpp>
