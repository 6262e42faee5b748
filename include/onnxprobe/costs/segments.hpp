#pragma once

// Cuts the candidate into segments, each of which makes one of the reference's tensors from others.
//
// The candidate runs node by node. A tensor that the reference has too is an anchor: it is measured, and then replaced
// by the reference's, so that no segment inherits an error.

#include <map>
#include <onnxprobe/compare.hpp>
#include <onnxprobe/compare/quality/measure.hpp>
#include <onnxprobe/core/floats.hpp>
#include <onnxprobe/graph/roles.hpp>
#include <onnxprobe/judge/identical_nodes.hpp>
#include <onnxprobe/judge/reference.hpp>
#include <onnxprobe/trace/float16.hpp>
#include <onnxprobe/trace/jitter.hpp>
#include <vector>

namespace onnxprobe::detail::costs {

using graph::Graph;
using graph::Id;
using graph::Ids;
using graph::no_id;

struct Segment {
  /// The candidate's tensor, and the reference's.
  Id anchor;
  Id counterpart;
  DType dtype;
  DType reference_dtype;
  /// The candidate's nodes that make it from earlier anchors.
  graph::Cut candidate = {};
  /// The reference's nodes that make the counterpart from those of earlier anchors; none if one of them has it already.
  graph::Cut reference = {};
  /// For each of their sources that is no constant, the anchor that stands for it.
  std::map<Id, Id> sources = {};
  /// Over the calls so far.
  compare::QualitySums noise = {};
  double clipped = 0;
  double largest = 0;
  double least = 0;
  std::optional<double> weight_snr_db = {};
};

inline bool is_quantizer_or_dequantizer(const onnx::NodeProto& node) {
  return graph::operator_of(node).scale && !graph::computes_quantized(node);
}

class Segmenter {
 public:
  /// `inputs` pairs the candidate's inputs with the reference's.
  Segmenter(const trace::Executor& executor, const std::map<Id, Id>& inputs)
      : executor_(executor),
        graph_(executor.graph),

        roles_(graph_),
        counterparts_(inputs) {
    for (const auto& [candidate, in_reference] : inputs) latest_anchor_[in_reference] = candidate;
  }

  /// The first call finds the segments, and each adds to their figures.
  void add_call(const Value& feeds, judge::Reference& reference, const std::function<void(Id)>& on_step) {
    trace::Walk walk(executor_, {trace::trace_of(graph_, feeds)}, graph_.outputs());
    trace::Trace& run = walk.traces.runs[0];
    const auto step = [&](Id node, const std::vector<trace::Values>& inputs) {
      on_step(node);
      std::vector<trace::Values> outputs = executor_.isolate(node, inputs);
      for (const auto& [id, value] : outputs[0]) {
        if (!value.is_tensor() || graph_.values[id].is_constant) continue;
        if (trace::Kept exact = anchored(node, id, value.tensor(), inputs[0], reference)) run[id] = std::move(exact);
      }
      return outputs;
    };
    judge::IdenticalNodes identical(executor_, reference);
    const auto known = [&](Id id) {
      return std::pair(run.contains(id) ? run.at(id) : trace::Kept(),
                       counterparts_.contains(id) ? counterparts_.at(id) : no_id);
    };
    while (!walk.steps_left().empty()) {
      const Id node = walk.steps_left()[0];
      const graph::Node* twin = may_be_unit(node) ? nullptr : identical.twin_of(node, known);
      if (twin == nullptr) {
        walk.advance(step);
        continue;
      }
      for (std::size_t i = 0; const Id id : graph_.nodes[node].outputs) {
        const Id counterpart = twin->outputs[i++];
        run[id] = reference.value(counterpart);
        if (is_first_call_ && !graph_.values[id].is_constant) add_segment(id, counterpart, run[id].dtype(), reference);
      }
      walk.pass(1);
    }
    if (!walk.traces.failures.empty() && !failure) failure = walk.traces.failures[0];
    is_first_call_ = false;
  }

  /// In the order in which the candidate makes their anchors.
  std::vector<Segment> segments;
  std::optional<trace::NodeFailure> failure;

 private:
  /// Whether its figures may be asked for, even if it is the reference's own node: a quantiser follows it.
  [[nodiscard]] bool may_be_unit(Id node) const {
    const auto quantizes = [&](Id reader) { return graph::is_quantized(*graph_.nodes[reader].proto); };
    return std::ranges::any_of(graph_.nodes[node].outputs, [&](Id id) {
      return roles_.is_inner(id) || std::ranges::any_of(graph_.values[id].readers, quantizes);
    });
  }

  /// Measures the tensor if it is an anchor. @return What later nodes are to read in its place, if anything.
  trace::Kept anchored(Id node, Id id, const Tensor& tensor, const trace::Values& inputs, judge::Reference& reference) {
    const onnx::NodeProto& proto = *graph_.nodes[node].proto;
    const bool has_grid = graph::computes_quantized(proto) || proto.op_type() == "DequantizeLinear";
    const bool holds_codes = graph::computes_quantized(proto) && trace::holds_bytes(tensor);
    const Value codes = holds_codes ? Value(tensor)
                        : has_grid  ? executor_.value_in(inputs, graph_.nodes[node].inputs.at(0))
                                    : Value();
    const auto grid = codes.is_tensor() && (holds_codes || !graph::computes_quantized(proto))
                          ? trace::grid_of(executor_, node, inputs, codes.tensor())
                          : std::nullopt;
    if (holds_codes && !grid) return {};
    const Tensor real = holds_codes ? grid->dequantized(tensor) : tensor;
    if (is_first_call_ && (holds_codes || !roles_.is_inner(id)) && real.count() > 0) {
      const Id counterpart = counterpart_of(id, real, reference);
      if (counterpart != no_id && !is_unfinished(id, real, counterpart, reference))
        add_segment(id, counterpart, real.dtype(), reference);
    }
    if (!positions_.contains(id)) return {};
    Segment& segment = segments[positions_.at(id)];
    const trace::Kept& kept = reference.value(segment.counterpart);
    if (!is_floating(real.dtype()) || !kept.is_tensor() || kept.shape() != real.shape()) return {};
    const Tensor exact = kept.tensor();
    measure(segment, exact, real, grid);
    if (tensor.dtype() == exact.dtype()) return kept;
    return executor_.store.keep(holds_codes                        ? grid->quantized(exact, tensor.dtype())
                                : tensor.dtype() == DType::float16 ? within_float16(exact)
                                                                   : cast(exact, tensor.dtype()));
  }

  /// So that one overflow does not spoil the figures of the nodes after it.
  static Tensor within_float16(const Tensor& exact) {
    constexpr float largest = 65504;
    const Tensor wide = reshaped(cast(exact, DType::float32), exact.shape());
    const NewTensor result = allocate_tensor(DType::float16, wide.shape());
    const auto* elements = wide.data<float>();
    for (std::int64_t i = 0; i < wide.count(); ++i)
      result.as<Eigen::half>()[i] =
          Eigen::half(is_finite(elements[i]) ? std::clamp(elements[i], -largest, largest) : elements[i]);
    return result.tensor;
  }

  static void measure(Segment& segment, const Tensor& exact, const Tensor& candidate,
                      const std::optional<trace::Grid>& grid) {
    const bool is_half = candidate.dtype() == DType::float16;

    if (grid) segment.clipped += grid->count_clipped(exact);
    if (is_half) {
      for_each_block(exact.view(), [&](std::span<const double> values) {
        for (const double value : values) {
          segment.largest = is_finite(value) ? std::max(segment.largest, value) : segment.largest;
          segment.least = is_finite(value) ? std::min(segment.least, value) : segment.least;
        }
      });
    }
    const bool has_masks = (is_half || grid) && trace::fingerprint_of(exact.view()).masks > 0;
    // Masks are written in many ways, and would swamp both sums.
    const auto unmasked = [&](const Tensor& tensor) {
      std::vector<float> elements(static_cast<std::size_t>(tensor.count()));
      trace::for_each_pair(exact, tensor, [&](std::size_t i, double wanted, double got) {
        elements[i] = wanted < trace::mask_below ? 0 : static_cast<float>(got);
      });
      return Tensor(std::move(elements), tensor.shape());
    };
    segment.noise.add(has_masks ? compare::measure_quality(unmasked(exact).view(), unmasked(candidate).view(), false)
                                : compare::measure_quality(exact.view(), candidate.view(), false));
  }

  /// The name is believed unless another tensor is clearly nearer, as where a quantiser has absorbed a Relu.
  Id counterpart_of(Id id, const Tensor& tensor, judge::Reference& reference) const {
    constexpr double surely_right = 0.02;
    // Fewer elements may be near by chance.
    constexpr std::int64_t fewest_by_value = 8;
    const auto distance_to = [&](Id other) {
      const bool fits = other != no_id && reference.value(other).is_tensor() &&
                        reference.value(other).shape() == tensor.shape() && !reference.graph.values[other].is_constant;
      return fits ? trace::distance(reference.value(other).tensor(), tensor) : 2 * trace::unrelated;
    };
    Id best = reference.graph.find(graph_.values[id].name);
    if (!is_floating(tensor.dtype())) return distance_to(best) == 0 ? best : no_id;
    if (distance_to(best) > trace::unrelated) best = counterpart_before(id);
    const double believed = distance_to(best);
    if (believed <= surely_right || tensor.count() < fewest_by_value)
      return believed <= trace::unrelated ? best : no_id;
    const Id nearest = reference.nearest(tensor).reference;
    if (distance_to(nearest) < std::min(believed / 2, judge::farthest_match)) return nearest;
    return believed <= trace::unrelated ? best : no_id;
  }

  /// That of the anchor which the tensor is a converted copy of.
  [[nodiscard]] Id counterpart_before(Id id) const {
    while (graph_.values[id].maker != no_id) {
      const graph::Node& maker = graph_.nodes[graph_.values[id].maker];
      if (!is_quantizer_or_dequantizer(*maker.proto) && maker.op() != "Cast") break;
      id = maker.inputs.at(0);
      if (counterparts_.contains(id)) return counterparts_.at(id);
    }
    return no_id;
  }

  /// Whether the next node has the better claim to `counterpart`. A product may be within its noise of the reference's
  /// tensor before its bias is added.
  [[nodiscard]] bool is_unfinished(Id id, const Tensor& tensor, Id counterpart, judge::Reference& reference) const {
    const graph::Edge& candidate = graph_.values[id];
    const std::string& name = reference.graph.values[counterpart].name;
    if (candidate.name == name || candidate.is_output || candidate.readers.size() != 1 ||
        latest_anchor_.contains(counterpart))
      return false;
    const graph::Node& next = graph_.nodes[candidate.readers[0]];
    if (next.outputs.size() != 1 || graph_.varying_inputs(candidate.readers[0]) != Ids{id} ||
        graph::is_exact(*next.proto) || graph::is_quantized(*next.proto) || next.op() == "Cast")
      return false;
    if (graph_.values[next.outputs[0]].name == name) return true;
    const trace::Values given{{id, tensor}};
    Value result;
    runtime::engine_failure([&] {
      const trace::Values made = executor_.isolate(candidate.readers[0], {given})[0];
      if (!made.empty()) result = made.begin()->second;
    });
    const Tensor exact = reference.value(counterpart).tensor();
    return result.is_tensor() && result.tensor().shape() == tensor.shape() &&
           trace::distance(exact, result.tensor()) < trace::distance(exact, tensor);
  }

  void add_segment(Id id, Id counterpart, DType dtype, judge::Reference& reference) {
    Segment segment{id, counterpart, dtype, reference.value(counterpart).dtype()};
    segment.candidate = graph_.cut({id}, [&](Id value) { return counterparts_.contains(value); });
    // What the segment itself reads comes before any other anchor of the same tensor.
    const auto anchor_for = [&](Id in_reference) {
      for (const Id source : segment.candidate.sources) {
        if (counterparts_.contains(source) && is_same(counterparts_.at(source), in_reference, reference)) return source;
      }
      return latest_anchor_.contains(in_reference) ? latest_anchor_.at(in_reference) : no_id;
    };
    segment.reference =
        anchor_for(counterpart) != no_id
            ? graph::Cut{{counterpart}, {}, {counterpart}}
            : reference.graph.cut({counterpart}, [&](Id in_reference) { return anchor_for(in_reference) != no_id; });
    for (const Id source : segment.reference.sources) {
      if (anchor_for(source) != no_id) segment.sources[source] = anchor_for(source);
    }
    counterparts_[id] = counterpart;
    latest_anchor_[counterpart] = id;
    positions_[id] = segments.size();
    segments.push_back(std::move(segment));
  }

  /// The reference may hold one tensor twice, as before and after an Identity.
  static bool is_same(Id one, Id other, judge::Reference& reference) {
    if (one == other) return true;
    const trace::Kept& left = reference.value(one);
    const trace::Kept& right = reference.value(other);
    return left.is_float() && right.is_float() && left.shape() == right.shape() &&
           !reference.graph.values[other].is_constant && reference.graph.values[other].maker != no_id &&
           graph::is_exact(*reference.maker(other)->proto) && trace::are_equal(left.get(), right.get());
  }

  const trace::Executor& executor_;
  const Graph& graph_;

  graph::Roles roles_;
  bool is_first_call_ = true;
  /// For each anchor and each input: the reference's tensor, and the place of its segment.
  std::map<Id, Id> counterparts_;
  std::map<Id, std::size_t> positions_;
  std::map<Id, Id> latest_anchor_;
};

}  // namespace onnxprobe::detail::costs
