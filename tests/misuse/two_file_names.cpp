// Says: open each with onnxprobe::load

#include <onnxprobe/compare.hpp>

bool match() { return onnxprobe::all_close("expected.onnx", "actual.onnx"); }
