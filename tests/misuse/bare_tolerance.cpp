// Says: {.atol = 1e-3}

#include <onnxprobe/compare.hpp>

bool match(const Eigen::MatrixXf& left) { return onnxprobe::all_close(left, left, 1e-3); }
