// Says: specialise TensorAdapter or use ONNXPROBE_STRUCT

#include <onnxprobe/core.hpp>

struct Unknown {};

onnxprobe::Entry item(const Unknown& value) { return onnxprobe::kw("x", value); }
