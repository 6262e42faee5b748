#pragma once

// Whether the outputs that match prove anything.

#include <map>
#include <onnxprobe/compare.hpp>
#include <onnxprobe/graph/finding.hpp>
#include <onnxprobe/judge/trial.hpp>
#include <onnxprobe/trace/distance.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::judge {

/// The tensor's masks, with zeros between them. Nothing if it has none, or if its very negative numbers are data.
inline std::optional<Tensor> masks_alone(const Tensor& tensor) {
  if (!is_floating(tensor.dtype()) || trace::fingerprint_of(tensor.view()).masks == 0) return std::nullopt;
  std::vector<double> numbers(static_cast<std::size_t>(tensor.count()));
  read_as(tensor.view(), 0, tensor.count(), numbers.data());
  for (double& number : numbers) {
    if (number < trace::mask_below && !trace::is_usual_mask(number)) return std::nullopt;
    number = number < trace::mask_below ? number : 0;
  }
  return cast(Tensor(std::move(numbers), tensor.shape()), tensor.dtype());
}

/// A tree like `value`, with zeros in its tensors of numbers.
inline Value zeros_like(const Value& value, bool keeps_masks = false) {
  static constexpr std::array<double, 2> zero{};
  if (is_container(value)) {
    std::vector<Value> items;
    for (const Value& item : value.items()) items.push_back(zeros_like(item, keeps_masks));
    return ValueAccess::with_items(value, std::move(items));
  }
  if (const auto masks = keeps_masks && value.is_tensor() ? masks_alone(value.tensor()) : std::nullopt) return *masks;
  if (!value.is_tensor() || value.tensor().dtype() == DType::string || is_packed(value.tensor().dtype())) return value;
  Shape strides = value.tensor().shape();
  std::fill(strides.begin(), strides.end(), 0);
  return Tensor({zero.data(), value.tensor().dtype(), value.tensor().shape(), strides});
}

/// Gathers over all calls, since an output that is empty in one, like a new cache, may be tested by the next.
class Evidence {
 public:
  /// `report` compares the trial's outputs.
  void add(const Trial& trial, const Report& report) {
    has_calls_ = has_calls_ || !report.leaves.empty();
    std::optional<Report> of_zeros;
    for (const LeafReport& leaf : report.leaves) {
      has_content_ = has_content_ || !leaf.match() || leaf.count > leaf.expected.nans;
      const auto output = has_values(leaf) ? output_leaf(trial, leaf.path) : std::nullopt;
      if (!output) continue;
      const std::string place = place_text(leaf.path);
      const auto [entry, is_new] = lacks_.try_emplace(place, Lack::empty);
      if (is_new) order_.push_back(place);
      if (entry->second != Lack::none) entry->second = std::max(entry->second, lack_in(trial, leaf, *output, of_zeros));
      if (!leaf.warnings.empty())
        leaf_warnings_.try_emplace(place, concat("in ", place, " of ", trial.label, ", ", join(leaf.warnings, "; ")));
    }
  }

  void report(std::vector<Finding>& warnings) const {
    constexpr std::array texts{"empty", "all NaN", "so small that zeros would pass",
                               "far off, and passes only by a limit that zeros would meet too"};
    graph::FindingBuilder nothing(
        "nothing-compared",
        "its match proves nothing: use inputs on which it holds ordinary numbers, and a tighter tolerance or none");
    graph::FindingBuilder integers(
        "unequal-integers", "give tolerances to the outputs of floats alone, as in --atol NAME=1e-4, or give none");
    bool is_undecided = has_calls_ && !has_content_;
    if (is_undecided && order_.empty()) nothing.add({}, "no output holds a tensor");
    for (const std::string& place : order_) {
      const Lack lack = lacks_.at(place);
      is_undecided = is_undecided || lack == Lack::loose_limit;
      if (lack != Lack::none) nothing.add(place, concat(place, " is ", texts[static_cast<std::size_t>(lack)]));
      if (leaf_warnings_.contains(place)) integers.add(place, leaf_warnings_.at(place));
    }
    nothing.report(warnings);
    if (is_undecided) warnings.back().undecided = true;
    integers.report(warnings);
  }

 private:
  /// Why a match means little. Over several calls the last that applies holds.
  enum class Lack : std::uint8_t { empty, all_nan, tiny, loose_limit, none };

  /// `of_zeros` is what the trial makes of outputs that are all zeros, once that has been needed. They keep their
  /// masks, whose size would carry an SNR or a cosine.
  static Lack lack_in(const Trial& trial, const LeafReport& leaf, const OutputLeaf& output,
                      std::optional<Report>& of_zeros) {
    if (!leaf.match()) return Lack::none;
    if (leaf.count == 0) return Lack::empty;
    if (leaf.expected.nans == leaf.count) return Lack::all_nan;
    const Tensor expected = output.in(trial.expected).tensor();
    const bool is_by_floor = leaf.floor && leaf.floor->decides;
    const auto actual = [&] {
      return output.in(trial.arrange ? trial.arrange({}, trial.outputs).actual : trial.outputs);
    };
    if (!is_by_floor && leaf.max_abs > 0 &&
        trace::distance(expected, actual().tensor()) >= trace::plainly_wrong(true)) {
      if (!of_zeros) of_zeros = trial.compare(zeros_like(trial.outputs, /*keeps_masks=*/true));
      const auto zeros = std::ranges::find(of_zeros->leaves, leaf.path, &LeafReport::path);
      if (zeros != of_zeros->leaves.end() && zeros->match()) return Lack::loose_limit;
    }
    if (!is_floating(expected.dtype())) return Lack::none;
    // Under the floor, the largest error that passes is about the tolerance that it suggests.
    const Tolerance tolerance{.atol = leaf.atol, .rtol = leaf.rtol, .quantile = leaf.quantile};
    return all_close(expected, zeros_like(expected), tolerance) ? Lack::tiny : Lack::none;
  }

  bool has_calls_ = false;
  /// Some output of some call holds a number.
  bool has_content_ = false;
  std::vector<std::string> order_;
  std::map<std::string, Lack> lacks_;
  std::map<std::string, std::string> leaf_warnings_;
};

}  // namespace onnxprobe::detail::judge
