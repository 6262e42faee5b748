// Says: specialise onnxprobe::TensorAdapter

#include <onnxprobe/compare.hpp>

struct Matrix : std::vector<float> {
  [[nodiscard]] std::array<int, 2> shape() const;
};

bool match(const Matrix& left, const Matrix& right) { return onnxprobe::all_close(left, right); }
