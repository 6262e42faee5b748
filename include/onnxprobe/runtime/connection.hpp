#pragma once

// The caller's end of the worker protocol: one process, started again whenever it has died.

#include <chrono>
#include <mutex>
#include <onnxprobe/platform/system.hpp>
#include <onnxprobe/runtime/protocol.hpp>
#include <onnxprobe/runtime/worker.hpp>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace onnxprobe::detail::runtime {

class Connection {
 public:
  Connection(std::vector<std::string> command, WorkerOptions options)
      : command_(std::move(command)), options_(std::move(options)) {}

  /// What to do if the program does not start.
  std::string remedy = "name a program that calls op::serve, or that speaks the worker protocol by itself";

  void start() {
    const std::lock_guard lock(mutex_);
    spawn();
  }

  Greeting greeting() {
    const std::lock_guard lock(mutex_);
    if (!greeting_) greet();
    return *greeting_;
  }

  /// @return The number by which the worker knows the model.
  std::string load(const Value& request) {
    const std::lock_guard lock(mutex_);
    greet();
    std::string number = send("load", request);
    reply_to(number, "loading the model", options_.timeout);
    models_.insert(number);
    return number;
  }

  /// Loads the model again, under a new number, if the worker has died since.
  Value run(std::string& model, const Value& load_request, const Value& feeds) {
    const std::lock_guard lock(mutex_);
    if (!models_.contains(model)) model = load(load_request);
    return reply_to(send("run", feeds, model), "running the model", options_.timeout);
  }

  void close(const std::string& model) {
    const std::lock_guard lock(mutex_);
    if (models_.erase(model) > 0) child_->send(concat("close ", model, '\n'));
  }

 private:
  using Clock = std::chrono::steady_clock;
  using Patience = std::optional<std::chrono::duration<double>>;

  /// Importing an engine from a cold disk takes a while, but a program that is no worker must not hang us.
  static constexpr std::chrono::duration<double> patience_at_start{60};

  std::string send(const char* verb, const Value& request, std::string_view argument = {}) {
    std::string number = concat(++requests_);
    save(message_file(folder_->path(), number, "request"), request);
    child_->send(concat(verb, ' ', number, argument.empty() ? "" : " ", argument, '\n'));
    return number;
  }

  void spawn() {
    if (refusal_) throw Error(*refusal_);
    if (child_) return;
    folder_.emplace();
    try {
      child_.emplace(command_);
    } catch (const Error& error) {
      refuse(error.info().cause, remedy);
    }
    std::vector<Value> options;
    for (const auto& [key, value] : options_.engine) options.push_back(tuple(key, value));
    pending_start_ =
        send("start", dict(kw("protocol", protocol_version), kw("options", Value::list(std::move(options)))),
             folder_->path().string());
  }

  void greet() {
    spawn();
    if (pending_start_.empty()) return;
    try {
      const auto patience = std::max(patience_at_start, options_.timeout.value_or(patience_at_start));
      greeting_ = Greeting::from(reply_to(std::exchange(pending_start_, {}), "starting", patience));
    } catch (const Error& error) {
      const ErrorInfo& info = error.info();
      if (is_fatal(info)) refuse(info.cause, remedy);
      stop();
      throw Error(*(refusal_ = info));
    }
  }

  [[noreturn]] void refuse(std::string cause, std::string what_to_do) {
    stop();
    refusal_ = {.code = "no_engine",
                .file = command_.empty() ? "" : command_[0],
                .cause = std::move(cause),
                .remedy = std::move(what_to_do)};
    throw Error(*refusal_);
  }

  void stop() {
    child_.reset();
    folder_.reset();
    models_.clear();
  }

  Value reply_to(const std::string& number, const char* task, Patience patience) {
    const Clock::time_point deadline =
        patience ? Clock::now() + std::chrono::duration_cast<Clock::duration>(*patience) : Clock::time_point::max();
    std::string last_words;
    while (const std::optional<std::string> line = child_->read_line(deadline)) {
      std::string_view rest = *line;
      const std::string_view word = take_word(rest);
      if (word == "@unavailable") {
        const std::size_t tab = std::min(rest.find('\t'), rest.size());
        refuse(std::string(rest.substr(0, tab)), std::string(rest.substr(std::min(tab + 1, rest.size()))));
      }
      if ((word == "@done" || word == "@failed") && rest == number) {
        Value reply = take_message(message_file(folder_->path(), number, "reply"));
        if (word == "@done") return reply;
        throw Error({.code = text_field(reply, "code"),
                     .place = text_field(reply, "place"),
                     .cause = text_field(reply, "cause"),
                     .remedy = text_field(reply, "remedy")});
      }
      if (!line->empty()) last_words = *line;
    }
    const bool is_late = Clock::now() >= deadline;
    if (is_late) child_->kill();
    const platform::Ending ending = child_->stop();
    stop();
    if (is_late) fail("timeout", concat("the engine was still ", task, " after ", patience->count(), " s"));
    const std::string cause =
        concat("the engine ", ending.text, ending.signal.empty() ? "" : concat(" (", ending.signal, ')'), " while ",
               task, last_words.empty() ? "" : concat("; it last printed: ", printable(last_words, 300)));
    if (!ending.was_killed && last_words.find("bad_alloc") == std::string::npos) fail("crash", cause);
    fail("out_of_memory", cause, "the system does that when memory runs out: free some, or use smaller inputs");
  }

  std::vector<std::string> command_;
  WorkerOptions options_;
  std::recursive_mutex mutex_;
  /// The process goes before its folder does.
  std::optional<platform::ScratchFolder> folder_;
  std::optional<platform::ChildProcess> child_;
  std::uint64_t requests_ = 0;
  /// The number of a `start` whose reply has not been read.
  std::string pending_start_;
  std::optional<Greeting> greeting_;
  /// Why the program cannot serve. It is not tried again.
  std::optional<ErrorInfo> refusal_;
  /// Those that the living process holds.
  std::set<std::string> models_;
};

}  // namespace onnxprobe::detail::runtime
