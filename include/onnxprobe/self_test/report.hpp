#pragma once

// What an audit is given, and what it finds.

#include <array>
#include <cstdint>
#include <functional>
#include <onnxprobe/graph/finding.hpp>
#include <onnxprobe/graph/mapping/links.hpp>
#include <onnxprobe/graph/verdict.hpp>
#include <onnxprobe/inputs/generate.hpp>
#include <onnxprobe/probes/audit_test.hpp>
#include <optional>
#include <string>
#include <vector>

namespace onnxprobe {

/// What `audit` finds. The findings of `lint` come first.
struct AuditReport {
  std::vector<AuditTest> tests = {};
  std::vector<Finding> findings = {};
  std::vector<Finding> warnings = {};
  /// Absent if the calls were given, or none could be made.
  std::optional<GeneratedInputs> generated = {};
  RuntimeInfo engine = {};
  /// Set it to count a warning as a finding.
  bool strict = false;

  [[nodiscard]] Verdict verdict() const {
    const auto has = [&](AuditTest::Status status) {
      return std::ranges::count(tests, status, &AuditTest::status) > 0;
    };
    if (has(AuditTest::Status::failed)) return Verdict::different;
    const bool is_decided = has(AuditTest::Status::passed) && !has(AuditTest::Status::undecided);
    return detail::graph::verdict_of(*this, is_decided ? Verdict::match : Verdict::inconclusive);
  }

  /// Whether the verdict is `match`.
  [[nodiscard]] bool match() const { return verdict() == Verdict::match; }
  explicit operator bool() const { return match(); }
};

/// Which calls `audit` runs, and on what.
struct AuditOptions {
  /// Calls to use in place of generated ones. Their outputs are not read.
  std::vector<Recording> calls = {};
  MapOptions map = {};
  GenerateOptions generate = {};
  /// An engine that is trusted. If it is another one, the model's own properties are tested on it, and the test
  /// `engine` compares the two.
  std::optional<Runtime> reference_runtime = {};
  /// Report an opset above this, even if the runtime supports it.
  std::optional<std::int64_t> max_opset = {};
  /// Told what is about to happen.
  std::function<void(const std::string&)> on_progress = {};
  /// The bytes that intermediate tensors may take; the rest wait in an unnamed temporary file.
  std::size_t memory = std::size_t{2} << 30U;
  /// Told what is known so far, as work goes on. The verdict is `different` once that is certain, and `inconclusive`
  /// until then.
  std::function<void(Verdict, const std::string&)> on_interim = {};
};

}  // namespace onnxprobe
