// Every documented header compiles after all of <windows.h>, and leaves its macros as they were.

#include <cstddef>

// libstdc++ asks for no min and max. Microsoft's library does not.
#undef NOMINMAX
#include <windows.h>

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
