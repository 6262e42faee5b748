#pragma once

// Which dimensions of a model's inputs vary, how they are related, and what exporters need to hear. Needs Eigen alone.

#include <onnxprobe/core/enter.hpp>

#include <onnxprobe/core.hpp>
#include <onnxprobe/core/signature.hpp>
#include <onnxprobe/shapes/dynamic_shapes.hpp>
#include <onnxprobe/shapes/emit.hpp>
#include <onnxprobe/shapes/infer.hpp>
#include <onnxprobe/shapes/model_inputs.hpp>
#include <onnxprobe/shapes/symbolic.hpp>

#include <onnxprobe/core/leave.hpp>
