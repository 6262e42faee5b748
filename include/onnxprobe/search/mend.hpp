#pragma once

// A splice that mends something, and what the search learnt about it.

#include <onnxprobe/search/sweep.hpp>
#include <vector>

namespace onnxprobe::detail::search {

/// An output of the candidate that is wrong, and the reference's value for it.
struct Goal {
  Id output;
  Id reference;
  /// What a runtime makes of the output, such as its last position. May be empty.
  std::function<Value(const Value&)> adapt = {};
};

struct Mend {
  /// The state in which the tensor is wrong, and that after the splice.
  State before;
  State after;
  Splice splice;
  /// The nodes that make the tensor from tensors that are right.
  Stretch stretch = {};
  /// The same, and the nodes before it whose results are right only because they change or move nothing that counts.
  Stretch surroundings = {};

  enum class Reason : std::uint8_t {
    /// The stretch is wrong on the inputs that it has.
    stretch,
    /// It is right if it reads `input` in place of a weight, or of a tensor that is right for its other readers.
    other_input,
    /// It is right if it reads `input`, which the reference computes in a step that the candidate lacks.
    missing_step,
    /// No fault: rounding or quantisation within the stretch explains the error.
    rounding,
    /// No fault: the choice that `chooser` makes flips within rounding.
    tie,
  };
  Reason reason = Reason::stretch;
  Splice input = {};
  Id chooser = no_id;
  /// It is one of two faults so close together that no tensor between them could be tested.
  bool is_next_to_another_fault = false;
  /// What mends it is another value for a tensor, and a second reader needs that too.
  bool mends_every_reader = false;

  [[nodiscard]] Id tensor() const { return splice.tensor; }
  [[nodiscard]] Id expected() const { return splice.match.reference; }
  [[nodiscard]] bool is_fault() const { return reason < Reason::rounding; }
};

/// Whether the tensor is one of its node's inputs over again, as after an Identity or a sum with zeros.
inline bool is_idle(const Sweep& sweep, const State& state, Id id) {
  const Id node = sweep.executor.graph.values[id].maker;
  const Kept& value = state[id].value;
  if (node == no_id || !value.is_tensor() || !sweep.executor.is_step(node)) return false;
  return std::ranges::any_of(sweep.executor.reads(node), [&](Id input) {
    const Kept& source = state[input].value;
    if (!source.is_tensor() || source.shape() != value.shape()) return false;
    return source == value || (sweep.roles.converts(node) ? judge::is_same(source.get(), value.get(), DType::float16)
                                                          : trace::are_equal(source.get(), value.get()));
  });
}

/// Whether the reference has the tensor in just this shape and order.
inline bool is_laid_out_alike(Reference& reference, const Tracked& tracked) {
  return tracked.is_right && tracked.match.reference != no_id && tracked.match.order.empty() &&
         reference.value(tracked.match.reference).shape() == tracked.value.shape();
}

}  // namespace onnxprobe::detail::search
