#pragma once

#include <onnxprobe/compare/parse_tolerance.hpp>
#include <onnxprobe/compare/tolerance.hpp>
#include <string>
#include <vector>

#include "command.hpp"

namespace onnxprobe::cli {

/// The flags of every command that compares.
class ToleranceFlags {
 public:
  /// `arguments`, followed by these flags.
  std::vector<Argument> after(std::vector<Argument> arguments) {
    constexpr const char* value = "[PATH=]NUMBER";
    arguments.insert(
        arguments.end(),
        {{"--atol", &atol_, "Absolute tolerance; with PATH, a path or a glob, for those leaves only", value},
         {"--rtol", &rtol_, "Tolerance relative to the expected value", value},
         {"--quantile", &quantile_, "The share of each tensor that must match, from 0 to 1", value},
         {"--no-equal-nan", &no_equal_nan_, "NaN does not match NaN"},
         {"--ignore-dtype", &ignore_dtype_, "Compare values across dtypes"},
         {"--no-equal-nan-for", &no_equal_nan_for_, "--no-equal-nan for some leaves", "PATH"},
         {"--ignore-dtype-for", &ignore_dtype_for_, "--ignore-dtype for some leaves", "PATH"},
         {"--threads", &threads_, "Threads for large tensors; 0, the default, is one for each core", "N"}});
    return arguments;
  }

  [[nodiscard]] Tolerance tolerance() const { return parsed().tolerance; }

  /// With hints and threads turned on.
  [[nodiscard]] CompareOptions options() const {
    if (threads_ < 0 || threads_ > 1024) detail::fail("bad_argument", "--threads must be from 0 to 1024");
    return {.per_leaf = parsed().per_leaf, .threads = static_cast<unsigned>(threads_), .hints = true};
  }

 private:
  [[nodiscard]] detail::TypedTolerances parsed() const {
    detail::TypedTolerances typed = detail::parse_tolerances(atol_, rtol_, quantile_);
    typed.tolerance.equal_nan = !no_equal_nan_;
    typed.tolerance.check_dtype = !ignore_dtype_;
    for (const std::string& path : no_equal_nan_for_) typed.per_leaf.push_back({.pattern = path, .equal_nan = false});
    for (const std::string& path : ignore_dtype_for_) typed.per_leaf.push_back({.pattern = path, .check_dtype = false});
    return typed;
  }

  std::vector<std::string> atol_;
  std::vector<std::string> rtol_;
  std::vector<std::string> quantile_;
  std::vector<std::string> no_equal_nan_for_;
  std::vector<std::string> ignore_dtype_for_;
  bool no_equal_nan_ = false;
  bool ignore_dtype_ = false;
  std::int64_t threads_ = 0;
};

}  // namespace onnxprobe::cli
