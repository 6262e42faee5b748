#pragma once

#include <filesystem>
#include <onnxprobe/compare.hpp>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/platform/environment.hpp>
#include <onnxprobe/store.hpp>
#include <string>

namespace onnxprobe {
namespace detail::testing {

enum class GoldenMode : std::uint8_t { check, record, update };

inline GoldenMode golden_mode() {
  const std::string mode = platform::environment_variable("ONNXPROBE_GOLDEN").value_or("");
  if (mode.empty() || mode == "check") return GoldenMode::check;
  if (mode == "record") return GoldenMode::record;
  if (mode == "update") return GoldenMode::update;
  fail("bad_argument", concat("ONNXPROBE_GOLDEN is '", printable(mode), "'"), "set it to check, record or update");
}

inline void save_creating_folder(const std::filesystem::path& file, const Value& value) {
  // If this fails, saving does too, and says why.
  std::error_code ignored;
  std::filesystem::create_directories(file.parent_path(), ignored);
  save(file, value);
}

/// Leaves the value beside the golden file, and says where, or why it could not.
inline std::string leave_actual(const std::filesystem::path& file, const Value& actual) {
  try {
    save_creating_folder(file, actual);
    return concat("the actual value is in ", utf8_of(file));
  } catch (const Error& error) {
    return concat("the actual value could not be saved: ", error.info().cause);
  }
}

}  // namespace detail::testing

/// Compares a value with the one stored in `file`.
///
/// A failure leaves the value in `NAME.actual.onnx` beside the file, and a pass removes that. With the environment
/// variable `ONNXPROBE_GOLDEN=record` a missing file is written; with `update`, so is one that does not match.
/// @throws Mismatch if they differ; Error if the file is missing or damaged.
inline void assert_matches_golden(const std::filesystem::path& file, const Value& actual,
                                  const Tolerance& tolerance = {}, CompareOptions options = {}) {
  const detail::testing::GoldenMode mode = detail::testing::golden_mode();
  const std::filesystem::path left_behind = std::filesystem::path(file).replace_extension(".actual.onnx");
  std::error_code ignored;
  if (std::filesystem::status(file, ignored).type() == std::filesystem::file_type::not_found) {
    if (mode == detail::testing::GoldenMode::check) {
      throw Error({.code = "missing_golden",
                   .file = detail::utf8_of(file),
                   .cause = detail::concat("the golden file does not exist; ",
                                           detail::testing::leave_actual(left_behind, actual)),
                   .remedy = "run once with ONNXPROBE_GOLDEN=record"});
    }
    detail::testing::save_creating_folder(file, actual);
  } else {
    options.hints = true;
    Report report = compare(load(file), actual, tolerance, options);
    if (!report.match() && mode != detail::testing::GoldenMode::update) {
      throw Mismatch(std::move(report),
                     detail::concat(detail::utf8_of(file), " (", detail::testing::leave_actual(left_behind, actual),
                                    "; ONNXPROBE_GOLDEN=update accepts it)"));
    }
    if (!report.match()) save(file, actual);
  }
  std::filesystem::remove(left_behind, ignored);
}

// A misuse picks this. The compiler's one error then quotes its line, and with that the advice.
// clang-format off
template <class = void> void assert_matches_golden(detail::Any, detail::Any = {}, detail::Any = {}, detail::Any = {}) = delete;  // Pass the file, one tree, and a tolerance such as {.atol = 1e-3}. For a class, specialise TensorAdapter or use ONNXPROBE_STRUCT.
// clang-format on

}  // namespace onnxprobe
