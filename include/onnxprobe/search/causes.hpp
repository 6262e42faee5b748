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
};

/// A weight into which a normalisation was folded is read by a second node.
struct SharedWeight {
  std::string name;
  std::string other_reader;
};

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
                 cause::Opsets, cause::NonFinite, cause::Random, cause::Failure, cause::Unseen>;

/// Gives the node, in the file, another value for an input.
inline graph::Patch with_constant(const graph::Node& node, graph::Id input, const Tensor& value) {
  graph::Patch patch;
  const auto position = static_cast<int>(std::ranges::find(node.inputs, input) - node.inputs.begin());
  if (node.site.node->op_type() == node.op() && position < node.site.node->input_size())
    patch.set_constant(*node.site.node, position, value);
  return patch;
}

struct Cause {
  template <std::convertible_to<Difference> Kind>
  Cause(Kind kind, graph::Patch edit = {}) : difference(std::move(kind)), patch(std::move(edit)) {}

  Difference difference;
  /// The edit of the candidate's file that undoes it; empty if none is known.
  graph::Patch patch;
};

}  // namespace onnxprobe::detail::search
