#pragma once

// What runtimes make of the outputs of a decoder, before those can be held to a recording.

#include <map>
#include <onnxprobe/judge/outcome.hpp>
#include <onnxprobe/judge/padding.hpp>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace onnxprobe::detail::judge {

/// Whether only the last position was recorded, as `generate()` does with the logits.
inline bool keeps_last_position(const std::string& name, const Tensor& recorded, const Tensor& output) {
  return ascii_lowercase(name).find("logits") != std::string::npos && recorded.rank() == 3 && output.rank() == 3 &&
         output.shape()[1] > 1 && recorded.shape() == Shape{output.shape()[0], 1, output.shape()[2]};
}

/// A merged decoder gives an empty tensor for a cache that it only reads, and its runtime keeps the one that it fed.
/// @return That feed, which has the output's name but for "past" and "present"; None if the output is no such
/// placeholder.
inline Value fed_in_place_of(const std::string& name, const Tensor& output, const Value& feeds) {
  constexpr std::string_view present = "present";
  if (output.count() > 0 || !name.starts_with(present) ||
      (name.find("encoder") == std::string::npos && name.find("cross") == std::string::npos))
    return {};
  for (std::size_t i = 0; i < feeds.size(); ++i) {
    const std::string input = feeds.key(i).str();
    if (input.starts_with("past") && input.ends_with(name.substr(present.size())) && feeds.items()[i].is_tensor())
      return feeds.items()[i];
  }
  return {};
}

/// For a call that ran, and whose outputs have been paired with the recorded ones. The mapping's notes say what was
/// done.
inline void adapt_outputs(Outcome& outcome) {
  Trial& trial = outcome.trial;
  std::vector<std::string>& notes = outcome.output_mapping.notes;
  const Value mask = outcome.subject->padding_in(trial.feeds);
  std::set<std::string> last_only;
  std::map<std::string, Value> kept;
  for (const Link& link : outcome.output_mapping.links) {
    const Value& recorded = outcome.expected_tree.at(link.path);
    const Value& output = trial.outputs[link.name];
    if (!trace::is_plain(recorded) || !trace::is_plain(output)) continue;
    if (keeps_last_position(link.name, recorded.tensor(), output.tensor())) {
      last_only.insert(link.name);
      notes.push_back(printable(link.name) + ": only its last position was recorded");
    }
    const Value fed =
        recorded.tensor().count() > 0 ? fed_in_place_of(link.name, output.tensor(), trial.feeds) : Value();
    if (!fed.is_none()) kept[link.name] = fed;
  }
  if (!kept.empty())
    notes.emplace_back("the cross-attention cache is the one that was fed: the model gives placeholders");
  if (!mask.is_none())
    notes.emplace_back("padded positions are not compared: the model's fused attention leaves them undefined");
  if (notes.empty()) return;
  outcome.expected_tree = without_padding(outcome.expected_tree, mask);
  trial.adapt = [=](const std::string& name, const Value& output) -> Value {
    if (kept.contains(name)) return kept.at(name);
    const Value defined = without_padding(output, mask);
    return last_only.contains(name) && defined.is_tensor() && defined.tensor().rank() == 3
               ? trace::slab(defined.tensor(), 1, defined.tensor().shape()[1] - 1, 1).clone()
               : defined;
  };
  trial.outputs = trial.adapted(trial.outputs);
}

}  // namespace onnxprobe::detail::judge
