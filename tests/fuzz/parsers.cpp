// A libFuzzer program for the parsers that the library has of its own; ONNXPROBE_FUZZ picks a family of them.
// Any outcome but a value or an onnxprobe::Error is a fault. scripts/fuzz.sh builds and runs it.

#include <cstdint>
#include <map>
#include <onnxprobe/formats/any.hpp>
#include <string>
#include <vector>

namespace {

namespace op = onnxprobe;
namespace detail = onnxprobe::detail;

using Parser = op::Value (*)(const detail::SharedBytes&);

/// In a folder that does not exist, so that no input reaches a file through its external data.
const char* const nowhere = "no-such-folder/input";

op::Value parse_any(const detail::SharedBytes& input) { return detail::parse_data_file(input, nowhere).value; }

op::Value parse_optional(const detail::SharedBytes& input) {
  onnx::TypeProto declared;
  declared.mutable_optional_type();
  return detail::PbReader(input, nowhere).read(&declared).value;
}

/// Leaves even tiny tensors in the file, so that short inputs reach the code for large ones.
op::Value parse_structure(const detail::SharedBytes& input) {
  detail::ModelFile model{.external = detail::ExternalData::beside(nowhere)};
  model.external.provide("input", input);
  detail::StructureParser(input.bytes, "input", 4).parse(model.proto);
  return detail::weights_of(model);
}

op::Value parse_npy(const detail::SharedBytes& input) { return detail::read_npy(input); }

const std::vector<Parser>& chosen_parsers() {
  static const std::map<std::string, std::vector<Parser>> families{
      {"onnx", {parse_any, parse_optional, parse_structure}},
      {"numpy", {parse_any, parse_npy}},
      {"safetensors", {detail::read_safetensors}}};
  static const std::vector<Parser>& chosen =
      families.at(detail::environment_variable("ONNXPROBE_FUZZ").value_or("onnx"));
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
  const detail::SharedBytes input{{reinterpret_cast<const char*>(data), size}};
  for (const Parser parse : chosen_parsers()) {
    try {
      touch(parse(input));
    } catch (const op::Error&) {
      continue;
    }
  }
  return 0;
}
