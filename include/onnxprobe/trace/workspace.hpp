#pragma once

// What the experiments of one command share: room for tensors, loaded sessions, and a limit of time.

#include <algorithm>
#include <list>
#include <memory>
#include <onnxprobe/runtime/runtime.hpp>
#include <onnxprobe/runtime/time_limit.hpp>
#include <onnxprobe/trace/tensor_store.hpp>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace onnxprobe::detail::trace {

/// A loaded part of a model, and what it calls its inputs and outputs.
struct LoadedPart {
  Session session;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::size_t weight_bytes = 0;
  runtime::Seconds latest_run = {};

  /// An engine keeps the memory that a run has used, and does not say how much. It cannot fill more than this a second.
  [[nodiscard]] std::size_t bytes() const {
    constexpr double bytes_per_second = 2e9;
    return weight_bytes + static_cast<std::size_t>(latest_run.count() * bytes_per_second);
  }
};

/// Copies share everything. Not for several threads at once.
class Workspace {
 public:
  explicit Workspace(std::size_t memory = default_memory) : store(memory), session_budget(memory / 2) {}

  /// Null if no session has been kept under the key.
  [[nodiscard]] std::shared_ptr<LoadedPart> session(const std::string& key) const {
    Sessions& sessions = shared_->sessions;
    const auto found = std::ranges::find(sessions, key, &Sessions::value_type::first);
    if (found == sessions.end()) return nullptr;
    sessions.splice(sessions.begin(), sessions, found);
    return found->second;
  }

  void keep_session(std::string key, std::shared_ptr<LoadedPart> part) const {
    shared_->sessions.emplace_front(std::move(key), std::move(part));
  }

  /// Closes the sessions that have been idle longest, until `bytes` more would fit.
  void make_room(std::size_t bytes) const {
    // Each session may have a thread for each core.
    constexpr unsigned most_threads = 512;
    static const std::size_t most_sessions =
        std::clamp(most_threads / std::max(std::thread::hardware_concurrency(), 1U), 8U, 64U);
    Sessions& sessions = shared_->sessions;
    std::size_t count = 0;
    for (auto next = sessions.begin(); next != sessions.end();) {
      const bool fits = count < most_sessions && bytes + next->second->bytes() <= session_budget;
      bytes += fits ? next->second->bytes() : 0;
      count += fits ? 1 : 0;
      next = fits ? std::next(next) : sessions.erase(next);
    }
  }

  void close_sessions() const { shared_->sessions.clear(); }

  /// A number that no other executor of this workspace has.
  [[nodiscard]] std::size_t new_number() const { return ++shared_->numbers; }

  /// Loading and running the user's own model on a call sets the time that a trial may take.
  void note_ordinary_run(runtime::Seconds taken) const {
    shared_->trial_limit =
        std::max(shared_->trial_limit.value_or(runtime::Seconds()), runtime::TimeLimit::after(taken));
  }

  [[nodiscard]] std::optional<runtime::Seconds> trial_limit() const { return shared_->trial_limit; }

  TensorStore store;
  /// The bytes that the sessions of parts may take together.
  std::size_t session_budget;

 private:
  /// The latest in use comes first.
  using Sessions = std::list<std::pair<std::string, std::shared_ptr<LoadedPart>>>;

  struct Shared {
    Sessions sessions;
    std::size_t numbers = 0;
    std::optional<runtime::Seconds> trial_limit;
  };

  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

}  // namespace onnxprobe::detail::trace
