#pragma once

// Exporters in another process, which is started once and then serves one request after another.
//
// It prints "@ready VERSIONS" or "@unavailable WHY". Each request is a line of its standard input: the exporter, the
// case, "static" or "dynamic", and a folder, with tabs between. The folder holds set0.inputs.onnx and dynamic.onnx.
// It writes model.onnx there and prints "@done", or prints "@failed STEP MESSAGE". Other lines go to the log.

#include <chrono>
#include <filesystem>
#include <memory>
#include <mutex>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/eval/exporter.hpp>
#include <onnxprobe/platform/system.hpp>
#include <optional>
#include <string>
#include <vector>

namespace onnxprobe::eval {

struct CommandOptions {
  /// For each export. Starting the command may take this long, or a minute if that is more.
  std::chrono::milliseconds timeout = std::chrono::seconds(90);
};

}  // namespace onnxprobe::eval

namespace onnxprobe::detail::eval {

/// The first word of `line`, and the rest.
inline std::pair<std::string, std::string> split_word(const std::string& line) {
  const std::size_t gap = line.find_first_of(" \t");
  return {line.substr(0, gap), gap == std::string::npos ? "" : line.substr(gap + 1)};
}

/// The running command. One that crashed or ran out of time is started again for the next request.
class Driver {
 public:
  Driver(std::vector<std::string> command, CommandOptions options, std::string remedy = {})
      : command_(std::move(command)), options_(options), remedy_(std::move(remedy)) {}

  Availability availability() {
    const std::lock_guard lock(mutex_);
    if (!availability_) availability_ = start();
    return *availability_;
  }

  Export run(const std::string& exporter, const Case& a_case, bool dynamic) {
    const std::lock_guard lock(mutex_);
    if (!child_) {
      if (const Availability again = start(); !again.available) return {.error = again.detail};
    }
    const platform::ScratchFolder job;
    save(set_file(job.path(), 0, "inputs"), named_arguments(a_case, a_case.input_sets.at(0)));
    save(job.path() / "dynamic.onnx", dynamic_axes_value(a_case));
    child_->send(
        concat(exporter, '\t', a_case.name, dynamic ? "\tdynamic\t" : "\tstatic\t", utf8_of(job.path()), '\n'));

    Export result;
    const auto [word, rest] = answer({"@done", "@failed"}, options_.timeout, result.log);
    if (word == "@failed") {
      const auto [step, message] = split_word(rest);
      result.error_step = step == "convert" ? step : "export";
      result.error = step == result.error_step ? message : rest;
    } else if (word.empty()) {
      result.error = rest;
    } else if (detail::platform::file_exists(job.path() / "model.onnx")) {
      result.model = store::read_whole_model(job.path() / "model.onnx");
    } else {
      result.error = "the command said that it was done, but wrote no model.onnx";
    }
    return result;
  }

 private:
  Availability start() {
    std::string why;
    try {
      child_.emplace(command_);
      std::string log;
      const auto patience = std::max<std::chrono::milliseconds>(options_.timeout, std::chrono::minutes(1));
      const auto [word, rest] = answer({"@ready", "@unavailable"}, patience, log);
      if (word == "@ready") return {true, rest};
      why = word.empty() ? rest + " before it said @ready" : rest;
    } catch (const Error& error) {
      why = error.info().cause;
    }
    child_.reset();
    return {false, remedy_.empty() ? why : concat(why, "; ", remedy_)};
  }

  /// The next line that starts with one of `words`, split; or no word, and what became of the command.
  std::pair<std::string, std::string> answer(std::initializer_list<std::string_view> words,
                                             std::chrono::milliseconds timeout, std::string& log) {
    constexpr std::size_t longest_log = 1 << 20;
    const auto deadline = std::chrono::steady_clock::now() + timeout;
    std::string last;
    while (const std::optional<std::string> line = child_->read_line(deadline)) {
      auto parts = split_word(*line);
      if (std::find(words.begin(), words.end(), parts.first) != words.end()) return parts;
      if (log.size() < longest_log) append(log, *line, '\n');
      if (!line->empty()) last = *line;
    }
    const bool late = std::chrono::steady_clock::now() >= deadline;
    const std::string ending = child_->stop().text;
    child_.reset();
    if (late)
      return {"", concat("the command gave no answer in ", std::chrono::duration<double>(timeout).count(), " s")};
    return {"", concat("the command ", ending, last.empty() ? "" : concat(" (", printable(last), ')'))};
  }

  std::vector<std::string> command_;
  CommandOptions options_;
  std::string remedy_;
  std::mutex mutex_;
  std::optional<platform::ChildProcess> child_;
  std::optional<Availability> availability_;
};

inline Exporter exporter_of(const std::shared_ptr<Driver>& driver, const std::string& name) {
  return {name, [driver, name](const Case& a_case, bool dynamic) { return driver->run(name, a_case, dynamic); },
          [driver] { return driver->availability(); }};
}

}  // namespace onnxprobe::detail::eval

namespace onnxprobe::eval {

/// A program and its arguments, which no shell reads. It starts on first use, and stops with the exporter's last copy.
inline Exporter command_exporter(const std::string& name, std::vector<std::string> command,
                                 const CommandOptions& options = {}) {
  return detail::eval::exporter_of(std::make_shared<detail::eval::Driver>(std::move(command), options), name);
}

}  // namespace onnxprobe::eval
