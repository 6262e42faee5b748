#pragma once

#include <string>
#include <vector>

namespace onnxprobe {

/// What a model is called, and the names of its parameters in their order.
struct Signature {
  std::string class_name = {};
  std::vector<std::string> parameters = {};

  friend bool operator==(const Signature&, const Signature&) = default;
};

}  // namespace onnxprobe
