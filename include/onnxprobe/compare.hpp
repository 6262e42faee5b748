#pragma once

// Compares trees of tensors by tolerance or quantile. Needs Eigen alone, and links nothing.

#include <onnxprobe/core/enter.hpp>

#include <onnxprobe/compare/compare.hpp>
#include <onnxprobe/core.hpp>

#include <onnxprobe/core/leave.hpp>
