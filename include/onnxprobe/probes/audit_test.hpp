#pragma once

// What became of one test of a model against itself.

#include <array>
#include <cstdint>
#include <onnxprobe/store/recording.hpp>
#include <optional>
#include <string>

namespace onnxprobe {

/// One property that a model should have.
struct AuditTest {
  /// A test is skipped if it does not apply, and undecided if it applies but cannot tell.
  enum class Status : std::uint8_t { passed, failed, skipped, undecided };

  /// `shapes`, `finite`, `repeat`, `optimizer`, `batch`, `padding`, `cache`, `float16` or `engine`.
  std::string name = {};
  Status status = Status::skipped;
  /// What was tried, what went wrong, or why the test does not apply or cannot tell.
  std::string reason = {};
  /// For a failure: a call that shows it. It has outputs if the test knows what they should be.
  std::optional<Recording> evidence = {};
};

inline std::string to_string(AuditTest::Status status) {
  constexpr std::array names{"passed", "failed", "skipped", "undecided"};
  return names[static_cast<std::size_t>(status)];
}

}  // namespace onnxprobe
