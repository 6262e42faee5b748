#pragma once

// Groups a call's arguments as Python binds them to a signature.

#include <algorithm>
#include <onnxprobe/core/call.hpp>
#include <onnxprobe/core/python_signature.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::shapes {

/// An entry for each parameter that gets something, in their order: a tuple for "*args", and a dict for "**kwargs".
/// @throws Error if an argument has no parameter.
inline std::vector<Entry> bound_arguments(const Call& call, const std::vector<std::string>& parameters) {
  std::span<const Value> args = call.args.items();
  std::vector<Entry> kwargs;
  kwargs.reserve(call.kwargs.size());
  for (std::size_t i = 0; i < call.kwargs.size(); ++i) kwargs.push_back({call.kwargs.key(i), call.kwargs.items()[i]});
  std::vector<Entry> bound;
  for (const std::string& parameter : parameters) {
    if (parameter.starts_with("**")) {
      if (!kwargs.empty()) bound.push_back({parameter.substr(2), Value::dict(std::exchange(kwargs, {}))});
    } else if (parameter.starts_with('*')) {
      if (!args.empty()) bound.push_back({parameter.substr(1), Value::tuple({args.begin(), args.end()})});
      args = {};
    } else if (!args.empty()) {
      bound.push_back({parameter, args.front()});
      args = args.subspan(1);
    } else if (const auto named = std::ranges::find(kwargs, Key(parameter), &Entry::key); named != kwargs.end()) {
      bound.push_back(*named);
      kwargs.erase(named);
    }
  }
  if (!args.empty() || !kwargs.empty())
    fail("bad_call", "the calls have an argument that the first one's signature lacks", "give calls of one module");
  return bound;
}

/// Whether the last keys of one dict are those of the other, in the same order.
inline bool ends_with_keys_of(const Value& whole, const Value& end) {
  bool holds = end.size() <= whole.size();
  for (std::size_t i = 0; holds && i < end.size(); ++i) holds = whole.key(whole.size() - end.size() + i) == end.key(i);
  return holds;
}

/// The argument, or the part of it, that the path leads to; null if there is none.
inline const Value* argument_at(const Call& call, const Path& path) {
  if (path.keys.empty()) return nullptr;
  const Value* part = path.keys[0].kind() == Key::Kind::string ? &call.kwargs : &call.args;
  for (const Key& key : path.keys) part = part == nullptr ? nullptr : part->find(key);
  return part;
}

}  // namespace onnxprobe::detail::shapes
