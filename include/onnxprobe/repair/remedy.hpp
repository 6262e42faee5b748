#pragma once

// A list of edits of one kind, from which `repair` chooses.

#include <functional>
#include <memory>
#include <onnxprobe/graph/finish.hpp>
#include <onnxprobe/judge/subject.hpp>
#include <onnxprobe/repair/report.hpp>
#include <vector>

namespace onnxprobe::detail::repair {

using graph::Id;
using graph::Ids;
using graph::no_id;

/// Positions among the edits of a remedy.
using Choice = std::vector<std::size_t>;

struct Remedy {
  /// The model that the patches edit.
  std::shared_ptr<judge::Subject> model = {};
  /// The most promising first.
  std::vector<RepairEdit> edits = {};
  std::function<graph::Patch(const Choice&)> patch_of = {};
  /// How many of them are likely to be needed.
  std::size_t likely = 1;
  /// An experiment has shown that none of those can be spared.
  bool is_least = false;
  /// Each undoes a fault, and so is worth keeping even if another fault hides the gain.
  bool undoes_faults = false;
  /// The likely edits meet the gates by the forecast, and each mends no more than the noise of a healthy unit.
  bool explains_all = false;
};

}  // namespace onnxprobe::detail::repair
