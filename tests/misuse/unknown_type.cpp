// Says: specialise TensorAdapter, or use ONNXPROBE_STRUCT

#include <onnxprobe/compare.hpp>

class Unknown {
  int hidden_;
};

bool match(const Unknown& left) { return onnxprobe::compare(left, 1).match(); }
