#pragma once

#include <onnxprobe/core/path.hpp>
#include <string>
#include <vector>

namespace onnxprobe {

/// What the Python recorder notes of a call beside its values: the parameters of `forward`, and the named tuples.
struct PythonSignature {
  struct NamedTuple {
    /// It starts with the position of a positional argument, or the name of a named one.
    Path path = {};
    std::string name = {};
    std::vector<std::string> fields = {};
  };

  /// In their order. "*args" and "**kwargs" keep their stars. Empty if they are not known.
  std::vector<std::string> parameters = {};
  std::vector<NamedTuple> named_tuples = {};
};

}  // namespace onnxprobe
