#pragma once

// A report as a suite of test cases.

#include <cstdint>
#include <onnxprobe/audit/audit.hpp>
#include <onnxprobe/audit/verdict.hpp>
#include <onnxprobe/check/headline.hpp>
#include <onnxprobe/check/text.hpp>
#include <onnxprobe/decode/decode.hpp>
#include <onnxprobe/decode/rows.hpp>
#include <onnxprobe/graph/lint/report.hpp>
#include <onnxprobe/locate/rows.hpp>
#include <onnxprobe/locate/text.hpp>
#include <onnxprobe/precision/precision.hpp>
#include <onnxprobe/precision/rows.hpp>
#include <onnxprobe/render/html/compare.hpp>
#include <onnxprobe/repair/repair.hpp>
#include <onnxprobe/repair/rows.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::render {

struct TestCase {
  /// The first three are in the order of Verdict.
  enum class Status : std::uint8_t { passed, failed, inconclusive, skipped };

  std::string name;
  Status status;
  /// One line.
  std::string message = {};
};

inline TestCase::Status status_of(Verdict verdict) { return static_cast<TestCase::Status>(verdict); }

inline TestCase::Status status_of(bool passes) { return passes ? TestCase::Status::passed : TestCase::Status::failed; }

struct Suite {
  std::string command;
  graph::Headline headline;
  std::string text;
  std::vector<TestCase> cases = {};

  void add_leaves(const Report& report) {
    for (const LeafReport& leaf : report.leaves)
      cases.push_back(
          {compare::leaf_name(leaf), status_of(leaf.match()), leaf.match() ? "" : compare::problem_text(leaf)});
  }

  /// Findings and the warnings that leave the verdict open. The others are in the text.
  template <class AnyReport>
  Suite with_remarks_of(const AnyReport& report) && {
    const auto add = [&](const Finding& remark, TestCase::Status status) {
      cases.push_back({remark.place.empty() ? remark.code : concat(remark.code, " at ", remark.place), status,
                       concat(remark.message, "; ", remark.remedy)});
    };
    for (const Finding& finding : report.findings) add(finding, TestCase::Status::failed);
    for (const Finding& warning : report.warnings) {
      if (warning.undecided) add(warning, TestCase::Status::inconclusive);
    }
    return std::move(*this);
  }
};

inline Suite suite_of(const Report& report) {
  Suite suite{"compare", headline_of(report), to_string(report)};
  suite.add_leaves(report);
  return suite;
}

inline Suite suite_of(const ErrorInfo& error) {
  return {"error", {Verdict::inconclusive, "NO VERDICT", error.cause}, Error(error).what()};
}

inline Suite suite_of(const LintReport& report) {
  const std::string counts = graph::remarks_count_text(report);
  return Suite{
      "lint",
      graph::Headline::of(report.verdict(), "PASSED", "FAILED", counts.empty() ? "no findings" : counts.substr(2)),
      to_string(report)}
      .with_remarks_of(report);
}

inline Suite suite_of(const CheckReport& report) {
  Suite suite{"check", check::headline_of(report), to_string(report)};
  for (const PooledOutput& output : report.pooled)
    suite.cases.push_back(
        {place_text(output.path) + " over all calls", status_of(output.match()), output.quality.gate_failure});
  for (const CallReport& call : report.calls) {
    const auto wrong = std::ranges::find(call.report.leaves, false, &LeafReport::match);
    std::string message = call.error ? "it did not run: " + call.error->cause : "";
    if (wrong != call.report.leaves.end())
      message = concat(compare::leaf_name(*wrong), ": ", compare::problem_text(*wrong));
    suite.cases.push_back({call.name.empty() ? concat("call ", &call - report.calls.data()) : call.name,
                           status_of(call.verdict()), message});
  }
  return std::move(suite).with_remarks_of(report);
}

inline Suite suite_of(const LocateReport& report) {
  Suite suite{"locate", locate::headline_of(report), to_string(report)};
  for (const LocatedCall& call : report.calls)
    suite.cases.push_back({call.name.empty() ? concat("call ", &call - report.calls.data()) : call.name,
                           status_of(call.match), call.error});
  for (const LocatedTap& tap : report.taps) {
    const bool is_unmatched = tap.status == TapStatus::unmatched;
    suite.cases.push_back({"tap " + tap.name,
                           is_unmatched ? TestCase::Status::skipped : status_of(tap.status == TapStatus::right),
                           is_unmatched ? "the reference has no such tensor" : tap.source});
  }
  return std::move(suite).with_remarks_of(report);
}

inline Suite suite_of(const DecodeReport& report) {
  Suite suite{"decode", decode::headline_of(report), to_string(report)};
  for (const DecodedSequence& sequence : report.sequences) {
    const std::optional<std::size_t>& token = sequence.first_different_token;
    TestCase test{concat(sequence.name, " row ", sequence.row), TestCase::Status::passed,
                  token ? concat("the texts part at token ", *token) : "the same tokens"};
    if (report.wrong && report.wrong->name == sequence.name) {
      test.status = TestCase::Status::failed;
      append(test.message, "; step ", report.wrong->step, ": ", report.wrong->reason);
    } else if (report.wrong) {
      // Only the first wrong step is known.
      test.status = TestCase::Status::skipped;
    }
    suite.cases.push_back(std::move(test));
  }
  return std::move(suite).with_remarks_of(report);
}

inline Suite suite_of(const AuditReport& report) {
  using Status = TestCase::Status;
  constexpr std::array statuses{Status::passed, Status::failed, Status::skipped, Status::inconclusive};
  Suite suite{"audit", audit::headline_of(report), to_string(report)};
  for (const AuditTest& test : report.tests)
    suite.cases.push_back({test.name, statuses[static_cast<std::size_t>(test.status)], test.reason});
  return std::move(suite).with_remarks_of(report);
}

inline Suite suite_of(const PrecisionReport& report) {
  Suite suite{"precision", precision::headline_of(report), to_string(report)};
  suite.add_leaves(report.outputs);
  return std::move(suite).with_remarks_of(report);
}

inline Suite suite_of(const RepairReport& report) {
  return Suite{"repair", repair::headline_of(report), to_string(report)}.with_remarks_of(report);
}

}  // namespace onnxprobe::detail::render
