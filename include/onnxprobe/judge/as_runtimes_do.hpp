#pragma once

// What runtimes make of the outputs of a decoder, before those can be held to a recording.

#include <map>
#include <onnxprobe/judge/outcome.hpp>
#include <onnxprobe/judge/padding.hpp>
#include <onnxprobe/trace/distance.hpp>
#include <onnxprobe/trace/noise.hpp>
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

/// Whether the feeds hold tokens or their mask, as those of a decoder do. Of any other model, all positions count.
inline bool has_tokens(const Value& feeds) {
  return std::ranges::any_of(feeds.items(), [](const Value& feed) {
    return feed.is_tensor() && feed.tensor().rank() == 2 && is_integer(feed.tensor().dtype());
  });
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

/// The name of the feed that a recorded output only repeats; empty if there is none.
inline std::string input_repeated_by(const Value& output, const Value& feeds) {
  // Fewer elements, or those of a constant, may be equal by chance.
  constexpr std::int64_t fewest_elements = 8;
  if (!trace::takes_noise(output) || output.tensor().count() < fewest_elements) return {};
  const Summary values = summarize(output.tensor().view());
  for (std::size_t i = 0; values.min < values.max && i < feeds.size(); ++i) {
    if (trace::are_equal(feeds.items()[i], output)) return feeds.key(i).str();
  }
  return {};
}

/// A module may hand an argument back, as a decoder does the encoder's result. Its export need not.
inline void leave_out_repeated_inputs(Outcome& outcome) {
  Value& recorded = outcome.expected_tree;
  Mapping& mapping = outcome.output_mapping;
  if (mapping.unused.empty() || !is_container(recorded)) return;
  std::vector<Value> items(recorded.items().begin(), recorded.items().end());
  for (std::size_t i = 0; i < items.size(); ++i) {
    const Path path{{recorded.key(i)}};
    const std::string input = input_repeated_by(items[i], outcome.trial.feeds);
    if (input.empty() || std::erase(mapping.unused, path) == 0) continue;
    mapping.notes.push_back(concat(place_text(path), " is left out: it only repeats the input ", printable(input)));
    items[i] = {};
  }
  recorded = ValueAccess::with_items(recorded, std::move(items));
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
    if (has_tokens(trial.feeds) && keeps_last_position(link.name, recorded.tensor(), output.tensor())) {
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
  const bool is_adapted = !notes.empty();
  leave_out_repeated_inputs(outcome);
  if (!is_adapted) return;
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
