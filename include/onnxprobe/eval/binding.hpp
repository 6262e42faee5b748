#pragma once

// How the arguments of a case feed a graph. Exporters drop None, unused tensors and the numbers that they fold, so a
// graph may take fewer inputs than there are arguments. A folded number is left to give wrong results, as it would in
// use.

#include <algorithm>
#include <map>
#include <onnxprobe/eval/case.hpp>
#include <onnxprobe/graph/value_info.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::eval {

inline bool has_free_dimension(const ValueInfo& input) {
  return !input.shape || std::ranges::any_of(*input.shape, [](const DeclaredDim& dim) { return !dim.size; });
}

/// Which argument feeds each input of a graph: the one of its name, or else the one in its position.
class Binding {
 public:
  /// `exported` holds the arguments of the export, by parameter. @throws Error if they do not fit the graph.
  Binding(const onnx::GraphProto& graph, const Value& exported) : inputs_(graph::declared_inputs(graph)) {
    std::erase_if(inputs_, [](const ValueInfo& input) { return input.is_initializer; });
    std::vector<Path> given;
    std::vector<Path> tensors;
    for (const Leaf& leaf : leaves(exported)) {
      if (!leaf.value.is_none()) given.push_back(leaf.path);
      if (leaf.value.is_tensor()) tensors.push_back(leaf.path);
    }
    const std::map<std::string, Path> by_name = paths_by_input_name(exported);
    for (const ValueInfo& input : inputs_) {
      if (by_name.contains(input.name)) sources_.push_back(by_name.at(input.name));
    }
    std::vector<Path> parameters;
    parameters.reserve(exported.size());
    for (std::size_t i = 0; i < exported.size(); ++i) parameters.push_back({{exported.key(i)}});
    for (const std::vector<Path>* in_order : {&given, &tensors, &parameters}) {
      if (sources_.size() != inputs_.size() && in_order->size() == inputs_.size()) sources_ = *in_order;
    }
    if (sources_.size() != inputs_.size()) {
      fail("bad_inputs", concat("the graph takes (", join(inputs_, ", ", [](const auto& input) { return input.name; }),
                                "), but the arguments are (", join(given, ", ", input_name), ')'));
    }
    exported_ = std::move(given);
  }

  [[nodiscard]] bool has_dynamic_input() const { return std::ranges::any_of(inputs_, has_free_dimension); }

  /// @throws Error if `arguments` have a structure that the graph cannot follow.
  [[nodiscard]] Value feeds(const Value& arguments) const {
    for (const Leaf& leaf : leaves(arguments)) {
      const auto covers = [&](const Path& path) { return path == leaf.path || path == Path{{leaf.path.keys[0]}}; };
      if (leaf.value.is_none() || std::ranges::any_of(sources_, covers) || std::ranges::any_of(exported_, covers))
        continue;
      fail("bad_inputs", concat("the graph has no input for ", leaf.path.str()));
    }
    std::vector<Entry> feeds;
    feeds.reserve(inputs_.size());
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      feeds.push_back({inputs_[i].name, feed(inputs_[i], arguments.at(sources_[i]))});
    }
    return Value::dict(std::move(feeds));
  }

 private:
  /// A number takes the dtype and the rank that the graph declares; a tensor goes as it is.
  static Value feed(const ValueInfo& input, const Value& argument) {
    if (argument.is_none() ? !input.is_optional : is_container(argument) != (input.kind == ValueInfo::Kind::sequence)) {
      fail("bad_inputs", concat("the graph's input ", input.name, " cannot take ", describe(argument)));
    }
    if (!argument.is_number()) return argument;
    const Tensor number = cast(argument.tensor(), input.dtype.value_or(argument.tensor().dtype()));
    return input.shape && input.shape->size() == 1 ? reshaped(number, {1}) : number;
  }

  std::vector<ValueInfo> inputs_;
  std::vector<Path> sources_;
  std::vector<Path> exported_;
};

}  // namespace onnxprobe::detail::eval
