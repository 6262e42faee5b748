#pragma once

#include <onnxprobe/core/color.hpp>
#include <onnxprobe/core/lists.hpp>
#include <onnxprobe/core/text.hpp>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

namespace onnxprobe {

/// A mistake in a model, and what to do about it.
struct Finding {
  /// Stable, such as "baked-dim".
  std::string code = {};
  /// The first input, output, argument or node that it concerns; empty for the whole model.
  std::string place = {};
  std::string message = {};
  std::string remedy = {};
  /// For a warning: it leaves the verdict inconclusive, and its remedy says what would decide it.
  bool undecided = false;
};

}  // namespace onnxprobe

namespace onnxprobe::detail::graph {

/// Gathers all the instances of one mistake into one finding, since a cache repeats it in every layer.
class FindingBuilder {
 public:
  FindingBuilder(const char* code, const char* remedy) : code_(code), remedy_(remedy) {}

  void add(std::string_view place, std::string instance);

  void report(std::vector<Finding>& findings) const;

 private:
  const char* code_;
  const char* remedy_;
  std::string place_;
  std::vector<std::string> instances_;
};

std::string finding_text(const Finding& finding, bool color, const char* kind = "finding");

/// The findings and then the warnings, each after an empty line.
std::string findings_text(const std::vector<Finding>& findings, const std::vector<Finding>& warnings, bool color);

bool has_code(const std::vector<Finding>& findings, std::string_view code);

}  // namespace onnxprobe::detail::graph

namespace onnxprobe {

inline std::string to_string(const Finding& finding) { return detail::graph::finding_text(finding, false); }

inline std::ostream& operator<<(std::ostream& out, const Finding& finding) { return out << to_string(finding); }

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/graph/finding_impl.hpp>
#endif
