#pragma once

// Compares trees of tensors by tolerance or quantile. Needs Eigen alone, and links nothing.

#include <onnxprobe/compare/compare.hpp>
#include <onnxprobe/core.hpp>
