#pragma once

// ONNX's protobuf classes. Their headers need two macros, which ONNX's CMake targets define but a plain command omits.

#ifndef ONNX_ML
#define ONNX_ML 1
#endif
#ifndef ONNX_NAMESPACE
#define ONNX_NAMESPACE onnx
#endif

#include <onnx/onnx_pb.h>
