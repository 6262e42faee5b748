// Says: onnxprobe::view(pointer, shape)

#include <onnxprobe/compare.hpp>

void check(const float* left, const float* right) { onnxprobe::assert_all_close(left, right); }
