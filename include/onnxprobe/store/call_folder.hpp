#pragma once

// A folder of numbered calls, into which any threads, libraries and processes may record at once.
//
// A writer claims the number N by creating callN.outputs.onnx, empty and exclusively. Only callN.inputs.onnx makes a
// call, so it is written last. Python's recorder does the same.

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <iterator>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/platform/files.hpp>
#include <onnxprobe/store/external_data.hpp>
#include <onnxprobe/store/save.hpp>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

namespace onnxprobe::detail::store {

class CallFolder {
 public:
  /// `limit` is the most calls that the folder may hold.
  CallFolder(std::filesystem::path folder, std::optional<std::size_t> limit)
      : folder_(std::move(folder)), limit_(limit) {}

  [[nodiscard]] bool has_room() const { return !limit_ || taken_numbers().size() < *limit_; }

  /// Saves the call under a new number, if there is room. @throws Error, and leaves no file, if it cannot be saved.
  void add(const Value& inputs, const Value& outputs) const {
    const std::size_t number = claim_number();
    const std::filesystem::path outputs_file = file_of(number, "outputs");
    try {
      if (!is_within_limit(number)) return platform::remove_file(outputs_file);
      save(outputs_file, outputs);
      save(file_of(number, "inputs"), inputs);
    } catch (...) {
      platform::remove_file(path_of(utf8_of(outputs_file) + ".data"));
      platform::remove_file(outputs_file);
      throw;
    }
  }

 private:
  [[nodiscard]] std::filesystem::path file_of(std::size_t number, const char* role) const {
    return folder_ / concat("call", number, '.', role, ".onnx");
  }

  /// The N of every callN.*, whatever its format. Creates the folder if need be.
  [[nodiscard]] std::set<std::size_t> taken_numbers() const {
    constexpr std::string_view prefix = "call";
    std::set<std::size_t> numbers;
    try {
      std::filesystem::create_directories(folder_);
      for (const auto& entry : std::filesystem::directory_iterator(folder_)) {
        const std::string name = ascii_lowercase(utf8_of(entry.path().filename()));
        const std::size_t dot = name.find('.');
        if (!name.starts_with(prefix) || dot == std::string::npos) continue;
        if (const auto number = whole_decimal<std::size_t>(name.substr(prefix.size(), dot - prefix.size())))
          numbers.insert(*number);
      }
    } catch (const std::filesystem::filesystem_error& error) {
      platform::fail_on_file("write", folder_, error.code());
    }
    return numbers;
  }

  [[nodiscard]] std::size_t claim_number() const {
    const std::set<std::size_t> taken = taken_numbers();
    std::size_t number = taken.empty() ? 0 : *taken.rbegin() + 1;
    while (!platform::claim_file(file_of(number, "outputs"))) ++number;
    return number;
  }

  /// Several writers may have seen the same room. It goes to the lowest numbers.
  [[nodiscard]] bool is_within_limit(std::size_t number) const {
    if (!limit_) return true;
    const std::set<std::size_t> taken = taken_numbers();
    return std::cmp_less(std::distance(taken.begin(), taken.lower_bound(number)), *limit_);
  }

  std::filesystem::path folder_;
  std::optional<std::size_t> limit_;
};

}  // namespace onnxprobe::detail::store
