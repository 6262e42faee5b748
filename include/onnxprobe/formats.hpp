#pragma once

// Reads and writes .npy, .npz, .safetensors and .pb files, and finds recordings. Needs nlohmann-json and libzip.

#include <onnxprobe/core/enter.hpp>

#include <onnxprobe/formats/any.hpp>
#include <onnxprobe/formats/pair.hpp>
#include <onnxprobe/formats/recordings.hpp>
#include <onnxprobe/formats/taps.hpp>
#include <onnxprobe/store.hpp>

#include <onnxprobe/core/leave.hpp>
