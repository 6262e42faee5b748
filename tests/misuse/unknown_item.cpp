// Says: specialise TensorAdapter or use ONNXPROBE_STRUCT

#include <onnxprobe/core.hpp>

class Unknown {
  int hidden_;
};

onnxprobe::Entry item(const Unknown& value) { return onnxprobe::kw("x", value); }
