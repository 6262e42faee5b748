#pragma once

// What `locate` finds, as data.

#include <array>
#include <cstdint>
#include <filesystem>
#include <onnxprobe/compare/report.hpp>
#include <onnxprobe/core/value.hpp>
#include <onnxprobe/graph/finding.hpp>
#include <onnxprobe/graph/mapping/links.hpp>
#include <onnxprobe/graph/runtime_info.hpp>
#include <onnxprobe/graph/verdict.hpp>
#include <optional>
#include <string>
#include <vector>

namespace onnxprobe {

/// The kind of verdict that `locate` comes to.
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

/// A node of the candidate. Errors are relative to each tensor's own scale, from 0 to 1.
struct LocatedNode {
  std::string name = {};
  std::string op = {};
  std::vector<std::string> outputs = {};
  /// Its place in the main graph's list of nodes, or that of the outermost node around it.
  std::size_t position = 0;
  /// The most nodes on a way to it from an input.
  std::size_t depth = 0;
  /// Against the nearest tensor of the reference; absent if none is near.
  std::optional<double> error = {};
  /// The error of its inputs, and that of its outputs.
  double error_before = 0;
  double error_after = 0;
  /// For a node within a body: the nodes around it, the outermost first, such as "turn 3 of Loop 'layers'".
  std::vector<std::string> scope = {};
};

/// What became of one call.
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

/// The small model that `LocateOptions::reproducer` asks for.
struct Reproducer {
  std::filesystem::path model = {};
  std::size_t nodes = 0;
  /// Whether the files, as written, fail at the tolerance that `locate` was given.
  bool verified = false;
};

/// One place at which the candidate goes wrong.
struct LocatedFault {
  LocatedNode culprit = {};
  /// At most 12 suspects, the culprit first.
  std::vector<LocatedNode> region = {};
  std::vector<std::string> causes = {};
  /// The culprit is wrong on the reference's inputs, and mending it mends the outputs or moves the fault on.
  bool proven = false;
  /// "file.py:LINE" in the program that the culprit comes from; empty if that is not known.
  std::string source = {};
  /// The tensors between which the error begins; empty unless the fault was found by splicing.
  std::string last_right_name = {};
  std::string first_wrong_name = {};
  /// The position of the call in which it was found.
  std::size_t call = 0;
  /// An edit is known that mends it, which `repair` can apply.
  bool mendable = false;
};

/// What became of a tap.
enum class TapStatus : std::uint8_t {
  /// No tensor of the reference is near it.
  unmatched,
  right,
  wrong,
};

inline std::string to_string(TapStatus status) {
  constexpr std::array names{"unmatched", "right", "wrong"};
  return names[static_cast<std::size_t>(status)];
}

/// One tensor of a port, as `locate` has judged it.
struct LocatedTap {
  std::string name = {};
  /// "file:LINE"; empty if that is not known.
  std::string source = {};
  TapStatus status = TapStatus::unmatched;
  /// Its counterpart, such as "hidden", or "hidden[:,3]" for one row.
  std::string reference_name = {};
  /// Relative to the tensor's own scale, from 0 to 1.
  std::optional<double> error = {};
  /// The error as a multiple of the rounding floor, where that judged it.
  std::optional<double> multiple = {};
  /// Set if the tap is right within the rounding of a dtype of 16 bits.
  std::optional<DType> rounded_in = {};
};

/// The verdict of `locate`. The fields from `culprit` to `causes`, `proven` and `source` speak of the first fault.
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
  /// What limits the verdict, such as an output that was not compared.
  std::vector<std::string> notes = {};

  /// The tensors that the candidate computes from its inputs, and those of them that the reference has too.
  std::size_t tensors = 0;
  std::size_t matched = 0;
  /// Every node that depends on the inputs, each after those that it reads from.
  std::vector<LocatedNode> nodes = {};
  std::optional<Reproducer> reproducer = {};

  /// As in LocatedFault.
  bool proven = false;
  std::string source = {};
  /// Every fault of that call, in the graph's order, and then those that only other calls show. Drift has none.
  std::vector<LocatedFault> faults = {};
  std::vector<Finding> findings = {};
  std::vector<Finding> warnings = {};
  /// How the candidate and the reference were fed in that call, and how their outputs were paired.
  Mapping inputs = {};
  Mapping reference_inputs = {};
  Mapping output_mapping = {};
  /// What ran the candidate, and what ran the reference; the latter is absent for recorded activations.
  RuntimeInfo engine = {};
  std::optional<RuntimeInfo> reference_engine = {};
  /// Set it to count a warning as a finding.
  bool strict = false;
  /// For a port: every tap. `region` and `nodes` are then the reference's steps that lead to the first wrong one, and
  /// `culprit` is set only if an edit of it reproduces that tap.
  std::vector<LocatedTap> taps = {};
  /// Positions in `taps`: the first wrong one, and the last right one before it or before the steps that have no tap.
  std::optional<std::size_t> wrong_tap = {};
  std::optional<std::size_t> last_right_tap = {};

  [[nodiscard]] Verdict verdict() const {
    return detail::graph::verdict_of(*this, fault == Fault::none ? Verdict::match : Verdict::different);
  }

  /// Whether the verdict is `match`.
  [[nodiscard]] bool match() const { return verdict() == Verdict::match; }
  explicit operator bool() const { return match(); }
};

}  // namespace onnxprobe
