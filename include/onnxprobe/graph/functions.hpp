#pragma once

// A model's local functions: which one a node calls, and which each of them calls.

#include <algorithm>
#include <onnxprobe/graph/walk.hpp>
#include <onnxprobe/store/model_file.hpp>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

namespace onnxprobe::detail::graph {

using Functions = google::protobuf::RepeatedPtrField<onnx::FunctionProto>;

/// Fields that onnx 1.12 has no accessor for, so that they are read from the wire.
inline constexpr unsigned function_overload = 13;
inline constexpr unsigned function_defaults = 11;
inline constexpr unsigned node_overload = 8;

inline std::string overload_of(const google::protobuf::MessageLite& message, unsigned field_number) {
  std::string overload;
  store::wire::for_each_field(store::proto_bytes(message), [&](const store::wire::Field& field) {
    if (std::cmp_equal(field.number, field_number)) overload = field.payload;
  });
  return overload;
}

/// The local function that the node calls; null if it is an operator.
inline const onnx::FunctionProto* function_called_by(const onnx::NodeProto& node, const onnx::ModelProto& model) {
  const onnx::FunctionProto* found = nullptr;
  for (const onnx::FunctionProto& function : model.functions()) {
    if (function.name() != node.op_type() || function.domain() != node.domain()) continue;
    if (found == nullptr || overload_of(function, function_overload) == overload_of(node, node_overload))
      found = &function;
  }
  return found;
}

/// The attributes that a function has unless its caller gives them.
inline std::vector<onnx::AttributeProto> default_attributes(const onnx::FunctionProto& function) {
  std::vector<onnx::AttributeProto> defaults;
  store::wire::for_each_field(store::proto_bytes(function), [&](const store::wire::Field& field) {
    if (std::cmp_equal(field.number, function_defaults)) store::merge_message(defaults.emplace_back(), field.payload);
  });
  return defaults;
}

/// For each function, the positions of those that it calls, in ascending order.
inline std::vector<std::vector<int>> callees_of(const Functions& functions) {
  const auto key = [](const std::string& domain, const std::string& name) {
    return concat(domain.size(), ':', domain, name.size(), ':', name);
  };
  std::unordered_map<std::string, std::unordered_map<std::string, int>> overloads;
  for (int i = 0; i < functions.size(); ++i) {
    overloads[key(functions[i].domain(), functions[i].name())].emplace(overload_of(functions[i], function_overload), i);
  }
  std::vector<std::vector<int>> all;
  for (const onnx::FunctionProto& function : functions) {
    std::vector<int>& callees = all.emplace_back();
    for_each_node(function, [&](const onnx::NodeProto& node) {
      const auto named = overloads.find(key(node.domain(), node.op_type()));
      if (named == overloads.end()) return;
      const auto callee = named->second.find(overload_of(node, node_overload));
      if (callee != named->second.end()) callees.push_back(callee->second);
    });
    std::sort(callees.begin(), callees.end());
  }
  return all;
}

/// The old positions in their new order. It keeps its own stack, since a chain of calls may be very long.
inline std::vector<int> function_order(const Functions& functions) {
  enum class State : std::uint8_t { waiting, open, placed };
  struct Visit {
    std::size_t function;
    std::size_t next_callee = 0;
  };
  const std::vector<std::vector<int>> callees = callees_of(functions);
  std::vector<State> states(callees.size(), State::waiting);
  std::vector<int> order;
  std::vector<Visit> stack;
  const auto name = [&](const Visit& visit) { return functions[static_cast<int>(visit.function)].name(); };
  const auto enter = [&](std::size_t function) {
    if (states[function] == State::placed) return;
    stack.push_back({function});
    if (std::exchange(states[function], State::open) == State::waiting) return;
    stack.erase(stack.begin(), std::find_if(stack.begin(), stack.end(),
                                            [&](const Visit& visit) { return visit.function == function; }));
    fail("function_cycle", concat("local functions call each other in a cycle: ", printable(join(stack, " -> ", name))),
         "ONNX allows no recursion: write it as a Loop");
  };
  for (std::size_t root = 0; root < callees.size(); ++root) {
    for (enter(root); !stack.empty();) {
      Visit& top = stack.back();
      if (top.next_callee < callees[top.function].size()) {
        enter(static_cast<std::size_t>(callees[top.function][top.next_callee++]));
      } else {
        states[top.function] = State::placed;
        order.push_back(static_cast<int>(top.function));
        stack.pop_back();
      }
    }
  }
  return order;
}

}  // namespace onnxprobe::detail::graph
