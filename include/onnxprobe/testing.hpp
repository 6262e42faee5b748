#pragma once

// Golden files. The one-line checks for doctest and GoogleTest are in adapters/.

#include <onnxprobe/core/enter.hpp>

#include <onnxprobe/testing/golden.hpp>

#include <onnxprobe/core/leave.hpp>
