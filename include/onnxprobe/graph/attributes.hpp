#pragma once

// What a node's attributes mean, defaults included, and which other values they could have.

#include <algorithm>
#include <charconv>
#include <map>
#include <numeric>
#include <onnxprobe/graph/attribute_defaults.hpp>
#include <onnxprobe/graph/walk.hpp>
#include <onnxprobe/store/decimal.hpp>
#include <ranges>
#include <string>
#include <vector>

namespace onnxprobe::detail::graph {

/// The version of the default domain that the main graph uses.
inline std::int64_t opset_of(const onnx::ModelProto& model) {
  for (const onnx::OperatorSetIdProto& opset : model.opset_import()) {
    if (is_default_domain(opset.domain())) return opset.version();
  }
  return 0;
}

struct AttributeSpec {
  /// 'i', 'f', 's', or '*' for any other type.
  char type = '*';
  /// Empty if there is no fixed default.
  std::string_view fallback = {};

  friend bool operator==(const AttributeSpec&, const AttributeSpec&) = default;
};

/// The attributes that an operator of the default domain has at an opset, by name.
inline std::map<std::string_view, AttributeSpec> attribute_specs(std::string_view op, std::int64_t opset) {
  std::string_view newest;
  for (std::string_view line : attribute_defaults) {
    if (next_word(line) != op) continue;
    const std::string_view number = next_word(line);
    std::int64_t since = 0;
    std::from_chars(number.data(), number.data() + number.size(), since);
    if (since <= opset) newest = line;
  }
  std::map<std::string_view, AttributeSpec> specs;
  while (!newest.empty()) {
    const std::string_view word = next_word(newest);
    const std::size_t colon = word.find(':');
    specs[word.substr(0, colon)] = {word[colon + 1], word.substr(colon + 3)};
  }
  return specs;
}

inline onnx::AttributeProto attribute_of(std::string_view name, char type, std::string_view text) {
  onnx::AttributeProto attribute;
  attribute.set_name(std::string(name));
  attribute.set_type(type == 'i'   ? onnx::AttributeProto::INT
                     : type == 'f' ? onnx::AttributeProto::FLOAT
                                   : onnx::AttributeProto::STRING);
  const double number = store::whole_real(text).value_or(0);
  if (type == 'i') attribute.set_i(static_cast<std::int64_t>(number));
  if (type == 'f') attribute.set_f(static_cast<float>(number));
  if (type == 's') attribute.set_s(std::string(text));
  return attribute;
}

/// A digest of a tensor's bytes. Data in a file is left out, since its place says nothing of its values.
inline std::size_t stored_digest(onnx::TensorProto tensor) {
  tensor.clear_name();
  tensor.clear_external_data();
  return std::hash<std::string>{}(tensor.SerializeAsString());
}

inline std::string attribute_value_text(const onnx::AttributeProto& attribute) {
  constexpr std::size_t digits_of_digest = 100000;
  const auto number = [](float value) { return number_text(value); };
  if (attribute.has_f()) return number(attribute.f());
  if (attribute.has_i()) return concat(attribute.i());
  if (attribute.has_s()) return concat('"', attribute.s(), '"');
  if (attribute.has_t()) return concat("a tensor with the digest ", stored_digest(attribute.t()) % digits_of_digest);
  if (attribute.has_g()) {
    // Neither names nor the order of nodes count.
    std::size_t digest = 0;
    for (const onnx::TensorProto& tensor : attribute.g().initializer()) digest += stored_digest(tensor);
    for (const onnx::NodeProto& node : attribute.g().node()) {
      digest += std::hash<std::string>{}(node.op_type() + join(node.attribute(), ",", attribute_value_text));
    }
    return concat("a graph of ", counted(attribute.g().node_size(), "node"), " with the digest ",
                  digest % digits_of_digest);
  }
  if (attribute.type() == onnx::AttributeProto::INT || attribute.type() == onnx::AttributeProto::FLOAT) return "0";
  return concat('[', join(attribute.ints(), ","), join(attribute.floats(), ",", number), join(attribute.strings(), ","),
                ']');
}

/// A node, and the opset that gives its attributes their meaning.
struct VersionedNode {
  const onnx::NodeProto& node;
  std::int64_t opset;

  /// ONNX Runtime's FusedConv has the attributes of a Conv.
  [[nodiscard]] std::map<std::string_view, AttributeSpec> specs() const {
    const std::string_view op = node.op_type();
    if (op.starts_with("Fused")) return attribute_specs(op.substr(5), opset);
    return is_default_domain(node.domain()) ? attribute_specs(op, opset) : std::map<std::string_view, AttributeSpec>();
  }

  /// The value that applies, as text; empty if the attribute is not set and has no fixed default.
  [[nodiscard]] std::string effective(std::string_view name) const {
    if (const onnx::AttributeProto* given = find_attribute(node, name)) {
      // These defaults have one number for each axis, so the schemas give them only in words.
      const auto all_are = [&](std::int64_t value) {
        return std::ranges::count(given->ints(), value) == given->ints_size();
      };
      const bool is_neutral = (is_among(name, {"pads", "output_padding"}) && all_are(0)) ||
                              (is_among(name, {"strides", "dilations"}) && all_are(1));
      return is_neutral ? "" : attribute_value_text(*given);
    }
    const auto all = specs();
    const auto spec = all.find(name);
    if (spec == all.end() || spec->second.fallback.empty()) return {};
    return spec->second.type == '*'
               ? concat('[', spec->second.fallback, ']')
               : attribute_value_text(attribute_of(name, spec->second.type, spec->second.fallback));
  }
};

struct AttributeDifference {
  std::string name;
  std::string candidate;
  std::string reference;
};

/// `rank` is that of the first input. An attribute that one side's operator lacks is not compared.
inline std::vector<AttributeDifference> attribute_differences(const VersionedNode& candidate,
                                                              const VersionedNode& reference, std::int64_t rank) {
  const auto candidate_specs = candidate.specs();
  const auto reference_specs = reference.specs();
  std::map<std::string_view, int> names;
  for (const VersionedNode* side : {&candidate, &reference}) {
    for (const onnx::AttributeProto& attribute : side->node.attribute()) ++names[attribute.name()];
  }
  for (const auto& [name, spec] : candidate_specs) names[name] += reference_specs.contains(name) ? 2 : 0;
  std::vector<AttributeDifference> found;
  for (const auto& [name, sides] : names) {
    const std::string given = candidate.effective(name);
    const std::string other = reference.effective(name);
    // A weight gives the kernel's shape too; the other two have no part in a result.
    const bool is_idle =
        is_among(name, {"allowzero", "momentum"}) || (name == "kernel_shape" && (given.empty() || other.empty()));
    if (sides < 2 || given == other || is_idle) continue;
    if (name == "axis" && !given.empty() && !other.empty() && std::abs(std::stoll(given) - std::stoll(other)) == rank)
      continue;
    const auto shown = [&](const VersionedNode& side, const std::string& text) {
      const onnx::AttributeProto* set = find_attribute(side.node, name);
      return set != nullptr ? attribute_value_text(*set) : text.empty() ? "not set" : text + " by default";
    };
    found.push_back({std::string(name), shown(candidate, given), shown(reference, other)});
  }
  return found;
}

/// The values that exporters choose among. The schemas list them only in words.
inline std::string_view usual_values(std::string_view op, std::string_view name) {
  if (name == "mode" && op == "Pad") return "constant reflect edge wrap";
  if (name == "mode" && (op == "DepthToSpace" || op == "RoiAlign")) return "DCR CRD avg max";
  if (name == "mode") return "nearest linear cubic bilinear";
  if (name == "coordinate_transformation_mode")
    return "half_pixel asymmetric align_corners pytorch_half_pixel output_half_pixel";
  if (name == "nearest_mode") return "floor ceil round_prefer_floor round_prefer_ceil";
  if (name == "padding_mode") return "zeros border reflection";
  if (name == "reduction") return "none add mul max min mean sum";
  if (name == "approximate") return "none tanh";
  if (name == "direction") return "forward reverse";
  if (name == "cubic_coeff_a") return "-0.75 -0.5";
  if (name == "epsilon") return "1e-12 1e-8 1e-6 1e-5 1e-3";
  if (name == "alpha" && op == "HardSigmoid") return "0.2 0.16666667";
  return name == "alpha" || name == "beta" ? "0.01 0.1 0.2 1" : "";
}

/// Frameworks disagree on which side of an axis gets the padding: both alike, or the other one.
inline void add_other_sides(const onnx::AttributeProto& pads, std::vector<onnx::AttributeProto>& others) {
  const int axes = pads.ints_size() / 2;
  onnx::AttributeProto even = pads;
  onnx::AttributeProto mirrored = pads;
  for (int begin = 0, end = axes; begin < axes; ++begin, ++end) {
    const std::int64_t half = std::midpoint(pads.ints(begin), pads.ints(end));
    even.set_ints(begin, half);
    even.set_ints(end, half);
    mirrored.mutable_ints()->SwapElements(begin, end);
  }
  if (!std::ranges::equal(mirrored.ints(), pads.ints())) others.insert(others.end(), {even, mirrored});
}

inline void add_permutations(const std::string& now, std::int64_t rank, std::vector<onnx::AttributeProto>& others) {
  // Five axes have 120 orders.
  constexpr std::int64_t highest_rank = 4;
  onnx::AttributeProto order;
  order.set_name("perm");
  order.set_type(onnx::AttributeProto::INTS);
  for (std::int64_t axis = 0; axis < rank; ++axis) order.add_ints(axis);
  for (bool has_more = rank <= highest_rank; has_more;
       has_more = std::next_permutation(order.mutable_ints()->begin(), order.mutable_ints()->end())) {
    if (attribute_value_text(order) != now) others.push_back(order);
  }
}

/// Other values for one attribute at a time: the other setting of a flag, another axis, another mode.
inline std::vector<onnx::AttributeProto> other_attribute_values(const VersionedNode& versioned, std::int64_t rank) {
  std::vector<onnx::AttributeProto> others;
  for (const auto& entry : versioned.specs()) {
    const std::string_view name = entry.first;
    const AttributeSpec& spec = entry.second;
    const std::string now = versioned.effective(name);
    const auto add = [&](std::string_view text) {
      onnx::AttributeProto other = attribute_of(name, spec.type, text);
      if (attribute_value_text(other) != now) others.push_back(std::move(other));
    };
    // These set types or sizes, and another value would only fail or change the layout.
    if (is_among(name, {"allowzero", "group", "layout", "stash_type", "to", "training_mode"})) continue;
    if (spec.type == 'i' && name == "axis") {
      for (std::int64_t axis = 0; axis < rank; ++axis) {
        if (now != concat(axis - rank)) add(concat(axis));
      }
    } else if (spec.type == 'i' && is_among(spec.fallback, {"0", "1"})) {
      add(now == "0" ? "1" : "0");
    } else if (const onnx::AttributeProto* directions =
                   name.ends_with("_directions") ? find_attribute(versioned.node, name) : nullptr) {
      for (std::int64_t& direction : *others.emplace_back(*directions).mutable_ints())
        direction = direction == 0 ? 1 : 0;
    } else if (name == "perm") {
      add_permutations(now, rank, others);
    } else if (const onnx::AttributeProto* pads = name == "pads" ? find_attribute(versioned.node, name) : nullptr) {
      add_other_sides(*pads, others);
    } else if (spec.type == 's' || spec.type == 'f') {
      for (std::string_view values = usual_values(versioned.node.op_type(), name); !values.empty();)
        add(next_word(values));
    }
  }
  return others;
}

inline onnx::NodeProto with_attribute(onnx::NodeProto node, const onnx::AttributeProto& attribute) {
  const auto old = std::ranges::find_if(*node.mutable_attribute(),
                                        [&](const auto& given) { return given.name() == attribute.name(); });
  (old != node.mutable_attribute()->end() ? *old : *node.add_attribute()) = attribute;
  return node;
}

}  // namespace onnxprobe::detail::graph
