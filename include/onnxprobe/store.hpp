#pragma once

// Stores trees of tensors as ONNX models, in files or in memory. Needs onnx and protobuf, but no runtime.

#include <onnxprobe/core/enter.hpp>

#include <onnxprobe/core.hpp>
#include <onnxprobe/store/builder.hpp>
#include <onnxprobe/store/interruption.hpp>
#include <onnxprobe/store/inventory.hpp>
#include <onnxprobe/store/load.hpp>
#include <onnxprobe/store/randomization.hpp>
#include <onnxprobe/store/recording.hpp>
#include <onnxprobe/store/report_file.hpp>
#include <onnxprobe/store/save.hpp>
#include <onnxprobe/store/structure.hpp>
#include <onnxprobe/store/taps.hpp>

#include <onnxprobe/core/leave.hpp>
