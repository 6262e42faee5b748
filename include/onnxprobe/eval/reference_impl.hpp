#pragma once

#include <cstdint>
#include <map>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/eval/exporter.hpp>
#include <onnxprobe/eval/reference.hpp>
#include <onnxprobe/store/decimal.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// <sys/mman.h> has a macro of the same name as one of the parser's keywords.
#pragma push_macro("MAP_TYPE")
#undef MAP_TYPE
#include <onnx/defs/parser.h>
#pragma pop_macro("MAP_TYPE")

namespace onnxprobe::detail::eval {

/// The tensor that `1`, `0.5` or `[1,2]` stands for.
inline onnx::TensorProto parse_constant(std::string_view literal) {
  onnx::TensorProto tensor;
  const bool is_float = literal.find('.') != std::string_view::npos;
  tensor.set_data_type(is_float ? onnx::TensorProto::FLOAT : onnx::TensorProto::INT64);
  constexpr std::string_view punctuation = "[], ";
  for (std::size_t at = 0; (at = literal.find_first_not_of(punctuation, at)) != std::string_view::npos;) {
    const std::string_view word = literal.substr(at, literal.find_first_of(punctuation, at) - at);
    const std::optional<double> real = is_float ? store::whole_real(word) : std::nullopt;
    const std::optional<std::int64_t> integer = is_float ? std::nullopt : store::whole_decimal<std::int64_t>(word);
    if (real) tensor.add_float_data(static_cast<float>(*real));
    if (integer) tensor.add_int64_data(*integer);
    if (!real && !integer) fail("bad_case", concat("$", printable(literal), " is not a constant"));
    at += word.size();
  }
  if (literal.starts_with('[')) tensor.add_dims(tensor.float_data_size() + tensor.int64_data_size());
  return tensor;
}

/// Parses `Case::reference`. Its constants become initializers, which subgraphs see too.
inline onnx::GraphProto parse_graph(std::string_view source) {
  std::vector<onnx::TensorProto> constants;
  std::string text = "reference ";
  for (std::size_t sign = 0; (sign = source.find('$')) != std::string_view::npos;) {
    append(text, source.substr(0, sign), "constant_", constants.size());
    source.remove_prefix(sign + 1);
    const std::size_t length =
        source.starts_with('[') ? source.find(']') + 1 : source.find_first_not_of("-.0123456789");
    if (length == 0 || length > source.size()) fail("bad_case", "a constant must follow each $");
    constants.push_back(parse_constant(source.substr(0, length)));
    constants.back().set_name(concat("constant_", constants.size() - 1));
    source.remove_prefix(length);
  }
  onnx::GraphProto graph;
  const auto status = onnx::OnnxParser::Parse(graph, text.append(source).c_str());
  if (!status.IsOK()) fail("bad_case", status.ErrorMessage());
  for (onnx::TensorProto& constant : constants) *graph.add_initializer() = std::move(constant);
  return graph;
}

/// Makes `type` fit the exported argument. The parser of onnx 1.12 reads neither sequences nor optionals here.
inline void fit_input(onnx::TypeProto& type, const Value& argument, bool dynamic) {
  if (!type.has_tensor_type()) return;
  const onnx::TypeProto element = type;
  if (argument.is_sequence()) *type.mutable_sequence_type()->mutable_elem_type() = element;
  if (argument.is_none()) *type.mutable_optional_type()->mutable_elem_type() = element;
  if (dynamic || !argument.is_tensor()) return;
  onnx::TensorShapeProto& shape = *type.mutable_tensor_type()->mutable_shape();
  shape.clear_dim();
  for (const std::int64_t size : argument.tensor().shape()) shape.add_dim()->set_dim_value(size);
}

inline Export export_reference(const Case& a_case, bool dynamic) {
  if (a_case.reference.empty()) return {.error = "the case has no reference graph"};
  onnx::ModelProto model;
  model.set_ir_version(8);
  model.set_producer_name("onnxprobe");
  model.set_doc_string(a_case.description);
  model.add_opset_import()->set_version(18);
  *model.mutable_graph() = parse_graph(a_case.reference);
  model.mutable_graph()->set_name(a_case.name);
  const Value arguments = named_arguments(a_case, a_case.input_sets.at(0));
  const std::map<std::string, Path> paths = paths_by_input_name(arguments);
  for (onnx::ValueInfoProto& input : *model.mutable_graph()->mutable_input()) {
    if (paths.contains(input.name())) fit_input(*input.mutable_type(), arguments.at(paths.at(input.name())), dynamic);
  }
  return {.model = std::move(model)};
}

}  // namespace onnxprobe::detail::eval

namespace onnxprobe::eval {

ONNXPROBE_DETAIL_DEFINE Exporter reference_exporter() { return {"reference", detail::eval::export_reference}; }

}  // namespace onnxprobe::eval
