#pragma once

// The rules of a well-formed graph, for any IR version.

#include <onnxprobe/graph/finding.hpp>
#include <onnxprobe/graph/functions.hpp>
#include <onnxprobe/graph/walk.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::graph {

class NameLinter {
 public:
  void lint(const onnx::GraphProto& graph) {
    Scope& scope = scopes_.emplace_back(Scope{.defined = initializer_names(graph)});
    for (const onnx::ValueInfoProto& input : graph.input()) scope.defined.insert(input.name());
    lint_nodes(graph);
    for (const onnx::ValueInfoProto& output : graph.output()) read(output.name(), nullptr);
    scopes_.pop_back();
  }

  void lint(const onnx::FunctionProto& function) {
    scopes_.push_back({.defined = {function.input().begin(), function.input().end()}});
    lint_nodes(function);
    for (const std::string& output : function.output()) read(output, nullptr);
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
      for (const std::string& name : node.output()) {
        if (name.empty() || scopes_.back().defined.insert(name).second) continue;
        repeated_.add(name, concat(describe_node(node), " defines ", quoted_name(name), " a second time"));
      }
    }
  }

  void read(const std::string& name, const onnx::NodeProto* reader) {
    const auto any_scope_has = [&](NameSet Scope::* names) {
      return std::any_of(scopes_.rbegin(), scopes_.rend(),
                         [&](const Scope& scope) { return (scope.*names).contains(name); });
    };
    if (name.empty() || any_scope_has(&Scope::defined)) return;
    const std::string use =
        concat(reader != nullptr ? describe_node(*reader) : "an output", " reads ", quoted_name(name));
    if (any_scope_has(&Scope::made_anywhere)) {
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
  FindingBuilder missing("missing-opset", "add the domain and its version to the model's opset_import");
  NameSet imported;
  for (const auto& opset : model.opset_import()) imported.insert(spelled(opset.domain()));
  if (model.ir_version() < 3) imported.insert("ai.onnx");
  for_each_node(model.graph(), [&](const onnx::NodeProto& node) {
    const std::string_view domain = spelled(node.domain());
    if (!imported.insert(domain).second) return;
    missing.add(node.name(),
                concat(describe_node(node), " is of the domain ", quoted_name(domain), ", which is not imported"));
  });
  missing.report(findings);
}

inline void lint_functions(const onnx::ModelProto& model, std::vector<Finding>& findings) {
  try {
    function_order(model.functions());
  } catch (const Error& error) {
    findings.push_back({"function-cycle", {}, error.info().cause, error.info().remedy});
  }
}

/// Checks sizes and files, and reads no element. Without `external`, external data is taken on trust.
inline void lint_tensors(const onnx::ModelProto& model, store::ExternalData* external, std::vector<Finding>& findings) {
  FindingBuilder broken("bad-tensor", "copy the model again with all its data files, or export it afresh");
  store::ExternalData none_at_hand;
  const auto inspect = [&](const std::string& name, const onnx::TensorProto& tensor) {
    if (external == nullptr && tensor.data_location() == onnx::TensorProto::EXTERNAL) return;
    try {
      borrow_tensor_proto(tensor, external != nullptr ? *external : none_at_hand);
    } catch (const Error& error) {
      broken.add(name, concat(quoted_name(name), ": ", error.info().cause));
    }
  };
  const auto inspect_initializers = [&](const onnx::GraphProto& graph) {
    for (const onnx::TensorProto& tensor : graph.initializer()) inspect(tensor.name(), tensor);
  };
  inspect_initializers(model.graph());
  for_each_model_node(model, [&](const onnx::NodeProto& node) {
    for_each_subgraph(node, [&](const onnx::AttributeProto&, const auto& graph) { inspect_initializers(graph); });
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      if (attribute.has_t()) inspect(node.output().empty() ? node.name() : node.output(0), attribute.t());
    }
  });
  broken.report(findings);
}

}  // namespace onnxprobe::detail::graph
