#include "linked_engine.hpp"

#include "command.hpp"

#ifdef ONNXPROBE_WITH_ONNXRUNTIME

#include <algorithm>
#include <array>
#include <cstdlib>
#include <onnxprobe/adapters/onnxruntime.hpp>
#include <onnxprobe/engine.hpp>

#include "numbers.hpp"

namespace onnxprobe::cli {
namespace {

Runtime linked_engine(const EngineOptions& options) {
  constexpr std::array<std::string_view, 4> levels{"none", "basic", "extended", "all"};
  // Idle threads would spin while the caller needs the cores, and idle sessions would each keep their memory.
  OnnxRuntimeOptions settings{.options = {{"session.force_spinning_stop", "1"}, {"session.use_env_allocators", "1"}}};
  for (const auto& [key, value] : options) {
    if (key == "optimize") {
      const auto* const level = std::ranges::find(levels, value);
      if (level == levels.end())
        refuse_argument(as_typed(value) + " is no level of optimisation", "choose among none, basic, extended and all");
      settings.optimization = static_cast<OnnxRuntimeOptions::Optimization>(level - levels.begin());
    } else if (key == "threads") {
      const double count = parse_number(value);
      if (!(count >= 0 && count <= 1024)) refuse_argument("threads must be from 0 to 1024");
      settings.threads = static_cast<unsigned>(count);
    } else if (key == "provider") {
      settings.provider = value;
    } else if (key == "provider_library") {
      settings.provider_library = value;
    } else {
      settings.options.emplace_back(key, value);
    }
  }
  return OnnxRuntime(settings);
}

}  // namespace

bool has_linked_engine() { return true; }
RuntimeInfo linked_engine_info() { return OnnxRuntime::info(); }
// The caller waits for the end, and there is nothing to tidy up.
int serve_linked_engine() { std::_Exit(serve(linked_engine)); }

}  // namespace onnxprobe::cli

#else

namespace onnxprobe::cli {

bool has_linked_engine() { return false; }
RuntimeInfo linked_engine_info() { return {}; }
int serve_linked_engine() { return exit_failed; }

}  // namespace onnxprobe::cli

#endif
