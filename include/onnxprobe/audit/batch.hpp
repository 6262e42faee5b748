#pragma once

// The test `batch`: a row gives the same result alone as among others.

#include <onnxprobe/audit/invariance.hpp>

namespace onnxprobe::detail::audit {

inline std::int64_t rows_in(const inputs::Plan& plan, const Value& feeds) {
  for (const inputs::Input& input : plan.inputs) {
    const Value* fed = feeds.find(input.info.name);
    const std::optional<std::size_t> axis = plan.batch_axis(input);
    if (axis && fed != nullptr && fed->is_tensor() && *axis < fed->tensor().rank()) return fed->tensor().shape()[*axis];
  }
  return 0;
}

/// `tied` are the axes that must have the batch's size, though their symbols differ.
inline AuditTest test_batch(Bench& bench, const std::vector<inputs::Axis>& tied) {
  constexpr std::int64_t most_rows = 4;
  const inputs::Plan& plan = bench.plan;
  if (!plan.batch) return skipped("it has no dynamic batch axis");
  const auto call =
      std::ranges::find_if(bench.calls, [&](const SampleCall& one) { return rows_in(plan, one.feeds) > 1; });
  const std::optional<Value> outputs = call == bench.calls.end() ? std::nullopt : bench.run(call->feeds);
  if (!outputs) return skipped("no call has more than one row");
  const std::int64_t rows = rows_in(plan, call->feeds);
  const auto is_batch = [&](const inputs::Dim& dim) {
    return dim == plan.batch ||
           std::ranges::any_of(tied, [&](const inputs::Axis& axis) { return dim == inputs::Dim{0, {axis.name}}; });
  };
  std::size_t compared = 0;
  for (std::int64_t row = 0; row < std::min(rows, most_rows); ++row) {
    const Value alone = changed_feeds(plan, call->feeds, [&](const inputs::Input& input, Tensor tensor) {
      for (std::size_t axis = 0; axis < tensor.rank(); ++axis) {
        if (is_batch(input.dims[axis]) && tensor.shape()[axis] == rows) tensor = trace::slab(tensor, axis, row, 1);
      }
      return tensor;
    });
    const std::optional<Value> result = bench.run(alone);
    if (!result) return skipped("a row does not run alone");
    // The batch may have been merged with a later axis, such as that of the heads.
    const Overlay anywhere = overlay_at([=](std::int64_t whole, std::int64_t part) {
      return whole == rows * part ? std::optional(row * part) : std::nullopt;
    });
    // An output without rows, such as a loss, may well depend on them all.
    const Overlay with_rows = [&](const Tensor& whole, const Tensor& part) {
      return whole.count() == rows * part.count() ? anywhere(whole, part) : std::nullopt;
    };
    Invariance trial{
        "batch-dependent",
        "a row runs alone",
        "look for a reduction, a normalisation or a reshape that reaches across the batch axis",
        call->feeds,
        *outputs,
        *outputs,
        [&](const std::string& output) { return first_to_part(bench, call->feeds, alone, anywhere, output); }};
    compared += overlay_outputs(with_rows, trial.expected, *result) > 0 ? 1U : 0U;
    if (const std::optional<AuditTest> failure = broken(bench, trial)) return *failure;
  }
  if (compared == 0) return skipped("no output has a part for each row");
  return passed(concat("alone, a row gives what it gave among others; ", compared, " of ", rows, " could be compared"));
}

}  // namespace onnxprobe::detail::audit
