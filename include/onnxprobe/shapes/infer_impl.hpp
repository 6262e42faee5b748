#pragma once

#include <algorithm>
#include <map>
#include <numeric>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/shapes/align.hpp>
#include <onnxprobe/shapes/infer.hpp>
#include <onnxprobe/shapes/relations.hpp>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

namespace onnxprobe {

namespace detail::shapes {

inline bool is_identifier(std::string_view text) {
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; };
  return !text.empty() && is_letter(text[0]) &&
         std::all_of(text.begin(), text.end(), [&](char c) { return is_letter(c) || (c >= '0' && c <= '9'); });
}

/// Where a stored call keeps the argument of this position or name.
inline Path argument_path(const Value& stored, const Key& key, bool positional) {
  if (is_args_and_kwargs(stored)) return {{positional ? 0 : 1, key}};
  return stored.is_sequence() || stored.kind() == Value::Kind::dict ? Path{{key}} : Path{};
}

class ShapeInference {
 public:
  ShapeInference(const std::vector<Value>& inputs, const SymbolicShapeOptions& options) : options_(options) {
    result_.calls = inputs.size();
    index_names(options.input_names, lent_to_inputs_);
    index_names(options.output_names, lent_to_outputs_);
    collect_inputs(inputs);
    const std::size_t input_axes = axes_.size();
    if (!options.outputs.empty()) {
      merge_calls({{}, options.outputs, options.call_names},
                  [&](const Column& leaf) { return collect(leaf, true, leaf.path); });
    }
    // The inputs come first, so that none of them is explained by an output.
    relate(0, input_axes);
    relate(input_axes, axes_.size());
    name_symbols();
    for (const Axis& axis : axes_) ask_about(axis);
    warn_about_example(input_axes);
    if (free_.size() > most_related_symbols) {
      result_.warnings.push_back(concat("relations were sought among the ", most_related_symbols, " smallest of the ",
                                        free_.size(), " free sizes only"));
    }
  }

  SymbolicShapes result() && { return std::move(result_); }

 private:
  /// A dynamic axis of one tensor.
  struct Axis {
    bool of_output;
    std::size_t tensor;
    std::size_t index;
    Sizes sizes;
    std::string lent_name;
    std::optional<Relation> suspected = {};
  };

  using NamesByPath = std::unordered_map<Key, const TensorNames*, KeyHash>;

  /// A name that is lent is also reserved, so that no other tensor gets it from its path.
  void index_names(const std::vector<TensorNames>& all, NamesByPath& by_path) {
    for (const TensorNames& names : all) {
      by_path.emplace(Key::tuple(names.path.keys), &names);
      tensor_names_.insert(names.name);
    }
  }

  SymbolicTensor& tensor_of(const Axis& axis) {
    return (axis.of_output ? result_.outputs : result_.inputs)[axis.tensor];
  }
  Dimension& dim_of(const Axis& axis) { return tensor_of(axis).dims[axis.index]; }

  void collect_inputs(const std::vector<Value>& inputs) {
    std::vector<Call> calls;
    calls.reserve(inputs.size());
    for (const Value& stored : inputs) calls.push_back(as_call(stored));
    const auto& parameters = options_.signature.parameters;
    const auto merge = [&](const Key& key, std::vector<Value> values) {
      Column column{{}, std::move(values), options_.call_names};
      const std::size_t first = std::min(column.first(), calls.size() - 1);
      const bool positional = key.kind() == Key::Kind::integer && calls[first].kwargs.find(key) == nullptr;
      const auto position = static_cast<std::size_t>(key.number());
      const Path named{{positional && position < parameters.size() ? Key(parameters[position]) : key}};
      column.path = argument_path(inputs[first], key, positional);
      return merge_calls(column, [&, depth = column.path.keys.size()](const Column& leaf) {
        Path label = named;
        for (const Key& inner : std::span(leaf.path.keys).subspan(depth)) label.keys.push_back(inner);
        return collect(leaf, false, label);
      });
    };
    result_.structure = merge_arguments(calls, options_.signature, merge);
  }

  /// Adds a tensor or a number, and gives a tensor's position.
  Value collect(const Column& leaf, bool is_output, const Path& label) {
    const Value& first = leaf.values[leaf.first()];
    if (first.kind() == Value::Kind::string) return {};
    const NamesByPath& all_lent = is_output ? lent_to_outputs_ : lent_to_inputs_;
    const auto found = all_lent.find(Key::tuple(leaf.path.keys));
    const TensorNames lent = found != all_lent.end() ? *found->second : TensorNames{};
    auto& tensors = is_output ? result_.outputs : result_.inputs;
    SymbolicTensor tensor{.path = leaf.path,
                          .name = lent.name.empty() ? new_name(label, is_output ? "output" : "input") : lent.name,
                          .dtype = first.tensor().dtype(),
                          .example = first.tensor().shape()};
    for (std::size_t axis = 0; axis < tensor.example.size(); ++axis) {
      Sizes sizes = sizes_of(leaf, axis);
      tensor.dims.push_back({.offset = tensor.example[axis]});
      if (!is_dynamic(sizes)) continue;
      axes_.push_back(
          {is_output, tensors.size(), axis, std::move(sizes), axis < lent.axes.size() ? lent.axes[axis] : ""});
    }
    tensors.push_back(std::move(tensor));
    return first.is_tensor() ? Value(tensors.size() - 1) : Value();
  }

  std::string new_name(const Path& label, const char* prefix) {
    std::string name = label.keys.empty() ? prefix : label.dotted();
    if (!label.keys.empty() && label.keys[0].kind() != Key::Kind::string) name = concat(prefix, '_', name);
    while (!tensor_names_.insert(name).second) name = concat(prefix, '.', name);
    return name;
  }

  /// Smaller sizes go first, so that it is the sum that is explained by its terms.
  void relate(std::size_t begin, std::size_t end) {
    std::vector<std::tuple<std::ptrdiff_t, double, std::size_t>> order;
    for (std::size_t i = begin; i < end; ++i) {
      const Sizes& sizes = axes_[i].sizes;
      order.emplace_back(std::count(sizes.begin(), sizes.end(), absent),
                         std::accumulate(sizes.begin(), sizes.end(), 0.0), i);
    }
    std::sort(order.begin(), order.end());
    for (const auto& [gaps, total, i] : order) {
      Axis& axis = axes_[i];
      if (const auto known = solved_.find(axis.sizes); known != solved_.end()) {
        dim_of(axis) = known->second;
        continue;
      }
      std::optional<Relation> relation =
          RelationSearch(axis.sizes, std::span(free_).first(std::min(free_.size(), most_related_symbols))).best();
      if (relation && relation->calls_lacking == 0) {
        dim_of(axis) = relation->dim;
      } else {
        dim_of(axis) = {.symbols = {free_.size()}};
        free_.push_back(axis.sizes);
        axis.suspected = std::move(relation);
      }
      // That two axes are always empty does not show that they are equal.
      if (*std::max_element(axis.sizes.begin(), axis.sizes.end()) > 0) solved_.emplace(axis.sizes, dim_of(axis));
    }
  }

  /// Renumbers the symbols in the order in which they appear.
  void name_symbols() {
    std::map<std::size_t, std::size_t> numbers;
    std::set<std::string> taken;
    for (const Axis& axis : axes_) {
      if (!dim_of(axis).is_free()) continue;
      const auto [number, is_new] = numbers.emplace(dim_of(axis).symbols[0], numbers.size());
      if (is_new) result_.symbols.push_back(symbol_of(free_[number->first]));
      std::string& name = result_.symbols[number->second].name;
      if (name.empty() && is_identifier(axis.lent_name) && taken.insert(axis.lent_name).second) name = axis.lent_name;
    }
    std::size_t next = 0;
    for (Symbol& symbol : result_.symbols) {
      while (symbol.name.empty()) {
        if (std::string name = concat('s', next++); !taken.contains(name)) symbol.name = std::move(name);
      }
    }
    const auto renumber = [&](Dimension& dim) {
      for (std::size_t& symbol : dim.symbols) symbol = numbers.at(symbol);
      std::sort(dim.symbols.begin(), dim.symbols.end());
    };
    for (Axis& axis : axes_) {
      renumber(dim_of(axis));
      if (axis.suspected) renumber(axis.suspected->dim);
    }
  }

  static Symbol symbol_of(const Sizes& sizes) {
    Symbol symbol{.min = max_count};
    for (const std::int64_t size : sizes) {
      symbol.values.push_back(size == absent ? std::nullopt : std::optional(size));
      if (size != absent) symbol.min = std::min(symbol.min, size);
      symbol.max = std::max(symbol.max, size);
    }
    return symbol;
  }

  void ask_about(const Axis& axis) {
    if (!axis.suspected || axis.suspected->calls_lacking != 1) return;
    const Dimension& dim = axis.suspected->dim;
    const auto unseen = [&](std::size_t symbol) { return result_.symbols[symbol].max + 2; };
    const auto setting = [&](std::size_t symbol) {
      return concat(result_.symbols[symbol].name, " = ", unseen(symbol));
    };
    const std::string own = result_.expression(dim_of(axis));
    result_.open_questions.push_back(concat(own, " = ", result_.expression(dim),
                                            " so far, which may be chance. One more call, with ",
                                            join(dim.symbols, " and ", setting), ", would settle it: does ", own,
                                            " have to be ", size_at(dim, unseen), " then?"));
  }

  void warn_about_example(std::size_t input_axes) {
    if (result_.calls == 1)
      result_.warnings.emplace_back("one call shows nothing that varies: give calls of other sizes");
    const auto axes = std::span(axes_).first(input_axes);
    const auto is_small = [](std::int64_t size) { return size == 0 || size == 1; };
    std::string remedy = "record a call in which every dynamic size is 2 or more";
    for (std::size_t call = result_.calls; call-- > 1;) {
      if (std::all_of(axes.begin(), axes.end(), [&](const Axis& axis) { return axis.sizes[call] > 1; })) {
        remedy = concat("export with ", call_name(options_.call_names, call), " as the example");
      }
    }
    std::set<std::string> warned;
    for (const Axis& axis : axes) {
      const std::string size = result_.expression(dim_of(axis));
      if (!is_small(axis.sizes[0]) || !warned.insert(size).second) continue;
      result_.warnings.push_back(concat(size, " (axis ", axis.index, " of ", printable(tensor_of(axis).name), ") is ",
                                        axis.sizes[0],
                                        " in the first call, and torch.export fixes sizes of 0 and 1: ", remedy));
    }
  }

  const SymbolicShapeOptions& options_;
  NamesByPath lent_to_inputs_;
  NamesByPath lent_to_outputs_;
  SymbolicShapes result_;
  std::vector<Axis> axes_;
  std::vector<Sizes> free_;
  std::map<Sizes, Dimension> solved_;
  std::set<std::string> tensor_names_;
};

}  // namespace detail::shapes

ONNXPROBE_DETAIL_DEFINE SymbolicShapes guess_symbolic_shapes(const std::vector<Value>& inputs,
                                                             const SymbolicShapeOptions& options) {
  if (!options.outputs.empty() && options.outputs.size() != inputs.size()) {
    detail::fail("bad_argument", detail::concat("there are inputs for ", detail::counted(inputs.size(), "call"),
                                                ", but outputs for ", options.outputs.size()));
  }
  return detail::shapes::ShapeInference(inputs, options).result();
}

}  // namespace onnxprobe
