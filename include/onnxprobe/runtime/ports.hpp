#pragma once

// Holds an engine to what a model declares of its inputs and outputs.

#include <onnxprobe/core.hpp>
#include <onnxprobe/graph/value_info.hpp>
#include <vector>

namespace onnxprobe::detail::runtime {

/// The tensor that is fed to an input, in aligned row-major memory of its own. @throws Error if there is none.
inline Tensor fed_tensor(const Value& feeds, const std::string& name) {
  const Value* fed = feeds.find(name);
  if (fed == nullptr || fed->is_none()) fail("run_failed", concat("the input ", quoted_name(name), " is not fed"));
  if (is_container(*fed))
    fail("no_kernel", concat("this engine takes only tensors, but ", quoted_name(name), " is ", describe(*fed)));
  return fed->tensor().clone();
}

/// The inputs that have no default.
inline std::vector<ValueInfo> required_inputs(const onnx::ModelProto& model) {
  std::vector<ValueInfo> inputs = graph::declared_inputs(model.graph());
  std::erase_if(inputs, [](const ValueInfo& input) { return input.is_initializer; });
  return inputs;
}

/// For engines that take every initializer for a constant, and would ignore what is fed in its place.
inline void refuse_other_feeds(const Value& feeds, const std::vector<ValueInfo>& inputs) {
  for (std::size_t i = 0; i < feeds.size(); ++i) {
    const std::string name = feeds.key(i).str();
    if (!feeds.items()[i].is_none() && std::ranges::count(inputs, name, &ValueInfo::name) == 0)
      fail("run_failed", concat("this engine takes no input ", quoted_name(name)));
  }
}

/// For engines that lack some dtypes and ranks, and so return a scalar as a vector, or an index as a float. Whatever
/// would change a value is left as it is, for the comparison to show.
inline Tensor as_declared(Tensor output, const ValueInfo& declared) {
  if (declared.shape && declared.shape->size() < output.rank()) {
    std::vector<std::int64_t> sizes(output.shape().begin(), output.shape().end());
    while (sizes.size() > declared.shape->size() && std::ranges::count(sizes, 1) > 0)
      sizes.erase(std::ranges::find(sizes, 1));
    if (sizes.size() == declared.shape->size()) output = reshaped(output, Shape(sizes));
  }
  if (!declared.dtype || declared.dtype == output.dtype()) return output;
  if (is_floating(*declared.dtype) && is_floating(output.dtype())) return cast(output, *declared.dtype);
  try {
    const Tensor converted = cast(output, *declared.dtype);
    bool is_exact = true;
    for (std::int64_t i = 0; i < output.count(); ++i)
      is_exact &= element_as(converted.view(), i) == element_as(output.view(), i);
    return is_exact ? converted : output;
  } catch (const Error& error) {
    if (error.info().code == "out_of_memory") throw;
    return output;
  }
}

}  // namespace onnxprobe::detail::runtime
