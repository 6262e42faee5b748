#pragma once

// Each result as a page that needs no network.

#include <filesystem>
#include <onnxprobe/audit/audit.hpp>
#include <onnxprobe/check/report.hpp>
#include <onnxprobe/compare/report.hpp>
#include <onnxprobe/decode/report.hpp>
#include <onnxprobe/precision/precision.hpp>
#include <onnxprobe/repair/repair.hpp>
#include <onnxprobe/search/report.hpp>
#include <string>

namespace onnxprobe {

/// A page that needs no network. `expected` and `actual` are the trees that were compared.
[[nodiscard]] std::string to_html(const Report& report, const Value& expected, const Value& actual);

/// The culprit's neighbourhood in Graphviz's DOT language, coloured by error. `candidate` is the model that was
/// examined.
[[nodiscard]] std::string to_dot(const LocateReport& report, const std::filesystem::path& candidate);

/// A page that needs no network. It has the graph if Graphviz is installed.
[[nodiscard]] std::string to_html(const LocateReport& report, const std::filesystem::path& candidate);

/// A page for `check`. A report holds no tensors, so the page watches the calls: `options.on_call = std::ref(page)`.
class CheckPage {
 public:
  /// Draws the first call that differs, or else the first call.
  void operator()(const CallReport& call, const Value& expected, const Value& actual);

  /// The page needs no network. It has the graph if Graphviz is installed.
  [[nodiscard]] std::string to_html(const CheckReport& report, const std::filesystem::path& model) const;

 private:
  std::string sections_;
  bool shows_difference_ = false;
};

/// The tests, the findings, and the nodes around the first of them.
std::string to_html(const AuditReport& report, const std::filesystem::path& model);

/// It plots the cost of each unit, and the loss against the number of nodes kept.
std::string to_html(const PrecisionReport& report);

/// Both sequences of each prompt, with a plot of the KL divergence at each step.
std::string to_html(const DecodeReport& report);

/// The edits, and the figures before and after.
std::string to_html(const RepairReport& report);

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/render/html/audit.hpp>
#include <onnxprobe/render/html/check.hpp>
#include <onnxprobe/render/html/compare.hpp>
#include <onnxprobe/render/html/decode.hpp>
#include <onnxprobe/render/html/locate.hpp>
#include <onnxprobe/render/html/precision.hpp>
#include <onnxprobe/render/html/repair.hpp>
#endif
