#pragma once

// What the search for a fault is given.

#include <filesystem>
#include <functional>
#include <onnxprobe/graph/index.hpp>
#include <onnxprobe/judge/trial.hpp>
#include <onnxprobe/runtime/runtime.hpp>
#include <onnxprobe/search/locate_options.hpp>
#include <optional>
#include <string>

namespace onnxprobe::detail::search {

inline judge::Limits limits_of(const LocateOptions& options) {
  judge::Limits limits{options.tolerance, options.compare,
                       options.auto_tolerance || judge::has_no_limits(options.tolerance, options.compare)};
  limits.tolerance.check_dtype = false;
  return limits;
}

struct SearchOptions {
  judge::Limits limits = {};
  /// The engine whose floor a reproducer is held to.
  std::optional<Runtime> trusted = {};
  /// Where to write a reproducer; empty for nowhere.
  std::filesystem::path reproducer = {};
  std::function<void(const std::string&)> on_progress = {};

  void tell(const std::string& step) const {
    if (on_progress) on_progress(step);
  }

  /// Tells how far a task has come through the nodes of a graph.
  [[nodiscard]] std::function<void(graph::Id)> progress_in(const char* task, const graph::Graph& graph) const {
    return
        [this, task, total = graph.nodes.size()](graph::Id done) { tell(concat(task, ": ", 100 * done / total, '%')); };
  }
};

}  // namespace onnxprobe::detail::search
