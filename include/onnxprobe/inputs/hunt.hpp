#pragma once

// Adds the calls in which a fault may hide from small ones: long inputs, and integers over their whole range.
//
// What is affordable follows from the graph and from sizes, and never from the clock, so each machine makes the same
// calls.

#include <algorithm>
#include <array>
#include <cstdint>
#include <onnxprobe/inputs/trials.hpp>
#include <utility>
#include <vector>

namespace onnxprobe::detail::inputs {

inline bool has_nan(const Value& outputs) {
  return std::ranges::any_of(leaves(outputs), [](const Leaf& leaf) {
    return leaf.value.is_tensor() && is_floating(leaf.value.tensor().dtype()) &&
           summarize(leaf.value.tensor().view()).nans > 0;
  });
}

class Hunt {
 public:
  explicit Hunt(Trials& trials)
      : trials_(trials),
        plan_(trials.plan),
        calls_(trials.samples.calls),
        products_(products_per_position(plan_.outline)) {}

  /// One call just past each size that the graph's constants suggest, and one that is as large as is affordable.
  void add_large_calls() {
    constexpr std::size_t most_crossed = 3;
    // Tables mostly end at a power of two. Float16 counts up to 2,048, and sound has 16,000 samples a second.
    constexpr std::array ladder{16, 32, 64, 128, 320, 512, 1024, 2051, 32000};
    std::size_t crossed = 0;
    note_cost(trials_.first_sizes, calls_.front());
    for (const std::int64_t size : telling_sizes(plan_.outline)) {
      if (crossed < most_crossed && (grow(Axis::Kind::past, size + 1) + grow(Axis::Kind::other, size + 1)) > 0)
        ++crossed;
    }
    std::int64_t largest = 0;
    for (const std::int64_t size : ladder) {
      const std::vector<AxisTrial> before = trials_.samples.axes;
      if (grow(Axis::Kind::other, size) == 0) continue;
      const std::int64_t step_before = std::exchange(largest, size);
      if (step_before == 0) continue;
      // The last step of the ladder was only a way up.
      for (std::size_t i = 0; i < before.size(); ++i) {
        std::vector<std::int64_t>& valid = trials_.samples.axes[i].valid;
        if (valid.size() > before[i].valid.size() && valid.end()[-2] == step_before) valid.erase(valid.end() - 2);
      }
      calls_.back().name = calls_.end()[-2].name;
      calls_.erase(calls_.end() - 2);
    }
  }

  /// @return The highest code that runs; 0 if no call was added.
  double add_extreme_integers() {
    const ValueMaker maker(plan_, trials_.options, trials_.caution);
    const bool has_codes =
        std::ranges::any_of(plan_.inputs, [&](const Input& input) { return maker.is_open_code(input); });
    if (trials_.caution > Caution::positive_floats ||
        (!has_codes && std::ranges::count(plan_.inputs, Role::index, &Input::role) == 0))
      return 0;
    // A double holds whole numbers exactly up to the first. The others are those of 16, 8 and 4 bits.
    for (const double highest : {0x1p53 - 1, 32767.0, 255.0, 15.0}) {
      if (!trials_.attempt(trials_.first_sizes, highest)) return highest;
      if (!has_codes) break;
    }
    return 0;
  }

 private:
  /// The bytes of a call that ran, and its positions in all rows.
  struct Cost {
    double positions = 1;
    double outputs = 0;
    /// What its Softmax nodes read. It may grow with the square of the positions.
    double scores = 0;
    /// The longest axis of an output that varies. A model that makes sound computes for each of its samples.
    double longest = 0;
  };

  [[nodiscard]] double all_positions(const Sizes& sizes) const {
    return trials_.positions(sizes) * static_cast<double>(plan_.batch ? plan_.batch->size(sizes) : 1);
  }

  static double bytes_in(const Value& tree) {
    double bytes = 0;
    for (const Leaf& leaf : leaves(tree)) {
      if (leaf.value.is_tensor()) bytes += static_cast<double>(leaf.value.tensor().count()) * sizeof(float);
    }
    return bytes;
  }

  [[nodiscard]] double longest_varying_axis(const SampleCall& call) const {
    std::int64_t longest = 0;
    for (const SampleCall& other : calls_) {
      for (std::size_t i = 0; i < call.outputs.size(); ++i) {
        const Value& output = call.outputs.items()[i];
        if (!output.is_tensor() || !other.outputs.items()[i].is_tensor()) continue;
        const Shape& shape = output.tensor().shape();
        const Shape& there = other.outputs.items()[i].tensor().shape();
        for (std::size_t axis = 0; axis < std::min(shape.size(), there.size()); ++axis)
          longest = std::max(longest, shape[axis] == there[axis] ? 0 : shape[axis]);
      }
    }
    return static_cast<double>(longest);
  }

  void note_cost(const Sizes& sizes, const SampleCall& call) {
    cost_ = {
        .positions = all_positions(sizes), .outputs = bytes_in(call.outputs), .longest = longest_varying_axis(call)};
    if (trials_.takes_tokens()) return;
    const auto is_softmax = [](const onnx::NodeProto& node) { return graph::is_op(node, "Softmax"); };
    // One row of it, since larger calls have one.
    const double rows = cost_.positions / trials_.positions(sizes);
    trials_.look_within(call.feeds, is_softmax, [&](const graph::Node&, const trace::InputAt& input) {
      cost_.scores += bytes_in(input(0)) * rows;
    });
  }

  [[nodiscard]] bool is_affordable(const Sizes& sizes) const {
    // About a second on one core.
    constexpr double most_products = 0x1p34;
    // A few hundred channels at this many positions fill a tenth of the default memory.
    constexpr double positions_in_default_memory = 0x1p17;
    const auto memory = static_cast<double>(trials_.options.memory);
    const double positions = all_positions(sizes);
    const double growth = positions / cost_.positions;
    const bool has_pairs =
        trials_.takes_tokens() || std::ranges::any_of(plan_.outline.graph.nodes, [](const graph::Node& node) {
          return graph::operator_of(*node.proto).attention.has_value();
        });
    const double scores = has_pairs ? positions * positions * bytes_for_a_pair : cost_.scores * growth * growth;
    return !trials_.is_too_large(sizes) && std::max(positions, cost_.longest * growth) * products_ <= most_products &&
           cost_.outputs * growth <= memory / 32 && scores <= memory / 4 &&
           positions <=
               positions_in_default_memory * std::min(1.0, memory / static_cast<double>(trace::default_memory));
  }

  /// Tries one row, with this size on each axis of the kind that has shown itself to be free. @return 1 if that runs.
  int grow(Axis::Kind kind, std::int64_t size) {
    Sizes sizes = trials_.first_sizes;
    std::vector<AxisTrial*> grown;
    for (AxisTrial& trial : trials_.samples.axes) {
      if (trial.is_given || trial.valid.size() < 2) continue;
      const bool is_batch = trial.axes[0].kind == Axis::Kind::batch && std::ranges::count(trial.valid, 1) > 0;
      const bool grows = trial.axes[0].kind == kind && size > std::ranges::max(trial.valid);
      for (const Axis& axis : trial.axes) sizes[axis.name] = is_batch ? 1 : grows ? size : sizes[axis.name];
      if (grows) grown.push_back(&trial);
    }
    if (grown.empty() || !is_affordable(sizes) || trials_.attempt(sizes)) return 0;
    for (AxisTrial* trial : grown) trial->valid.push_back(size);
    if (kind == Axis::Kind::other) note_cost(sizes, calls_.back());
    return 1;
  }

  Trials& trials_;
  const Plan& plan_;
  std::vector<SampleCall>& calls_;
  const double products_;
  Cost cost_;
};

}  // namespace onnxprobe::detail::inputs
