#pragma once

// The caller's end of the worker protocol: one process, started again whenever it has died.

#include <chrono>
#include <mutex>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/platform/system.hpp>
#include <onnxprobe/runtime/protocol.hpp>
#include <onnxprobe/runtime/time_limit.hpp>
#include <onnxprobe/runtime/worker_options.hpp>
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

  /// @return The number by which the worker knows the model, and the passes that changed it.
  std::pair<std::string, std::vector<std::string>> load(const Value& request) {
    const std::lock_guard lock(mutex_);
    greet();
    std::string number = concat(++loads_);
    send("load", request, number);
    const Value reply = reply_to("loading the model", options_.timeout);
    models_.insert(number);
    return {number, texts_field(reply, "passes")};
  }

  /// Loads the model again, under a new number, if the worker has died since.
  Value run(std::string& model, const Value& load_request, const Value& feeds) {
    const std::lock_guard lock(mutex_);
    if (!models_.contains(model)) model = load(load_request).first;
    send("run", feeds, model);
    const Patience limit = TimeLimit::current();
    if (limit && !options_.timeout) return reply_to("running a trial", limit, /*is_trial=*/true);
    return reply_to("running the model", options_.timeout);
  }

  /// Unless it `is_urgent`, the worker hears of it with the next request, and is not woken just for that.
  void close(const std::string& model, bool is_urgent) {
    const std::lock_guard lock(mutex_);
    if (models_.erase(model) == 0) return;
    append(unsent_, "close ", model, '\n');
    if (is_urgent) child_->send(std::exchange(unsent_, {}));
  }

 private:
  using Clock = std::chrono::steady_clock;
  using Patience = std::optional<std::chrono::duration<double>>;

  /// Importing an engine from a cold disk takes a while, but a program that is no worker must not hang us.
  static constexpr std::chrono::duration<double> patience_at_start{60};

  /// Tells a lack of memory or of room from a failure of the engine. A worker's files are all in the temporary folder.
  static ErrorInfo explained(ErrorInfo failure) {
    failure = with_machine_code(std::move(failure));
    if (failure.code == "write_failed") {
      failure.file = utf8_of(platform::temporary_folder());
      failure.remedy = "make room in this folder, or name another in TMPDIR";
    }
    return failure;
  }

  void send(const char* verb, const Value& request, std::string_view argument) {
    std::size_t size = 0;
    try {
      size = put_message(folder_->path() / request_file, request);
    } catch (const Error& error) {
      // Half a request would keep the disk full.
      stop();
      throw Error(explained(error.info()));
    }
    child_->send(concat(std::exchange(unsent_, {}), verb, ' ', size, ' ', argument, '\n'));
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
    for (const auto& [key, value] : options_.options) options.push_back(tuple(key, value));
    send("start", dict(kw("protocol", protocol_version), kw("options", Value::list(std::move(options)))),
         utf8_of(folder_->path()));
    is_starting_ = true;
  }

  void greet() {
    spawn();
    if (!std::exchange(is_starting_, false)) return;
    try {
      const auto patience = std::max(patience_at_start, options_.timeout.value_or(patience_at_start));
      greeting_ = Greeting::from(reply_to("starting", patience));
    } catch (const Error& error) {
      const ErrorInfo& info = error.info();
      if (is_fatal(info)) refuse(info.cause, remedy);
      stop();
      throw Error(*(refusal_ = info));
    }
  }

  [[noreturn]] void refuse(std::string cause, std::string what_to_do) {
    stop();
    refusal_ = explained({.code = "no_engine",
                          .file = command_.empty() ? "" : command_[0],
                          .cause = std::move(cause),
                          .remedy = std::move(what_to_do)});
    throw Error(*refusal_);
  }

  void stop() {
    child_.reset();
    folder_.reset();
    models_.clear();
    unsent_.clear();
  }

  Value reply_to(const char* task, Patience patience, bool is_trial = false) {
    const Clock::time_point deadline =
        patience ? Clock::now() + std::chrono::duration_cast<Clock::duration>(*patience) : Clock::time_point::max();
    std::string last_words;
    while (const std::optional<std::string> line = child_->read_line(deadline)) {
      std::string_view rest = *line;
      const std::string_view word = graph::next_word(rest);
      if (word == "@unavailable") {
        const std::size_t tab = std::min(rest.find('\t'), rest.size());
        refuse(std::string(rest.substr(0, tab)), std::string(rest.substr(std::min(tab + 1, rest.size()))));
      }
      if (word == "@done" || word == "@failed") {
        Value reply = take_message(folder_->path() / reply_file, rest, &reply_buffer_);
        if (word == "@done") return reply;
        const std::string kind = text_field(reply, "code");
        throw Error(explained({.code = kind,
                               .place = text_field(reply, "place"),
                               .cause = text_field(reply, "cause"),
                               .remedy = text_field(reply, "remedy")}));
      }
      if (!line->empty()) last_words = *line;
    }
    const bool is_late = Clock::now() >= deadline;
    if (is_late) child_->kill();
    const platform::Ending ending = child_->stop();
    stop();
    if (is_late)
      fail(is_trial ? "trial_timeout" : "timeout",
           concat("the engine was still ", task, " after ", number_text(patience->count(), 4), " s"));
    const std::string cause =
        concat("the engine ", ending.text, ending.signal.empty() ? "" : concat(" (", ending.signal, ')'), " while ",
               task, last_words.empty() ? "" : concat("; it last printed: ", printable(last_words, 300)));
    if (!ending.was_killed) throw Error(explained({.code = "crash", .cause = cause}));
    fail("out_of_memory", cause, "the system does that when memory runs out: free some, or use smaller inputs");
  }

  std::vector<std::string> command_;
  WorkerOptions options_;
  std::recursive_mutex mutex_;
  /// The process goes before its folder does.
  std::optional<platform::ScratchFolder> folder_;
  std::optional<platform::ChildProcess> child_;
  std::uint64_t loads_ = 0;
  std::string unsent_;
  store::MessageBuffer reply_buffer_;
  /// The reply to `start` has not been read.
  bool is_starting_ = false;
  std::optional<Greeting> greeting_;
  /// Why the program cannot serve. It is not tried again.
  std::optional<ErrorInfo> refusal_;
  /// Those that the living process holds.
  std::set<std::string> models_;
};

}  // namespace onnxprobe::detail::runtime
