// Says: Name every field, or use ONNXPROBE_PARTIAL_STRUCT

#include <onnxprobe/core.hpp>

struct Step {
  explicit Step(int first);

  Eigen::VectorXf logits;
  int token;
  int position;
};

ONNXPROBE_STRUCT(Step, logits, token);
