#pragma once

// What `locate` finds, as data and as text.

#include <array>
#include <cstdint>
#include <filesystem>
#include <onnxprobe/compare.hpp>
#include <onnxprobe/core/color.hpp>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

namespace onnxprobe {

enum class Fault : std::uint8_t {
  none,
  /// The error appears at one node.
  jump,
  /// The error builds up over many nodes, as rounding does.
  drift,
  /// A node fails to load or to run.
  failure,
  /// The error is there only while the runtime may fuse nodes.
  fusion,
  /// The outputs differ, but no node of the candidate is to blame.
  unexplained,
};

inline std::string to_string(Fault fault) {
  constexpr std::array names{"none", "jump", "drift", "failure", "fusion", "unexplained"};
  return names[static_cast<std::size_t>(fault)];
}

/// A node of the candidate's main graph. Errors are relative to each tensor's own scale, from 0 to 1.
struct LocatedNode {
  std::string name = {};
  std::string op = {};
  std::vector<std::string> outputs = {};
  /// Its place in the model's list of nodes.
  std::size_t position = 0;
  /// The most nodes on a way to it from an input.
  std::size_t depth = 0;
  /// Against the nearest tensor of the reference; absent if none is near.
  std::optional<double> error = {};
  /// The error of its inputs, and of its outputs, as far as it reaches a wrong output of the model.
  double error_before = 0;
  double error_after = 0;
};

struct LocatedCall {
  std::string name = {};
  bool match = false;
  /// Why the candidate did not run; empty if it did.
  std::string error = {};
};

/// The first wrong tensor that both sides have.
struct FirstWrongTensor {
  std::string name = {};
  std::string reference_name = {};
  /// Copies, with the reference's in the candidate's layout.
  Value expected = {};
  Value actual = {};
  LeafReport comparison = {};
};

struct Reproducer {
  std::filesystem::path model = {};
  std::size_t nodes = 0;
  /// Whether the files, as written, fail at the tolerance that `locate` was given.
  bool verified = false;
};

struct LocateReport {
  Fault fault = Fault::none;
  std::vector<LocatedCall> calls = {};
  /// The call that was examined: the one that is furthest off. `outputs` compares what it returned.
  std::size_t call = 0;
  Report outputs = {};
  /// Copies of what `outputs` compares.
  Value expected_outputs = {};
  Value actual_outputs = {};

  /// For drift, the node that adds most.
  std::optional<LocatedNode> culprit = {};
  /// At most 12 suspects, the culprit first. For drift, those that add most, in that order.
  std::vector<LocatedNode> region = {};
  /// The reference's nodes in the culprit's place, such as "Softmax 'attention_1'".
  std::vector<std::string> counterpart = {};
  /// With recorded activations, the PyTorch submodule whose output is the first to be wrong.
  std::string module = {};
  std::optional<FirstWrongTensor> first_wrong = {};
  /// What differs: attributes, weights, inputs; or the runtime's message.
  std::vector<std::string> causes = {};
  std::vector<std::string> notes = {};

  /// The tensors that the candidate computes from its inputs, and those of them that the reference has too.
  std::size_t tensors = 0;
  std::size_t matched = 0;
  /// Every node that depends on the inputs, each after those that it reads from.
  std::vector<LocatedNode> nodes = {};
  std::optional<Reproducer> reproducer = {};

  [[nodiscard]] bool match() const { return fault == Fault::none; }
};

namespace detail::locate {

inline std::string describe(const LocatedNode& node) {
  const std::string made = node.outputs.empty() ? "" : concat(" -> ", printable(node.outputs[0], 60));
  return concat(printable(node.op, 40), node.name.empty() ? "" : concat(" '", printable(node.name, 60), '\''), made);
}

inline std::string error_text(double error) { return error >= 1 ? "unrelated" : number_text(error, 2); }

inline std::string verdict_text(const LocateReport& report) {
  const std::string culprit = report.culprit ? describe(*report.culprit) : "";
  switch (report.fault) {
    case Fault::none:
      return concat("the outputs agree in ", counted(report.calls.size(), "call"));
    case Fault::jump:
      return "the error jumps at " + culprit;
    case Fault::drift:
      return "the error drifts up over many nodes; none is at fault alone";
    case Fault::failure:
      return "the model fails to run because of " + culprit;
    case Fault::fusion:
      return "the runtime goes wrong when it fuses the nodes up to " + culprit;
    default:
      return "the outputs differ, but no node of the candidate is to blame";
  }
}

/// A label, and the lines that go with it.
struct ReportRow {
  std::string label;
  std::vector<std::string> lines;
};

inline std::vector<std::string> output_lines(const LocateReport& report) {
  constexpr std::size_t shown = 2;
  std::vector<std::string> lines;
  std::size_t wrong = 0;
  for (const LeafReport& leaf : report.outputs.leaves) {
    if (leaf.match() || ++wrong > shown) continue;
    const std::string size = leaf.problem == Problem::values ? concat(", by up to ", number_text(leaf.max_abs, 3)) : "";
    lines.push_back(concat(place_text(leaf.path), ": ", compare::problem_text(leaf), size));
  }
  if (wrong > shown) lines.push_back(concat("and ", wrong - shown, " more"));
  return lines;
}

inline std::vector<std::string> first_wrong_lines(const FirstWrongTensor& tensor) {
  const LeafReport& leaf = tensor.comparison;
  const std::string difference = leaf.count == 0 ? ' ' + leaf.expected.type
                                 : leaf.non_finite_mismatches > 0
                                     ? ": " + counted(leaf.non_finite_mismatches, "element") + " not finite on one side"
                                 : leaf.max_abs == 0 ? ": the same values in another layout"
                                                     : ": off by up to " + number_text(leaf.max_abs, 3);
  std::vector<std::string> lines{concat(printable(tensor.name, 60), ' ', leaf.actual.type, " against ",
                                        printable(tensor.reference_name, 60), difference)};
  if (!leaf.hints.empty()) lines.push_back(leaf.hints[0].message);
  return lines;
}

/// All that the text and the page say below the verdict. Rows without lines are left out.
inline std::vector<ReportRow> report_rows(const LocateReport& report) {
  constexpr std::size_t most_causes = 4;
  constexpr std::size_t most_suspects = 6;
  std::vector<ReportRow> rows;
  const auto add = [&](const char* label, std::vector<std::string> lines, std::size_t most = 8) {
    if (lines.size() > most + 1) {
      lines[most] = concat("and ", lines.size() - most, " more");
      lines.resize(most + 1);
    }
    if (!lines.empty() && !lines[0].empty()) rows.push_back({label, std::move(lines)});
  };
  add("cause", report.causes, most_causes);
  add("submodule", {printable(report.module)});
  add("reference", {printable(join(report.counterpart, ", "), 160)});
  const auto change = [](const LocatedNode& node) {
    return concat(error_text(node.error_before), " before, ", error_text(node.error_after), " after");
  };
  if (report.culprit && (report.fault == Fault::jump || report.fault == Fault::fusion))
    add("error", {change(*report.culprit) + " (relative)"});
  if (report.first_wrong) add("tensor", first_wrong_lines(*report.first_wrong));
  std::vector<std::string> suspects;
  suspects.reserve(report.region.size());
  const bool drifts = report.fault == Fault::drift;
  for (const LocatedNode& node : report.region)
    suspects.push_back(drifts ? concat(describe(node), ": ", change(node)) : describe(node));
  if (drifts || suspects.size() > 1) add(drifts ? "adds most" : "suspects", suspects, most_suspects);
  add("outputs", output_lines(report));
  if (!report.match()) {
    const auto failing =
        std::count_if(report.calls.begin(), report.calls.end(), [](const LocatedCall& call) { return !call.match; });
    add("call", {concat(printable(report.calls.at(report.call).name),
                        report.calls.size() > 1 ? concat(" (", failing, " of ", report.calls.size(), " fail)") : "")});
  }
  add("matched", {concat(report.matched, " of ", counted(report.tensors, "tensor"), ", by value")});
  add("note", report.notes);
  if (const auto& made = report.reproducer) {
    add("reproducer",
        {concat(printable(made->model.string()), ", ", counted(made->nodes, "node"),
                made->verified ? "; verified to fail on the recording beside it" : "; it does NOT show the fault")});
  }
  return rows;
}

}  // namespace detail::locate

inline std::string to_string(const LocateReport& report, const TextOptions& options = {}) {
  constexpr std::size_t width = 12;
  const auto color = report.match() ? detail::Color::green : detail::Color::red;
  std::string text = detail::concat(detail::painted(report.match() ? "MATCH" : "DIFFERENT", color, options.color), ": ",
                                    detail::locate::verdict_text(report), "\n\n");
  for (auto& [label, lines] : detail::locate::report_rows(report)) {
    for (const std::string& line : lines) {
      label.resize(width, ' ');
      detail::append(text, "  ", std::exchange(label, ""), line, '\n');
    }
  }
  return text;
}

inline std::ostream& operator<<(std::ostream& out, const LocateReport& report) { return out << to_string(report); }

}  // namespace onnxprobe
