#pragma once

// What the recorders and the readers of their files agree on.

#include <cstddef>
#include <onnxprobe/core.hpp>
#include <onnxprobe/store/external_data.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace onnxprobe::detail::store {

/// The N of a name `PREFIX` N `SUFFIX`.
inline std::optional<std::size_t> number_between(std::string_view name, std::string_view prefix,
                                                 std::string_view suffix) {
  if (name.size() < prefix.size() + suffix.size() || !name.starts_with(prefix) || !name.ends_with(suffix)) return {};
  return whole_decimal<std::size_t>(name.substr(prefix.size(), name.size() - prefix.size() - suffix.size()));
}

/// In the metadata of an outputs file: the outputs that the call did not ask for, one on each line.
inline constexpr std::string_view unfetched_entry = "onnxprobe.unfetched";

/// No Python class has a dot in its name, so no model returns such an object.
inline constexpr std::string_view failure_class = "onnxprobe.Failure";

/// What stands for the outputs of a call that threw.
inline Value failure_tree(const std::string& message) {
  return Value::object(std::string(failure_class), {{"message", message}});
}

/// The message of such a tree, which is never empty; empty for any other tree.
inline std::string failure_in(const Value& outputs) {
  if (outputs.class_name() != failure_class) return {};
  const auto message = outputs["message"].as<std::string>();
  return message.empty() ? "an exception without a message" : message;
}

}  // namespace onnxprobe::detail::store
