// Says: Name every field, or use ONNXPROBE_PARTIAL_STRUCT

#include <onnxprobe/core.hpp>

struct Base {
  int token;
  int position;
};

struct Step : Base {
  double score;
};

ONNXPROBE_STRUCT(Step, token, score);
