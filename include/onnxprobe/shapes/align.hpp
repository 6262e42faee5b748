#pragma once

// Walks the trees of several calls side by side, and refuses calls that no single export could serve.

#include <algorithm>
#include <onnxprobe/core.hpp>
#include <onnxprobe/core/signature.hpp>
#include <onnxprobe/core/sort.hpp>
#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace onnxprobe::detail::shapes {

/// What each call holds at one place of the tree; None where a call holds nothing.
struct Column {
  Path path;
  std::vector<Value> values;
  /// What messages call each call; "call 3" where this is too short.
  std::span<const std::string> call_names = {};

  /// The first call that holds something, or the number of calls.
  [[nodiscard]] std::size_t first() const {
    const auto given = std::find_if(values.begin(), values.end(), [](const Value& value) { return !value.is_none(); });
    return static_cast<std::size_t>(given - values.begin());
  }
};

inline std::string call_name(std::span<const std::string> names, std::size_t call) {
  return call < names.size() ? printable(names[call]) : concat("call ", call);
}

/// The code of the error that two values at one place deserve, or null.
inline const char* disagreement(const Value& left, const Value& right) {
  if (left.is_tensor() != right.is_tensor() || left.is_sequence() != right.is_sequence() ||
      left.is_mapping() != right.is_mapping()) {
    return "kinds_differ";
  }
  if (left.is_tensor() && left.tensor().rank() != right.tensor().rank()) return "ranks_differ";
  if (left.is_tensor() && left.tensor().dtype() != right.tensor().dtype()) return "dtypes_differ";
  return left.size() == right.size() ? nullptr : "lengths_differ";
}

[[noreturn]] ONNXPROBE_DETAIL_COLD inline void refuse_calls(const Column& column, const char* code, std::size_t other,
                                                            const std::string& in_first, const std::string& in_other) {
  throw Error({.code = code,
               .place = place_text(column.path),
               .cause = concat(call_name(column.call_names, column.first()), " has ", in_first, ", but ",
                               call_name(column.call_names, other), " has ", in_other),
               .remedy = "one export fixes the structure, ranks and dtypes: leave out the calls that differ in them"});
}

inline void require_agreement(const Column& column) {
  const Value& model = column.values[column.first()];
  for (std::size_t call = column.first() + 1; call < column.values.size(); ++call) {
    const Value& value = column.values[call];
    if (value.is_none()) continue;
    if (const char* code = disagreement(model, value))
      refuse_calls(column, code, call, describe(model), describe(value));
    for (std::size_t i = 0; model.is_mapping() && i < model.size(); ++i) {
      if (value.find(model.key(i)) != nullptr) continue;
      refuse_calls(column, "keys_differ", call, concat("the key '", printable(model.key(i).str()), "'"), "no such key");
    }
  }
}

/// The calls' common structure, with `at_leaf(column)` wherever they hold tensors, numbers or strings.
template <class AtLeaf>
Value merge_calls(const Column& column, const AtLeaf& at_leaf) {
  if (column.first() == column.values.size()) return {};
  require_agreement(column);
  const Value& model = column.values[column.first()];
  if (!is_container(model)) return at_leaf(column);
  std::vector<Value> items;
  for (std::size_t i = 0; i < model.size(); ++i) {
    const Key key = model.key(i);
    Column inner{column.path / key, {}, column.call_names};
    for (const Value& value : column.values) inner.values.push_back(value.is_none() ? value : value[key]);
    items.push_back(merge_calls(inner, at_leaf));
  }
  return ValueAccess::with_items(model, std::move(items));
}

/// Finds the positions of a signature's parameters.
class ParameterIndex {
 public:
  explicit ParameterIndex(const Signature& signature) : count_(signature.parameters.size()) {
    for (std::size_t i = 0; i < count_; ++i) positions_.emplace(signature.parameters[i], i);
  }

  /// The number of parameters if there is none of that name.
  [[nodiscard]] std::size_t operator[](const Key& name) const {
    const auto found = positions_.find(name);
    return found == positions_.end() ? count_ : found->second;
  }

 private:
  std::size_t count_;
  std::unordered_map<Key, std::size_t, KeyHash> positions_;
};

/// Puts the signature's names first, in its order.
inline void sort_by_signature(std::vector<Entry>& entries, const Signature& signature) {
  const ParameterIndex position_of(signature);
  sort_stably(entries,
              [&](const Entry& left, const Entry& right) { return position_of[left.key] < position_of[right.key]; });
}

/// What a call passes for the parameter at `position`, named `name` if that is known, whichever way it passes it.
inline Value argument_of(const Call& call, std::size_t position, const Key* name) {
  const Value* named = name != nullptr ? call.kwargs.find(*name) : nullptr;
  if (position >= call.args.size()) return named != nullptr ? *named : Value();
  if (named != nullptr) fail("bad_call", concat("'", printable(name->str()), "' is passed by position and by name"));
  return call.args.items()[position];
}

/// Merges whole calls. An argument is positional when the first call passes it so, or when it has no name.
/// `merge(key, values)` gets an argument's position or name and what each call passes for it.
template <class Merge>
Call merge_arguments(std::span<const Call> calls, const Signature& signature, const Merge& merge) {
  const auto& names = signature.parameters;
  std::size_t longest = 0;
  for (const Call& call : calls) longest = std::max(longest, call.args.size());
  const std::size_t positional = longest > names.size() || calls.empty() ? longest : calls[0].args.size();
  const auto column = [&](std::size_t position, const Key* name) {
    std::vector<Value> values;
    for (const Call& call : calls) {
      values.push_back(at_place({}, call_name({}, values.size()), [&] { return argument_of(call, position, name); }));
    }
    return values;
  };

  std::vector<Value> args;
  for (std::size_t i = 0; i < positional; ++i) {
    const Key name = i < names.size() ? names[i] : "";
    args.push_back(merge(Key(i), column(i, i < names.size() ? &name : nullptr)));
  }
  std::vector<Entry> kwargs;
  for (std::size_t i = positional; i < longest; ++i) kwargs.push_back({names[i], {}});
  std::unordered_set<Key, KeyHash> known;
  for (const Entry& entry : kwargs) known.insert(entry.key);
  const ParameterIndex position_of(signature);
  for (const Call& call : calls) {
    for (std::size_t i = 0; i < call.kwargs.size(); ++i) {
      const Key name = call.kwargs.key(i);
      const bool is_positional = position_of[name] < std::min(positional, names.size());
      if (!is_positional && known.insert(name).second) kwargs.push_back({name, {}});
    }
  }
  sort_by_signature(kwargs, signature);
  for (Entry& entry : kwargs) {
    const std::size_t position = position_of[entry.key];
    entry.value = merge(entry.key, column(position < names.size() ? position : longest, &entry.key));
  }
  return {Value::tuple(std::move(args)), Value::dict(std::move(kwargs))};
}

}  // namespace onnxprobe::detail::shapes
