#pragma once

// Tells which segments are units, and which unit each static quantiser serves.

#include <onnxprobe/core/floats.hpp>
#include <onnxprobe/costs/report.hpp>
#include <onnxprobe/costs/weights.hpp>
#include <onnxprobe/judge/findings.hpp>
#include <set>

namespace onnxprobe::detail::costs {

struct Unit {
  /// One for each output of its node, in each turn of a Loop.
  std::vector<std::size_t> segments;
  /// The reference's node, as its file has it.
  const onnx::NodeProto* node;
  PrecisionUnit figures = {};
  /// It neither computes nor overflows, so restoring it gains nothing by itself.
  bool only_moves = false;
};

/// A Q/DQ pair. A quantiser leaves it out only if none of the nodes on either side of it is quantised.
struct Pair {
  std::size_t segment;
  std::set<std::size_t> owners = {};
};

class Units {
 public:
  Units(const trace::Executor& executor, const Graph& reference, const std::vector<Segment>& segments)
      : graph_(executor.graph), reference_(reference), segments_(segments) {
    for (std::size_t i = 0; i < segments.size(); ++i) {
      made_by_[segments[i].anchor] = i;
      if (is_pair(segments[i])) pairs.push_back({i});
    }
    find_quantized_operators();
    for (std::size_t i = 0; i < segments.size(); ++i) {
      if (is_unit(i)) add_unit(i, executor);
    }
    for (Pair& pair : pairs) find_owners(pair);
  }

  std::vector<Unit> units;
  std::vector<Pair> pairs;

 private:
  template <class Test>
  [[nodiscard]] bool has_node(const Segment& segment, const Test& test) const {
    return std::ranges::any_of(segment.candidate.nodes, [&](Id node) { return test(*graph_.nodes[node].proto); });
  }

  [[nodiscard]] bool is_pair(const Segment& segment) const {
    return !has_node(segment, [](const onnx::NodeProto& node) {
      return !is_quantizer_or_dequantizer(node) && node.op_type() != "Constant";
    });
  }

  /// The segments on either side of a pair: that which makes its input comes first, and may be none.
  [[nodiscard]] std::vector<std::size_t> neighbours(const Pair& pair) const {
    std::vector<std::size_t> found;
    for (const Id source : segments_[pair.segment].candidate.sources) {
      if (made_by_.contains(source)) found.push_back(made_by_.at(source));
    }
    for (std::size_t i = pair.segment + 1; i < segments_.size(); ++i) {
      if (graph::has_id(segments_[i].candidate.sources, segments_[pair.segment].anchor)) found.push_back(i);
    }
    return found;
  }

  /// The first of the reference's nodes that has a weight, or else the last.
  [[nodiscard]] Id main_node(const Segment& segment) const {
    for (const Id node : segment.reference.nodes) {
      const auto is_weight = [&](Id id) { return id != no_id && reference_.values[id].is_constant; };
      const graph::Node& in_reference = reference_.nodes[node];
      if (!in_reference.is_constant && !graph::is_exact(*in_reference.proto) &&
          std::ranges::any_of(in_reference.inputs, is_weight))
        return node;
    }
    return segment.reference.nodes.empty() ? no_id : segment.reference.nodes.back();
  }

  [[nodiscard]] std::string operator_of(std::size_t segment) const {
    return main_node(segments_[segment]) == no_id ? "" : reference_.nodes[main_node(segments_[segment])].op();
  }

  /// Whether every float that it reads comes from a pair, and its result goes to one.
  [[nodiscard]] bool is_between_pairs(std::size_t segment) const {
    const auto is_paired = [&](Id source) {
      return !made_by_.contains(source) || !is_floating(segments_[made_by_.at(source)].dtype) ||
             is_pair(segments_[made_by_.at(source)]);
    };
    const Ids& readers = graph_.values[segments_[segment].anchor].readers;
    return std::ranges::all_of(segments_[segment].candidate.sources, is_paired) &&
           std::ranges::any_of(readers, [&](Id node) { return graph_.nodes[node].op() == "QuantizeLinear"; });
  }

  /// A Tanh between two quantised MatMuls looks quantised too. So an operator counts only if it has quantised weights,
  /// or if some pair is there for no other.
  void find_quantized_operators() {
    for (std::size_t i = 0; i < segments_.size(); ++i) {
      if (!is_pair(segments_[i]) && has_node(segments_[i], graph::is_quantized)) quantized_ops_.insert(operator_of(i));
    }
    for (const Pair& pair : pairs) {
      const std::vector<std::size_t> around = neighbours(pair);
      if (std::ranges::any_of(around, [&](std::size_t i) { return is_unit(i); })) continue;
      const auto owner = std::ranges::find_if(around, [&](std::size_t i) { return is_between_pairs(i); });
      if (!around.empty()) quantized_ops_.insert(operator_of(owner != around.end() ? *owner : around.back()));
    }
  }

  [[nodiscard]] bool is_unit(std::size_t position) const {
    const Segment& segment = segments_[position];
    if (segment.reference.nodes.empty() || is_pair(segment) || !is_floating(segment.dtype)) return false;
    const bool is_narrower = facts(segment.dtype).bits < facts(segment.reference_dtype).bits;
    return is_narrower || has_node(segment, graph::is_quantized) ||
           largest_weight(graph_, segment.candidate, [](DType dtype) { return dtype == DType::float16; }) != no_id ||
           (quantized_ops_.contains(operator_of(position)) && is_between_pairs(position));
  }

  void add_unit(std::size_t position, const trace::Executor& executor) {
    const Segment& segment = segments_[position];
    const Id node = main_node(segment);
    const graph::Site& site = reference_.nodes[node].site;
    auto unit = std::ranges::find(units, site.node, &Unit::node);
    if (unit == units.end()) {
      const graph::Node& in_reference = reference_.nodes[node];
      const Quality quality = segment.noise.figures(false);
      unit = units.insert(unit, {{},
                                 site.node,
                                 {graph::place_of(site), in_reference.op(), in_reference.depth, quality.snr_db,
                                  quality.row_cosine, weight_snr(executor, reference_, segment)}});
      unit->only_moves = graph::is_exact(*in_reference.proto) && !unit->figures.weight_snr_db &&
                         !has_node(segment, graph::computes_quantized);
    }
    unit->segments.push_back(position);
    unit_of_[position] = static_cast<std::size_t>(unit - units.begin());
    if (segment.clipped > 0) unit->figures.saturation = segment.clipped / static_cast<double>(segment.noise.count);
    if (segment.dtype != DType::float16) return;
    // A mask is very negative on purpose, and minus infinity does as well.
    constexpr double surely_mask = -1e8;
    const double size = std::max(segment.largest, segment.least < surely_mask ? 0 : -segment.least);
    unit->figures.headroom = std::min(unit->figures.headroom.value_or(infinity), 65504 / size);
  }

  void find_owners(Pair& pair) {
    const Segment& segment = segments_[pair.segment];
    const double clipped = segment.clipped / static_cast<double>(std::max<std::int64_t>(segment.noise.count, 1));
    for (const std::size_t neighbour : neighbours(pair)) {
      if (!unit_of_.contains(neighbour)) continue;
      pair.owners.insert(unit_of_.at(neighbour));
      PrecisionUnit& figures = units[unit_of_.at(neighbour)].figures;
      figures.saturation = std::max(figures.saturation.value_or(0), clipped);
      // Independent errors add up as powers.
      const Quality quality = segment.noise.figures(false);
      figures.snr_db = -10 * std::log10(std::pow(10, -figures.snr_db / 10) + std::pow(10, -quality.snr_db / 10));
      figures.row_cosine = std::min(figures.row_cosine, quality.row_cosine);
    }
  }

  const Graph& graph_;
  const Graph& reference_;
  const std::vector<Segment>& segments_;
  std::map<Id, std::size_t> made_by_;
  std::map<std::size_t, std::size_t> unit_of_;
  std::set<std::string> quantized_ops_;
};

}  // namespace onnxprobe::detail::costs
