#pragma once

// Holds the user's overrides to the model.

#include <cmath>
#include <onnxprobe/core.hpp>
#include <onnxprobe/core/floats.hpp>
#include <onnxprobe/inputs/choices.hpp>
#include <onnxprobe/inputs/plan.hpp>

namespace onnxprobe::detail::inputs {

inline const Input& input_named(const Plan& plan, const std::string& name) {
  const auto found = std::ranges::find(plan.inputs, name, [](const Input& input) { return input.info.name; });
  if (found != plan.inputs.end()) return *found;
  fail("bad_argument", concat("the model has no input ", quoted_name(name)),
       "choose among " + printable(join(plan.inputs, ", ", [](const Input& input) { return input.info.name; }), 400));
}

inline void check_range(const Input& input, std::pair<double, double> range) {
  const auto [low, high] = range;
  const std::string what = concat("the range of ", quoted_name(input.info.name));
  if (!(low <= high) || !is_finite(high - low))
    fail("bad_argument", concat(what, " must be finite, with its low end first"));
  if (!is_floating(input.dtype()) && (low != std::floor(low) || high != std::floor(high)))
    fail("bad_argument", concat(what, " needs whole numbers, since it is ", to_string(input.dtype())));
}

/// The options with each given value in its input's dtype, and with the axes that it fixes.
inline GenerateOptions checked_overrides(const Plan& plan, GenerateOptions options) {
  for (const auto& [name, range] : options.ranges) check_range(input_named(plan, name), range);
  for (const auto& [name, sizes] : options.dims) {
    if (std::ranges::count(plan.axes, name, &Axis::name) == 0) {
      fail("bad_argument", concat("the model has no free axis ", quoted_name(name)),
           plan.axes.empty()
               ? "all its sizes are fixed"
               : "choose among " + printable(join(plan.axes, ", ", [](const Axis& axis) { return axis.name; }), 400));
    }
    if (sizes.empty() || std::ranges::min(sizes) < 0)
      fail("bad_argument", concat("the axis ", quoted_name(name), " needs sizes of 0 or more"));
  }
  for (auto& [name, value] : options.values) {
    const Input& input = input_named(plan, name);
    if (input.info.kind != ValueInfo::Kind::tensor) continue;
    const Value& leaf = is_container(value) && value.find(name) != nullptr ? value[name]
                        : value.size() == 1                                ? value.items()[0]
                                                                           : value;
    const Tensor tensor = at_place({}, name, [&] { return cast(leaf.tensor(), input.dtype()); });
    if (!graph::has_shape(input.info, tensor.shape())) {
      fail("bad_argument", concat("the input ", quoted_name(name), " is ", printable(graph::type_text(input.info)),
                                  ", but its value is ", to_string(tensor.shape())));
    }
    for (std::size_t axis = 0; axis < std::min(tensor.rank(), input.dims.size()); ++axis) {
      const Dim& dim = input.dims[axis];
      if (dim.terms.size() != 1 || std::ranges::count(plan.axes, dim.terms[0], &Axis::name) == 0) continue;
      const std::vector size{tensor.shape()[axis] - dim.constant};
      if (options.dims.try_emplace(dim.terms[0], size).first->second != size)
        fail("bad_argument", concat("the value of ", quoted_name(name), " makes ", quoted_name(dim.terms[0]), ' ',
                                    size[0], ", but it is given another size too"));
    }
    value = tensor;
  }
  return options;
}

}  // namespace onnxprobe::detail::inputs
