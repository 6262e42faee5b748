#include <map>
#include <onnxprobe/core.hpp>

struct Step {
  const int token;
};

void restore(const onnxprobe::Value& value) {
  // Says: does not own its data
  (void)value.as<std::span<const float>>();
  // Says: does not own its data
  (void)value.as<std::vector<Eigen::Map<Eigen::MatrixXf>>>();
  // Says: does not own its data or its keys
  (void)value.as<std::map<std::string_view, int>>();
  // Says: fields that are not const
  (void)value.as<std::optional<Step>>();
}
