#pragma once

#include <filesystem>
#include <map>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/graph/constants.hpp>
#include <onnxprobe/graph/dot/dot.hpp>
#include <onnxprobe/graph/dot/labels.hpp>
#include <onnxprobe/graph/dot/neighbourhood.hpp>
#include <onnxprobe/graph/types.hpp>
#include <onnxprobe/store/model_file.hpp>
#include <onnxprobe/store/onnx.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace onnxprobe::detail::graph {

class DotWriter {
 public:
  static std::string draw(const onnx::GraphProto& graph, const Drawing& drawing) {
    DotWriter writer;
    writer.draw_graph(graph, drawing, nullptr);
    return concat(
        "digraph model {\n"
        "  graph [fontname=\"Helvetica\", fontsize=11, nodesep=0.3, ranksep=0.3, newrank=true];\n"
        "  node [fontname=\"Helvetica\", fontsize=10, shape=box, style=\"rounded,filled\", "
        "fillcolor=\"#eeeeee\", height=0.3];\n"
        "  edge [fontname=\"Helvetica\", fontsize=8, arrowsize=0.7];\n",
        writer.boxes_, writer.edges_, "}\n");
  }

 private:
  static constexpr const char* input_style = "shape=invhouse, style=filled, fillcolor=\"#c8e6c9\"";
  static constexpr const char* output_style = "shape=house, style=filled, fillcolor=\"#bbdefb\"";
  static constexpr const char* weight_style = "shape=note, style=filled, fillcolor=\"#fff3c4\"";
  static constexpr const char* elsewhere_style = "style=\"rounded,dashed\"";

  /// Where a value comes from. Its box is drawn when it is first needed.
  struct Source {
    const char* style = nullptr;
    std::size_t box = 0;
  };

  struct Scope {
    Scope(const onnx::GraphProto& graph, Scope* around) : constants(graph, false), known(graph, 0), outer(around) {}

    Constants constants;
    KnownValues known;
    Scope* outer;
    std::unordered_map<std::string_view, Source> sources;
    NameSet inlined;
    std::string boxes;
  };

  /// The scope that defines `name`; the outermost if none does.
  static Scope& home_of(Scope& scope, std::string_view name) {
    return scope.sources.contains(name) || scope.outer == nullptr ? scope : home_of(*scope.outer, name);
  }

  static void add_box(Scope& scope, std::size_t box, const std::vector<std::string>& lines, std::string_view style) {
    append(scope.boxes, "  n", box, " [label=", dot_string(lines), style.empty() ? "" : ", ", style, "];\n");
  }

  std::size_t box_of(Scope& home, std::string_view name) {
    Source& source = home.sources[name];
    if (source.box != 0) return source.box;
    source.box = ++count_;
    const std::optional<Tensor> tiny = home.constants.tiny(name);
    add_box(home, source.box, {std::string(name), type_text(home.known[name]), tiny ? elements_text(*tiny) : ""},
            source.style != nullptr ? source.style : elsewhere_style);
    return source.box;
  }

  void add_edge(Scope& scope, std::string_view name, std::size_t target) {
    Scope& home = home_of(scope, name);
    append(edges_, "  n", box_of(home, name), " -> n", target,
           " [label=", dot_string({" " + type_text(home.known[name])}), ", tooltip=", dot_string({std::string(name)}),
           &home == &scope ? "" : ", style=dotted", "];\n");
  }

  /// "Reshape(., [2,7,32])". Draws the edges of the inputs that do not stand in it.
  std::string connect_inputs(Scope& scope, const onnx::NodeProto& node, std::size_t box) {
    bool any_inline = false;
    const std::string inputs = join(node.input(), ", ", [&](const std::string& name) -> std::string {
      if (name.empty()) return "";
      Scope& home = home_of(scope, name);
      const std::optional<Tensor> tiny = home.constants.tiny(name);
      if (!tiny || home.sources[name].box != 0) {
        add_edge(scope, name, box);
        return ".";
      }
      any_inline = true;
      home.inlined.insert(name);
      return elements_text(*tiny);
    });
    const std::string op =
        is_default_domain(node.domain()) ? node.op_type() : concat(node.domain(), '.', node.op_type());
    return any_inline ? concat(op, '(', inputs, ')') : op;
  }

  void draw_node(Scope& scope, const onnx::NodeProto& node, std::size_t box, const NodeMark& mark) {
    std::vector<std::string> lines{connect_inputs(scope, node, box), node.name()};
    for (std::size_t start = 0, end = 0; start < mark.note.size(); start = end + 1) {
      end = std::min(mark.note.find('\n', start), mark.note.size());
      lines.push_back(mark.note.substr(start, end - start));
    }
    for (const onnx::AttributeProto& attribute : node.attribute()) lines.push_back(attribute_text(attribute));
    add_box(scope, box, lines, mark.fill.empty() ? "" : concat("fillcolor=", dot_string({mark.fill})));
    for_each_subgraph(node, [&](const onnx::AttributeProto& attribute, const onnx::GraphProto& graph) {
      const std::size_t cluster = ++count_;
      for (const std::size_t output : draw_graph(graph, {}, &scope)) {
        append(edges_, "  n", output, " -> n", box, " [style=dashed];\n");
      }
      append(scope.boxes, "  subgraph cluster_", cluster, " {\n  label=", dot_string({attribute.name()}),
             "; style=rounded; color=\"#888888\";\n", boxes_, "  }\n");
    });
  }

  /// Gives each node that is drawn a box, and 0 to the others. All come before any edge, so any order of nodes will do.
  std::vector<std::size_t> number_nodes(Scope& scope, const onnx::GraphProto& graph, const Drawing& drawing) {
    std::vector<std::size_t> boxes;
    for (int index = 0; index < graph.node_size(); ++index) {
      const onnx::NodeProto& node = graph.node(index);
      const bool is_tiny = is_op(node, "Constant") && node.output_size() == 1 && scope.constants.tiny(node.output(0));
      boxes.push_back(drawing.marks.contains(index) || (!drawing.only_marked && !is_tiny) ? ++count_ : 0);
      for (const std::string& name : node.output())
        scope.sources[name] = {is_tiny ? weight_style : nullptr, boxes.back()};
    }
    return boxes;
  }

  /// Leaves the graph's boxes in `boxes_`. @return Those of its outputs.
  std::vector<std::size_t> draw_graph(const onnx::GraphProto& graph, const Drawing& drawing, Scope* outer) {
    Scope scope(graph, outer);
    for (const onnx::ValueInfoProto& input : graph.input()) scope.sources[input.name()] = {input_style};
    for (const std::string_view name : initializer_names(graph)) scope.sources[name] = {weight_style};
    for (const onnx::ValueInfoProto& input : graph.input()) {
      if (!drawing.only_marked && !scope.constants.info(input.name())) box_of(scope, input.name());
    }
    const std::vector<std::size_t> boxes = number_nodes(scope, graph, drawing);
    for (int index = 0; index < graph.node_size(); ++index) {
      const std::size_t box = boxes[static_cast<std::size_t>(index)];
      const auto mark = drawing.marks.find(index);
      if (box != 0) draw_node(scope, graph.node(index), box, mark == drawing.marks.end() ? NodeMark() : mark->second);
    }
    std::vector<std::size_t> outputs;
    for (const onnx::ValueInfoProto& output : graph.output()) {
      if (drawing.only_marked && scope.sources[output.name()].box == 0) continue;
      outputs.push_back(++count_);
      add_box(scope, outputs.back(), {output.name(), type_text(value_info(output))}, output_style);
      add_edge(scope, output.name(), outputs.back());
    }
    for (const onnx::TensorProto& weight : graph.initializer()) {
      if (!drawing.only_marked && !scope.inlined.contains(weight.name())) box_of(scope, weight.name());
    }
    boxes_ = std::move(scope.boxes);
    return outputs;
  }

  std::size_t count_ = 0;
  std::string boxes_;
  std::string edges_;
};

ONNXPROBE_DETAIL_DEFINE std::string draw_graph(const onnx::GraphProto& graph, const Drawing& drawing) {
  return DotWriter::draw(graph, drawing);
}

}  // namespace onnxprobe::detail::graph

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE std::string to_dot(const onnx::ModelProto& model, const DotOptions& options) {
  using namespace detail::graph;
  return draw_graph(model.graph(), options.around.empty() ? Drawing() : Neighbourhood(model.graph()).drawing(options));
}

ONNXPROBE_DETAIL_DEFINE std::string to_dot(const std::filesystem::path& model, const DotOptions& options) {
  return detail::at_place(detail::utf8_of(model), {},
                          [&] { return to_dot(detail::store::read_model_file(model).proto, options); });
}

}  // namespace onnxprobe
