#pragma once

// One call as the experiments see it, whether its expected outputs were recorded or come from another model.

#include <algorithm>
#include <functional>
#include <onnxprobe/compare.hpp>
#include <onnxprobe/compare/sets/arrange.hpp>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/core/value.hpp>
#include <onnxprobe/graph/mapping/links.hpp>
#include <onnxprobe/trace/distance.hpp>
#include <onnxprobe/trace/jitter_options.hpp>
#include <onnxprobe/trace/tensor_store.hpp>
#include <optional>
#include <string>
#include <vector>

namespace onnxprobe::detail::judge {

/// Says whether a leaf is judged by its floor, and not by a tolerance.
using IsAutomatic = std::function<bool(const Path&)>;

/// A recording's name without its folder.
inline std::string call_label(const std::string& name) {
  const std::string file = utf8_of(path_of(name).filename());
  return name.empty() ? "a call" : printable(file.empty() ? name : file);
}

struct Trial {
  /// Fit for a message.
  std::string label = {};
  /// Flat dicts, by the model's names.
  Value feeds = {};
  Value outputs = {};
  Value expected = {};
  /// Where each output stands in a report.
  std::vector<Link> links = {};
  /// Holds some outputs to the expected ones, by the user's tolerance.
  std::function<Report(const Value& outputs)> compare = {};
  /// Empty if the floor judges no leaf.
  IsAutomatic is_automatic = {};
  /// Codes may flip only if the expected outputs are a quantised model's too.
  trace::Quantizers quantizers = trace::Quantizers::held;
  /// If the expected outputs are another model's: its runs with noise, with the outputs under this model's names.
  std::function<std::vector<trace::NamedTrace>(const trace::JitterOptions&)> jitter_reference = {};
  /// Turns an output of any run into what a runtime would make of it, which `outputs` hold already. May be empty.
  std::function<Value(const std::string& name, const Value& output)> adapt = {};
  /// Empty unless there are sets. It puts the items of `others`, or of the expected outputs if that is None, into the
  /// order of `outputs`. `expected` is in the order of this trial's outputs already.
  std::function<compare::Arranged(const Value& others, const Value& outputs)> arrange = {};

  [[nodiscard]] Value adapted(const Value& others) const {
    if (!adapt) return others;
    std::vector<Entry> entries;
    entries.reserve(others.size());
    for (std::size_t i = 0; i < others.size(); ++i)
      entries.push_back({others.key(i), adapt(others.key(i).str(), others.items()[i])});
    return Value::dict(std::move(entries));
  }
};

/// The sum of the outputs' distances from those of `expected` that have their names.
inline double summed_distance(const Value& expected, const Value& outputs) {
  double sum = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const Value* actual = outputs.find(expected.key(i));
    if (expected.items()[i].is_tensor() && actual != nullptr && actual->is_tensor())
      sum += trace::distance(expected.items()[i].tensor(), actual->tensor());
  }
  return sum;
}

/// `compare`, but a relative tolerance excuses integers only if it names their output. It is meant for floats, and
/// would let token ids differ. `least_snr_otherwise` is a gate for the outputs that the patterns give no limit.
inline Report compare_outputs(const Value& expected, const Value& actual, const Tolerance& tolerance,
                              const CompareOptions& options, Gate least_snr_otherwise = {}) {
  compare::LeafTolerances tolerances(tolerance, options);
  tolerances.least_snr_otherwise = least_snr_otherwise;
  Report report;
  compare::compare_trees(expected, actual, tolerances, options,
                         compare::choose_kernels<compare::every_dtype, compare::Work::statistics>, report);
  tolerances.require_all_used();
  Tolerance for_integers = tolerance;
  for_integers.rtol.reset();
  for (LeafReport& leaf : report.leaves) {
    if (!tolerance.rtol || !leaf.match() || leaf.max_abs == 0 || !is_integer(*leaf.expected.dtype) ||
        !is_integer(*leaf.actual.dtype))
      continue;
    const Path path = leaf.path;
    const Tolerance named = compare::tolerance_at(path, for_integers, options);
    leaf = onnxprobe::compare(expected.at(path), actual.at(path), named, {.hints = options.hints}).leaves.at(0);
    leaf.path = path;
  }
  return report;
}

/// The items of `outputs` that `names` has too.
inline Value items_named_like(const Value& outputs, const Value& names) {
  std::vector<Entry> entries;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (const Value* item = outputs.find(names.key(i))) entries.push_back({names.key(i), *item});
  }
  return Value::dict(std::move(entries));
}

using compare::sets_limit;

/// Whether no output is given a tolerance or a gate. The floor then judges them all.
inline bool has_no_limits(const Tolerance& tolerance, const CompareOptions& options) {
  return !sets_limit(tolerance) && std::ranges::none_of(options.per_leaf, sets_limit<LeafTolerance>);
}

/// The user's rule for the outputs.
struct Limits {
  Tolerance tolerance = {.check_dtype = false};
  CompareOptions options = {};
  /// The floor judges the outputs that have no limit, even if others have one.
  bool auto_tolerance = false;

  [[nodiscard]] Tolerance at(const Path& path) const { return compare::tolerance_at(path, tolerance, options); }

  [[nodiscard]] IsAutomatic is_automatic() const {
    if (!auto_tolerance && !has_no_limits(tolerance, options)) return nullptr;
    return [given = *this](const Path& path) { return !sets_limit(given.at(path)); };
  }
};

inline void refuse_sets(const CompareOptions& options) {
  if (!options.sets.empty()) fail("bad_set", "only `compare` and `check` pair the items of sets");
}

/// Holds the trial to these outputs, which have the model's own names.
inline void expect(const Value& expected, const Limits& limits, Trial& trial) {
  refuse_sets(limits.options);
  trial.expected = expected;
  trial.links.clear();
  for (std::size_t i = 0; i < expected.size(); ++i) trial.links.push_back({expected.key(i).str(), {{expected.key(i)}}});
  trial.compare = [expected, limits](const Value& outputs) {
    return compare_outputs(expected, items_named_like(outputs, expected), limits.tolerance, limits.options);
  };
  trial.is_automatic = limits.is_automatic();
}

/// The items of `tree` that the mapping links, as a dict by the model's names.
inline Value linked_values(const Value& tree, const Mapping& mapping) {
  std::vector<Entry> entries;
  entries.reserve(mapping.links.size());
  for (const Link& link : mapping.links) entries.push_back({link.name, tree.at(link.path)});
  return Value::dict(std::move(entries));
}

/// A leaf of a report, as an output of the model and the path within it, which is empty unless the output is a
/// sequence.
struct OutputLeaf {
  std::string name;
  Path within;

  /// None if the value lacks the leaf.
  [[nodiscard]] Value in_output(Value output) const {
    for (const Key& key : within.keys) {
      const Value* item = output.find(key);
      output = item != nullptr ? Value(*item) : Value();
    }
    return output;
  }

  [[nodiscard]] Value in(const Value& outputs) const {
    const Value* output = outputs.find(name);
    return output != nullptr ? in_output(*output) : Value();
  }
};

inline std::optional<OutputLeaf> output_leaf(const Trial& trial, const Path& path) {
  for (const Link& link : trial.links) {
    const auto [end, rest] = std::ranges::mismatch(link.path.keys, path.keys);
    if (end == link.path.keys.end()) return OutputLeaf{link.name, {{rest, path.keys.end()}}};
  }
  return std::nullopt;
}

/// Without the advice of `compare` to loosen the tolerance, which knows nothing of rounding.
inline Report without_advice(Report report) {
  for (LeafReport& leaf : report.leaves) leaf.atol_needed.reset();
  return report;
}

/// Says so if an error passes as the rounding of a dtype that is coarser than float32; else empty.
inline std::string coarse_rounding_text(const Report& report) {
  for (const LeafReport& leaf : report.leaves) {
    if (leaf.floor && leaf.floor->decides && leaf.max_abs > 0 && trace::is_coarse(leaf.floor->dtype))
      return ", within the rounding of " + to_string(leaf.floor->dtype);
  }
  return {};
}

inline bool has_values(const LeafReport& leaf) {
  return leaf.expected.dtype && leaf.actual.dtype && (leaf.match() || leaf.problem == Problem::values);
}

}  // namespace onnxprobe::detail::judge
