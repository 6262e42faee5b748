#pragma once

#include <onnxprobe/compare/tolerance.hpp>
#include <string>
#include <vector>

#include "command.hpp"
#include "numbers.hpp"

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
         {"--min-snr", &min_snr_, "A gate in place of the tolerance: the least signal-to-noise ratio", "[PATH=]DB"},
         {"--min-cosine", &min_cosine_, "A gate: the least cosine similarity of any row along the last axis", value},
         {"--min-top1", &min_top1_, "A gate: the least share of rows whose largest element is the same",
          "[PATH=]SHARE"},
         {"--max-kl", &max_kl_, "A gate: the most that rows of logits or probabilities may diverge, on average",
          "[PATH=]NATS"},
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
    if (threads_ < 0 || threads_ > 1024) refuse_argument("--threads must be from 0 to 1024");
    return {.per_leaf = parsed().per_leaf, .threads = static_cast<unsigned>(threads_), .hints = true};
  }

 private:
  struct Typed {
    Tolerance tolerance;
    std::vector<LeafTolerance> per_leaf;
  };

  /// `text` is NUMBER for every leaf, or PATTERN=NUMBER for some.
  template <class Limit>
  static void read(const std::string& text, Limit Tolerance::* for_all, Limit LeafTolerance::* for_some, Typed& typed) {
    // A key may hold an equals sign; a number never does.
    const std::size_t equals = text.rfind('=');
    Tolerance alone;
    alone.*for_all = parse_number(std::string_view(text).substr(equals + 1));
    validate_tolerance(alone);
    if (equals == std::string::npos) {
      typed.tolerance.*for_all = alone.*for_all;
    } else {
      typed.per_leaf.emplace_back(LeafTolerance{.pattern = text.substr(0, equals)}).*for_some = alone.*for_all;
    }
  }

  [[nodiscard]] Typed parsed() const {
    Typed typed;
    const auto read_all = [&](const char* flag, const std::vector<std::string>& texts, auto for_all, auto for_some) {
      for (const std::string& text : texts)
        naming(&ErrorInfo::place, flag, [&] { read(text, for_all, for_some, typed); });
    };
    read_all("--atol", atol_, &Tolerance::atol, &LeafTolerance::atol);
    read_all("--rtol", rtol_, &Tolerance::rtol, &LeafTolerance::rtol);
    read_all("--quantile", quantile_, &Tolerance::quantile, &LeafTolerance::quantile);
    read_all("--min-snr", min_snr_, &Tolerance::min_snr, &LeafTolerance::min_snr);
    read_all("--min-cosine", min_cosine_, &Tolerance::min_cosine, &LeafTolerance::min_cosine);
    read_all("--min-top1", min_top1_, &Tolerance::min_top1, &LeafTolerance::min_top1);
    read_all("--max-kl", max_kl_, &Tolerance::max_kl, &LeafTolerance::max_kl);
    typed.tolerance.equal_nan = !no_equal_nan_;
    typed.tolerance.check_dtype = !ignore_dtype_;
    for (const std::string& path : no_equal_nan_for_) typed.per_leaf.push_back({.pattern = path, .equal_nan = false});
    for (const std::string& path : ignore_dtype_for_) typed.per_leaf.push_back({.pattern = path, .check_dtype = false});
    return typed;
  }

  std::vector<std::string> atol_;
  std::vector<std::string> rtol_;
  std::vector<std::string> quantile_;
  std::vector<std::string> min_snr_;
  std::vector<std::string> min_cosine_;
  std::vector<std::string> min_top1_;
  std::vector<std::string> max_kl_;
  std::vector<std::string> no_equal_nan_for_;
  std::vector<std::string> ignore_dtype_for_;
  bool no_equal_nan_ = false;
  bool ignore_dtype_ = false;
  std::int64_t threads_ = 0;
};

}  // namespace onnxprobe::cli
