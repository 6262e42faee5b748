#pragma once

// A decoder that is small enough to work out in plain C++. Its logits are 3 sin(s), where s adds up a row of a table
// for each token so far, and a tenth of each token's position.

#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <vector>

#include "support/running.hpp"

namespace test::toy {

using Tokens = std::vector<std::int64_t>;
inline constexpr std::size_t vocabulary = 8;
using Logits = std::array<double, vocabulary>;

/// Multiples of 1/1024, which print exactly.
inline double entry(std::size_t token, std::size_t column) {
  return static_cast<double>((token * 389 + column * 613 + token * column * 97) % 1021) / 1024;
}

struct Maths {
  double gain = 1;
  /// What an encoder adds to every sum.
  double offset = 0;

  [[nodiscard]] Logits logits(const Tokens& tokens) const {
    Logits sums{};
    for (std::size_t column = 0; column < vocabulary; ++column) {
      for (std::size_t i = 0; i < tokens.size(); ++i)
        sums[column] += entry(static_cast<std::size_t>(tokens[i]), column) + 0.1 * static_cast<double>(i);
      sums[column] = 3 * std::sin(gain * (sums[column] + offset));
    }
    return sums;
  }

  [[nodiscard]] Tokens greedy(Tokens tokens, std::ptrdiff_t steps) const {
    for (std::ptrdiff_t step = 0; step < steps; ++step) {
      const Logits next = logits(tokens);
      tokens.push_back(std::ranges::max_element(next) - next.begin());
    }
    return {tokens.end() - steps, tokens.end()};
  }
};

inline double kl(const Logits& expected, const Logits& actual) {
  double expected_total = 0;
  double actual_total = 0;
  for (std::size_t i = 0; i < vocabulary; ++i) {
    expected_total += std::exp(expected[i]);
    actual_total += std::exp(actual[i]);
  }
  double nats = 0;
  for (std::size_t i = 0; i < vocabulary; ++i)
    nats +=
        std::exp(expected[i]) / expected_total * (expected[i] - actual[i] + std::log(actual_total / expected_total));
  return nats;
}

/// The constants, and the nodes that make `rows` from `input_ids` and `position_ids`.
inline std::string embedding() {
  std::string table;
  for (std::size_t i = 0; i < vocabulary * vocabulary; ++i)
    table += (i == 0 ? "" : ", ") + op::detail::number_text(entry(i / vocabulary, i % vocabulary), 12);
  return "table = Constant<value = float[8, 8] {" + table + R"(}>()
      one = Constant<value = int64[1] {1}>()
      two = Constant<value = int64[1] {2}>()
      tenth = Constant<value = float {0.1}>()
      three = Constant<value = float {3.0}>()
      gain = Constant<value = float {1.0}>()
      looked_up = Gather(table, input_ids)
      places = Cast<to = 1>(position_ids)
      column = Unsqueeze(places, two)
      shifts = Mul(column, tenth)
      rows = Add(looked_up, shifts)
      )";
}

inline constexpr const char* head = R"(
      scaled = Mul(sum, gain)
      wave = Sin(scaled)
      logits = Mul(wave, three)
    })";

inline std::string with_cache() {
  return R"(toy (int64[batch, seq] input_ids, int64[batch, total] attention_mask, int64[batch, seq] position_ids,
      float[batch, past, 8] past_key) => (float[batch, 1, 8] logits, float[batch, total, 8] present_key) { )" +
         embedding() + R"(keys = Concat<axis = 1>(past_key, rows)
      present_key = Identity(keys)
      shown = Cast<to = 1>(attention_mask)
      weights = Unsqueeze(shown, two)
      seen = Mul(keys, weights)
      sum = ReduceSum(seen, one))" +
         head;
}

inline std::string without_cache() {
  return "toy (int64[batch, seq] input_ids, int64[batch, seq] position_ids) => (float[batch, 1, 8] logits) { " +
         embedding() + "sum = ReduceSum(rows, one)" + head;
}

/// It takes one token at a time, and a state of a fixed size.
inline std::string recurrent() {
  return R"(toy (int64[batch, 1] input_ids, int64[batch, 1] position_ids, float[batch, 1, 8] state) =>
      (float[batch, 1, 8] new_state, float[batch, 1, 8] logits) { )" +
         embedding() + "sum = Add(state, rows)\n new_state = Identity(sum)" + head;
}

/// As optimum writes it: the prompt's branch fills the cross-attention cache, and the other gives a placeholder.
inline std::string merged() {
  return R"(toy (int64[batch, seq] input_ids, int64[batch, seq] position_ids, float[batch, frames, 8] encoder_hidden_states,
      float[batch, past, 8] past_0_decoder_key, float[batch, frames, 8] past_0_encoder_key, bool[1] use_cache_branch) =>
      (float[batch, 1, 8] logits, float[batch, total, 8] present_0_decoder_key, float[batch, kept, 8] present_0_encoder_key) { )" +
         embedding() + R"(present_0_decoder_key = Concat<axis = 1>(past_0_decoder_key, rows)
      cross, present_0_encoder_key = If(use_cache_branch) <
        then_branch = later () => (float[batch, frames, 8] read, float[batch, 0, 8] placeholder) {
          read = Identity(past_0_encoder_key)
          placeholder = Slice(past_0_encoder_key, one, one, one)
        },
        else_branch = first () => (float[batch, frames, 8] made, float[batch, frames, 8] stored) {
          made = Identity(encoder_hidden_states)
          stored = Identity(encoder_hidden_states)
        }>
      own = ReduceSum(present_0_decoder_key, one)
      heard = ReduceSum(cross, one)
      sum = Add(own, heard))" +
         head;
}

inline constexpr const char* encoder = R"(encoder (float[batch, frames, 8] input_features) =>
    (float[batch, frames, 8] last_hidden_state) {
      squares = Mul(input_features, input_features)
      last_hidden_state = Relu(squares)
    })";

inline op::Tensor ids(const Tokens& tokens, std::int64_t rows = 1) {
  return {tokens, {rows, std::ssize(tokens) / rows}};
}

inline std::vector<op::Recording> prompt(const Tokens& tokens) {
  return {{"prompt", op::dict(op::kw("input_ids", ids(tokens)))}};
}

/// The calls of a `generate()` that starts with `start` tokens of the `text`, and goes on with the rest.
inline std::vector<op::Recording> recorded(const Tokens& text, std::ptrdiff_t start) {
  const auto cache = [&](std::ptrdiff_t length) {
    std::vector<float> rows;
    for (std::size_t i = 0; std::cmp_less(i, length); ++i) {
      for (std::size_t column = 0; column < vocabulary; ++column)
        rows.push_back(
            static_cast<float>(entry(static_cast<std::size_t>(text[i]), column) + 0.1 * static_cast<double>(i)));
    }
    return op::Value(op::Tensor(std::move(rows), {1, length, 8}));
  };
  std::vector<op::Recording> calls;
  for (std::ptrdiff_t first = 0, end = start; end <= std::ssize(text); first = end++) {
    const Logits logits = Maths().logits({text.begin(), text.begin() + end});
    calls.push_back(
        {"call" + std::to_string(calls.size()),
         op::dict(op::kw("input_ids", ids({text.begin() + first, text.begin() + end})),
                  op::kw("past_key", cache(first))),
         op::dict(op::kw("logits", op::cast(op::Tensor(std::vector(logits.begin(), logits.end()), {1, 1, 8}),
                                            op::DType::float32)),
                  op::kw("present_key", cache(end)))});
  }
  return calls;
}

/// Writes models into a folder of its own.
class Shelf {
 public:
  std::filesystem::path operator()(const std::string& text) {
    return written(folder / (std::to_string(count_++) + ".onnx"), model_of(text));
  }

  const TempFolder folder;

 private:
  int count_ = 0;
};

inline std::string with_gain(const std::string& model, const std::string& gain) {
  return replaced(model, "{1.0}", '{' + gain + '}');
}

inline Tokens joined(Tokens first, const Tokens& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace test::toy
