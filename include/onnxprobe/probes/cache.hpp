#pragma once

// The test `cache`: a sequence gives the same logits at once as token by token through the cache.

#include <onnxprobe/inputs/values.hpp>
#include <onnxprobe/probes/invariance.hpp>

namespace onnxprobe::detail::probes {

class CacheTest {
 public:
  explicit CacheTest(Bench& bench) : bench_(bench), plan_(bench.plan) {}

  AuditTest run() {
    if (plan_.cache() == nullptr || !plan_.main_input()) return skipped("it takes no cache that grows");
    const auto lacks_output = [](const inputs::Input& input) {
      return input.role == inputs::Role::cache && input.present.empty();
    };
    if (std::ranges::any_of(plan_.inputs, lacks_output))
      return undecided("it is not plain which output goes on from each input of the cache");
    tokens_ = &plan_.inputs[*plan_.main_input()];
    const inputs::Dim* along = plan_.token_dim();
    if (along == nullptr) return skipped("it takes a fixed number of tokens");
    along_ = *along;
    const auto call = std::ranges::find_if(bench_.calls, [&](const Call& one) {
      return measure(one.feeds.get(), static_cast<std::size_t>(along - tokens_->dims.data()));
    });
    if (call == bench_.calls.end()) return skipped("no call has more than one token");

    const Value feeds = unmasked(call->feeds.get());
    const std::optional<Value> outputs = bench_.subject.attempt(feeds);
    if (!outputs || !has_grown(*outputs, length_))
      return undecided("its cache does not grow by the tokens that it is given");
    whole_ = *outputs;
    Invariance trial{.code = "cache-dependent",
                     .change = "the tokens come one by one through the cache",
                     .remedy =
                         "see that positions and the causal mask start at the cache's length, and that the cache holds "
                         "what attention reads",
                     .feeds = feeds,
                     .outputs = *outputs,
                     .expected = *outputs,
                     .find_node = [&](const std::string& output) { return find_node(feeds, *outputs, output); }};
    std::optional<Value> latest;
    std::size_t compared = 0;
    for (std::int64_t token = 0; token < length_; ++token) {
      latest = bench_.subject.attempt(step(feeds, token, latest ? &*latest : nullptr));
      if (!latest || !has_grown(*latest, token + 1)) return undecided("it does not run token by token");
      compared += overlay_outputs(at_token(token), trial.expected, without_cache(*latest));
    }
    if (compared == 0) return skipped("no output has a part for each token");
    return broken(bench_, trial)
        .value_or(passed(concat(length_, " tokens give the same result at once and one by one")));
  }

 private:
  bool measure(const Value& feeds, std::size_t axis) {
    const Value* tokens = feeds.find(tokens_->info.name);
    const Value* cache = feeds.find(plan_.cache()->info.name);
    if (tokens == nullptr || cache == nullptr || !tokens->is_tensor() || !cache->is_tensor() ||
        tokens->tensor().rank() <= axis || cache->tensor().rank() <= plan_.cache()->token_axis)
      return false;
    length_ = tokens->tensor().shape()[axis];
    past_ = cache->tensor().shape()[plan_.cache()->token_axis];
    return length_ > 1;
  }

  [[nodiscard]] Value unmasked(const Value& feeds) const {
    return changed_feeds(plan_, feeds, [&](const inputs::Input& input, const Tensor& tensor) {
      if (!input.covers_past) return tensor;
      // A mask with an axis of queries is all the causality that the model has.
      const bool has_queries = tensor.rank() > 2 && tensor.shape()[tensor.rank() - 2] == length_;
      const std::int64_t keys = past_ + length_;
      return inputs::filled(tensor.dtype(), tensor.shape(), [&](std::int64_t position) {
        return inputs::mask_value(input, has_queries && position % keys > past_ + position / keys % length_);
      });
    });
  }

  [[nodiscard]] bool has_grown(const Value& outputs, std::int64_t tokens) const {
    return std::ranges::all_of(plan_.inputs, [&](const inputs::Input& input) {
      if (input.role != inputs::Role::cache) return true;
      const Value& present = outputs[input.present];
      return present.is_tensor() && present.tensor().rank() == input.dims.size() &&
             present.tensor().shape()[input.token_axis] == past_ + tokens;
    });
  }

  /// The feeds for one token. `earlier` holds a cache of all the tokens before it, or of more.
  [[nodiscard]] Value step(const Value& feeds, std::int64_t token, const Value* earlier) const {
    return changed_feeds(plan_, feeds, [&](const inputs::Input& input, Tensor tensor) {
      const auto constant = [&](std::int64_t value) {
        return inputs::filled(tensor.dtype(), tensor.shape(), [=](std::int64_t) { return static_cast<double>(value); });
      };
      if (input.role == inputs::Role::uses_cache) return constant(past_ + token > 0 ? 1 : 0);
      if (input.role == inputs::Role::past_length) return constant(past_ + token);
      if (input.role == inputs::Role::lengths && input.tokens == plan_.main_input()) return constant(past_ + token + 1);
      // The branch for the prompt fills it.
      const Value* filled = input.role == inputs::Role::cross_cache && past_ == 0 && token > 0 && !input.present.empty()
                                ? whole_.find(input.present)
                                : nullptr;
      if (filled != nullptr && filled->is_tensor() && filled->tensor().count() > 0)
        return cast(filled->tensor(), tensor.dtype());
      if (input.role == inputs::Role::cache)
        return earlier == nullptr
                   ? tensor
                   : cast(trace::slab((*earlier)[input.present].tensor(), input.token_axis, 0, past_ + token),
                          tensor.dtype());
      for (std::size_t axis = 0; axis < tensor.rank(); ++axis) {
        if (input.covers_past && axis == input.token_axis) tensor = trace::slab(tensor, axis, 0, past_ + token + 1);
        if (input.dims[axis] == along_) tensor = trace::slab(tensor, axis, token, 1);
      }
      return tensor;
    });
  }

  [[nodiscard]] Value without_cache(const Value& outputs) const {
    std::vector<Entry> entries;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      if (std::ranges::count(plan_.inputs, outputs.key(i).str(), &inputs::Input::present) == 0)
        entries.push_back({outputs.key(i), outputs.items()[i]});
    }
    return Value::dict(std::move(entries));
  }

  /// An output that is as large for one token as for all is that of the last token.
  [[nodiscard]] Overlay at_token(std::int64_t token) const {
    const Overlay one_token = overlay_at([this, token](std::int64_t whole, std::int64_t part) {
      return whole == length_ && part == 1 ? std::optional(token) : std::nullopt;
    });
    return [this, one_token, token](const Tensor& whole, const Tensor& part) {
      return whole.shape() != part.shape() || token == length_ - 1 ? one_token(whole, part) : std::nullopt;
    };
  }

  /// Runs the last token on the cache of the whole run. If that is right, earlier tokens saw later ones, or wrote
  /// another cache; the first token shows both.
  [[nodiscard]] trace::Found find_node(const Value& feeds, const Value& outputs, const std::string& output) const {
    trace::Found node =
        first_to_part(bench_.subject, feeds, step(feeds, length_ - 1, &outputs), at_token(length_ - 1), output);
    if (trace::Found writer = node ? node_that_changes_cache(feeds, *node) : node) return writer;
    if (node) return node;
    const Overlay at_first = overlay_at([this](std::int64_t whole, std::int64_t part) {
      return whole - part == length_ - 1 ? std::optional<std::int64_t>(0) : std::nullopt;
    });
    return first_to_part(bench_.subject, feeds, step(feeds, 0, nullptr), at_first, output);
  }

  /// A Concat that only appends to a wrong cache is not to blame: that is the node which changed the cache on its way
  /// from there to the output.
  [[nodiscard]] trace::Found node_that_changes_cache(const Value& feeds, const graph::Node& grower) const {
    const auto cache = std::ranges::find_if(plan_.inputs, [&](const inputs::Input& input) {
      return grower.op() == "Concat" && input.role == inputs::Role::cache && input.info.name == grower.proto->input(0);
    });
    if (cache == plan_.inputs.end()) return {};
    Value grown;
    return trace::first_break(bench_.subject.executor(), {feeds}, cache->present,
                              [&](const graph::Graph& graph, Id id, const std::vector<Value>& runs) {
                                if (graph.nodes[graph.values[id].maker].site.node == grower.site.node)
                                  grown = runs[0].clone();
                                if (!trace::is_plain(grown) || !trace::is_plain(runs[0]) ||
                                    grown.tensor().shape() != runs[0].tensor().shape())
                                  return trace::Health::unknown;
                                return judge::is_same(grown, runs[0]) ? trace::Health::sound : trace::Health::broken;
                              });
  }

  Bench& bench_;
  const inputs::Plan& plan_;
  const inputs::Input* tokens_ = nullptr;
  inputs::Dim along_;
  /// The outputs for all tokens at once.
  Value whole_;
  std::int64_t length_ = 0;
  std::int64_t past_ = 0;
};

}  // namespace onnxprobe::detail::probes
