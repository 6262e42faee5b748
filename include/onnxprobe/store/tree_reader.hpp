#pragma once

// Rebuilds a tree from the outputs of a model that holds data.

#include <algorithm>
#include <onnxprobe/store/names.hpp>
#include <onnxprobe/store/stored_model.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::store {

/// Reads outputs whose names spell paths. All the names must pass `names::is_nested`.
class NestedReader {
 public:
  explicit NestedReader(StoredModel& model) : model_(model), names_(model.outputs()) {}

  Value read() {
    try {
      Value tree = read_item(0, 0);
      if (next_ < names_.size()) fail("malformed", "the output follows the last item of the tree");
      return tree;
    } catch (const Error& error) {
      rethrow_at(error, {}, concat("output '", printable(names_[std::min(next_, names_.size() - 1)]), "'"));
    }
  }

 private:
  /// The name up to the end of the segment before `start`.
  static std::string_view prefix_of(std::string_view name, std::size_t start) {
    return name.substr(0, start == 0 ? 0 : start - names::separator.size());
  }

  /// Reads the item whose own segments begin at `start` of the next name.
  Value read_item(std::size_t start, std::size_t depth) {
    const std::string_view name = names_[next_];
    const std::optional<std::string_view> type = model_.metadata(names::type_entry, prefix_of(name, start));
    if (name.find(names::separator, start) != std::string_view::npos) return read_container(start, depth + 1, type);
    Value leaf = read_leaf(name, name.substr(start), type == "str");
    ++next_;
    return leaf;
  }

  Value read_leaf(std::string_view name, std::string_view kind, bool is_text) {
    Value stored = model_.output(name);
    if (kind == "empty") return {};
    const Tensor& tensor = stored.tensor();
    if (kind == "tensor") return tensor.with_kind(TensorKind::tensor);
    if (kind == "array" && !is_text) return stored;
    const bool is_integral = is_integer(tensor.dtype()) || tensor.dtype() == DType::boolean;
    if (tensor.count() == 1) {
      if (kind == "array" && tensor.dtype() == DType::string) return string_at(tensor.view(), 0);
      if (kind == "float" && is_floating(tensor.dtype())) return element_as(tensor.view(), 0);
      if (kind == "int" && is_integral) return element_as<std::int64_t>(tensor.view(), 0);
      if (kind == "bool" && is_integral) return element_as<std::int64_t>(tensor.view(), 0) != 0;
    }
    fail("malformed", concat("the name promises one ", is_text ? "str" : kind, ", but it is ", describe(stored)));
  }

  /// The segment at `start` of the next name, and where the one after it starts.
  [[nodiscard]] std::pair<names::Segment, std::size_t> segment_at(std::size_t start) const {
    const std::string_view name = names_[next_];
    const std::size_t end = name.find(names::separator, start);
    const auto segment =
        end == std::string_view::npos ? std::nullopt : names::parse_segment(name.substr(start, end - start));
    if (!segment) fail("malformed", "the output is a leaf where its siblings are the items of a container");
    return {*segment, end + names::separator.size()};
  }

  Value read_container(std::size_t start, std::size_t depth, std::optional<std::string_view> type) {
    check_nesting(depth);
    const std::string_view shared = names_[next_].substr(0, start);
    const names::Segment first = segment_at(start).first;
    std::vector<Value> items;
    std::vector<Entry> entries;
    if (first.is_empty) ++next_;
    // Python's writer drops a None, and with a last one the dot, so a container also ends where its prefix does.
    for (bool is_open = !first.is_empty; is_open && next_ < names_.size() && names_[next_].starts_with(shared);) {
      const auto [segment, after] = segment_at(start);
      if (segment.container != first.container || segment.is_empty) {
        fail("malformed", concat("the output does not belong in the ", first.container, " that precedes it"));
      }
      is_open = !segment.is_last;
      if (segment.is_indexed()) {
        items.push_back(read_item(after, depth));
      } else {
        const auto exact = model_.metadata(names::key_entry, prefix_of(names_[next_], after));
        Key key = exact ? names::parse_exact_text(*exact) : names::guess_key(segment.spelling);
        entries.push_back({std::move(key), read_item(after, depth)});
      }
    }
    if (first.is_indexed())
      return first.container == "list" ? Value::list(std::move(items)) : Value::tuple(std::move(items));
    if (!type && first.container == "dict") return Value::dict(std::move(entries));
    return Value::object(std::string(type.value_or(first.container)), std::move(entries));
  }

  StoredModel& model_;
  const std::vector<std::string_view>& names_;
  std::size_t next_ = 0;
};

/// The dict that a tensor of keys and a sequence of values stand for, if they do.
inline std::optional<Value> paired_dict(const Value& keys, const Value& values) {
  if (!keys.is_tensor() || !values.is_sequence() || std::cmp_not_equal(keys.tensor().count(), values.size())) return {};
  if (keys.tensor().dtype() != DType::string && values.size() > 0) return {};
  std::vector<Entry> entries;
  for (const Value& item : values.items()) {
    entries.push_back({string_at(keys.tensor().view(), static_cast<std::int64_t>(entries.size())), item});
  }
  return Value::dict(std::move(entries));
}

/// Reads outputs with free names as a dict. `NAME___keys` followed by `NAME___values` is one dict.
inline Value read_free_outputs(StoredModel& model) {
  std::vector<Entry> entries;
  for (const std::string_view name : model.outputs()) {
    const Value value = at_place({}, concat("output '", printable(name), "'"), [&] { return model.output(name); });
    if (name.ends_with(names::values_suffix) && !entries.empty()) {
      const std::string_view stem = name.substr(0, name.size() - names::values_suffix.size());
      const bool follows_keys = entries.back().key.text() == concat(stem, names::keys_suffix);
      if (const auto dict = follows_keys ? paired_dict(entries.back().value, value) : std::nullopt) {
        entries.back() = {stem, *dict};
        continue;
      }
    }
    entries.push_back({name, value});
  }
  return Value::dict(std::move(entries));
}

inline Value read_tree(StoredModel& model) {
  if (!model.holds_data()) {
    fail("ordinary_model", "the model computes its outputs, and is not a file of stored tensors",
         "load_any gives the weights of an ordinary model");
  }
  if (const auto format = model.metadata(names::version_entry); format && format != "1") {
    fail("newer_version", concat("the file has version ", printable(*format), " of the format, and this reads 1"),
         "update onnxprobe");
  }
  const std::vector<std::string_view>& outputs = model.outputs();
  const bool is_nested = !outputs.empty() && model.metadata(names::layout_entry) != "free" &&
                         std::all_of(outputs.begin(), outputs.end(), names::is_nested);
  return is_nested ? NestedReader(model).read() : read_free_outputs(model);
}

}  // namespace onnxprobe::detail::store
