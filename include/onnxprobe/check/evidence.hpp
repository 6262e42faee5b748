#pragma once

// Whether the outputs that match prove anything.

#include <map>
#include <onnxprobe/check/trial.hpp>
#include <onnxprobe/compare.hpp>
#include <onnxprobe/graph/finding.hpp>
#include <onnxprobe/trace/noise.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::check {

/// Gathers over all calls, since an output that is empty in one, like a new cache, may be tested by the next.
class Evidence {
 public:
  void add(const Trial& trial, const Report& report) {
    for (const LeafReport& leaf : report.leaves) {
      const auto output = has_values(leaf) ? output_leaf(trial, leaf.path) : std::nullopt;
      if (!output) continue;
      const std::string place = place_text(leaf.path);
      const auto [entry, is_new] = lacks_.try_emplace(place);
      if (is_new) order_.push_back(place);
      if (is_new || !entry->second.empty())
        entry->second = leaf.match() ? lack_in(leaf, output->in(trial.expected).tensor()) : "";
      if (!leaf.warnings.empty())
        leaf_warnings_.try_emplace(place, concat("in ", place, " of ", trial.label, ", ", join(leaf.warnings, "; ")));
    }
  }

  void report(std::vector<Finding>& warnings) const {
    graph::FindingBuilder nothing(
        "nothing-compared",
        "its match proves nothing: use inputs on which it holds ordinary numbers, or a smaller atol, or --auto");
    graph::FindingBuilder integers(
        "unequal-integers", "give tolerances to the outputs of floats alone, as in --atol NAME=1e-4, or use --auto");
    for (const std::string& place : order_) {
      if (!lacks_.at(place).empty()) nothing.add(place, concat(place, " is ", lacks_.at(place)));
      if (leaf_warnings_.contains(place)) integers.add(place, leaf_warnings_.at(place));
    }
    nothing.report(warnings);
    integers.report(warnings);
  }

 private:
  /// Empty if the match means something.
  static std::string lack_in(const LeafReport& leaf, const Tensor& expected) {
    if (leaf.count == 0) return "empty";
    if (leaf.expected.nans == leaf.count) return "all NaN";
    if (!is_floating(expected.dtype())) return {};
    static constexpr double zero = 0;
    Shape strides = expected.shape();
    std::fill(strides.begin(), strides.end(), 0);
    const TensorView zeros(&zero, expected.dtype(), expected.shape(), strides);
    // Under the floor, the largest error that passes is about the tolerance that it suggests.
    const Tolerance tolerance{.atol = leaf.atol, .rtol = leaf.rtol, .quantile = leaf.quantile};
    return all_close(expected.view(), zeros, tolerance) ? "so small that zeros would pass" : "";
  }

  std::vector<std::string> order_;
  std::map<std::string, std::string> lacks_;
  std::map<std::string, std::string> leaf_warnings_;
};

}  // namespace onnxprobe::detail::check
