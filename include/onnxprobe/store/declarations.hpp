#pragma once

// All of store.hpp but the definitions of ONNX's classes, which are slow to compile.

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
