// Says: TensorAdapter with a `from`

#include <onnxprobe/compare.hpp>

struct Unknown {};

Unknown restored(const onnxprobe::Value& value) { return value.as<Unknown>(); }
