// Says: specialise onnxprobe::TensorAdapter

#include <map>
#include <onnxprobe/compare.hpp>

struct Image : std::vector<std::array<float, 3>> {
  int width;
  int height;
};

onnxprobe::Value tree(const std::map<std::string, Image>& images) { return images; }
