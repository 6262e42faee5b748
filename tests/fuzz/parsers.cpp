// A libFuzzer program for the parsers that the library has of its own; ONNXPROBE_FUZZ picks a family of them.
// Any outcome but a value or an onnxprobe::Error is a fault. scripts/fuzz.sh builds and runs it.

#include <cstdint>
#include <map>
#include <onnxprobe/core.hpp>
#include <onnxprobe/formats/data_file.hpp>
#include <onnxprobe/formats/recording_names.hpp>
#include <onnxprobe/graph/source_line.hpp>
#include <onnxprobe/graph/type_rules.hpp>
#include <onnxprobe/inputs/formula.hpp>
#include <onnxprobe/render/tables.hpp>
#include <onnxprobe/store/structure_parser.hpp>
#include <string>
#include <vector>

namespace {

namespace op = onnxprobe;
namespace detail = onnxprobe::detail;

using Parser = op::Value (*)(const detail::store::SharedBytes&);

/// In a folder that does not exist, so that no input reaches a file through its external data.
const char* const nowhere = "no-such-folder/input";

op::Value parse_any(const detail::store::SharedBytes& input) {
  return detail::formats::parse_data_file(input, nowhere).value;
}

op::Value parse_optional(const detail::store::SharedBytes& input) {
  onnx::TypeProto declared;
  declared.mutable_optional_type();
  return detail::formats::PbReader(input, nowhere).read(&declared).value;
}

/// Leaves even tiny tensors in the file, so that short inputs reach the code for large ones.
op::Value parse_structure(const detail::store::SharedBytes& input) {
  detail::store::ModelFile model{.external = detail::store::ExternalData::beside(nowhere)};
  model.external.provide("input", input);
  detail::store::StructureParser(input.bytes, "input", 4).parse(model.proto);
  return detail::formats::weights_of(model);
}

op::Value parse_npy(const detail::store::SharedBytes& input) { return detail::formats::read_npy(input); }

/// The first line is the type, and the rest the dump.
op::Value parse_raw(const detail::store::SharedBytes& input) {
  const std::size_t end = std::min(input.bytes.find('\n'), input.bytes.size());
  return detail::formats::read_raw(input.part(end), detail::formats::parse_raw_type(input.bytes.substr(0, end)), "it");
}

op::Value parse_possible_dump(const detail::store::SharedBytes& input) {
  return detail::formats::parse_possible_dump(input, nowhere).value;
}

op::Value parse_stack_trace(const detail::store::SharedBytes& input) {
  onnx::NodeProto node;
  node.set_doc_string(std::string(input.bytes));
  return detail::graph::source_line(node).size();
}

/// An Einsum's equation decides the rank of its result.
op::Value parse_equation(const detail::store::SharedBytes& input) {
  onnx::NodeProto node;
  node.set_op_type("Einsum");
  onnx::AttributeProto& equation = *node.add_attribute();
  equation.set_name("equation");
  equation.set_s(std::string(input.bytes));
  std::vector<detail::graph::ValueType> inputs(2);
  inputs[0].set_rank(2);
  inputs[1].set_rank(3);
  return detail::graph::TypeRules(node, inputs).output(0).rank().value;
}

op::Value parse_formula(const detail::store::SharedBytes& input) {
  return detail::inputs::Formula::value(input.bytes, [](const std::string& name) { return std::ssize(name); })
      .value_or(0);
}

op::Value parse_file_name(const detail::store::SharedBytes& input) {
  const auto name = detail::formats::RoleName::of(input.bytes);
  return name && name->looks_like_recording() && name->is_inputs();
}

op::Value parse_results(const detail::store::SharedBytes& input) {
  return op::eval::parse_evaluation(input.bytes).size();
}

const std::vector<Parser>& chosen_parsers() {
  static const std::map<std::string, std::vector<Parser>> families{
      {"onnx", {parse_any, parse_optional, parse_structure}},
      {"numpy", {parse_any, parse_npy}},
      {"safetensors", {detail::formats::read_safetensors}},
      {"json", {parse_any}},
      {"text",
       {parse_raw, parse_possible_dump, parse_file_name, parse_results, parse_stack_trace, parse_equation,
        parse_formula}}};
  static const std::vector<Parser>& chosen =
      families.at(detail::platform::environment_variable("ONNXPROBE_FUZZ").value_or("onnx"));
  return chosen;
}

/// Reads every element, as far as that keeps the fuzzer quick.
void touch(const op::Value& tree) {
  std::int64_t budget = 4096;
  for (const op::Leaf& leaf : op::leaves(tree)) {
    if (leaf.value.is_none() || leaf.value.tensor().count() > budget) continue;
    budget -= leaf.value.tensor().count();
    static_cast<void>(leaf.value.clone());
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const detail::store::SharedBytes input{{reinterpret_cast<const char*>(data), size}};
  for (const Parser parse : chosen_parsers()) {
    try {
      touch(parse(input));
    } catch (const op::Error&) {
      continue;
    }
  }
  return 0;
}
