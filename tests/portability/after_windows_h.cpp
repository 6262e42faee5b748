// Every documented header compiles after all of <windows.h>, and leaves its macros as they were.

#include <windows.h>

// The first header of libstdc++ removes the two macros below.
#include <cstddef>

// MinGW leaves these out for C++. Microsoft's <windows.h> does not.
#define min(a, b) (((a) < (b)) ? (a) : (b))
#define max(a, b) (((a) > (b)) ? (a) : (b))

#include <onnxprobe/adapters/dlpack.hpp>
#include <onnxprobe/adapters/onnxruntime.hpp>
#include <onnxprobe/engine.hpp>
#include <onnxprobe/eval.hpp>
#include <onnxprobe/formats.hpp>
#include <onnxprobe/onnxprobe.hpp>
#include <onnxprobe/render.hpp>
#include <onnxprobe/testing.hpp>
#include <onnxprobe/verify.hpp>

static_assert(min(1, 2) == 1 && max(1, 2) == 2);

bool match(const Eigen::MatrixXf& matrix) { return onnxprobe::compare(matrix, onnxprobe::load(L"x.onnx")).match(); }
