#pragma once

// A folder of numbered calls, into which any threads, libraries and processes may record at once.
//
// A writer claims the number N by creating callN.outputs.onnx, empty and exclusively. Only callN.inputs.onnx makes a
// call, so it is written last. Python's recorder does the same.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <filesystem>
#include <iterator>
#include <limits>
#include <map>
#include <mutex>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/platform/files.hpp>
#include <onnxprobe/store/call_files.hpp>
#include <onnxprobe/store/save.hpp>
#include <onnxprobe/store/tree_planner.hpp>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace onnxprobe::detail::store {

/// Remembers what was counted in a folder for as long as it does not change, since listing a large one is slow.
class FolderCounts {
 public:
  /// Never destroyed, because a recorder may outlive `main`.
  static FolderCounts& all() {
    static auto* const counts = new FolderCounts;
    return *counts;
  }

  /// `count()` gives the number of calls in the folder whose names start with `prefix`.
  template <class Count>
  std::size_t of(const std::filesystem::path& folder, std::string_view prefix, const Count& count) {
    std::error_code error;
    const Time changed = last_write_time(folder, error);
    const Place place{folder.native(), prefix};
    if (const std::optional<std::size_t> known = error ? std::nullopt : find(place, changed)) return *known;
    const bool is_settled = !error && changed < Time::clock::now() - coarsest_tick;
    const std::size_t found = count();
    if (!is_settled) return found;
    const std::lock_guard lock(mutex_);
    if (known_.size() == most_folders) known_.clear();
    known_[place] = {changed, found};
    return found;
  }

 private:
  using Time = std::filesystem::file_time_type;
  using Place = std::pair<std::filesystem::path::string_type, std::string>;

  /// That of FAT's times. Within one tick a folder may change again, and keep its time.
  static constexpr std::chrono::seconds coarsest_tick{2};
  /// Bounds the memory of a program that makes ever new folders.
  static constexpr std::size_t most_folders = 256;

  std::optional<std::size_t> find(const Place& place, Time changed) {
    const std::lock_guard lock(mutex_);
    const auto known = known_.find(place);
    if (known == known_.end() || known->second.first != changed) return std::nullopt;
    return known->second.second;
  }

  std::mutex mutex_;
  std::map<Place, std::pair<Time, std::size_t>> known_;
};

/// One writer's view of the folder. Each thread needs its own.
class CallFolder {
 public:
  /// `limit` is the most calls that the folder may hold. Calls of another `prefix` are numbered and counted apart.
  CallFolder(std::filesystem::path folder, std::optional<std::size_t> limit, const char* prefix = "call")
      : folder_(std::move(folder)), limit_(limit), prefix_(prefix) {}

  /// How many more calls the folder takes. Like the next `add`, it sees what others have done there.
  [[nodiscard]] std::size_t room() {
    last_.reset();
    return room_in(folder_, limit_, prefix_);
  }

  [[nodiscard]] static std::size_t room_in(const std::filesystem::path& folder, std::optional<std::size_t> limit,
                                           const char* prefix = "call") {
    if (!limit) return std::numeric_limits<std::size_t>::max();
    const auto count = [&] { return taken_numbers(folder, prefix).size(); };
    return *limit - std::min(*limit, FolderCounts::all().of(folder, prefix, count));
  }

  /// Saves the call under a new number. `unfetched` are the outputs that it did not ask for.
  /// @return False if there is no room. @throws Error, and leaves no file, if it cannot be saved.
  bool add(const Value& inputs, const Value& outputs, const std::vector<std::string>& unfetched = {}) {
    std::optional<Claim> last = std::exchange(last_, std::nullopt);
    // The folder may have been emptied.
    if (last && !platform::file_exists(file_of(last->number, "outputs"))) last.reset();
    std::size_t number = last ? last->number + 1 : number_after_all();
    while (!platform::claim_file(file_of(number, "outputs"))) ++number;
    const std::filesystem::path outputs_file = file_of(number, "outputs");
    try {
      // Several writers may have seen the same room. It goes to the lowest numbers.
      const std::size_t calls_before = last ? last->calls_before + (number - last->number) : count_before(number);
      if (limit_ && calls_before >= *limit_) {
        platform::remove_file(outputs_file);
        return false;
      }
      save_outputs(outputs_file, outputs, unfetched);
      save(file_of(number, "inputs"), inputs);
      last_ = {number, calls_before};
      return true;
    } catch (...) {
      platform::remove_file(path_of(utf8_of(outputs_file) + ".data"));
      platform::remove_file(outputs_file);
      throw;
    }
  }

 private:
  struct Claim {
    std::size_t number;
    std::size_t calls_before;
  };

  [[nodiscard]] std::filesystem::path file_of(std::size_t number, const char* role) const {
    return folder_ / concat(prefix_, number, '.', role, ".onnx");
  }

  /// The N of every callN.*, whatever its format. Creates the folder if need be.
  static std::set<std::size_t> taken_numbers(const std::filesystem::path& folder, std::string_view prefix) {
    std::set<std::size_t> numbers;
    try {
      std::filesystem::create_directories(folder);
      for (const auto& entry : std::filesystem::directory_iterator(folder)) {
        const std::string name = ascii_lowercase(utf8_of(entry.path().filename()));
        if (const auto number = number_between(std::string_view(name).substr(0, name.find('.') + 1), prefix, "."))
          numbers.insert(*number);
      }
    } catch (const std::filesystem::filesystem_error& error) {
      platform::fail_on_file("write", folder, error.code());
    }
    return numbers;
  }

  [[nodiscard]] std::size_t number_after_all() const {
    const std::set<std::size_t> taken = taken_numbers(folder_, prefix_);
    return taken.empty() ? 0 : *taken.rbegin() + 1;
  }

  /// Only a limit needs it.
  [[nodiscard]] std::size_t count_before(std::size_t number) const {
    if (!limit_) return 0;
    const std::set<std::size_t> taken = taken_numbers(folder_, prefix_);
    return static_cast<std::size_t>(std::distance(taken.begin(), taken.lower_bound(number)));
  }

  static void save_outputs(const std::filesystem::path& file, const Value& outputs,
                           const std::vector<std::string>& unfetched) {
    at_place(utf8_of(file), {}, [&] {
      ModelPlan plan = TreePlanner::plan(outputs, /*randomize=*/false);
      if (!unfetched.empty()) plan.add_metadata(unfetched_entry, join(unfetched, "\n"));
      save_plan(file, plan, {});
    });
  }

  std::filesystem::path folder_;
  std::optional<std::size_t> limit_;
  const char* prefix_;
  /// This writer's last call. Every writer takes the next free number, so the one after it needs no listing.
  std::optional<Claim> last_;
};

/// Those of a model's outputs that the dict `outputs` lacks.
inline std::vector<std::string> unfetched_among(std::vector<std::string> names, const Value& outputs) {
  std::erase_if(names, [&](const std::string& name) { return outputs.find(name) != nullptr; });
  return names;
}

}  // namespace onnxprobe::detail::store
