#pragma once

// One model on its way through a text. It holds the tokens and the latest cache, and nothing of earlier steps.

#include <map>
#include <memory>
#include <onnxprobe/decode/prompt.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::decode {

/// One call of a decoder.
struct Step {
  Value feeds = {};
  Value outputs = {};
  /// For the next token, as [rows, vocabulary]; None if it failed.
  Value logits = {};
  std::optional<ErrorInfo> failure = {};
};

/// A copy goes on by itself, and shares the cache so far.
class Run {
 public:
  /// The decoder must outlive it. @throws Error if the inputs do not fit.
  Run(Decoder& decoder, const Value& given, const Encoding& encoding)
      : decoder_(&decoder),
        prompt_(at_place(utf8_of(decoder.subject.file), {},
                         [&] { return std::make_shared<const Prompt>(decoder, given, encoding); })),
        tokens_(prompt_->tokens) {}

  [[nodiscard]] const Prompt& prompt() const { return *prompt_; }

  /// Adds a token to each row.
  void append(const Tokens& tokens) {
    for (std::size_t row = 0; row < tokens_.size(); ++row) tokens_[row].push_back(tokens.at(row));
  }

  /// Feeds the tokens that the cache lacks. A model without a cache is fed them all.
  Step step() {
    const std::int64_t total = std::ssize(tokens_[0]);
    const bool takes_one = decoder_->tokens().dims[1] == inputs::Dim{1};
    Step step;
    for (std::int64_t first = cached_; first < total && !step.failure;) {
      const std::int64_t count = takes_one ? 1 : total - first;
      step = call(first, count);
      first += count;
      cached_ = states_.empty() ? 0 : first;
    }
    return step;
  }

 private:
  Step call(std::int64_t first, std::int64_t count) {
    Step step{feeds(first, count)};
    judge::Result result = decoder_->subject.run(step.feeds);
    step.failure = std::move(result.failure);
    if (step.failure) return step;
    step.outputs = std::move(result.outputs);
    const Value& logits = step.outputs[decoder_->logits()];
    if (!may_be_logits(logits) || logits.tensor().shape()[0] != prompt_->rows()) {
      step.failure = {.code = "run_failed",
                      .file = utf8_of(decoder_->subject.file),
                      .cause = concat(quoted_name(decoder_->logits()), " is ", describe(logits), ", not the logits of ",
                                      counted(prompt_->rows(), "row"))};
      return step;
    }
    step.logits = last_position(logits);
    keep_states(step);
    return step;
  }

  void keep_states(const Step& step) {
    const auto& presents = decoder_->fed_back(step.feeds, step.outputs, prompt_->made_up);
    for (const Input& input : decoder_->plan.inputs) {
      const auto name = presents.find(input.info.name);
      if (name == presents.end()) continue;
      const Value& present = step.outputs[name->second];
      // A merged decoder gives a placeholder for the cache that it only reads.
      if (input.role == Role::cross_cache && present.is_tensor() && present.tensor().count() == 0) continue;
      const bool needs_cast = present.is_tensor() && present.tensor().dtype() != input.dtype();
      states_[input.info.name] = needs_cast ? Value(cast(present.tensor(), input.dtype())) : present;
    }
  }

  [[nodiscard]] Value feeds(std::int64_t first, std::int64_t count) const {
    std::map<std::string, Value> fed = prompt_->feeds;
    for (const auto& [name, state] : states_) fed[name] = state;
    const bool is_prompt = first == 0 && count == prompt_->length();
    for (const Input& input : decoder_->plan.inputs) {
      const std::string& name = input.info.name;
      if (is_prompt && fed.contains(name)) continue;
      const Part part = decoder_->part_of(input);
      if (part == Part::tokens) fed[name] = token_ids(input, first, count);
      if (part == Part::mask) fed[name] = mask(input, first, count);
      if (part == Part::count) fed[name] = counter(input, first, count);
      if (part == Part::per_token && fed.contains(name) && fed[name].is_tensor())
        fed[name] = continued(input, fed[name].tensor(), first, count);
    }
    std::vector<Entry> entries;
    entries.reserve(fed.size());
    for (auto& [name, value] : fed) entries.push_back({name, std::move(value)});
    return Value::dict(std::move(entries));
  }

  [[nodiscard]] Tensor token_ids(const Input& input, std::int64_t first, std::int64_t count) const {
    Tokens ids;
    for (const Tokens& row : tokens_) ids.insert(ids.end(), row.begin() + first, row.begin() + first + count);
    return cast(Tensor(std::move(ids), {prompt_->rows(), count}), input.dtype());
  }

  /// Beyond the prompt, positions count on, and anything else stays as it was for its last token.
  [[nodiscard]] Tensor continued(const Input& input, const Tensor& given, std::int64_t first,
                                 std::int64_t count) const {
    const std::int64_t length = prompt_->length();
    Shape shape = given.shape();
    shape[shape.size() - 1] = count;
    return inputs::filled(input.dtype(), shape, [&](std::int64_t position) {
      const std::int64_t token = first + position % count;
      const std::int64_t known = std::min(token, length - 1);
      return element_as(given.view(), position / count * length + known) +
             static_cast<double>(input.role == Role::positions ? token - known : 0);
    });
  }

  /// With an axis of queries it is causal. With a fixed width it hides the places that the cache has not filled.
  [[nodiscard]] Tensor mask(const Input& input, std::int64_t first, std::int64_t count) const {
    const std::int64_t before = prompt_->past + first;
    const std::int64_t dropped = keys_dropped(input, before);
    const std::size_t rank = input.dims.size();
    Shape shape;
    for (const inputs::Dim& dim : input.dims) {
      const std::size_t axis = shape.size();
      shape.push_back(dim.is_fixed()     ? dim.constant
                      : axis + 1 == rank ? before + count - dropped
                      : axis == 0        ? prompt_->rows()
                      : axis + 2 == rank ? count
                                         : 1);
    }
    const std::int64_t width = shape[rank - 1];
    const std::int64_t queries = rank > 2 ? shape[rank - 2] : 1;
    const std::int64_t per_row = checked_count(shape) / (rank > 1 ? std::max<std::int64_t>(shape[0], 1) : 1);
    const double kept = inputs::mask_value(input, false);
    const double hidden = inputs::mask_value(input, true);
    return inputs::filled(input.dtype(), shape, [&](std::int64_t position) {
      const std::int64_t key = dropped + position % width;
      const std::int64_t query = before + (queries == count ? position / width % queries : count - 1);
      return key > query || prompt_->is_padding(position / per_row, key) ? hidden : kept;
    });
  }

  /// A sliding window may drop keys from the cache. A mask that is declared by the cache's length drops them too.
  [[nodiscard]] std::int64_t keys_dropped(const Input& mask, std::int64_t before) const {
    const Input* cache = decoder_->plan.cache();
    if (cache == nullptr || !mask.info.shape || !cache->info.shape || !states_.contains(cache->info.name)) return 0;
    const std::string& symbol = cache->info.shape->at(cache->token_axis).symbol;
    const Value& state = states_.at(cache->info.name);
    if (symbol.empty() || mask.info.shape->back().symbol.find(symbol) == std::string::npos || !state.is_tensor() ||
        state.tensor().rank() <= cache->token_axis)
      return 0;
    return std::max<std::int64_t>(before - state.tensor().shape()[cache->token_axis], 0);
  }

  [[nodiscard]] Tensor counter(const Input& input, std::int64_t first, std::int64_t count) const {
    const std::int64_t before = prompt_->past + first;
    const bool is_flag = input.role == Role::uses_cache;
    const std::int64_t value = is_flag                       ? std::min<std::int64_t>(before, 1)
                               : input.role == Role::lengths ? before + count
                                                             : before;
    Shape shape;
    for (const inputs::Dim& dim : input.dims)
      shape.push_back(dim.is_fixed() ? dim.constant : is_flag ? 1 : prompt_->rows());
    return inputs::filled(input.dtype(), shape, [=](std::int64_t) { return static_cast<double>(value); });
  }

  Decoder* decoder_;
  std::shared_ptr<const Prompt> prompt_;
  /// Each row, from the start of the prompt.
  std::vector<Tokens> tokens_;
  /// How many of them the states hold.
  std::int64_t cached_ = 0;
  std::map<std::string, Value> states_;
};

}  // namespace onnxprobe::detail::decode
