#pragma once

#include <onnxprobe/core/signature.hpp>
#include <onnxprobe/shapes/symbolic.hpp>
#include <string>
#include <vector>

namespace onnxprobe {

/// What a model calls one of its inputs or outputs, and its axes.
struct TensorNames {
  Path path = {};
  std::string name = {};
  /// One for each axis. Only identifiers are used, and only for free symbols.
  std::vector<std::string> axes = {};
};

struct SymbolicShapeOptions {
  /// Tells that an argument passed by position in one call and by name in another is the same.
  Signature signature = {};
  /// What each call returned, to get the outputs' shapes too.
  std::vector<Value> outputs = {};
  /// What messages call each call; the default is "call 3".
  std::vector<std::string> call_names = {};
  std::vector<TensorNames> input_names = {};
  std::vector<TensorNames> output_names = {};
};

/// Finds the few free sizes from which the shapes of all inputs follow. It reads no elements.
///
/// Each item of `inputs` is one call: a dict, a tuple, or the pair (args, kwargs). The first is the example for an
/// exporter. A relation is claimed only when the calls over-determine it; the others become open questions.
/// @throws Error, naming the path and two calls, if kinds, lengths, keys, ranks or dtypes differ.
[[nodiscard]] SymbolicShapes guess_symbolic_shapes(const std::vector<Value>& inputs,
                                                   const SymbolicShapeOptions& options = {});

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/shapes/infer_impl.hpp>
#endif
