#pragma once

// The rounding floor of each tensor that a tap is held to: measured in a model, and estimated in a recording.

#include <map>
#include <onnxprobe/judge/agree.hpp>
#include <onnxprobe/port/estimate.hpp>
#include <utility>

namespace onnxprobe::detail::port {

/// A port may hide scores with another very negative number than the reference does.
inline Tensor with_masks_of(const Tensor& expected, const Tensor& actual) {
  if (!trace::takes_noise(actual.dtype()) || trace::fingerprint_of(actual.view()).masks == 0) return actual;
  std::vector<double> elements(static_cast<std::size_t>(actual.count()));
  const double lowest = actual.dtype() == DType::float16 ? -65504 : -infinity;
  trace::for_each_pair(expected, actual, [&](std::size_t i, double wanted, double got) {
    const bool hides = trace::are_both_masks(wanted, got) || (got <= lowest && wanted < trace::mask_below);
    elements[i] = hides ? wanted : got;
  });
  return cast(Tensor(std::move(elements), actual.shape()), trace::coarser(expected.dtype(), DType::float32));
}

/// A port takes other steps than the reference. Where those give an element no noise, as a tanh that has reached 1
/// does, the port may still round it like any other.
inline trace::Noise raised_to_median(trace::Noise noise) {
  std::vector<float> sizes = noise.elements;
  std::erase(sizes, 0.0F);
  if (sizes.empty()) return noise;
  const auto median = sizes.begin() + std::ssize(sizes) / 2;
  std::ranges::nth_element(sizes, median);
  for (float& size : noise.elements) size = std::max(size, *median);
  return noise;
}

class Floors {
 public:
  explicit Floors(Reference& reference)
      : reference_(reference),
        is_quantized_(reference.executor && graph::has_quantization(reference.graph.model.proto)) {}

  [[nodiscard]] bool are_estimated() const { return !reference_.executor; }

  /// One experiment serves many tensors, so ask for all that will be judged. Floors of as many runs are kept.
  void measure(Ids ids, DType computed_in, std::size_t runs = trace::usual_runs) {
    std::ranges::sort(ids);
    ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
    std::erase_if(ids, [&](Id id) { return known_[{computed_in, id}].runs >= runs; });
    if (ids.empty()) return;
    if (are_estimated()) {
      const FloorEstimate& estimate = estimates_.try_emplace(computed_in, reference_, computed_in).first->second;
      for (const Id id : ids) known_[{computed_in, id}] = {store_.keep(estimate.noise_of(id)), trace::careful_runs};
      return;
    }
    const trace::Jittered jittered = trace::jitter(*reference_.executor, inputs(), ids, options(computed_in, runs));
    for (const Id id : ids) {
      const Shape shape = trace::as_real(reference_.value(id).tensor()).shape();
      trace::Noise noise = jittered.noise(id);
      // A weight has no noise but that of its own last digit.
      noise.elements.resize(static_cast<std::size_t>(checked_count(shape)));
      known_[{computed_in, id}] = {reference_.executor->store.keep(Tensor(std::move(noise.elements), shape)), runs};
    }
  }

  [[nodiscard]] trace::Noise noise(const Piece& piece, DType computed_in) {
    measure({piece.tensor}, computed_in);
    const Known& known = known_.at({computed_in, piece.tensor});
    const Tensor part = piece.of(known.noise.tensor());
    return raised_to_median({{part.data<float>(), part.data<float>() + part.count()}, known.runs});
  }

  /// The two tensors are versions of the piece, in its shape.
  judge::Agreed agree(const Piece& piece, const Tensor& expected, const Tensor& tapped, DType computed_in) {
    const Tensor actual = with_masks_of(expected, tapped);
    if (!are_estimated())
      return judge::agree_by_noise(making(piece.tensor, computed_in), noise(piece, computed_in), expected, actual);
    if (!is_floating(actual.dtype())) return {};
    // The estimate is one for the whole tensor, and single rows or elements may well round this much further.
    constexpr double unevenness = 8;
    const trace::Excess excess = trace::excess_over(noise(piece, computed_in), expected, actual);
    const double multiple =
        is_finite(excess.multiple) ? std::max(excess.overall, excess.multiple / unevenness) : infinity;
    return {multiple <= trace::floor_margin ? judge::Agreement::rounding : judge::Agreement::differs, excess.floor,
            no_id, multiple};
  }

  /// The node whose choice flips within rounding and so explains the tap, if there is one.
  Id tie_behind(const Piece& piece, const Tensor& actual, DType computed_in) {
    const Tensor expected = reference_.value(piece.tensor).tensor();
    const bool can_choose = std::ranges::any_of(reference_.graph.nodes, [&](const graph::Node& node) {
      return graph::has_trait(*node.proto, graph::trait::chooses) && reference_.value(node.inputs.at(0)).is_float();
    });
    if (are_estimated() || !can_choose || !trace::takes_noise(actual.dtype()) != !trace::takes_noise(expected.dtype()))
      return no_id;
    if (!trace::is_plain(expected) || is_complex(expected.dtype())) return no_id;
    judge::Making whole = making(piece.tensor, computed_in);
    whole.inputs = inputs();
    return judge::agree(whole, expected, piece.put_into(expected, actual)).chooser;
  }

 private:
  struct Known {
    trace::Kept noise;
    std::size_t runs = 0;
  };

  [[nodiscard]] trace::JitterOptions options(DType computed_in, std::size_t runs) const {
    trace::JitterOptions made{.runs = runs,
                              .least_roundoff = trace::is_coarse(computed_in) ? trace::roundoff(computed_in) : 0,
                              .quantizers = is_quantized_ ? trace::Quantizers::rounding : trace::Quantizers::held,
                              .runs_in_windows = true};
    // A port in 16 bits has rounded its inputs to them.
    for (const auto& [id, value] : inputs()) {
      if (trace::is_coarse(computed_in)) made.rounded_inputs[id] = 0;
    }
    return made;
  }

  [[nodiscard]] judge::Making making(Id id, DType computed_in) const {
    return {*reference_.executor, {}, id, options(computed_in, trace::usual_runs), is_quantized_};
  }

  [[nodiscard]] trace::Trace inputs() const {
    trace::Trace start;
    for (const onnx::ValueInfoProto& input : reference_.graph.model.proto.graph().input()) {
      const Id id = reference_.graph.find(input.name());
      if (reference_.graph.values[id].stored == nullptr && reference_.value(id)) start[id] = reference_.value(id);
    }
    return start;
  }

  Reference& reference_;
  const bool is_quantized_;
  std::map<std::pair<DType, Id>, Known> known_;
  std::map<DType, FloorEstimate> estimates_;
  trace::TensorStore store_;
};

}  // namespace onnxprobe::detail::port
