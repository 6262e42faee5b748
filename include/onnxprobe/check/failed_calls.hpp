#pragma once

// Calls that threw when they were recorded. They have no outputs, so all that a run shows is whether they fail again.

#include <onnxprobe/check/report.hpp>
#include <onnxprobe/graph/finding.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::check {

class FailedCalls {
 public:
  /// `message` is what the call threw then, and `call` what became of it now.
  void add(const std::string& label, const std::string& message, const CallReport& call) {
    constexpr std::size_t longest_message = 600;
    const std::string quoted =
        concat(label, " threw \"", printable(message, longest_message), "\" when it was recorded");
    if (call.error) return repeated_.add(label, quoted + ", and fails here too");
    unrepeated_.add(label, quoted + ", but runs here, and has no outputs to compare");
  }

  void report(std::vector<Finding>& warnings) const {
    repeated_.report(warnings);
    const std::size_t decided = warnings.size();
    unrepeated_.report(warnings);
    if (warnings.size() > decided) warnings.back().undecided = true;
  }

 private:
  graph::FindingBuilder repeated_{"recorded-failure",
                                  "if the model should take such inputs, mend it; if not, refuse them before the call. "
                                  "`onnxprobe show` prints them"};
  graph::FindingBuilder unrepeated_{
      "unrepeated-failure",
      "the message says where to look: `check` renames, casts and supplies inputs as needed, and has an engine and "
      "options of its own. To check only the other calls, name their files, as in FOLDER/call*.inputs.onnx"};
};

}  // namespace onnxprobe::detail::check
