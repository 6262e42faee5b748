#pragma once

// Stores trees of tensors as ONNX models, in files or in memory. Needs onnx and protobuf, but no runtime.

#include <onnxprobe/core/enter.hpp>

#include <onnxprobe/core.hpp>
#include <onnxprobe/store/declarations.hpp>
#include <onnxprobe/store/onnx.hpp>

#include <onnxprobe/core/leave.hpp>
