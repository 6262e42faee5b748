#pragma once

#include <onnxprobe/core/to_value.hpp>
#include <type_traits>
#include <utility>
#include <vector>

namespace onnxprobe {

/// The arguments of one call of a model.
struct Call {
  Value args = Value::tuple({});   ///< A tuple.
  Value kwargs = Value::dict({});  ///< A dict.
};

/// A call from positional arguments, then named ones made by `kw`. It borrows as Value does.
/// @throws Error if a name repeats, or a positional argument follows a named one.
template <class... Arguments>
  requires((Tree<Arguments> || std::same_as<std::remove_cvref_t<Arguments>, Entry>) && ...)
Call call(Arguments&&... arguments) {
  std::vector<Value> args;
  std::vector<Entry> kwargs;
  [[maybe_unused]] const auto add = [&]<class T>(T&& argument) {
    if constexpr (Tree<T>) {
      if (!kwargs.empty()) detail::fail("bad_call", "a positional argument follows a named one");
      args.emplace_back(std::forward<T>(argument));
    } else {
      kwargs.push_back(std::forward<T>(argument));
    }
  };
  (add(std::forward<Arguments>(arguments)), ...);
  return {Value::tuple(std::move(args)), Value::dict(std::move(kwargs))};
}

// clang-format off
template <class = void> Call call(detail::Any, detail::Any = {}, detail::Any = {}, detail::Any = {}, detail::Any = {}, detail::Any = {}) = delete;  // Pass onnxprobe::view(pointer, shape), specialise TensorAdapter or use ONNXPROBE_STRUCT.
// clang-format on

namespace detail::inline core {

/// Whether a stored value is the pair (args, kwargs).
inline bool is_args_and_kwargs(const Value& inputs) {
  return inputs.kind() == Value::Kind::tuple && inputs.size() == 2 && inputs[0].kind() == Value::Kind::tuple &&
         inputs[1].kind() == Value::Kind::dict;
}

/// Reads stored inputs as a call: a dict is kwargs, a tuple or list is args, the pair (args, kwargs) is both, and
/// anything else is the only argument.
inline Call as_call(const Value& inputs) {
  if (is_args_and_kwargs(inputs)) return {inputs[0], inputs[1]};
  if (inputs.kind() == Value::Kind::dict) return {.kwargs = inputs};
  if (inputs.is_sequence()) return {.args = Value::tuple({inputs.items().begin(), inputs.items().end()})};
  return {.args = onnxprobe::tuple(inputs)};
}

}  // namespace detail::inline core
}  // namespace onnxprobe
