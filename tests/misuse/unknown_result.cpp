// Says: TensorAdapter with a `from`

#include <onnxprobe/compare.hpp>

class Unknown {
  int hidden_;
};

Unknown restored(const onnxprobe::Value& value) { return value.as<Unknown>(); }
