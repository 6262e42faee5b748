#pragma once

// The test `batch`: a row gives the same result alone as among others, and whatever the others hold.

#include <onnxprobe/audit/invariance.hpp>
#include <onnxprobe/inputs/values.hpp>

namespace onnxprobe::detail::audit {

class BatchTest {
 public:
  /// `tied` are the axes that must have the batch's size, though their symbols differ.
  BatchTest(Bench& bench, std::vector<inputs::Axis> tied) : bench_(bench), plan_(bench.plan), tied_(std::move(tied)) {}

  AuditTest run() {
    constexpr std::int64_t most_rows = 4;
    if (!plan_.batch) return skipped("it has no dynamic batch axis");
    const auto call = std::ranges::find_if(bench_.calls, [&](const SampleCall& one) { return rows_in(one.feeds) > 1; });
    feeds_ = call != bench_.calls.end() ? call->feeds : with_second_row(bench_.calls[0].feeds);
    rows_ = rows_in(feeds_);
    const std::optional<Value> outputs = rows_ > 1 ? bench_.run(feeds_) : std::nullopt;
    if (!outputs) return skipped("no call has more than one row");
    for (std::int64_t row = 0; row < std::min(rows_, most_rows); ++row) {
      if (const std::optional<AuditTest> result = test_row(row, *outputs)) return *result;
    }
    if (compared_ > 0)
      return passed(
          concat("a row gives the same alone, and among other rows; ", compared_, " of ", rows_, " were compared"));
    const bool selects = std::ranges::any_of(bench_.flow.nodes, [](const graph::FlowNode& node) {
      return !node.is_constant && graph::selects_items(*node.proto);
    });
    return (selects ? undecided : skipped)("no output has a part for each row");
  }

 private:
  [[nodiscard]] std::int64_t rows_in(const Value& feeds) const {
    for (const inputs::Input& input : plan_.inputs) {
      const Value* fed = feeds.find(input.info.name);
      const std::optional<std::size_t> axis = plan_.batch_axis(input);
      if (axis && fed != nullptr && fed->is_tensor() && *axis < fed->tensor().rank())
        return fed->tensor().shape()[*axis];
    }
    return 0;
  }

  /// The feeds, with `change(input, tensor, axis)` in place of each tensor for each of its axes of `rows` rows.
  template <class Change>
  [[nodiscard]] Value with_batch_axes(const Value& feeds, std::int64_t rows, const Change& change) const {
    return changed_feeds(plan_, feeds, [&](const inputs::Input& input, Tensor tensor) {
      for (std::size_t axis = 0; axis < tensor.rank(); ++axis) {
        const auto is_named = [&](const inputs::Axis& tied) { return input.dims[axis] == inputs::Dim{0, {tied.name}}; };
        if ((input.dims[axis] == plan_.batch || std::ranges::any_of(tied_, is_named)) && tensor.shape()[axis] == rows)
          tensor = change(input, tensor, axis);
      }
      return tensor;
    });
  }

  /// The new row holds the first one's data, moved by one place and, if those are floats, halved. So it is valid too.
  [[nodiscard]] Value with_second_row(const Value& feeds) const {
    return with_batch_axes(feeds, 1, [](const inputs::Input& input, const Tensor& row, std::size_t axis) {
      const Tensor both = trace::repeated(row, axis, 2);
      if ((input.role != inputs::Role::data && input.role != inputs::Role::index) || is_complex(row.dtype()))
        return both;
      const double scale = is_floating(row.dtype()) ? 0.5 : 1;
      const Tensor other = inputs::filled(row.dtype(), row.shape(), [&](std::int64_t position) {
        return scale * element_as(row.view(), (position + 1) % row.count());
      });
      return trace::with_slab(both, other, axis, 1);
    });
  }

  /// The same row of each output, where `alone` shows which axis holds the rows.
  [[nodiscard]] static Value rows_like(const Value& alone, const Value& outputs, std::int64_t row) {
    std::vector<Entry> rows;
    for (std::size_t i = 0; i < alone.size(); ++i) {
      const Value& whole = outputs[alone.key(i)];
      if (!trace::is_plain(whole) || !trace::is_plain(alone.items()[i])) continue;
      const Shape& shape = alone.items()[i].tensor().shape();
      const auto [size, other] = std::ranges::mismatch(shape, whole.tensor().shape());
      if (size != shape.end() && other != whole.tensor().shape().end() && (row + 1) * *size <= *other)
        rows.push_back({alone.key(i), trace::slab(whole.tensor(), static_cast<std::size_t>(size - shape.begin()),
                                                  row * *size, *size)});
    }
    return Value::dict(std::move(rows));
  }

  /// Nothing if the row passes, or has no part in any output.
  std::optional<AuditTest> test_row(std::int64_t row, const Value& outputs) {
    const Value alone =
        with_batch_axes(feeds_, rows_, [&](const inputs::Input&, const Tensor& tensor, std::size_t axis) {
          return trace::slab(tensor, axis, row, 1);
        });
    const std::optional<Value> result = bench_.run(alone);
    if (!result) return undecided("a row does not run alone");
    // The batch may have been merged with a later axis, such as that of the heads.
    const Overlay anywhere = overlay_at([&](std::int64_t whole, std::int64_t part) {
      return whole == rows_ * part ? std::optional(row * part) : std::nullopt;
    });
    // An output without rows, such as a loss, may well depend on them all.
    const Overlay with_rows = [&](const Tensor& whole, const Tensor& part) {
      return whole.count() == rows_ * part.count() ? anywhere(whole, part) : std::nullopt;
    };
    Invariance trial{
        .code = "batch-dependent",
        .change = "a row runs alone",
        .remedy = "look for a reduction, a normalisation or a reshape that reaches across the batch axis",
        .feeds = feeds_,
        .outputs = outputs,
        .expected = outputs,
        .find_node = [&](const std::string& output) { return first_to_part(bench_, feeds_, alone, anywhere, output); }};
    if (overlay_outputs(with_rows, trial.expected, *result) == 0) return std::nullopt;
    ++compared_;
    std::optional<AuditTest> by_itself = broken(bench_, trial);
    if (by_itself && by_itself->status == AuditTest::Status::failed) return by_itself;

    const Value copies = with_batch_axes(alone, 1, [&](const inputs::Input&, const Tensor& tensor, std::size_t axis) {
      return trace::repeated(tensor, axis, rows_);
    });
    const std::optional<Value> among_copies = trace::are_equal(copies, feeds_) ? std::nullopt : bench_.run(copies);
    trial.expected = outputs;
    if (!among_copies || overlay_outputs(with_rows, trial.expected, rows_like(*result, *among_copies, row)) == 0)
      return by_itself;
    trial.change = "the other rows change";
    trial.keeps_sizes = true;
    return broken(bench_, trial);
  }

  Bench& bench_;
  const inputs::Plan& plan_;
  std::vector<inputs::Axis> tied_;
  Value feeds_;
  std::int64_t rows_ = 0;
  std::size_t compared_ = 0;
};

}  // namespace onnxprobe::detail::audit
