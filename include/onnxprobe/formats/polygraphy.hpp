#pragma once

// What Polygraphy writes with --save-inputs and --save-outputs: JSON in which an object names its Python class, and an
// array is a .npy file in base64. Inputs are a list with a dict for each call. Outputs have such a list for each
// runner.

#include <algorithm>
#include <array>
#include <onnxprobe/formats/json_tree.hpp>
#include <onnxprobe/formats/npy.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace onnxprobe::detail::formats {

inline store::SharedBytes decode_base64(std::string_view text) {
  static constexpr std::uint8_t no_digit = 64;
  static constexpr auto digit_values = [] {
    constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    std::array<std::uint8_t, 256> values{};
    values.fill(no_digit);
    for (std::uint8_t value = 0; value < no_digit; ++value) values[static_cast<unsigned char>(digits[value])] = value;
    return values;
  }();
  text = text.substr(0, text.find_last_not_of('=') + 1);
  const std::size_t size = text.size() * 6 / 8;
  const auto memory = std::make_shared<const NewTensor>(store::allocate_pageable(DType::uint8, {size}));
  char* out = memory->as<char>();
  unsigned bits = 0;
  unsigned bit_count = 0;
  for (const char digit : text) {
    const std::uint8_t value = digit_values[static_cast<unsigned char>(digit)];
    if (value == no_digit) fail("malformed", "the array is corrupt: its text is not base64");
    bits = (bits & 0xFFU) << 6U | value;
    bit_count += 6;
    if (bit_count >= 8) *out++ = static_cast<char>(bits >> (bit_count -= 8));
  }
  return {{memory->as<char>(), size}, memory};
}

inline constexpr const char* polygraphy_results = "RunResults";

/// Replaces an object of one of Polygraphy's classes by what it holds. Any other object stays.
inline Value decode_polygraphy_object(const Value& object) {
  if (object.find("__polygraphy_encoded_ndarray") != nullptr) {
    fail("wrong_format", "the array has the encoding of Polygraphy's first releases",
         "save it again with a newer one: polygraphy.json.save_json(polygraphy.json.load_json(OLD), NEW)");
  }
  const Value* marker = object.find("polygraphy_class");
  if (!is_text(marker)) return object;
  const std::string_view name = text_of(*marker);
  const auto field = [&](const char* key, Value::Kind kind) -> const Value& {
    const Value* found = object.find(key);
    if (found != nullptr && found->kind() == kind) return *found;
    fail("malformed", concat("Polygraphy's ", name, " has no ", to_string(kind), " named '", key, "'"));
  };
  if (name == "ndarray") return read_npy(decode_base64(text_of(field("array", Value::Kind::string))));
  if (name == "LazyArray" || name == "LazyNumpyArray") return field("values", Value::Kind::tensor);
  if (name == "IterationResult") return field("outputs", Value::Kind::dict);
  if (name == polygraphy_results) return Value::object(polygraphy_results, {{"runs", field("lst", Value::Kind::list)}});
  if (name == "Tensor") {
    fail("pickle", "it is a PyTorch tensor, which Polygraphy saves as a pickle, and reading those would run code",
         "give Polygraphy NumPy arrays, as from tensor.numpy()");
  }
  fail("wrong_format", concat("it is Polygraphy's ", printable(name), ", not saved inputs or outputs"),
       "use what `polygraphy run` writes with --save-inputs or --save-outputs");
}

/// The calls that one of Polygraphy's runners made. Inputs have one such run, without a name.
struct PolygraphyRun {
  std::string runner;
  /// A list of dicts of tensors.
  Value calls;
};

inline bool is_dict_of_tensors(const Value& value) {
  return value.kind() == Value::Kind::dict && value.size() > 0 && std::ranges::all_of(value.items(), &Value::is_tensor);
}

inline bool is_list_of_calls(const Value& value) {
  return value.is_sequence() && value.size() > 0 && std::ranges::all_of(value.items(), is_dict_of_tensors);
}

/// The runs in a tree that `decode_polygraphy_object` has made; none if the tree is not Polygraphy's.
inline std::vector<PolygraphyRun> polygraphy_runs(const Value& tree) {
  if (is_list_of_calls(tree)) return {{"", tree}};
  if (is_dict_of_tensors(tree)) return {{"", Value::list({tree})}};
  if (tree.class_name() != polygraphy_results) return {};
  std::vector<PolygraphyRun> runs;
  for (const Value& run : tree["runs"].items()) {
    if (!run.is_sequence() || run.size() != 2 || !is_text(&run[0]) || !is_list_of_calls(run[1])) {
      fail("malformed", concat("run ", runs.size(), " of Polygraphy's results is not a runner's name and its outputs"));
    }
    runs.push_back({std::string(text_of(run[0])), run[1]});
  }
  if (runs.empty()) fail("malformed", "Polygraphy's results hold no run");
  return runs;
}

/// One call is a dict, and several are a list of those. Several runners are a dict of that, by their names.
/// With `call`, it is as if there were that call alone.
inline Value polygraphy_value(const std::vector<PolygraphyRun>& runs, std::optional<std::size_t> call) {
  std::vector<Entry> by_runner;
  for (const auto& [runner, calls] : runs) {
    if (call >= calls.size()) {
      fail("missing_item",
           concat("the file holds ", counted(calls.size(), "call"), ", counted from 0, so no call ", *call));
    }
    by_runner.push_back({runner, call || calls.size() == 1 ? calls.items()[call.value_or(0)] : calls});
  }
  return by_runner.size() == 1 ? by_runner.front().value : Value::dict(std::move(by_runner));
}

}  // namespace onnxprobe::detail::formats
