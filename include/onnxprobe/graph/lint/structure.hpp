#pragma once

// The rules of a well-formed graph, for any IR version.

#include <algorithm>
#include <onnxprobe/graph/finding.hpp>
#include <onnxprobe/graph/functions.hpp>
#include <onnxprobe/graph/walk.hpp>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe::detail::graph {

class NameLinter {
 public:
  void lint(const onnx::GraphProto& graph) {
    // An input may have an initializer of its name, and either may hide a value of the graphs around.
    NameSet inputs;
    NameSet initializers;
    for (const onnx::ValueInfoProto& input : graph.input()) list_once(inputs, input.name(), "input");
    for (const onnx::TensorProto& dense : graph.initializer()) list_once(initializers, dense.name(), "initializer");
    for (const auto& sparse : graph.sparse_initializer())
      list_once(initializers, sparse.values().name(), "initializer");
    inputs.merge(initializers);
    scopes_.push_back({.defined = std::move(inputs)});
    lint_nodes(graph);
    for (const onnx::ValueInfoProto& output : graph.output()) give(output.name());
    scopes_.pop_back();
  }

  void lint(const onnx::FunctionProto& function) {
    NameSet inputs;
    NameSet outputs;
    for (const std::string& input : function.input()) list_once(inputs, input, "function's input");
    for (const std::string& output : function.output()) list_once(outputs, output, "function's output");
    scopes_.push_back({.defined = std::move(inputs)});
    lint_nodes(function);
    for (const std::string& output : function.output()) give(output);
    scopes_.pop_back();
  }

  void report(std::vector<Finding>& findings) const {
    for (const FindingBuilder* builder : {&undefined_, &repeated_, &unsorted_}) builder->report(findings);
  }

 private:
  struct Scope {
    NameSet defined = {};
    NameSet made_anywhere = {};
  };

  template <class Body>
  void lint_nodes(const Body& body) {
    for (const onnx::NodeProto& node : body.node()) {
      scopes_.back().made_anywhere.insert(node.output().begin(), node.output().end());
    }
    for (const onnx::NodeProto& node : body.node()) {
      for (const std::string& name : node.input()) read(name, &node);
      for_each_subgraph(node, [&](const onnx::AttributeProto&, const onnx::GraphProto& graph) { lint(graph); });
      for (const std::string& name : node.output()) define(name, node);
      NameSet attributes;
      for (const onnx::AttributeProto& attribute : node.attribute()) {
        if (attributes.insert(attribute.name()).second) continue;
        repeated_.add(node.name(),
                      concat(describe_node(node), " has the attribute ", quoted_name(attribute.name()), " twice"));
      }
    }
  }

  [[nodiscard]] bool any_scope_has(NameSet Scope::* names, const std::string& name) const {
    return std::any_of(scopes_.rbegin(), scopes_.rend(),
                       [&](const Scope& scope) { return (scope.*names).contains(name); });
  }

  void list_once(NameSet& listed, const std::string& name, const char* role) {
    if (!listed.insert(name).second)
      repeated_.add(name, concat("the ", role, ' ', quoted_name(name), " is listed twice"));
  }

  void define(const std::string& name, const onnx::NodeProto& node) {
    if (name.empty()) return;
    const bool is_taken = any_scope_has(&Scope::defined, name);
    const bool is_new_here = scopes_.back().defined.insert(name).second;
    if (!is_taken) return;
    repeated_.add(name,
                  concat(describe_node(node), " defines ", quoted_name(name),
                         is_new_here ? " in a subgraph, though a graph around it has that name" : " a second time"));
  }

  /// For an output of a graph or a function.
  void give(const std::string& name) {
    if (scopes_.back().defined.contains(name) || !any_scope_has(&Scope::defined, name)) return read(name, nullptr);
    undefined_.add(name, concat("a subgraph's output ", quoted_name(name),
                                " is a value of a graph around it, which only an Identity node may pass on"));
  }

  void read(const std::string& name, const onnx::NodeProto* reader) {
    if (name.empty() || any_scope_has(&Scope::defined, name)) return;
    const std::string use =
        concat(reader != nullptr ? describe_node(*reader) : "an output", " reads ", quoted_name(name));
    if (any_scope_has(&Scope::made_anywhere, name)) {
      unsorted_.add(name, concat(use, " before it is made"));
    } else {
      undefined_.add(name, concat(use, ", which nothing defines"));
    }
  }

  std::vector<Scope> scopes_;
  FindingBuilder undefined_{"undefined-value",
                            "restore the node, input or initializer that an edit removed or renamed"};
  FindingBuilder repeated_{"duplicate-name", "give every value a name of its own"};
  FindingBuilder unsorted_{"node-order", "sort the nodes topologically; if that fails, the graph has a cycle"};
};

inline void lint_names(const onnx::ModelProto& model, std::vector<Finding>& findings) {
  NameLinter names;
  names.lint(model.graph());
  for (const onnx::FunctionProto& function : model.functions()) names.lint(function);
  names.report(findings);
}

inline void lint_domains(const onnx::ModelProto& model, std::vector<Finding>& findings) {
  const auto spelled = [](std::string_view domain) { return is_default_domain(domain) ? "ai.onnx" : domain; };
  FindingBuilder missing("missing-opset",
                         "add the domain and its version to the opset_import of the model or function");
  // A function has imports of its own, and does not see the model's.
  const auto inspect = [&](const auto& body, const auto& imports, const std::string& importer) {
    NameSet imported;
    for (const auto& opset : imports) imported.insert(spelled(opset.domain()));
    if (model.ir_version() < 3) imported.insert("ai.onnx");
    for_each_node(body, [&](const onnx::NodeProto& node) {
      const std::string_view domain = spelled(node.domain());
      if (!imported.insert(domain).second) return;
      missing.add(node.name(), concat(describe_node(node), " is of the domain ", quoted_name(domain),
                                      ", which is not imported", importer));
    });
  };
  inspect(model.graph(), model.opset_import(), "");
  for (const onnx::FunctionProto& function : model.functions()) {
    inspect(function, function.opset_import(), concat(" by the function ", quoted_name(function.name())));
  }
  missing.report(findings);
}

inline void lint_functions(const onnx::ModelProto& model, std::vector<Finding>& findings) {
  try {
    function_order(model.functions());
  } catch (const Error& error) {
    findings.push_back({"function-cycle", {}, error.info().cause, error.info().remedy});
  }
}

}  // namespace onnxprobe::detail::graph
