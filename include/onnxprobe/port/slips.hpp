#pragma once

// The slips that people make when they port a node by hand, each as an edit of the reference.

#include <cstdint>
#include <functional>
#include <numbers>
#include <onnxprobe/graph/attributes.hpp>
#include <onnxprobe/graph/patch.hpp>
#include <onnxprobe/port/lineage.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::port {

struct Slip {
  /// The likeliest come first.
  enum class Kind : std::uint8_t { epsilon, gelu, weight, attribute, number, layout, skipped, other_operator };

  Kind kind;
  Id node;
  /// The words before and after the node's name, which complete "your port behaves as if".
  std::string before;
  std::string after;
  /// The number is that which is solved for, if the slip has one.
  std::function<void(graph::Patch&, double)> apply;
  /// What the reference has in that number's place.
  std::optional<double> number = {};
};

class Slips {
 public:
  Slips(Reference& reference, Id node)
      : reference_(reference), graph_(reference.graph), id_(node), node_(graph_.nodes[node]), proto_(*node_.proto) {}

  std::vector<Slip> all() && {
    if (graph::has_subgraph(proto_) || node_.inputs.empty() || !value_of(node_.outputs.at(0)).is_float()) return {};
    add_attributes();
    add_forms_of_gelu();
    for (std::size_t position = 0; position < node_.inputs.size(); ++position) {
      const Id input = node_.inputs[position];
      if (input == no_id || !value_of(input).is_float()) continue;
      if (graph_.values[input].is_constant) add_constant(static_cast<int>(position), value_of(input).tensor());
      if (!graph_.values[input].is_constant && !only_moves(node_)) add_skip(input);
    }
    if (graph::is_any_op(proto_, {"Flatten", "Reshape"})) add_orders_of_axes();
    for (const std::string_view op : graph::siblings_of(node_.op())) add_operator(Slip::Kind::other_operator, op);
    return std::move(slips_);
  }

 private:
  using Kind = Slip::Kind;
  /// Beyond it, a constant that is added is no epsilon.
  static constexpr double largest_epsilon = 1e-2;

  [[nodiscard]] const trace::Kept& value_of(Id id) const { return reference_.value(id); }

  void add(Kind kind, std::string before, std::string after, std::function<void(graph::Patch&)> edit) {
    slips_.push_back({kind, id_, std::move(before), std::move(after),
                      [edit = std::move(edit)](graph::Patch& patch, double) { edit(patch); }});
  }

  void add_operator(Kind kind, std::string_view op, const char* words = nullptr) {
    add(kind, "", words != nullptr ? words : concat(" were ", op),
        [&proto = proto_, name = std::string(op)](graph::Patch& patch) { patch.edit(proto).set_op_type(name); });
  }

  void add_attributes() {
    const graph::VersionedNode versioned{proto_, graph::opset_of(graph_.model.proto)};
    const trace::Kept& first = value_of(node_.inputs[0]);
    for (const onnx::AttributeProto& other :
         graph::other_attribute_values(versioned, first.is_tensor() ? std::ssize(first.shape()) : 0)) {
      if (other.type() == onnx::AttributeProto::FLOAT) continue;
      const std::string now = versioned.effective(other.name());
      add(other.name() == "approximate" ? Kind::gelu : Kind::attribute, concat("the ", other.name(), " of "),
          concat(" were ", graph::attribute_value_text(other), now.empty() ? "" : ", not " + now),
          [&proto = proto_, other](graph::Patch& patch) { patch.set_attribute(proto, other); });
    }
    std::map<std::string, double> numbers;
    for (const auto& [name, spec] : versioned.specs()) {
      if (spec.type == 'f' && !spec.fallback.empty())
        numbers[std::string(name)] = graph::attribute_of(name, 'f', spec.fallback).f();
    }
    for (const onnx::AttributeProto& attribute : proto_.attribute()) {
      if (attribute.has_f()) numbers[attribute.name()] = attribute.f();
    }
    for (const auto& [name, number] : numbers) {
      const auto set = [&proto = proto_, name](graph::Patch& patch, double value) {
        patch.set_attribute(proto, graph::attribute_of(name, 'f', number_text(value)));
      };
      slips_.push_back({name == "epsilon" ? Kind::epsilon : Kind::number, id_, concat("the ", printable(name), " of "),
                        "", set, number});
    }
  }

  static Tensor scalar(double number, DType dtype) { return cast(Tensor(std::vector{number}, {}), dtype); }

  /// GELU is x/2 times 1 + erf(x/sqrt 2). Its other forms put a tanh in the place of the erf.
  void add_forms_of_gelu() {
    constexpr const char* by_tanh = " were part of GELU's tanh approximation, not of its exact form";
    constexpr const char* exact = " were part of the exact GELU, not of its tanh approximation";
    const DType dtype = value_of(node_.outputs[0]).dtype();
    const auto tanh_of_cubic = [&proto = proto_, dtype](double linear, double cubic) {
      return [=, &proto](graph::Patch& patch) {
        graph::Graft& graft = patch.replace(proto);
        const std::string& u = proto.input(0);
        const std::string square = graft.step("Mul", {graft.step("Mul", {u, u}), graft.constant(scalar(cubic, dtype))});
        const std::string factor = graft.step("Add", {square, graft.constant(scalar(linear, dtype))});
        graft.make(proto.output(0), "Tanh", {graft.step("Mul", {u, factor})});
      };
    };
    if (node_.op() == "Erf") {
      const double slope = 2 * std::numbers::inv_sqrtpi;
      add(Kind::gelu, "", by_tanh, tanh_of_cubic(slope, slope * 2 * 0.044715));
      add(Kind::gelu, "", " were part of GELU's sigmoid approximation, not of its exact form",
          tanh_of_cubic(1.702 / std::numbers::sqrt2, 0));
    }
    if (proto_.domain() == "com.microsoft" && is_among(node_.op(), {"Gelu", "BiasGelu"}))
      add_operator(Kind::gelu, "FastGelu", by_tanh);
    if (node_.op() == "FastGelu") add_operator(Kind::gelu, proto_.input_size() > 1 ? "BiasGelu" : "Gelu", exact);
    if (node_.op() != "Tanh") return;
    // Exporters take up to six nodes from x to the tanh, and x is the tensor that several of them read.
    constexpr int most_steps = 6;
    Id x = node_.inputs[0];
    for (int step = 0; step < most_steps && graph_.values[x].maker != no_id; ++step) {
      const Ids sources = graph_.varying_inputs(graph_.values[x].maker);
      if (sources.empty()) return;
      x = std::ranges::min(sources);
      if (graph_.values[x].readers.size() > 1) break;
    }
    add(Kind::gelu, "", exact, [&proto = proto_, dtype, name = graph_.values[x].name](graph::Patch& patch) {
      graph::Graft& graft = patch.replace(proto);
      graft.make(proto.output(0), "Erf",
                 {graft.step("Div", {name, graft.constant(scalar(std::numbers::sqrt2, dtype))})});
    });
  }

  void add_constant(int position, const Tensor& value) {
    if (value.count() == 1) {
      const double number = element_as(value.view(), 0);
      const bool is_epsilon = node_.op() == "Add" && number > 0 && number <= largest_epsilon;
      const auto set = [&proto = proto_, position, value](graph::Patch& patch, double other) {
        patch.set_constant(proto, position, reshaped(scalar(other, value.dtype()), value.shape()));
      };
      if (is_finite(number) && number > trace::mask_below) {
        slips_.push_back({is_epsilon ? Kind::epsilon : Kind::number, id_,
                          is_epsilon ? "the epsilon of " : "the constant of ", "", set, number});
      }
      return;
    }
    const auto add_weight = [&](const char* part, const char* how, std::function<Tensor()> make) {
      add(Kind::weight, concat("the ", part, " of "), how,
          [&proto = proto_, position, shape = value.shape(), make = std::move(make)](graph::Patch& patch) {
            patch.set_constant(proto, position, reshaped(make(), shape));
          });
    };
    const Shape shape = trace::without_ones(value.shape());
    if (shape.size() == 1 && position == 2) {
      add_weight("bias", " were left out", [value] {
        return cast(Tensor(std::vector<float>(static_cast<std::size_t>(value.count())), value.shape()), value.dtype());
      });
    }
    if (!is_among(graph::job_of(node_.op()), {"matmul", "conv"})) return;
    if (shape.size() == 2) {
      add_weight("weight", " were transposed", [value] { return trace::transposed(value, {1, 0}); });
      if (shape[0] == shape[1]) return;
      add_weight("weight", " were transposed",
                 [value, shape] { return trace::transposed(reshaped(value, {shape[1], shape[0]}), {1, 0}); });
    } else if (value.rank() == 4) {
      add_weight("kernel", " had its height and width exchanged",
                 [value] { return alias(value, permuted(value.view(), {0, 1, 3, 2})); });
      add_weight("weight", " were read with its channels last", [value] {
        const Shape& sizes = value.shape();
        const Tensor read = reshaped(value, {sizes[0], sizes[2], sizes[3], sizes[1]});
        return alias(read, permuted(read.view(), {0, 3, 1, 2}));
      });
    }
  }

  void add_skip(Id input) {
    const trace::Kept& result = value_of(node_.outputs[0]);
    if (node_.outputs.size() > 1 || value_of(input).shape() != result.shape() ||
        value_of(input).dtype() != result.dtype())
      return;
    const std::string& name = graph_.values[input].name;
    const bool has_several = graph_.varying_inputs(id_).size() > 1;
    add(Kind::skipped, "", has_several ? concat(" passed on ", quoted_name(name), " alone") : " were left out",
        [&proto = proto_, &name](graph::Patch& patch) {
          patch.replace(proto).make(proto.output(0), "Identity", {name});
        });
  }

  /// A port that holds its channels last flattens them in that order.
  void add_orders_of_axes() {
    constexpr std::size_t highest_rank = 4;
    const Shape from = value_of(node_.inputs[0]).shape();
    const Shape to = value_of(node_.outputs[0]).shape();
    if (from.size() > highest_rank || trace::without_ones(to).size() >= trace::without_ones(from).size()) return;
    for_each_order(from, [&](const Shape& order, const Shape&) {
      for (std::size_t axis = 0; axis < from.size(); ++axis) {
        if (from[axis] == 1 && std::cmp_not_equal(order[axis], axis)) return;
      }
      onnx::AttributeProto perm;
      perm.set_name("perm");
      perm.set_type(onnx::AttributeProto::INTS);
      for (const std::int64_t axis : order) perm.add_ints(axis);
      add(Kind::layout, "", concat(" read its axes in the order ", to_string(order)),
          [&proto = proto_, perm, to](graph::Patch& patch) {
            graph::Graft& graft = patch.replace(proto);
            const std::string sizes = graft.constant(Tensor(std::vector(to.begin(), to.end()), {to.size()}));
            graft.make(proto.output(0), "Reshape", {graft.step("Transpose", {proto.input(0)}, {perm}), sizes});
          });
    });
  }

  Reference& reference_;
  const Graph& graph_;
  Id id_;
  const graph::Node& node_;
  const onnx::NodeProto& proto_;
  std::vector<Slip> slips_;
};

}  // namespace onnxprobe::detail::port
