#pragma once

// Decides whether a tensor that a node has just made is right: equal to one of the reference's, within the rounding or
// the quantisation of the nodes that made it.

#include <onnxprobe/compare.hpp>
#include <onnxprobe/graph/roles.hpp>
#include <onnxprobe/search/state.hpp>
#include <onnxprobe/trace/slabs.hpp>

namespace onnxprobe::detail::search {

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

/// The reference's tensor as a node of the candidate can read it: in the dtype and with the masks of `candidate`.
inline Tensor in_place_of(const Tensor& expected, const Tensor& candidate) {
  if (!trace::takes_noise(candidate.dtype()) || expected.dtype() == DType::string || is_complex(expected.dtype()))
    return expected;
  Tensor result = cast(expected, candidate.dtype());
  if (expected.count() != candidate.count() || trace::fingerprint_of(candidate.view()).masks == 0) return result;
  std::vector<double> elements(static_cast<std::size_t>(candidate.count()));
  trace::for_each_pair(expected, candidate, [&](std::size_t i, double wanted, double got) {
    elements[i] = trace::are_both_masks(wanted, got) ? got : wanted;
  });
  return cast(Tensor(std::move(elements), expected.shape()), candidate.dtype());
}

class Alignment {
 public:
  Alignment(const trace::Executor& candidate, Reference& tensors)
      : executor(candidate), reference(tensors), roles(candidate.graph) {}

  /// `inputs` are those on which the maker of `id` gave `value`.
  Tracked align(const State& state, Id id, const Value& value, const trace::Values& inputs) {
    if (!value.is_tensor() || value.tensor().count() == 0)
      return {.value = executor.store.keep(value), .is_right = value.is_tensor()};
    const Tensor& candidate = value.tensor();
    const Id node = executor.graph.values[id].maker;
    Tracked tracked{.match = counterpart_of(id, candidate)};
    for (const Id input : executor.reads(node))
      tracked.near_misses = std::max(tracked.near_misses, state[input].near_misses);
    if (tracked.match.distance == 0 ||
        (!roles.is_inner(id) && is_same_by_rounding(state, node, candidate, tracked.match))) {
      const bool moves = graph::rearranges(*executor.graph.nodes[node].proto);
      return right(candidate, tracked.match, moves ? state[executor.graph.nodes[node].inputs[0]].slack : 0);
    }
    std::optional<Tracked> decided;
    if (graph::is_op(*executor.graph.nodes[node].proto, "DequantizeLinear")) {
      decided = align_dequantized(state, node, candidate, inputs, tracked.match);
    } else if (!roles.is_inner(id)) {
      decided = align_by_noise(state, id, candidate, inputs, tracked);
    }
    if (decided) return std::move(*decided);
    tracked.value = executor.store.keep(value);
    const auto is_wrong = [&](Id input) { return state[input].value && !state[input].is_right; };
    tracked.is_right = tracked.match.reference == no_id && graph::job_of(executor.graph.nodes[node].op()) == "matmul" &&
                       std::ranges::none_of(executor.reads(node), is_wrong) && is_packed_together(candidate);
    return tracked;
  }

  /// The value that later nodes read: the state's, or else the stored one.
  [[nodiscard]] Value value_of(const State& state, Id id) const {
    return id != no_id && state[id].value ? state[id].value.get() : executor.value_in({}, id);
  }

  /// Whether two values have one shape, and elements that differ by no more than rounding.
  [[nodiscard]] bool is_same(const Value& expected, const Value& actual) const {
    return !actual.is_none() && judge::is_same(expected, actual, DType::boolean, strictness);
  }

  [[nodiscard]] bool is_size(Id id, const Kept& value) const {
    return value.is_tensor() && roles.is_size(id, value.shape());
  }

  /// Whether quantisation has a part in what the stretch makes.
  [[nodiscard]] bool is_quantized(const State& state, const Stretch& stretch) const {
    return std::ranges::any_of(stretch.nodes,
                               [&](Id node) { return graph::is_quantized(*executor.graph.nodes[node].proto); }) ||
           std::ranges::any_of(stretch.inputs, [&](Id input) { return state[input].slack > 0; });
  }

  /// How the stretch makes `id`. Its inputs count as rounded, and so does the reference's tensor, which has `dtype`.
  [[nodiscard]] judge::Making making_of(const State& state, const Stretch& stretch, Id id, DType dtype) const {
    judge::Making making{executor,
                         {},
                         id,
                         {.least_roundoff = trace::roundoff(dtype), .quantizers = trace::Quantizers::rounding},
                         is_quantized(state, stretch)};
    for (const Id input : stretch.inputs) {
      if (!state[input].value) continue;
      making.inputs[input] = state[input].value;
      making.options.rounded_inputs[input] = state[input].slack;
    }
    return making;
  }

  const trace::Executor& executor;
  Reference& reference;
  const graph::Roles roles;
  judge::Strictness strictness = judge::Strictness::usual;

 private:
  /// The nearest tensor of the reference. A tensor such as zeros may equal an unrelated one by chance, so if the
  /// reference makes one of the same name with the same operator, only a tensor of that operator is preferred to it.
  Match counterpart_of(Id id, const Tensor& candidate) {
    Match nearest = reference.nearest(candidate);
    const std::string& op = executor.graph.nodes[executor.graph.values[id].maker].op();
    const Id namesake = reference.graph.find(executor.graph.values[id].name);
    const auto is_made_alike = [&](Id other) {
      return reference.maker(other) != nullptr && reference.maker(other)->op() == op;
    };
    if (nearest.reference == no_id || nearest.distance > 0 || !is_made_alike(namesake) ||
        !reference.value(namesake).is_tensor() || reference.value(namesake).shape() != candidate.shape() ||
        std::ranges::any_of(reference.equal_tensors(nearest.reference), is_made_alike))
      return nearest;
    const Match named = reference.measure(candidate, namesake);
    return named.distance < judge::farthest_match ? named : Match{};
  }

  /// Whether the tensor holds several of the reference's side by side, as one product for queries, keys and values
  /// does.
  bool is_packed_together(const Tensor& candidate) {
    // Keys may have this many times fewer heads than queries.
    constexpr std::int64_t most_uneven = 16;
    if (candidate.rank() == 0 || !trace::takes_noise(candidate.dtype())) return false;
    const std::int64_t whole = candidate.shape()[candidate.rank() - 1];
    const std::int64_t rows = candidate.count() / whole;
    for (std::int64_t done = 0; done < whole;) {
      const auto is_next = [&](std::int64_t count) {
        const std::int64_t width = count / rows;
        return count % rows == 0 && width < whole && width <= whole - done && width * most_uneven >= whole &&
               reference.nearest(trace::slab(candidate, candidate.rank() - 1, done, width).clone()).distance <=
                   judge::same_within(candidate.dtype(), strictness);
      };
      const std::vector<std::int64_t> counts = reference.counts();
      const auto next = std::find_if(counts.rbegin(), counts.rend(), is_next);
      if (next == counts.rend()) return false;
      done += *next / rows;
    }
    return true;
  }

  bool is_same_by_rounding(const State& state, Id node, const Tensor& candidate, const Match& match) {
    if (match.reference == no_id || trace::roundoff(candidate.dtype()) == 0) return false;
    DType coarsest = candidate.dtype();
    const auto consider = [&](const Kept& other) {
      if (other.is_float() && trace::roundoff(other.dtype()) > trace::roundoff(coarsest)) coarsest = other.dtype();
    };
    consider(reference.value(match.reference));
    for (const Id input : executor.reads(node)) consider(state[input].value);
    return match.distance <= judge::same_within(coarsest, strictness);
  }

  Tracked right(const Tensor& candidate, const Match& match, double slack = 0) {
    Tracked tracked{.match = match, .is_right = true, .slack = slack};
    const Kept& in_reference = reference.value(match.reference);
    const bool fits =
        in_reference.dtype() == candidate.dtype() && in_reference.shape() == candidate.shape() && match.order.empty();
    if (fits && reference.fingerprint(match.reference).masks == 0) {
      tracked.value = in_reference;
    } else {
      const bool keeps_candidate = match.distance == 0 || !trace::takes_noise(candidate.dtype());
      tracked.value = executor.store.keep(
          keeps_candidate ? candidate : in_place_of(reference.laid_out(match, candidate.shape()), candidate));
    }
    return tracked;
  }

  /// Whether a step of the stretch was too far from a tensor that the reference makes in the same way, before `match`.
  /// Noise that is added after that step cannot excuse it.
  [[nodiscard]] bool has_missed_a_twin(const State& state, const Stretch& stretch, Id node, const Match& match) const {
    return std::ranges::any_of(stretch.nodes, [&](Id step) {
      const Id id = executor.graph.nodes[step].outputs[0];
      const Tracked& made = state[id];
      if (step == node || made.is_right || roles.is_inner(id)) return false;
      return judge::is_made_by(reference, made.match.reference, graph::job_of(executor.graph.nodes[step].op())) &&
             reference.group(made.match.reference) != reference.group(match.reference);
    });
  }

  std::optional<Tracked> align_by_noise(const State& state, Id id, const Tensor& candidate, const trace::Values& inputs,
                                        Tracked& tracked) {
    // Noise adds up along a stretch, and in the end would explain any fault.
    constexpr std::size_t longest_stretch = 64;
    // Each tensor after a fault is a little off, and would cost an experiment.
    const int most_near_misses = strictness == judge::Strictness::strict ? 1 : 3;
    // Rounding to 16 bits is magnified beyond this only where a model is ill-conditioned.
    constexpr double farthest_rounding = 0.03;
    const Id node = executor.graph.values[id].maker;
    const std::optional<trace::Grid> grid = trace::grid_of(executor, node, inputs, candidate);
    const Match match = grid ? reference.nearest(grid->dequantized(candidate)) : tracked.match;
    if (match.reference == no_id || (!grid && trace::roundoff(candidate.dtype()) == 0) ||
        tracked.near_misses >= most_near_misses)
      return std::nullopt;

    const Stretch stretch = stretch_to(executor, state, id, longest_stretch);
    const bool is_noisy = is_quantized(state, stretch);
    if (!stretch.is_whole || (!is_noisy && match.distance > farthest_rounding)) return std::nullopt;
    if (is_noisy && has_missed_a_twin(state, stretch, node, match)) return std::nullopt;
    const Tensor expected = reference.laid_out(match, candidate.shape());
    const Tensor wanted = grid ? grid->quantized(expected, candidate.dtype()) : in_place_of(expected, candidate);
    judge::Making making = making_of(state, stretch, id, grid ? DType::boolean : expected.dtype());
    making.may_tie = false;
    const judge::Agreed agreed = judge::agree(making, wanted, candidate);
    if (agrees(agreed.agreement)) {
      if (grid) return Tracked{.value = executor.store.keep(wanted), .match = match, .is_right = true};
      return right(candidate, match, agreed.agreement == Agreement::quantization ? agreed.noise : 0);
    }
    tracked.match = match;
    tracked.near_misses += graph::rearranges(*executor.graph.nodes[node].proto) ? 0 : 1;
    return std::nullopt;
  }

  std::optional<Tracked> align_dequantized(const State& state, Id node, const Tensor& candidate,
                                           const trace::Values& inputs, const Match& match) {
    const Id codes = executor.graph.nodes[node].inputs[0];
    const std::optional<trace::Grid> grid =
        trace::grid_of(executor, node, inputs, executor.value_in(inputs, codes).tensor());
    if (!grid) return std::nullopt;
    const Id quantizer = executor.graph.values[codes].maker;
    if (quantizer != no_id && graph::is_op(*executor.graph.nodes[quantizer].proto, "QuantizeLinear")) {
      return align_pair(state, executor.graph.nodes[quantizer].inputs[0], *grid, candidate);
    }
    for (const Match& guess : {state[codes].is_right ? state[codes].match : Match{}, match}) {
      if (guess.reference == no_id || !reference.value(guess.reference).is_float()) continue;
      if (is_within_half_a_step(*grid, reference.laid_out(guess, candidate.shape()), candidate))
        return right(candidate, guess);
    }
    return std::nullopt;
  }

  /// A QuantizeLinear and its DequantizeLinear are right if they round their input. It then goes on unrounded.
  std::optional<Tracked> align_pair(const State& state, Id source, const trace::Grid& grid, const Tensor& candidate) {
    const Tensor input = value_of(state, source).tensor();
    if (!is_within_half_a_step(grid, input, candidate)) return std::nullopt;
    Tracked passed = state[source];
    passed.computed.reset();
    if (!passed.value) passed = {.value = Kept::borrowed(input), .is_right = true};
    const Tensor clipped = grid.clipped(input);
    if (!judge::is_same(input, clipped)) {
      // A Relu or a Clip may be folded into the range.
      const Match folded = reference.nearest(clipped);
      const bool is_other =
          folded.reference != no_id && reference.group(folded.reference) != reference.group(passed.match.reference);
      if (is_other && is_within_half_a_step(grid, reference.laid_out(folded, candidate.shape()), candidate)) {
        passed = right(candidate, {folded.reference, trace::unrelated, folded.order});
      }
    }
    if (passed.value.dtype() != candidate.dtype())
      passed.value = executor.store.keep(cast(passed.value.tensor(), candidate.dtype()));
    if (passed.is_right) passed.match.distance = trace::distance(passed.value.tensor(), candidate);
    return passed;
  }
};

}  // namespace onnxprobe::detail::search
