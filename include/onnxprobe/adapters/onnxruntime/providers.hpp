#pragma once

// Sets up a session's execution provider, and finds out which nodes that provider really ran.

#include <onnxruntime_cxx_api.h>
#include <onnxprobe/adapters/onnxruntime/allocator.hpp>
#include <onnxprobe/store/files.hpp>

#include <array>
#include <filesystem>
#include <memory>
#include <mutex>
#include <onnxprobe/adapters/onnxruntime/errors.hpp>
#include <onnxprobe/adapters/onnxruntime/options.hpp>
#include <onnxprobe/core/file_names.hpp>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

namespace onnxprobe::detail::adapters {

/// Never destroyed, because an output that a static object holds may need it last.
inline Ort::Env& ort_environment() {
  static Ort::Env* const environment = [] {
    auto* created = new Ort::Env(ORT_LOGGING_LEVEL_FATAL, "onnxprobe");
    created->DisableTelemetryEvents();
    return created;
  }();
  return *environment;
}

/// "cuda" for "CUDA" and for "CUDAExecutionProvider".
inline std::string provider_key(const std::string& name) {
  const std::string lower = ascii_lowercase(name);
  return lower.substr(0, lower.find("executionprovider"));
}

using ProviderOptions = std::unordered_map<std::string, std::string>;

/// Registers a plugin's library, once. @return The providers that have a device then.
inline std::vector<std::string> providers_in([[maybe_unused]] const std::filesystem::path& library) {
#if ORT_API_VERSION >= 23
  static std::mutex mutex;
  static std::set<std::filesystem::path> registered;
  const std::lock_guard lock(mutex);
  const std::filesystem::path file = std::filesystem::absolute(library);
  if (!registered.contains(file))
    ort_environment().RegisterExecutionProviderLibrary(concat("plugin", registered.size()).c_str(), file.native());
  registered.insert(file);
  std::set<std::string> names;
  for (const Ort::ConstEpDevice& device : ort_environment().GetEpDevices()) names.insert(device.EpName());
  names.erase("CPUExecutionProvider");
  return {names.begin(), names.end()};
#else
  fail("bad_argument", "plugin providers need ONNX Runtime 1.23 or later", "use Python's, with --python");
#endif
}

/// On the provider's first device.
inline void append_plugin([[maybe_unused]] Ort::SessionOptions& session, [[maybe_unused]] const std::string& name,
                          [[maybe_unused]] const ProviderOptions& given) {
#if ORT_API_VERSION >= 23
  for (const Ort::ConstEpDevice& device : ort_environment().GetEpDevices()) {
    if (device.EpName() == name)
      return static_cast<void>(session.AppendExecutionProvider_V2(ort_environment(), {device}, given));
  }
#endif
}

/// For a provider whose options the C API creates, updates, appends and releases with four functions of their own.
template <class Options, class Update, class Append, class Release>
void append_with_own_functions(Ort::SessionOptions& session, const ProviderOptions& given,
                               OrtStatus*(ORT_API_CALL* create)(Options**), Update update, Append append_to,
                               Release release) {
  std::vector<const char*> keys;
  std::vector<const char*> values;
  for (const auto& [key, value] : given) {
    keys.push_back(key.c_str());
    values.push_back(value.c_str());
  }
  Options* created = nullptr;
  Ort::ThrowOnError(create(&created));
  const std::unique_ptr<Options, Release> options(created, release);
  Ort::ThrowOnError(update(created, keys.data(), values.data(), keys.size()));
  Ort::ThrowOnError(append_to(session, created));
}

/// The generic AppendExecutionProvider refuses the providers that have an entry point of their own.
inline void append_provider(Ort::SessionOptions& session, const std::string& name, const ProviderOptions& given) {
  const OrtApi& api = Ort::GetApi();
  const std::string key = provider_key(name);
  if (key == "cuda") {
    append_with_own_functions(session, given, api.CreateCUDAProviderOptions, api.UpdateCUDAProviderOptions,
                              api.SessionOptionsAppendExecutionProvider_CUDA_V2, api.ReleaseCUDAProviderOptions);
  } else if (key == "tensorrt") {
    append_with_own_functions(session, given, api.CreateTensorRTProviderOptions, api.UpdateTensorRTProviderOptions,
                              api.SessionOptionsAppendExecutionProvider_TensorRT_V2,
                              api.ReleaseTensorRTProviderOptions);
  } else if (key == "dnnl") {
    append_with_own_functions(session, given, api.CreateDnnlProviderOptions, api.UpdateDnnlProviderOptions,
                              api.SessionOptionsAppendExecutionProvider_Dnnl, api.ReleaseDnnlProviderOptions);
  } else if (key == "cann") {
    append_with_own_functions(session, given, api.CreateCANNProviderOptions, api.UpdateCANNProviderOptions,
                              api.SessionOptionsAppendExecutionProvider_CANN, api.ReleaseCANNProviderOptions);
  } else if (key == "rocm") {
    append_with_own_functions(session, given, api.CreateROCMProviderOptions, api.UpdateROCMProviderOptions,
                              api.SessionOptionsAppendExecutionProvider_ROCM, api.ReleaseROCMProviderOptions);
#if ORT_API_VERSION >= 17
  } else if (key == "openvino") {
    session.AppendExecutionProvider_OpenVINO_V2(given);
#endif
  } else {
    // Older versions know only short names, which are in capitals.
    std::string short_name = key;
    for (char& letter : short_name) letter = static_cast<char>(letter - 'a' + 'A');
    session.AppendExecutionProvider(is_among(key, {"azure", "qnn", "snpe", "xnnpack"}) ? short_name : name, given);
  }
}

inline bool is_on_cpu(const OnnxRuntimeOptions& options) { return provider_key(options.provider) == "cpu"; }

/// Sessions that ask for it share one allocator. Together they then hold the most that any of them needs.
inline void share_memory(Ort::SessionOptions& options) {
  // The environment may outlive every static object.
  static const OrtAllocator* const registered = [] {
    auto* const allocator = new RecyclingAllocator();
    // It fails if the application has registered an allocator of its own, which does as well.
    const Ort::Status ignored(Ort::GetApi().RegisterAllocator(ort_environment(), allocator));
    return allocator;
  }();
  static_cast<void>(registered);
  // A second run would ask for one block for all its tensors, beside the memory that the first has left.
  options.DisableMemPattern();
}

inline Ort::SessionOptions ort_session_options(const OnnxRuntimeOptions& wanted) {
  constexpr std::array levels{ORT_DISABLE_ALL, ORT_ENABLE_BASIC, ORT_ENABLE_EXTENDED, ORT_ENABLE_ALL};
  ort_environment();  // Providers log through it.
  Ort::SessionOptions options;
  options.SetGraphOptimizationLevel(levels.at(static_cast<std::size_t>(wanted.optimization)));
  options.SetIntraOpNumThreads(static_cast<int>(wanted.threads));
  ProviderOptions for_provider;
  for (const auto& [key, value] : wanted.options) {
    if (key == "custom_ops") {
      options.RegisterCustomOpsLibrary(std::filesystem::absolute(path_of(value)).c_str());
    } else if (key.find('.') != std::string::npos) {
      options.AddConfigEntry(key.c_str(), value.c_str());
      if (key == "session.use_env_allocators" && value == "1") share_memory(options);
    } else if (is_on_cpu(wanted)) {
      fail("bad_argument", concat("ONNX Runtime on the CPU has no option ", quoted_name(key)),
           "it takes custom_ops, and the keys of a session's configuration, such as session.disable_prepacking");
    } else {
      for_provider[key] = value;
    }
  }
  if (!is_on_cpu(wanted))
    (wanted.provider_library.empty() ? append_provider : append_plugin)(options, wanted.provider, for_provider);
  return options;
}

/// Reads a profile, in which each line is one event. No other interface of ONNX Runtime 1.17 tells where nodes ran.
inline Placement placement_in_profile(std::string_view profile) {
  std::set<std::string_view> seen;
  Placement placement;
  while (!profile.empty()) {
    const std::string_view line = profile.substr(0, profile.find('\n'));
    profile.remove_prefix(std::min(line.size() + 1, profile.size()));
    const std::string_view provider = text_between(line, R"("provider" : ")", "\"");
    const std::string_view node = text_between(line, R"("name" :")", "_kernel_time\"");
    if (provider.empty() || !seen.insert(node).second) continue;
    if (provider == "CPUExecutionProvider") {
      placement.cpu_nodes.emplace_back(node);
    } else {
      ++placement.provider_node_count;
    }
  }
  return placement;
}

/// Profiles the first run of a session.
class PlacementProbe {
 public:
  explicit PlacementProbe(Ort::SessionOptions& options) {
    options.EnableProfiling((folder_.path() / "profile").c_str());
  }

  void after_run(Ort::Session& session) {
    const std::lock_guard lock(mutex_);
    if (placement_) return;
    const auto file = session.EndProfilingAllocated(Ort::AllocatorWithDefaultOptions());
    placement_ = placement_in_profile(store::map_file(file.get()).bytes);
  }

  [[nodiscard]] Placement placement() {
    const std::lock_guard lock(mutex_);
    return placement_.value_or(Placement());
  }

 private:
  platform::ScratchFolder folder_;
  std::mutex mutex_;
  std::optional<Placement> placement_;
};

}  // namespace onnxprobe::detail::adapters
