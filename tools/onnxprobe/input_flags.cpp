#include "input_flags.hpp"

#include <onnxprobe/formats.hpp>

#include "numbers.hpp"
#include "runtime_flags.hpp"

namespace onnxprobe::cli {
namespace {

/// A name may hold an equals sign, and so may a path. So `is_path` says at which of them to split.
std::pair<std::string, std::string> split(const char* flag, const char* form, const std::string& text,
                                          bool is_path = false) {
  const std::size_t sign = is_path ? text.find('=') : text.rfind('=');
  if (sign == std::string::npos || sign == 0 || sign + 1 == text.size())
    refuse_argument(std::string(flag).append(" takes ").append(form).append(", not ").append(as_typed(text)));
  return {std::string(trimmed(std::string_view(text).substr(0, sign))), text.substr(sign + 1)};
}

std::vector<std::int64_t> parse_sizes(std::string_view text) {
  std::vector<std::int64_t> sizes;
  for (std::size_t start = 0; start <= text.size();) {
    const std::string_view item = text.substr(start, text.find(',', start) - start);
    const std::string_view digits = trimmed(item);
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), sizes.emplace_back());
    // 1,024 would be two sizes.
    if (error != std::errc() || end != digits.data() + digits.size() || (digits.size() > 1 && digits[0] == '0'))
      refuse_argument("--dim takes whole numbers with commas between them, not " + as_typed(text));
    start += item.size() + 1;
  }
  return sizes;
}

/// The model gives a raw dump the type of its input `name`.
Value load_value(const std::string& file, const std::string& model, const std::string& name) {
  try {
    return load_any(file);
  } catch (const Error& error) {
    if (error.info().code != "raw_dump") throw;
  }
  onnx::ModelProto one_input = load_structure(model);
  auto& inputs = *one_input.mutable_graph()->mutable_input();
  inputs.erase(std::remove_if(inputs.begin(), inputs.end(),
                              [&](const onnx::ValueInfoProto& input) { return input.name() != name; }),
               inputs.end());
  if (inputs.empty()) refuse_argument("the model has no input " + as_typed(name));
  return load_inputs(file, &one_input);
}

template <class Map>
void add_once(const char* flag, Map& map, const std::string& name, typename Map::mapped_type value) {
  if (!map.emplace(name, std::move(value)).second) refuse_argument(flag + (" names " + as_typed(name) + " twice"));
}

}  // namespace

std::vector<Argument> InputFlags::after(std::vector<Argument> arguments) {
  arguments.insert(
      arguments.end(),
      {{"--dim", &dims_, "Sizes for a dynamic axis of the generated calls, one for each call", "NAME=1,4,9"},
       {"--range", &ranges_, "The values of a generated input, both ends included", "NAME=LOW:HIGH"},
       {"--value", &values_, "A data file that holds an input for every generated call", "NAME=FILE"},
       {"--seed", &seed_, "For the generated values; 0 by default", "N"}});
  return arguments;
}

GenerateOptions InputFlags::options(const RuntimeFlags& engines, const std::string& model) const {
  if (seed_.value_or(0) < 0) refuse_argument("--seed must be 0 or more");
  GenerateOptions options{
      .seed = static_cast<std::uint64_t>(seed_.value_or(0)), .on_progress = show_progress, .memory = engines.memory()};
  for (const std::string& text : dims_) {
    const auto [name, sizes] = split("--dim", "NAME=1,4,9", text);
    add_once("--dim", options.dims, name, parse_sizes(sizes));
  }
  for (const std::string& text : ranges_) {
    const auto [name, ends] = split("--range", "NAME=LOW:HIGH", text);
    const std::size_t colon = ends.find(':');
    if (colon == std::string::npos) refuse_argument("--range takes NAME=LOW:HIGH, not " + as_typed(text));
    add_once("--range", options.ranges, name,
             {parse_number(ends.substr(0, colon)), parse_number(ends.substr(colon + 1))});
  }
  for (const std::string& text : values_) {
    const auto [name, file] = split("--value", "NAME=FILE", text, true);
    add_once("--value", options.values, name, load_value(file, model, name));
  }
  return options;
}

void InputFlags::refuse_any() const {
  if (!dims_.empty() || !ranges_.empty() || !values_.empty() || seed_)
    refuse_argument("--dim, --range, --value and --seed shape generated inputs, but inputs are given");
}

GeneratedInputs InputFlags::generate(RuntimeFlags& engines, const std::string& model) const {
  const GenerateOptions wanted = options(engines, model);
  std::optional<GeneratedInputs> generated;
  try {
    if (const std::optional<Runtime> trusted = engines.other_reference())
      generated = generate_inputs(*trusted, model, wanted);
  } catch (const Error& error) {
    const std::string& code = error.info().code;
    if (code != "no_engine" && code != "load_failed" && code != "no_kernel") throw;
  }
  if (!generated) generated = generate_inputs(engines.runtime(), model, wanted);
  show_progress({});
  return *generated;
}

Recording load_call(const std::filesystem::path& inputs, const onnx::ModelProto& model) {
  try {
    return load_recording(inputs, &model);
  } catch (const Error& error) {
    if (error.info().code != "no_recording") throw;
    return {inputs.string(), load_inputs(inputs, &model)};
  }
}

void save_call(const std::filesystem::path& folder, const Recording& call) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error)
    throw Error({.code = "io_error", .file = folder.string(), .cause = "cannot create it: " + error.message()});
  const auto is_taken = [&](const std::string& name) {
    return std::ranges::any_of(std::filesystem::directory_iterator(folder), [&](const auto& entry) {
      return entry.path().stem().stem() == name && entry.path().stem().has_extension();
    });
  };
  std::string name = call.name;
  for (int copy = 2; is_taken(name); ++copy) name = call.name + '-' + std::to_string(copy);
  if (!call.outputs.is_none()) save(folder / (name + ".outputs.onnx"), call.outputs);
  save(folder / (name + ".inputs.onnx"), call.inputs);
}

LazyRecordings InputFlags::given_calls(const std::vector<std::string>& paths, const onnx::ModelProto& model) const {
  refuse_any();
  const std::vector<std::filesystem::path> files = find_inputs({paths.begin(), paths.end()});
  return LazyRecordings(files.size(), [files, &model](std::size_t i) {
    return Recording{files[i].string(), load_inputs(files[i], &model)};
  });
}

}  // namespace onnxprobe::cli
