// The public names of graph/. See api.hpp.

#include <onnxprobe/graph.hpp>

#include "api.hpp"

namespace api {

inline void graph_helpers(onnx::ModelProto& model, const File& file, const op::Value& feeds) {
  are<std::string>(op::to_dot(model), op::to_dot("model.onnx"));
  are<bool>(op::reorder_functions_in_proto(model), op::reorder_functions_in_proto(file));
  are<op::Signature>(op::signature_of(model), op::signature_of(file));
  are<op::Value>(op::build_matching_inputs(model, feeds, model), op::build_matching_inputs(file, feeds, file));
}

inline void declared_inputs(const onnx::ModelProto& model, const File& file) {
  using Kind = op::ValueInfo::Kind;
  const op::ValueInfo input = op::inputs_from_onnx_model(model)[0];
  are<std::vector<op::ValueInfo>>(op::inputs_from_onnx_model(file, op::InputsOptions{.init = true}));
  const op::DeclaredDim& dim = input.shape.value()[0];
  are<std::string>(input.name, dim.symbol, op::to_string(dim));
  are<std::optional<op::DType>>(input.dtype);
  are<std::optional<std::int64_t>>(dim.size);
  are<Kind>(input.kind, Kind::tensor, Kind::sequence, Kind::map);
  are<bool>(input.is_optional, input.is_initializer, dim == op::DeclaredDim{});
}

inline void linting(const onnx::ModelProto& model, const File& file, std::ostream& out) {
  const op::RuntimeInfo runtime{.name = "engine", .max_opset = 21, .max_ir_version = 10};
  const op::Finding finding = op::lint(model)[0];
  are<std::vector<op::Finding>>(op::lint(file, op::LintOptions{.runtime = runtime, .max_opset = 18}));
  are<std::string>(finding.code, finding.place, finding.message, finding.remedy);
  prints(out, finding);
}

inline void lint_reports(const op::LintReport& report, std::ostream& out) {
  are<std::vector<op::Finding>>(report.findings);
  are<std::string>(op::to_string(report, {.color = true}));
  prints(out, report);
}

inline void typed_rules(const onnx::ModelProto& model) { are<op::MapRule>(op::parse_map_rule(model, "ids=input_ids")); }

inline void mappings(const onnx::ModelProto& model, const File& file, const op::Value& tree, std::ostream& out) {
  using By = op::MatchedBy;
  const op::MapOptions options{.rules = {op::MapRule{.name = "x", .path = "past.0"}}, .other_cache_order = true};
  const op::MappedInputs mapped = op::map_inputs(model, tree);
  are<op::MappedInputs>(op::map_inputs(file, tree, options));
  const op::Mapping& mapping = mapped.mapping;
  are<op::Mapping>(op::map_outputs(mapped.feeds, tree), op::map_outputs(tree, tree, options));
  const op::Link& link = mapping.links[0];
  are<Strings>(mapping.unmatched);
  are<op::Path>(mapping.unused[0], link.path);
  are<std::string>(link.name, op::to_string(link.by));
  are<By>(link.by, By::user, By::name, By::words, By::order);
  are<std::optional<op::DType>>(link.cast_from);
  are<bool>(link.ambiguous, link == op::Link{}, mapping == op::Mapping{});
  prints(out, mapping);
}

inline void parts_of_drawings(const onnx::ModelProto& model, const File& file) {
  are<std::string>(op::to_dot(model, op::DotOptions{.around = {"node"}, .depth = 2}),
                   op::to_dot(file, {.around = {"x"}}));
}

}  // namespace api
