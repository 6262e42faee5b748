#pragma once

// The state of a search that links slots to candidates. A slot is one of a model's inputs, or one of its outputs. A
// candidate is an item of the recorded tree. Either is open until it is linked.

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <onnxprobe/core.hpp>
#include <onnxprobe/graph/mapping/links.hpp>
#include <onnxprobe/graph/mapping/name_parts.hpp>
#include <onnxprobe/graph/value_info.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe::detail::graph::matching {

using Indices = std::vector<std::size_t>;

/// How well a value suits a slot. Each grade after `none` includes those before it.
enum class Fit : std::uint8_t {
  none,
  kind,            ///< Both are tensors, or both are sequences or maps.
  castable,        ///< The ranks are equal, and the dtypes are both floats or both whole numbers.
  dtype_and_rank,  ///< The dtypes are equal too.
  exact,           ///< So is every size that the slot fixes.
};

inline bool is_castable(DType from, DType to) {
  const auto whole = [](DType dtype) { return is_integer(dtype) || dtype == DType::boolean; };
  return from == to || (is_floating(from) && is_floating(to)) || (whole(from) && whole(to));
}

/// Python's numbers have no width, an int may stand for a float, and exporters give them the shape [] or [1].
inline Fit number_fit(const Value& number, const ValueInfo& slot) {
  if (!has_shape(slot, {}) && !has_shape(slot, {1})) return Fit::none;
  if (!has_rank(slot, 0) && !slot.shape->front().size) return Fit::kind;
  const DType dtype = number.tensor().dtype();
  const DType wanted = slot.dtype.value_or(dtype);
  if (family(dtype) == family(wanted)) return Fit::exact;
  return is_castable(dtype, wanted) || (is_integer(dtype) && is_floating(wanted)) ? Fit::castable : Fit::none;
}

inline Fit tensor_fit(const Tensor& tensor, const ValueInfo& slot) {
  const DType wanted = slot.dtype.value_or(tensor.dtype());
  if (!has_rank(slot, tensor.rank()) || !is_castable(tensor.dtype(), wanted)) return Fit::kind;
  if (tensor.dtype() != wanted) return Fit::castable;
  return has_shape(slot, tensor.shape()) ? Fit::exact : Fit::dtype_and_rank;
}

inline Fit fit_of(const Value& value, const ValueInfo& slot) {
  if (value.is_none()) return slot.is_optional ? Fit::exact : Fit::none;
  if (slot.kind == ValueInfo::Kind::map) return value.is_mapping() ? Fit::exact : Fit::none;
  if (slot.kind == ValueInfo::Kind::tensor) {
    if (is_container(value)) return Fit::none;
    return value.is_tensor() ? tensor_fit(value.tensor(), slot) : number_fit(value, slot);
  }
  if (!value.is_sequence()) return Fit::none;
  Fit worst = Fit::exact;
  for (const Value& item : value.items()) {
    const Fit other = item.is_mapping() && !slot.dtype ? Fit::exact : Fit::none;
    worst = std::min(worst, item.is_tensor() ? tensor_fit(item.tensor(), slot) : other);
  }
  return worst;
}

/// An item of the tree that a slot may take.
struct Candidate {
  Path path;
  Value value;
  /// The dotted path within args or kwargs.
  std::string name;
  /// Whether the path starts with a position rather than a name.
  bool positional = false;
  /// Whether it lies in a list within a tuple. In a cache such as `(keys, values)`, the role then comes before the
  /// layer.
  bool in_tuple_of_lists = false;
  NameParts parts = {};
};

struct Choice {
  std::size_t candidate;
  MatchedBy by;
};

class Pairing {
 public:
  /// A fit below `least` counts as none.
  Pairing(std::vector<ValueInfo> all_slots, std::vector<Candidate> all_candidates, Fit least)
      : slots(std::move(all_slots)),
        candidates(std::move(all_candidates)),
        least_fit(least),
        choices_(slots.size()),
        taken_(candidates.size()) {
    for (const ValueInfo& slot : slots) slot_parts.push_back(name_parts(slot.name));
    for (Candidate& candidate : candidates) candidate.parts = name_parts(candidate.name);
  }

  [[nodiscard]] Fit fit(std::size_t slot, std::size_t candidate) const {
    const Purpose wanted = slot_parts[slot].purpose;
    const Purpose offered = candidates[candidate].parts.purpose;
    if (heeds_purposes && wanted != offered && wanted != Purpose::unknown && offered != Purpose::unknown)
      return Fit::none;
    // Only an exported model has branches to choose from, so no argument of another name is meant.
    if (heeds_purposes && wanted == Purpose::branch && offered != wanted && !candidates[candidate].positional)
      return Fit::none;
    const Fit grade = fit_of(candidates[candidate].value, slots[slot]);
    return grade < least_fit ? Fit::none : grade;
  }

  void link(std::size_t slot, std::size_t candidate, MatchedBy by) {
    choices_[slot] = Choice{candidate, by};
    taken_[candidate] = true;
  }

  [[nodiscard]] const std::optional<Choice>& choice(std::size_t slot) const { return choices_[slot]; }
  [[nodiscard]] bool is_taken(std::size_t candidate) const { return taken_[candidate]; }

  /// Leaves out the inputs that have an initializer as their default: those are linked by an equal name or not at all.
  [[nodiscard]] Indices open_slots() const {
    return where(slots.size(), [&](std::size_t slot) { return !choices_[slot] && !slots[slot].is_initializer; });
  }

  [[nodiscard]] Indices open_candidates() const {
    return where(candidates.size(), [&](std::size_t candidate) { return !taken_[candidate]; });
  }

  std::vector<ValueInfo> slots;
  std::vector<NameParts> slot_parts;
  std::vector<Candidate> candidates;
  Fit least_fit;
  /// Two arguments whose names say different things, such as a mask and positions, never fit.
  bool heeds_purposes = false;

 private:
  template <class Test>
  static Indices where(std::size_t count, const Test& test) {
    Indices found;
    for (std::size_t i = 0; i < count; ++i) {
      if (test(i)) found.push_back(i);
    }
    return found;
  }

  std::vector<std::optional<Choice>> choices_;
  std::vector<bool> taken_;
};

}  // namespace onnxprobe::detail::graph::matching
