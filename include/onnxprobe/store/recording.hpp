#pragma once

#include <onnxprobe/core/value.hpp>
#include <string>

namespace onnxprobe {

/// One call of a model: what went in, and what came out.
struct Recording {
  std::string name = {};
  /// A dict is named arguments, a tuple or list is positional ones, and the pair (args, kwargs) is both.
  Value inputs = {};
  Value outputs = {};
};

}  // namespace onnxprobe
