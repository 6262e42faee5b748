#pragma once

// A batch of prompts is padded on the left. A decoder must not count that padding as positions.

#include <algorithm>
#include <cstdint>
#include <onnxprobe/inputs/values.hpp>
#include <onnxprobe/probes/invariance.hpp>
#include <optional>

namespace onnxprobe::detail::probes {

/// `feeds` hide no token. Some runtimes pad on the right or run one prompt at a time, so a dependence is a warning.
inline bool depends_on_left_padding(Bench& bench, const inputs::Input& mask, const Value& feeds) {
  constexpr std::int64_t padding = 2;
  const inputs::Plan& plan = bench.plan;
  // Under quantisation, each change of sizes moves the outputs as far.
  if (mask.dims.size() != 2 || plan.token_dim() == nullptr || bench.subject.is_quantized) return false;
  const inputs::Input& tokens = plan.inputs[*mask.tokens];
  const std::int64_t length = feeds[tokens.info.name].tensor().shape()[tokens.token_axis];
  // The prompt without its first tokens, after `hidden` tokens of padding, and with an empty cache.
  const auto prompt = [&](std::int64_t hidden) {
    const std::int64_t count = length - padding + hidden;
    return changed_feeds(plan, feeds, [&](const inputs::Input& input, Tensor tensor) {
      for (std::size_t axis = 0; axis < tensor.rank(); ++axis) {
        if (input.dims[axis] == *plan.token_dim() || (&input == &mask && axis == 1))
          tensor = trace::slab(tensor, axis, tensor.shape()[axis] - count, count);
        if (input.role == inputs::Role::cache && axis == input.token_axis) tensor = trace::slab(tensor, axis, 0, 0);
      }
      const auto with = [&](const auto& value) {
        return inputs::filled(tensor.dtype(), tensor.shape(),
                              [&](std::int64_t i) { return static_cast<double>(value(i % count)); });
      };
      if (&input == &mask) return with([&](std::int64_t token) { return inputs::mask_value(input, token < hidden); });
      // A vector of positions is that of the cache's slots, which padding takes too.
      if (input.role == inputs::Role::positions)
        return with(
            [&](std::int64_t token) { return tensor.rank() == 1 ? token : std::max<std::int64_t>(token - hidden, 0); });
      const bool counts_cache = input.role == inputs::Role::uses_cache || input.role == inputs::Role::past_length;
      return counts_cache ? with([](std::int64_t) { return 0; }) : tensor;
    });
  };
  const std::optional<Value> padded = bench.subject.attempt(prompt(padding));
  const std::optional<Value> plain = bench.subject.attempt(prompt(0));
  // Rotary positions that start later round otherwise, by far less than this.
  const double too_far = std::min(trace::plainly_wrong(true), 100 * trace::same_within(bench.subject.dtype));
  for (std::size_t i = 0; padded && plain && i < plain->size(); ++i) {
    const Value& expected = plain->items()[i];
    const Value& output = padded->items()[i];
    if (!trace::takes_noise(expected) || expected.tensor().rank() != 3 || expected.tensor().count() == 0 ||
        output.tensor().count() == 0)
      continue;
    const auto last = [](const Tensor& tensor) { return trace::slab(tensor, 1, tensor.shape()[1] - 1, 1); };
    if (last(expected.tensor()).shape() != last(output.tensor()).shape() ||
        trace::distance(last(expected.tensor()), last(output.tensor())) < too_far)
      continue;
    const double error = onnxprobe::compare(last(expected.tensor()), last(output.tensor())).leaves.at(0).max_abs;
    bench.remarks.add_warning(
        {"padding-dependent", plain->key(i).str(),
         concat("padding on the left moves the last token's ", printable(plain->key(i).str()), " by up to ",
                number_text(error, 3)),
         "export with position_ids as an input, or pad on the right, or run one prompt at a time"});
    return true;
  }
  return false;
}

}  // namespace onnxprobe::detail::probes
