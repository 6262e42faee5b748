#pragma once

// Trees of tensors: dtypes, views, tensors, values, calls, paths and errors. Needs Eigen alone.

#include <onnxprobe/core/enter.hpp>

#include <onnxprobe/core/adapters.hpp>
#include <onnxprobe/core/call.hpp>
#include <onnxprobe/core/cast.hpp>
#include <onnxprobe/core/dtype.hpp>
#include <onnxprobe/core/error.hpp>
#include <onnxprobe/core/path.hpp>
#include <onnxprobe/core/restore.hpp>
#include <onnxprobe/core/shape.hpp>
#include <onnxprobe/core/signature.hpp>
#include <onnxprobe/core/string_type.hpp>
#include <onnxprobe/core/summary.hpp>
#include <onnxprobe/core/tensor.hpp>
#include <onnxprobe/core/to_value.hpp>
#include <onnxprobe/core/value.hpp>
#include <onnxprobe/core/version.hpp>
#include <onnxprobe/core/view.hpp>
#include <onnxprobe/core/walk.hpp>

#include <onnxprobe/core/leave.hpp>
