// Says: members besides its elements: use ONNXPROBE_STRUCT

#include <onnxprobe/compare.hpp>

struct Image {
  std::vector<float> data;
  int w, h, c;

  [[nodiscard]] const float* begin() const;
  [[nodiscard]] const float* end() const;
};

bool match(const Image& left, const Image& right) { return onnxprobe::all_close(left, right); }
