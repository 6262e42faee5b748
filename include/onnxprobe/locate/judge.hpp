#pragma once

// Decides whether a tensor that a node has just made is right: equal to one of the reference's, within the rounding or
// the quantisation of the nodes that made it.

#include <onnxprobe/compare.hpp>
#include <onnxprobe/locate/roles.hpp>
#include <onnxprobe/locate/state.hpp>

namespace onnxprobe::detail::locate {

/// Healthy quantised units stay within 1.6 times the noise that their scales predict, and faults start above 20 times
/// it.
inline constexpr double quantization_margin = 4;

/// Whether `numbers`, which lie on the grid, are the nearest that it has to `exact`.
inline bool is_within_half_a_step(const trace::Grid& grid, const Tensor& exact, const Tensor& numbers) {
  if (exact.count() != numbers.count()) return false;
  const double rounding = trace::same_within(numbers.dtype());
  bool is_within = true;
  trace::for_each_pair(exact, numbers, [&](std::size_t i, double wanted, double got) {
    const auto position = static_cast<std::int64_t>(i);
    constexpr double half_a_step = 0.51;
    is_within = is_within && !(std::abs(got - grid.clipped(wanted, position)) >
                               half_a_step * std::abs(grid.step(position)) + rounding * std::abs(got));
  });
  return is_within;
}

/// The reference's tensor as a node of the candidate can read it: in the dtype and with the masks of its `own`.
inline Tensor in_place_of(const Tensor& expected, const Tensor& own) {
  if (!trace::takes_noise(own.dtype()) || expected.dtype() == DType::string || is_complex(expected.dtype()))
    return expected;
  Tensor result = cast(expected, own.dtype());
  if (expected.count() != own.count() || trace::fingerprint_of(own.view()).masks == 0) return result;
  std::vector<double> elements(static_cast<std::size_t>(own.count()));
  trace::for_each_pair(expected, own, [&](std::size_t i, double wanted, double got) {
    elements[i] = trace::are_both_masks(wanted, got) ? got : wanted;
  });
  return cast(Tensor(std::move(elements), expected.shape()), own.dtype());
}

class Judge {
 public:
  Judge(const trace::Lab& candidate, Reference& truth) : lab(candidate), reference(truth), roles(candidate.flow) {}

  /// `inputs` are those on which the maker of `id` gave `value`.
  Tracked judge(const State& state, Id id, const Value& value, const trace::Values& inputs) {
    if (!value.is_tensor() || value.tensor().count() == 0)
      return {.value = lab.store.keep(value), .is_right = value.is_tensor()};
    const Tensor& own = value.tensor();
    const Id node = lab.flow.values[id].maker;
    Tracked tracked{.match = reference.nearest(own)};
    for (const Id input : lab.reads(node))
      tracked.near_misses = std::max(tracked.near_misses, state[input].near_misses);
    if (tracked.match.distance == 0 || (!roles.is_inner(id) && is_same_by_rounding(state, node, own, tracked.match))) {
      const bool moves = graph::rearranges(*lab.flow.nodes[node].proto);
      return right(own, tracked.match, moves ? state[lab.flow.nodes[node].inputs[0]].slack : 0);
    }
    std::optional<Tracked> decided;
    if (graph::is_op(*lab.flow.nodes[node].proto, "DequantizeLinear")) {
      decided = judge_dequantized(state, node, own, inputs, tracked.match);
    } else if (!roles.is_inner(id)) {
      decided = judge_by_noise(state, id, own, inputs, tracked);
    }
    if (decided) return std::move(*decided);
    tracked.value = lab.store.keep(value);
    return tracked;
  }

  /// The value that later nodes read: the state's, or else the stored one.
  [[nodiscard]] Value value_of(const State& state, Id id) const {
    return id != no_id && state[id].value ? state[id].value.get() : lab.value_in({}, id);
  }

  /// Whether two values have one shape, and elements that differ by no more than rounding.
  [[nodiscard]] bool agree(const Value& expected, const Value& actual) const {
    if (!expected.is_tensor() || !actual.is_tensor())
      return !actual.is_none() && all_close(expected, actual, {.check_dtype = false});
    const Tensor& wanted = expected.tensor();
    const Tensor& got = actual.tensor();
    const double within = std::max(same_within(wanted.dtype()), same_within(got.dtype()));
    return wanted.shape() == got.shape() &&
           (trace::is_same_data(expected, actual) || trace::distance(wanted, got) <= within);
  }

  /// Whether quantisation has a part in what the stretch makes.
  [[nodiscard]] bool is_quantized(const State& state, const Stretch& stretch) const {
    return std::ranges::any_of(stretch.nodes,
                               [&](Id node) { return graph::is_quantized(*lab.flow.nodes[node].proto); }) ||
           std::ranges::any_of(stretch.inputs, [&](Id input) { return state[input].slack > 0; });
  }

  /// Whether the noise of the stretch explains the error. @return That noise, as a root mean square, if it does.
  [[nodiscard]] std::optional<double> explaining_noise(const State& state, const Stretch& stretch, Id id,
                                                       const Tensor& expected, const Tensor& own,
                                                       double least_roundoff) const {
    const auto noise = jitter_stretch(lab, state, stretch, id, {.least_roundoff = least_roundoff}).noise(id);
    if (!noise || std::cmp_not_equal(noise->elements.size(), trace::as_real(own).count())) return std::nullopt;
    const trace::Excess excess = trace::excess_over(*noise, expected, own);
    if (!is_quantized(state, stretch)) return excess.is_rounding() ? std::optional(excess.floor) : std::nullopt;
    // A scale that is too large must not be excused by the larger noise that it makes.
    const double own_size = trace::excess_over({}, own, own).size;
    const double inflation = excess.size > 0 ? std::max(1.0, own_size / excess.size) : 1;
    // The noise of quantisation is drawn sparsely, and says little of one slice or element.
    const bool explains =
        excess.overall * inflation <= quantization_margin && trace::fingerprint_of(own.view()).non_finite == 0;
    return explains ? std::optional(excess.floor) : std::nullopt;
  }

  const trace::Lab& lab;
  Reference& reference;
  const Roles roles;
  /// Takes no distance for rounding unless a run with noise shows it. That is slower, and finds the smallest faults.
  bool is_strict = false;

 private:
  [[nodiscard]] double same_within(DType dtype) const {
    return is_strict ? trace::roundoff(dtype) / 2 : trace::same_within(dtype);
  }

  /// A node that adds a tiny epsilon is nearest to its own input, but must not be replaced by it.
  bool falls_back_on_input(const State& state, Id node, const Tensor& own, const Match& match) {
    if (roles.converts(node) || graph::is_exact(*lab.flow.nodes[node].proto)) return false;
    return std::ranges::any_of(lab.reads(node), [&](Id input) {
      // A noisy product may have been taken for the tensor that it becomes only here, with its bias.
      return state[input].is_right && state[input].slack == 0 &&
             reference.group(state[input].match.reference) == reference.group(match.reference) &&
             !trace::are_equal(state[input].value.get(), own);
    });
  }

  bool is_same_by_rounding(const State& state, Id node, const Tensor& own, const Match& match) {
    if (match.reference == no_id || trace::roundoff(own.dtype()) == 0) return false;
    DType coarsest = own.dtype();
    const auto consider = [&](const Kept& other) {
      if (other.is_float() && trace::roundoff(other.dtype()) > trace::roundoff(coarsest)) coarsest = other.dtype();
    };
    consider(reference.value(match.reference));
    for (const Id input : lab.reads(node)) consider(state[input].value);
    return match.distance <= same_within(coarsest) && !falls_back_on_input(state, node, own, match);
  }

  Tracked right(const Tensor& own, const Match& match, double slack = 0) {
    Tracked tracked{.match = match, .is_right = true, .slack = slack};
    const Kept& theirs = reference.value(match.reference);
    const bool fits = theirs.dtype() == own.dtype() && theirs.shape() == own.shape() && match.order.empty();
    if (fits && reference.fingerprint(match.reference).masks == 0) {
      tracked.value = theirs;
    } else {
      const bool keeps_own = match.distance == 0 || !trace::takes_noise(own.dtype());
      tracked.value = lab.store.keep(keeps_own ? own : in_place_of(reference.laid_out(match, own.shape()), own));
    }
    return tracked;
  }

  /// Whether the reference's tensor includes a bias that the candidate adds only next. Noise could hide that.
  [[nodiscard]] bool awaits_bias(Id id, const Match& match) const {
    const graph::FlowNode* twin = reference.maker(match.reference);
    const Ids& readers = lab.flow.values[id].readers;
    if (twin == nullptr || twin->op() != "Gemm" || twin->inputs.size() < 3 || readers.size() != 1) return false;
    const graph::FlowNode& next = lab.flow.nodes[readers[0]];
    return next.op() == "Add" &&
           std::ranges::any_of(next.inputs, [&](Id input) { return lab.flow.values[input].is_constant; });
  }

  /// Whether a step of the stretch was too far from a tensor that the reference makes in the same way, before `match`.
  /// Noise that is added after that step cannot excuse it.
  [[nodiscard]] bool has_missed_a_twin(const State& state, const Stretch& stretch, Id node, const Match& match) const {
    return std::ranges::any_of(stretch.nodes, [&](Id step) {
      const Id id = lab.flow.nodes[step].outputs[0];
      const Tracked& made = state[id];
      if (step == node || made.is_right || roles.is_inner(id)) return false;
      return is_made_by(reference, made.match.reference, job_of(lab.flow.nodes[step].op())) &&
             reference.group(made.match.reference) != reference.group(match.reference);
    });
  }

  std::optional<Tracked> judge_by_noise(const State& state, Id id, const Tensor& own, const trace::Values& inputs,
                                        Tracked& tracked) {
    // Noise adds up along a stretch, and in the end would explain any fault.
    constexpr std::size_t longest_stretch = 64;
    const int most_near_misses = is_strict ? 1 : 3;
    // Rounding to 16 bits is magnified beyond this only where a model is ill-conditioned.
    constexpr double farthest_rounding = 0.03;
    const Id node = lab.flow.values[id].maker;
    const std::optional<trace::Grid> grid = trace::grid_of(lab, node, inputs, own);
    const Match match = grid ? reference.nearest(grid->dequantized(own)) : tracked.match;
    if (match.reference == no_id || (!grid && trace::roundoff(own.dtype()) == 0) ||
        tracked.near_misses >= most_near_misses)
      return std::nullopt;
    if (!grid && falls_back_on_input(state, node, own, match)) return std::nullopt;
    const Stretch stretch = stretch_to(lab, state, id, longest_stretch);
    const bool is_noisy = is_quantized(state, stretch);
    if (!stretch.is_whole || (!is_noisy && match.distance > farthest_rounding)) return std::nullopt;
    if (is_noisy && (awaits_bias(id, match) || has_missed_a_twin(state, stretch, node, match))) return std::nullopt;
    // The noise of one product must not drown a fault in the one before it.
    const auto multiplies = [&](Id step) {
      const graph::FlowNode& unit = lab.flow.nodes[step];
      return graph::computes_quantized(*unit.proto) && is_among(job_of(unit.op()), {"conv", "matmul"});
    };
    if (tracked.near_misses > 0 && std::ranges::count_if(stretch.nodes, multiplies) > 1) return std::nullopt;
    const Tensor expected = reference.laid_out(match, own.shape());
    if (grid) {
      const Tensor codes = grid->quantized(expected, own.dtype());
      const bool is_near = is_within_a_code(codes, own) || explaining_noise(state, stretch, id, codes, own, 0);
      if (is_near) return Tracked{.value = lab.store.keep(codes), .match = match, .is_right = true};
    } else if (const auto noise = explaining_noise(state, stretch, id, in_place_of(expected, own), own,
                                                   trace::roundoff(expected.dtype()))) {
      return right(own, match, is_noisy ? *noise : 0);
    }
    tracked.match = match;
    tracked.near_misses += graph::rearranges(*lab.flow.nodes[node].proto) ? 0 : 1;
    return std::nullopt;
  }

  static bool is_within_a_code(const Tensor& expected, const Tensor& own) {
    double largest = 0;
    trace::for_each_pair(expected, own, [&](std::size_t, double wanted, double got) {
      largest = std::max(largest, std::abs(wanted - got));
    });
    return largest <= 1;
  }

  std::optional<Tracked> judge_dequantized(const State& state, Id node, const Tensor& own, const trace::Values& inputs,
                                           const Match& match) {
    const Id codes = lab.flow.nodes[node].inputs[0];
    const std::optional<trace::Grid> grid = trace::grid_of(lab, node, inputs, lab.value_in(inputs, codes).tensor());
    if (!grid) return std::nullopt;
    const Id quantizer = lab.flow.values[codes].maker;
    if (quantizer != no_id && graph::is_op(*lab.flow.nodes[quantizer].proto, "QuantizeLinear")) {
      return judge_pair(state, lab.flow.nodes[quantizer].inputs[0], *grid, own);
    }
    for (const Match& guess : {state[codes].is_right ? state[codes].match : Match{}, match}) {
      if (guess.reference == no_id || !reference.value(guess.reference).is_float()) continue;
      if (is_within_half_a_step(*grid, reference.laid_out(guess, own.shape()), own)) return right(own, guess);
    }
    return std::nullopt;
  }

  /// A QuantizeLinear and its DequantizeLinear are right if they round their input. It then goes on unrounded.
  std::optional<Tracked> judge_pair(const State& state, Id source, const trace::Grid& grid, const Tensor& own) {
    const Tensor input = value_of(state, source).tensor();
    if (!is_within_half_a_step(grid, input, own)) return std::nullopt;
    Tracked passed = state[source];
    passed.own.reset();
    if (!passed.value) passed = {.value = Kept::borrowed(input), .is_right = true};
    const Tensor clipped = grid.clipped(input);
    if (trace::distance(input, clipped) > trace::same_within(input.dtype())) {
      // A Relu or a Clip may be folded into the range.
      const Match folded = reference.nearest(clipped);
      const bool is_other =
          folded.reference != no_id && reference.group(folded.reference) != reference.group(passed.match.reference);
      if (is_other && is_within_half_a_step(grid, reference.laid_out(folded, own.shape()), own)) {
        passed = right(own, {folded.reference, trace::unrelated, folded.order});
      } else if (!passed.is_right && grid.clipped(-1, 0) == 0) {
        passed.value = lab.store.keep(cast(clipped, own.dtype()));
      }
    }
    if (passed.value.dtype() != own.dtype()) passed.value = lab.store.keep(cast(passed.value.tensor(), own.dtype()));
    if (passed.is_right) passed.match.distance = trace::distance(passed.value.tensor(), own);
    return passed;
  }
};

}  // namespace onnxprobe::detail::locate
