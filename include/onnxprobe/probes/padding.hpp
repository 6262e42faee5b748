#pragma once

// The test `padding`: what a mask or a length hides has no effect on the rest.

#include <onnxprobe/inputs/values.hpp>
#include <onnxprobe/probes/invariance.hpp>
#include <onnxprobe/probes/left_padding.hpp>
#include <set>

namespace onnxprobe::detail::probes {

class PaddingTest {
 public:
  explicit PaddingTest(Bench& bench) : bench_(bench), plan_(bench.plan) {}

  AuditTest run() {
    const auto hider = std::ranges::find_if(plan_.inputs, [](const inputs::Input& input) {
      const bool hides_tokens = input.role == inputs::Role::mask && (input.dims.size() == 2 || input.uses.keeps_with);
      return input.tokens && (hides_tokens || input.role == inputs::Role::lengths);
    });
    if (hider == plan_.inputs.end()) return skipped("it takes no mask and no lengths");
    hider_ = &*hider;
    tokens_ = &plan_.inputs[*hider->tokens];
    const auto call = std::ranges::find_if(bench_.calls, [&](const Call& one) { return measure(one.feeds.get()); });
    if (call == bench_.calls.end())
      return skipped(concat("no call has more than ", hidden + 1, " tokens under its mask"));

    const Value padded = hiding(call->feeds.get(), length_ - hidden);
    const std::optional<Value> outputs = bench_.subject.attempt(padded);
    if (!outputs) return undecided("it does not run with padding");
    const Value shorter = without_last_tokens(padded);
    const std::optional<Value> unpadded = bench_.subject.attempt(shorter);
    if (unpadded) leave_out_resampled(*outputs, *unpadded);
    if (left_out_.size() == outputs->size()) return skipped("no output can be told apart from that of the padding");
    if (const auto failure = with_other_tokens(padded, length_ - hidden)) return *failure;
    if (const auto failure = unpadded ? against_shorter(padded, *outputs, shorter, *unpadded) : std::nullopt)
      return *failure;
    // A causal model never looks at its last tokens, whatever its mask says.
    if (hider_->role == inputs::Role::mask && !hider_->uses.is_summed && is_causal(call->feeds.get())) {
      if (const auto failure = with_other_tokens(hiding(call->feeds.get(), 1), 1)) return *failure;
    }
    const bool fails_on_the_left = hider_->covers_past && !hider_->uses.is_summed &&
                                   depends_on_left_padding(bench_, *hider_, hiding(call->feeds.get(), 0, 0));
    return passed(concat("the tokens that ", quoted_name(hider_->info.name), " hides have no effect",
                         fails_on_the_left ? ", unless they are on the left" : ""));
  }

 private:
  /// How many tokens are hidden. Two, so that a mask which is off by one shows too.
  static constexpr std::int64_t hidden = 2;
  static constexpr const char* remedy = "see that every layer, and any pooling, gets the mask";

  bool measure(const Value& feeds) {
    const Value* tokens = feeds.find(tokens_->info.name);
    const Value* mask = feeds.find(hider_->info.name);
    if (tokens == nullptr || mask == nullptr || !trace::is_plain(*tokens) || !mask->is_tensor() ||
        tokens->tensor().rank() <= tokens_->token_axis)
      return false;
    length_ = tokens->tensor().shape()[tokens_->token_axis];
    const Shape& shape = mask->tensor().shape();
    past_ = hider_->role == inputs::Role::mask && !shape.empty() ? shape[shape.size() - 1] - length_ : 0;
    return length_ > hidden + 1 && (past_ == 0 || (past_ > 0 && hider_->covers_past));
  }

  /// The feeds with the tokens from `first` on hidden in every row, as many as `count`, and no others.
  [[nodiscard]] Value hiding(const Value& feeds, std::int64_t first, std::int64_t count = hidden) const {
    return changed_feeds(plan_, feeds, [&](const inputs::Input& input, const Tensor& tensor) {
      if (input.tokens != hider_->tokens || (input.role != inputs::Role::mask && input.role != inputs::Role::lengths))
        return tensor;
      return inputs::filled(tensor.dtype(), tensor.shape(), [&](std::int64_t position) {
        if (input.role == inputs::Role::lengths) return static_cast<double>(length_ - count);
        const std::int64_t token = position % tensor.shape()[tensor.rank() - 1] - past_;
        return inputs::mask_value(input, token >= first && token < first + count);
      });
    });
  }

  [[nodiscard]] Value without_last_tokens(const Value& feeds) const {
    const inputs::Dim& along = tokens_->dims[tokens_->token_axis];
    return changed_feeds(plan_, feeds, [&](const inputs::Input& input, Tensor tensor) {
      for (std::size_t axis = 0; axis < tensor.rank(); ++axis) {
        if ((input.dims[axis] == along || (input.covers_past && axis == input.token_axis)) &&
            tensor.shape()[axis] > hidden)
          tensor = trace::slab(tensor, axis, 0, tensor.shape()[axis] - hidden);
      }
      return tensor;
    });
  }

  /// Where an output has more or fewer steps than there are tokens, it is not known which belong to the padding.
  void leave_out_resampled(const Value& outputs, const Value& unpadded) {
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const std::string name = outputs.key(i).str();
      const auto is_followed = [](std::int64_t whole, std::int64_t part) {
        return whole == part || whole == part + hidden;
      };
      const Value& padded = outputs.items()[i];
      if (!padded.is_tensor() ||
          !std::ranges::equal(padded.tensor().shape(), unpadded[name].tensor().shape(), is_followed) ||
          has_other_dynamic_axis(name, padded.tensor().shape()))
        left_out_.insert(name);
    }
  }

  /// Two tokens fewer may leave a subsampled axis as it is, but the other calls show that it follows the tokens.
  [[nodiscard]] bool has_other_dynamic_axis(const std::string& output, const Shape& shape) const {
    const auto tokens_in = [&](const Call& call) { return call.feeds.get()[tokens_->info.name].tensor().shape(); };
    const Shape padded = tokens_in(bench_.calls[0]);
    return std::ranges::any_of(bench_.calls, [&](const Call& call) {
      const std::int64_t change = tokens_in(call)[tokens_->token_axis] - padded[tokens_->token_axis];
      const auto is_followed = [&](std::int64_t first, std::int64_t other) {
        return other == first || other == first + change;
      };
      const bool is_alone = checked_count(tokens_in(call)) * padded[tokens_->token_axis] ==
                            checked_count(padded) * (padded[tokens_->token_axis] + change);
      return change != 0 && is_alone && padded[tokens_->token_axis] == length_ &&
             !std::ranges::equal(shape, call.outputs.get()[output].tensor().shape(), is_followed);
    });
  }

  /// The hidden tokens become copies of visible ones, which are sure to be valid.
  [[nodiscard]] Value with_tokens_replaced(const Value& feeds, std::int64_t first) const {
    return changed_feeds(plan_, feeds, [&](const inputs::Input& input, const Tensor& tensor) {
      if (&input != tokens_) return tensor;
      return trace::with_slab(tensor,
                              trace::slab(tensor, input.token_axis, first < hidden ? length_ - hidden : 0, hidden),
                              input.token_axis, first);
    });
  }

  /// Takes the other run's tensor, but for the hidden positions on each axis of tokens.
  [[nodiscard]] Overlay outside_of(std::int64_t first) const {
    return [this, first](const Tensor& padded, const Tensor& other) -> std::optional<Tensor> {
      if (padded.shape() != other.shape()) return std::nullopt;
      Tensor result = other;
      for (std::size_t axis = 0; axis < padded.rank(); ++axis) {
        const std::int64_t size = padded.shape()[axis];
        const std::int64_t start = size - length_ + first;
        if (size == length_ || size == past_ + length_)
          result = trace::with_slab(result, trace::slab(padded, axis, start, hidden), axis, start);
      }
      return result;
    };
  }

  /// Within the model, tokens may share an axis with the rows, or have been resampled.
  [[nodiscard]] Overlay within_model(std::int64_t first) const {
    return [this, outside = outside_of(first)](const Tensor& padded, const Tensor& other) {
      const auto has = [&](const auto& is) { return std::ranges::any_of(padded.shape(), is); };
      const bool is_merged = !has([&](std::int64_t size) { return size == length_; }) &&
                             has([&](std::int64_t size) { return size % length_ == 0; });
      return is_merged ? std::nullopt : outside(padded, other);
    };
  }

  [[nodiscard]] Value compared_outputs(const Value& outputs) const {
    std::vector<Entry> entries;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (!left_out_.contains(outputs.key(i).str())) entries.push_back({outputs.key(i), outputs.items()[i]});
    }
    return Value::dict(std::move(entries));
  }

  std::optional<AuditTest> with_other_tokens(const Value& feeds, std::int64_t first) {
    const Value other = with_tokens_replaced(feeds, first);
    const std::optional<Value> outputs = bench_.subject.attempt(feeds);
    const std::optional<Value> changed = bench_.subject.attempt(other);
    if (!outputs || !changed) return undecided("it does not run with padding");
    Invariance trial{.code = "padding-dependent",
                     .change = "hidden tokens change",
                     .remedy = remedy,
                     .feeds = feeds,
                     .outputs = *outputs,
                     .expected = *outputs,
                     .find_node =
                         [&](const std::string& output) {
                           return first_to_part(bench_.subject, feeds, other, within_model(first), output);
                         },
                     .keeps_sizes = true};
    overlay_outputs(outside_of(first), trial.expected, compared_outputs(*changed));
    return broken(bench_, trial);
  }

  std::optional<AuditTest> against_shorter(const Value& feeds, const Value& outputs, const Value& shorter,
                                           const Value& unpadded) {
    const Overlay at_start = overlay_at([](std::int64_t whole, std::int64_t part) {
      return whole == part + hidden ? std::optional<std::int64_t>(0) : std::nullopt;
    });
    Invariance trial{.code = "padding-dependent",
                     .change = "the padding is cut off",
                     .remedy = remedy,
                     .feeds = feeds,
                     .outputs = outputs,
                     .expected = outputs,
                     .find_node = [&](const std::string& output) {
                       return first_to_part(bench_.subject, feeds, shorter, at_start, output);
                     }};
    overlay_outputs(at_start, trial.expected, compared_outputs(unpadded));
    return broken(bench_, trial);
  }

  /// Whether the last tokens change nothing before them even when they are visible.
  bool is_causal(const Value& feeds) {
    const Value visible = hiding(feeds, 0, 0);
    const std::optional<Value> outputs = bench_.subject.attempt(visible);
    const std::optional<Value> changed = bench_.subject.attempt(with_tokens_replaced(visible, length_ - hidden));
    if (!outputs || !changed) return false;
    Value expected = *outputs;
    overlay_outputs(outside_of(length_ - hidden), expected, compared_outputs(*changed));
    return judge::is_same(expected, *outputs);
  }

  Bench& bench_;
  const inputs::Plan& plan_;
  const inputs::Input* hider_ = nullptr;
  const inputs::Input* tokens_ = nullptr;
  /// In the call that is used: the new tokens, and those of the cache that the mask covers too.
  std::int64_t length_ = 0;
  std::int64_t past_ = 0;
  std::set<std::string> left_out_;
};

}  // namespace onnxprobe::detail::probes
