#include "runtime_flags.hpp"

#include <algorithm>
#include <filesystem>
#include <iostream>

#include "linked_engine.hpp"
#include "numbers.hpp"
#include "platform/system.hpp"

namespace onnxprobe::cli {
namespace {

const std::vector<std::string>& levels() {
  static const std::vector<std::string> names{"none", "basic", "extended", "all"};
  return names;
}

EngineOptions parsed_options(const char* flag, const std::vector<std::string>& texts) {
  EngineOptions options;
  for (const std::string& text : texts) {
    const std::size_t sign = text.find('=');
    if (sign == std::string::npos || sign == 0) refuse_argument(flag + (" takes KEY=VALUE, not " + as_typed(text)));
    options.emplace_back(trimmed(std::string_view(text).substr(0, sign)),
                         trimmed(std::string_view(text).substr(sign + 1)));
  }
  return options;
}

/// Naming an interpreter alone asks for its ONNX Runtime.
std::string engine_name(const std::string& name, const std::string& python) {
  const bool wants_python = name.empty() && !python.empty();
  if (!name.empty() && name != "onnxruntime") return name;
  return wants_python || !has_linked_engine() ? "python-onnxruntime" : "onnxruntime";
}

bool is_onnxruntime(const std::string& name) { return name == "onnxruntime" || name == "python-onnxruntime"; }

}  // namespace

std::vector<std::string> RuntimeFlags::names() {
  std::vector<std::string> known{"onnxruntime", "python-onnxruntime", "openvino", "opencv", "reference"};
  if (!has_linked_engine()) known.erase(known.begin());
  return known;
}

RuntimeInfo RuntimeFlags::info() { return linked_engine_info(); }

std::vector<Argument> RuntimeFlags::without_python_after(std::vector<Argument> arguments) {
  arguments.insert(
      arguments.end(),
      {{"--engine", &own_.name,
        "onnxruntime (the default), python-onnxruntime, openvino, opencv, reference, or the path of a worker", "NAME"},
       {"--engine-option", &own_.options, "A setting for the engine or its provider", "KEY=VALUE"},
       {"--provider", &provider_, "The engine's execution provider or device; cpu by default", "NAME"},
       {"--provider-library", &provider_library_, "The library of that provider, if it is a plugin of ONNX Runtime",
        "FILE"},
       {"--optimize", &own_.level, "How far ONNX Runtime optimises the graph; all by default", "LEVEL", false,
        levels()},
       {"--runtime-threads", &threads_, "Threads for the engine; 0, the default, is one for each core", "N"},
       {"--memory", &memory_, "Room for intermediate tensors, such as 512M; 2G by default", "SIZE"}});
  return arguments;
}

std::vector<Argument> RuntimeFlags::after(std::vector<Argument> arguments) {
  arguments = without_python_after(std::move(arguments));
  arguments.insert(arguments.end(),
                   {{"--python", &own_.python,
                     "The interpreter that has the engine; $ONNXPROBE_PYTHON or python3 by default", "PROGRAM"},
                    {"--timeout", &timeout_, "For each load and each run of a model; no limit by default", "SECONDS"}});
  return arguments;
}

std::vector<Argument> RuntimeFlags::with_reference_after(std::vector<Argument> arguments) {
  arguments = after(std::move(arguments));
  arguments.insert(
      arguments.end(),
      {{"--reference-engine", &reference_.name, "The engine to trust; onnxruntime on the CPU by default", "NAME"},
       {"--reference-engine-option", &reference_.options, "A setting for that engine", "KEY=VALUE"},
       {"--reference-python", &reference_.python, "The interpreter that has that engine", "PROGRAM"},
       {"--reference-optimize", &reference_.level, "How far that engine optimises; none by default", "LEVEL", false,
        levels()}});
  return arguments;
}

Worker RuntimeFlags::worker(const std::string& name, const std::string& python, EngineOptions options) const {
  if (threads_ < 0 || threads_ > 1024) refuse_argument("--runtime-threads must be from 0 to 1024");
  if (threads_ > 0) options.emplace_back("threads", std::to_string(threads_));
  WorkerOptions settings{.options = std::move(options)};
  if (timeout_) {
    const double seconds = naming(&ErrorInfo::place, "--timeout", [&] { return parse_number(*timeout_); });
    if (!(seconds > 0)) refuse_argument("--timeout must be above 0");
    settings.timeout = std::chrono::duration<double>(seconds);
  }
  if (name == "onnxruntime") return Worker({own_program(), worker_flag}, settings);
  if (std::ranges::count(names(), name) > 0)
    return Worker::in_python(name == "python-onnxruntime" ? "onnxruntime" : name, settings,
                             python.empty() ? default_python_ : python);
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(name, ignored)) {
    refuse_argument(as_typed(name) + " is neither an engine nor the path of a worker",
                    "choose among onnxruntime, python-onnxruntime, openvino, opencv and reference");
  }
  return Worker({std::filesystem::absolute(name).string()}, settings);
}

Worker RuntimeFlags::named(const std::string& name) const { return worker(name, own_.python, {}); }

std::size_t RuntimeFlags::memory() const { return parse_size("--memory", memory_); }

Runtime RuntimeFlags::runtime() {
  if (runtime_) return *runtime_;
  static_cast<void>(memory());
  EngineOptions options = parsed_options("--engine-option", own_.options);
  if (!own_.level.empty()) options.emplace_back("optimize", own_.level);
  if (!provider_.empty()) options.emplace_back("provider", provider_);
  if (!provider_library_.empty() && provider_.empty())
    refuse_argument("--provider-library needs --provider", "name the provider that the library holds, such as webgpu");
  if (!provider_library_.empty()) options.emplace_back("provider_library", provider_library_);
  const Worker engine = worker(engine_name(own_.name, own_.python), own_.python, std::move(options));
  try {
    engine.start();
    if (!has_linked_engine() && own_.name.empty()) static_cast<void>(engine.info());
  } catch (const Error& error) {
    if (error.info().code != "no_engine" || has_linked_engine() || !own_.name.empty()) throw;
    throw Error(
        {.code = "no_runtime",
         .cause =
             "this command runs a model, but the tool was built without ONNX Runtime, and Python's does not start: " +
             error.info().cause,
         .remedy = error.info().remedy + "; or build the tool with -Donnxruntime_ROOT=PREFIX"});
  }
  return *(runtime_ = engine);
}

bool RuntimeFlags::shares_engine() const {
  const std::string name = engine_name(own_.name, own_.python);
  const bool is_on_cpu = provider_.empty() || provider_ == "cpu";
  return name == engine_name(reference_.name, reference_.python) &&
         (reference_.python.empty() || reference_.python == own_.python) && is_on_cpu &&
         own_.options == reference_.options;
}

Runtime RuntimeFlags::reference() {
  const std::string name = engine_name(reference_.name, reference_.python);
  const std::string level = reference_.level.empty() && is_onnxruntime(name) ? "none" : reference_.level;
  if (shares_engine()) {
    if (level == own_.level || (level == "all" && own_.level.empty())) return runtime();
    for (const auto& [lower, engine] : runtime().lower_optimization_levels()) {
      if (lower == level) return engine;
    }
  }
  EngineOptions options = parsed_options("--reference-engine-option", reference_.options);
  if (!level.empty()) options.emplace_back("optimize", level);
  // The reference needs the model's custom operators too.
  for (const auto& option : parsed_options("--engine-option", own_.options)) {
    if (option.first == "custom_ops" && is_onnxruntime(name) && reference_.options.empty()) options.push_back(option);
  }
  const Worker engine = worker(name, reference_.python.empty() ? own_.python : reference_.python, std::move(options));
  if (!reference_.name.empty() || !reference_.python.empty() || !reference_.options.empty())
    static_cast<void>(engine.info());
  return engine;
}

void RuntimeFlags::choose_reference_for(const std::string& model) {
  const bool is_named = !reference_.name.empty() || !reference_.python.empty() || !reference_.options.empty() ||
                        !reference_.level.empty();
  if (is_named || is_onnxruntime(engine_name(own_.name, own_.python)) || own_.name == "reference") return;
  const auto refusal = [&]() -> std::string {
    try {
      static_cast<void>(reference().load(model));
    } catch (const Error& error) {
      return error.info().code;
    }
    return {};
  };
  if (const std::string code = refusal(); code != "load_failed" && code != "no_kernel") return;
  reference_.name = "reference";
  if (!refusal().empty()) return reference_.name.clear();
  std::cerr << "ONNX Runtime does not load the model, so ONNX's evaluator is the reference engine\n";
}

std::optional<Runtime> RuntimeFlags::other_reference() {
  return shares_engine() ? std::nullopt : std::optional(reference());
}

}  // namespace onnxprobe::cli
