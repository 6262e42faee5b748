#pragma once

// Whatever runs a model takes a Runtime, which hides the engine's type.
//
// Failures are Errors with one of three codes: "load_failed", "no_kernel" (the engine lacks an operator, or lacks it
// for a dtype) and "run_failed". Their `place` is the name of the failing node, if the engine tells it. An engine may
// throw these itself; any other exception of its becomes "load_failed" or "run_failed". A lack of memory or of disk
// says nothing about the model, so each has a code of its own: "out_of_memory" and "write_failed". A Worker adds
// "crash" and "timeout".

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <onnxprobe/core.hpp>
#include <onnxprobe/graph/runtime_info.hpp>
#include <onnxprobe/runtime/machine_failure.hpp>
#include <onnxprobe/store/onnx_names.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe {

/// Where the nodes of a loaded model run. Both are empty if the engine does not tell.
struct Placement {
  /// How many the provider that was asked for runs.
  std::size_t provider_node_count = 0;
  /// Those that it left to the CPU.
  std::vector<std::string> cpu_nodes = {};
};

/// An engine's `load(model, data_folder)` returns a callable from a dict of feeds to a dict of outputs. The callable
/// must not refer to `model`, and may be move-only.
///
/// These members are optional: `load(file)`, which saves parsing the file twice; `info()`, which returns a RuntimeInfo;
/// `lower_optimization_levels()`, which returns pairs of a name and an engine, and `without_passes(names)`, as
/// Runtime's members of those names do; and the callable's `placement()` and `passes()`.
template <class T>
concept Engine = requires(const T& engine, const onnx::ModelProto& model, const std::filesystem::path& data_folder,
                          const Value& feeds) {
  { engine.load(model, data_folder)(feeds) } -> std::convertible_to<Value>;
};

/// Settings for an engine, as pairs of a key and a value. A key may repeat.
using EngineOptions = std::vector<std::pair<std::string, std::string>>;

namespace detail::runtime {

class ModelDump;

struct EngineAccess {
  /// Adds what a static `info()` cannot know, for the engines that have us as a friend.
  template <class T>
  static void complete(const T& engine, RuntimeInfo& info) {
    if constexpr (requires { engine.complete_info(info); }) engine.complete_info(info);
  }
};

/// An engine's callable, whatever its type. Copies share it.
class Loaded {
 public:
  Loaded() = default;

  template <class Callable>
  static Loaded from(Callable callable) {
    Loaded loaded;
    const auto shared = std::make_shared<Callable>(std::move(callable));
    loaded.run_ = [shared](const Value& feeds) -> Value { return (*shared)(feeds); };
    if constexpr (requires { shared->placement(); }) loaded.placement_ = [shared] { return shared->placement(); };
    if constexpr (requires { shared->passes(); }) loaded.passes_ = shared->passes();
    return loaded;
  }

  Value operator()(const Value& feeds) const { return run_(feeds); }
  [[nodiscard]] Placement placement() const { return placement_ ? placement_() : Placement(); }

  [[nodiscard]] const std::vector<std::string>& passes() const { return passes_; }

 private:
  std::vector<std::string> passes_;
  std::function<Value(const Value&)> run_;
  std::function<Placement()> placement_;
};

/// Whether the engine refused the model or its inputs, died or hung. Other errors, such as a lack of memory, say
/// nothing of a model.
inline bool is_engine_failure(const ErrorInfo& error) {
  return is_among(error.code, {"load_failed", "no_kernel", "run_failed", "crash", "timeout", "trial_timeout"});
}

/// Calls `work`. @return Why the engine failed, if it did.
template <class Work>
std::optional<ErrorInfo> engine_failure(const Work& work) {
  try {
    work();
    return std::nullopt;
  } catch (const Error& error) {
    if (!is_engine_failure(error.info())) throw;
    return error.info();
  }
}

inline bool is_fatal(const ErrorInfo& error) { return is_among(error.code, {"crash", "timeout"}); }

/// The model as the file holds it: what is inline stays inline, and external data stays external.
onnx::ModelProto parse_as_stored(const std::filesystem::path& file);

}  // namespace detail::runtime

/// A loaded model. Copies share it.
class Session {
 public:
  /// Takes a dict from input names to tensors, with a list for a sequence and None for an absent optional.
  /// @return A dict of every output, in the model's order.
  [[nodiscard]] Value run(const Value& feeds) const;

  /// Known once the model has run.
  [[nodiscard]] Placement placement() const { return run_.placement(); }

  /// The passes of the optimiser that changed the model, if `Runtime::without_passes` gave the engine.
  [[nodiscard]] const std::vector<std::string>& passes() const { return run_.passes(); }

 private:
  friend class Runtime;
  Session() = default;

  [[nodiscard]] Value run_engine(const Value& feeds) const;

  /// The callable may refer to its engine.
  std::shared_ptr<const void> engine_;
  std::shared_ptr<detail::runtime::ModelDump> dump_;
  detail::runtime::Loaded run_;
  std::string file_;
};

/// Any engine. Copies share it. Within a `dump_onnx` scope, it writes out what it loads and runs.
class Runtime {
 public:
  template <Engine T>
    requires(!std::same_as<T, Runtime>)
  Runtime(T engine) : engine_(hold(std::move(engine))) {}

  [[nodiscard]] RuntimeInfo info() const { return engine_->info(); }

  /// The same engine at each level of graph optimisation below its own, by name, the unoptimised one last.
  [[nodiscard]] std::vector<std::pair<std::string, Runtime>> lower_optimization_levels() const {
    return engine_->lower_optimization_levels();
  }

  /// The same engine with these passes of its optimiser switched off; nothing if it cannot do that. Its sessions tell
  /// their `passes()`. So that they can, a model that does not load fails only when it is run.
  [[nodiscard]] std::optional<Runtime> without_passes(const std::vector<std::string>& names) const {
    return engine_->without_passes(names);
  }

  [[nodiscard]] Session load(const std::filesystem::path& file) const;

  /// `data_folder` is where the model's external data lies.
  [[nodiscard]] Session load(const onnx::ModelProto& model, const std::filesystem::path& data_folder = {}) const;

 private:
  struct Interface {
    virtual ~Interface() = default;
    [[nodiscard]] virtual RuntimeInfo info() const = 0;
    [[nodiscard]] virtual std::vector<std::pair<std::string, Runtime>> lower_optimization_levels() const = 0;
    [[nodiscard]] virtual std::optional<Runtime> without_passes(const std::vector<std::string>& names) const = 0;
    [[nodiscard]] virtual detail::runtime::Loaded load(const std::filesystem::path& file) const = 0;
    [[nodiscard]] virtual detail::runtime::Loaded load(const onnx::ModelProto& model,
                                                       const std::filesystem::path& data_folder) const = 0;

    /// For an engine that takes no file.
    [[nodiscard]] detail::runtime::Loaded parse_and_load(const std::filesystem::path& file) const;
  };

  template <class T>
  struct Holder final : Interface {
    explicit Holder(T held) : engine(std::move(held)) {}

    [[nodiscard]] RuntimeInfo info() const override {
      RuntimeInfo known;
      if constexpr (requires { engine.info(); }) known = engine.info();
      detail::runtime::EngineAccess::complete(engine, known);
      return known;
    }

    [[nodiscard]] std::vector<std::pair<std::string, Runtime>> lower_optimization_levels() const override {
      std::vector<std::pair<std::string, Runtime>> levels;
      if constexpr (requires { engine.lower_optimization_levels(); }) {
        for (auto& [name, lower] : engine.lower_optimization_levels()) levels.emplace_back(name, std::move(lower));
      }
      return levels;
    }

    [[nodiscard]] std::optional<Runtime> without_passes(
        [[maybe_unused]] const std::vector<std::string>& names) const override {
      if constexpr (requires { engine.without_passes(names); }) {
        if (auto other = engine.without_passes(names)) return Runtime(std::move(*other));
      }
      return std::nullopt;
    }

    [[nodiscard]] detail::runtime::Loaded load(const std::filesystem::path& file) const override {
      if constexpr (requires { engine.load(file); }) {
        return detail::runtime::Loaded::from(engine.load(file));
      } else {
        return parse_and_load(file);
      }
    }

    [[nodiscard]] detail::runtime::Loaded load(const onnx::ModelProto& model,
                                               const std::filesystem::path& data_folder) const override {
      return detail::runtime::Loaded::from(engine.load(model, data_folder));
    }

    T engine;
  };

  /// Not inline, so that the compiled library can hold its own engines for every file that uses them.
  template <class T>
  static std::shared_ptr<const Interface> hold(T&& engine);

  std::shared_ptr<const Interface> engine_;
};

template <class T>
std::shared_ptr<const Runtime::Interface> Runtime::hold(T&& engine) {
  return std::make_shared<const Holder<T>>(std::forward<T>(engine));
}

namespace detail::runtime {

inline Runtime unoptimized(const Runtime& runtime) {
  const auto levels = runtime.lower_optimization_levels();
  return levels.empty() ? runtime : levels.back().second;
}

}  // namespace detail::runtime

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/runtime/runtime_impl.hpp>
#endif
