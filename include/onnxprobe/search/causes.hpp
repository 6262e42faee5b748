#pragma once

// How a culprit differs from the reference, as data. cause_text.hpp puts it into words.

#include <onnxprobe/core/value.hpp>
#include <onnxprobe/graph/attributes.hpp>
#include <onnxprobe/graph/index.hpp>
#include <onnxprobe/graph/patch.hpp>
#include <string>
#include <variant>
#include <vector>

namespace onnxprobe::detail::search {

namespace cause {

using Attribute = graph::AttributeDifference;

/// Other values of these attributes mend the node.
struct MendingAttributes {
  struct Change {
    std::string name;
    std::string now;
    std::string mending;
  };
  std::vector<Change> changes;
};

/// Another value of a scale, a zero point or a constant mends it.
struct MendingNumber {
  std::string name;
  Tensor now;
  Tensor mending;
};

struct SwappedInputs {
  std::size_t first;
  std::size_t second;
};

/// The node reads a computed tensor other than the one that the reference does.
struct OtherInput {
  std::size_t position;
  std::string name;
  std::string reference_source;
};

struct Constant {
  std::string name;
  Tensor value;
  std::string reference_name;
  Tensor reference_value;
  /// The reference computes it from the inputs.
  bool is_computed = false;
  /// How many nodes are wrong by it.
  std::size_t readers = 1;
};

/// A weight into which a normalisation was folded is read by a second node.
struct SharedWeight {
  std::string name;
  std::string other_reader;
};

/// It is right without these nodes.
struct ExtraNodes {
  std::vector<std::string> ops;
  std::string after;
};

/// It is right with the second operators in the place of the first.
struct OtherOperators {
  std::vector<std::string> now;
  std::vector<std::string> mending;
  /// Those are the reference's nodes, with their weights.
  bool are_grafted = false;
};

/// A normalisation was wrongly folded into a Conv. The tensors have an element for each channel.
struct Fold {
  std::string weight;
  /// Empty if the weight is right.
  std::vector<double> factors;
  std::vector<double> offsets;
};

/// What a quantised weight stands for is not the reference's weight.
struct QuantizedWeight {
  Constant dequantized;
  /// The codes at the end of their dtype's range that stand for too little.
  std::int64_t saturated = 0;
  /// Quantising explains an error up to this.
  double step = 0;
};

/// The node is right with the tables of another base.
struct RotaryTables {
  std::string cosines;
  std::string sines;
  double base;
  double mending_base;
};

struct StrayCast {
  std::string message;
};

/// No edit was found, and the reference's result takes the place of these nodes'.
struct Operators {
  std::vector<std::string> candidate;
  std::vector<std::string> reference;
  /// PyTorch's operators have other names even where they do the same job.
  bool is_recorded = false;
};

struct MissingStep {
  std::string reference_step;
  std::string after;
};

struct Opsets {
  std::string op;
  std::int64_t candidate;
  std::int64_t reference;
};

struct NonFinite {
  std::int64_t count;
  bool is_float16_overflow;
};

struct Random {};

struct Failure {
  std::string node;
  std::string message;
};

/// Operator, attributes and weights are the reference's.
struct Unseen {};

}  // namespace cause

using Difference =
    std::variant<cause::Attribute, cause::MendingAttributes, cause::MendingNumber, cause::SwappedInputs,
                 cause::OtherInput, cause::Constant, cause::SharedWeight, cause::Operators, cause::MissingStep,
                 cause::ExtraNodes, cause::OtherOperators, cause::Fold, cause::QuantizedWeight, cause::RotaryTables,
                 cause::StrayCast, cause::Opsets, cause::NonFinite, cause::Random, cause::Failure, cause::Unseen>;

struct Cause {
  template <std::convertible_to<Difference> Kind>
  Cause(Kind kind, graph::Patch edit = {}) : difference(std::move(kind)), patch(std::move(edit)) {}

  Difference difference;
  /// The edit of the candidate's file that undoes it; empty if none is known.
  graph::Patch patch;
  /// If the edit only gives other values to constants of the searched graph: those.
  std::map<graph::Id, Tensor> constants;
};

/// Those of one fault. Each that has a patch has the whole of it.
using Causes = std::vector<Cause>;

inline graph::Patch patch_of(const Causes& causes) {
  graph::Patch all;
  for (const Cause& cause : causes) all.merge(cause.patch);
  return all;
}

}  // namespace onnxprobe::detail::search
