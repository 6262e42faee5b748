#pragma once

// A row gives the same result alone as among others, and whatever the others hold.

#include <onnxprobe/inputs/values.hpp>
#include <onnxprobe/probes/invariance.hpp>
#include <onnxprobe/trace/vary.hpp>

namespace onnxprobe::detail::probes {

/// Puts a row that ran alone among the others. The batch may have been merged with a later axis, such as that of the
/// heads.
inline Overlay overlay_row(std::int64_t row, std::int64_t rows) {
  return overlay_at([=](std::int64_t whole, std::int64_t part) {
    return whole == rows * part ? std::optional(row * part) : std::nullopt;
  });
}

/// For a call that fails: adds a remark if its worst row matches when it runs alone. @return Whether it does.
inline bool depends_on_batch(judge::Outcome& outcome) {
  const judge::Trial& trial = outcome.trial;
  const std::int64_t batch = trace::batch_size(trial.feeds);
  const auto first = std::ranges::find_if_not(outcome.report.leaves, &LeafReport::match);
  if (batch < 2 || first == outcome.report.leaves.end() || first->worst.empty() || first->worst[0].index.empty())
    return false;
  const auto wrong = judge::output_leaf(trial, first->path);
  if (!wrong || !trace::has_rows(wrong->in(trial.expected), batch)) return false;
  const std::int64_t row = first->worst[0].index[0];
  const Value feeds = trace::rows_of(trial.feeds, row, batch);
  const std::optional<Value> alone = outcome.subject->attempt(feeds);
  if (!alone) return false;
  for (const LeafReport& leaf : outcome.report.leaves) {
    const auto output = leaf.match() ? std::nullopt : judge::output_leaf(trial, leaf.path);
    if (!output || !trace::has_rows(output->in(trial.expected), batch)) continue;
    const Value expected = trace::row_of(output->in(trial.expected), row, batch);
    const Tolerance tolerance{.atol = leaf.atol, .rtol = leaf.rtol, .check_dtype = false};
    const auto compared = [&](const Value& actual) {
      return onnxprobe::compare(expected, actual, tolerance).leaves.at(0);
    };
    const LeafReport by_itself = compared(output->in(*alone));
    // What is left of the error may be rounding, for which the tolerance has no room.
    constexpr double most_left = 0.05;
    const double together = compared(trace::row_of(output->in(trial.outputs), row, batch)).max_abs;
    const bool is_nearly_right = by_itself.problem == Problem::values && by_itself.non_finite_mismatches == 0 &&
                                 by_itself.max_abs < most_left * together;
    if (!by_itself.match() && !is_nearly_right) return false;
  }
  const Site node = first_to_part(*outcome.subject, trial.feeds, feeds, overlay_row(row, batch), wrong->name).site();
  outcome.remarks.add(judge::batch_finding(trial.label, row, node, quantizes_dynamically(node)),
                      !quantizes_dynamically(node));
  return true;
}

class BatchTest {
 public:
  /// `tied` are the axes that must have the batch's size, though their symbols differ.
  BatchTest(Bench& bench, std::vector<inputs::Axis> tied) : bench_(bench), plan_(bench.plan), tied_(std::move(tied)) {}

  /// An axis that is only guessed to be a batch cannot fail.
  AuditTest run() {
    const judge::Remarks before = bench_.remarks;
    AuditTest result = test_rows();
    const bool is_open = result.status == AuditTest::Status::failed || !runs_alone_;
    if (!plan_.is_batch_guessed || !is_open) return result;
    const std::vector<Finding> found = std::exchange(bench_.remarks, before).findings;
    if (const auto finding = std::ranges::find(found, "batch-dependent", &Finding::code); finding != found.end())
      bench_.remarks.add_warning(
          {finding->code, finding->place, finding->message,
           "that is right if the first axis is time; if it is a batch, give it that name, and " + finding->remedy});
    return skipped("its first axis has no name, and may be time: " + result.reason);
  }

 private:
  AuditTest test_rows() {
    constexpr std::int64_t most_rows = 4;
    if (!plan_.batch) return skipped("it has no dynamic batch axis");
    const auto call = std::ranges::find_if(bench_.calls, [&](const Call& one) { return rows_in(one.feeds.get()) > 1; });
    feeds_ = call != bench_.calls.end() ? call->feeds.get() : with_second_row(bench_.calls[0].feeds.get());
    rows_ = rows_in(feeds_);
    const std::optional<Value> outputs = rows_ > 1 ? bench_.subject.attempt(feeds_) : std::nullopt;
    if (!outputs) return skipped("no call has more than one row");
    for (std::int64_t row = 0; row < std::min(rows_, most_rows); ++row) {
      if (const std::optional<AuditTest> result = test_row(row, *outputs)) return *result;
    }
    if (compared_ > 0)
      return passed(
          concat("a row gives the same alone, and among other rows; ", compared_, " of ", rows_, " were compared"));
    const bool selects = std::ranges::any_of(bench_.subject.graph().nodes, [](const graph::Node& node) {
      return !node.is_constant && graph::has_trait(*node.proto, graph::trait::selects_items);
    });
    return (selects ? undecided : skipped)("no output has a part for each row");
  }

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
      Tensor both = trace::repeated(row, axis, 2);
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
    const std::optional<Value> result = bench_.subject.attempt(alone);
    runs_alone_ = result.has_value();
    if (!result) return undecided("a row does not run alone");
    const Overlay anywhere = overlay_row(row, rows_);
    // An output without rows, such as a loss, may well depend on them all.
    const Overlay with_rows = [&](const Tensor& whole, const Tensor& part) {
      return whole.count() == rows_ * part.count() ? anywhere(whole, part) : std::nullopt;
    };
    Invariance trial{.code = "batch-dependent",
                     .change = "a row runs alone",
                     .remedy = "look for a reduction, a normalisation or a reshape that reaches across the batch axis",
                     .feeds = feeds_,
                     .outputs = outputs,
                     .expected = outputs,
                     .find_node = [&](const std::string& output) {
                       return first_to_part(bench_.subject, feeds_, alone, anywhere, output);
                     }};
    if (overlay_outputs(with_rows, trial.expected, *result) == 0) return std::nullopt;
    ++compared_;
    std::optional<AuditTest> by_itself = broken(bench_, trial);
    if (by_itself && by_itself->status == AuditTest::Status::failed) return by_itself;

    const Value copies = with_batch_axes(alone, 1, [&](const inputs::Input&, const Tensor& tensor, std::size_t axis) {
      return trace::repeated(tensor, axis, rows_);
    });
    const std::optional<Value> among_copies =
        trace::are_equal(copies, feeds_) ? std::nullopt : bench_.subject.attempt(copies);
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
  bool runs_alone_ = true;
};

}  // namespace onnxprobe::detail::probes
