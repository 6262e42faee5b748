#pragma once

// The temporary files, folders and programs that exist now, so that none is left when the program is interrupted.

#include <atomic>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <system_error>
#include <thread>

namespace onnxprobe::detail::platform {

class TemporaryPaths {
 public:
  /// Never destroyed, because the thread that watches for signals outlives `main`.
  static TemporaryPaths& all() {
    static auto* const paths = new TemporaryPaths;
    return *paths;
  }

  /// Takes effect with the next path, so a program that makes none keeps the usual signals and needs no thread.
  void remove_on_interrupt(std::function<void()> last_words) {
    const std::lock_guard lock(mutex_);
    last_words_ = std::move(last_words);
    is_wanted_ = true;
  }

  void add(const std::filesystem::path& path) {
    const std::lock_guard lock(mutex_);
    paths_.insert(path);
    if (is_wanted_ && !is_watching_) start_watching();
  }

  /// `stop` ends a program that `owner` started. It is called before any path is removed.
  void add_program(const void* owner, std::function<void()> stop) {
    const std::lock_guard lock(mutex_);
    programs_[owner] = std::move(stop);
    if (is_wanted_ && !is_watching_) start_watching();
  }

  void forget_program(const void* owner) noexcept {
    const std::lock_guard lock(mutex_);
    programs_.erase(owner);
  }

  /// Removes the file, or the folder with all it holds.
  void remove(const std::filesystem::path& path) noexcept {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
    const std::lock_guard lock(mutex_);
    paths_.erase(path);
  }

  static void wait_if_interrupted() {
    while (caught_signal != 0) std::this_thread::sleep_for(watch_period);
  }

 private:
  /// Short enough for Ctrl-C to feel immediate.
  static constexpr std::chrono::milliseconds watch_period{10};

  /// A signal handler may do little more than set this, so a thread does the removing.
  static inline std::atomic<int> caught_signal = 0;

  static void catch_signal(int number) {
    // A signal that is ignored, as under nohup, stays so.
    if (std::signal(number, [](int caught) { caught_signal = caught; }) == SIG_IGN)
      static_cast<void>(std::signal(number, SIG_IGN));
  }

  void start_watching() {
    is_watching_ = true;
    try {
      std::thread([this] { watch(); }).detach();
    } catch (const std::system_error&) {
      // The work matters more than tidying up after an interruption of it.
      return;
    }
    catch_signal(SIGINT);
    catch_signal(SIGTERM);
#ifdef SIGHUP
    catch_signal(SIGHUP);
#endif
  }

  /// Ends the program by the signal that was caught. The lock stays taken, so that no path is added meanwhile.
  void watch() {
    while (caught_signal == 0) std::this_thread::sleep_for(watch_period);
    const std::lock_guard lock(mutex_);
    for (const auto& [owner, stop] : programs_) stop();
    for (const std::filesystem::path& path : paths_) remove_with_longer_names(path);
    if (last_words_) last_words_();
    static_cast<void>(std::signal(caught_signal, SIG_DFL));
    static_cast<void>(std::raise(caught_signal));
  }

  /// libzip writes under the name that it is given, plus a random ending.
  static void remove_with_longer_names(const std::filesystem::path& path) {
    std::error_code error;
    std::error_code ignored;
    for (std::filesystem::directory_iterator entry(path.parent_path(), error), end; !error && entry != end;
         entry.increment(error)) {
      if (entry->path().filename().native().starts_with(path.filename().native()))
        std::filesystem::remove_all(entry->path(), ignored);
    }
    std::filesystem::remove_all(path, ignored);
  }

  std::mutex mutex_;
  std::set<std::filesystem::path> paths_;
  std::map<const void*, std::function<void()>> programs_;
  std::function<void()> last_words_;
  bool is_wanted_ = false;
  bool is_watching_ = false;
};

}  // namespace onnxprobe::detail::platform
