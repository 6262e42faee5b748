#pragma once

// What the reference makes of one prompt, step by step, and how a model gives that.

#include <functional>
#include <onnxprobe/decode/encoder.hpp>
#include <onnxprobe/decode/run.hpp>
#include <optional>
#include <string>

namespace onnxprobe::detail::decode {

/// One step of the reference.
struct Turn {
  /// With the reference's own cache.
  Recording call;
  /// For the next token, as [rows, vocabulary].
  Tensor logits;
  /// What it goes on with, for each row.
  Tokens tokens;
};

struct Generation {
  /// Without outputs.
  Recording prompt;
  /// Gives the next step, or nothing after the last. A copy goes on by itself, so the steps can be had again.
  std::function<std::optional<Turn>()> next;
  /// The inputs of the encoder, if those are known, and as its outputs the reference's result, if there is one.
  Recording encoder_call = {};
  /// Whether the encoder's inputs are items of the prompt.
  bool prompt_feeds_encoder = false;
};

/// The decoder and the encoder, which may be null, must outlive the result.
inline Generation generation_of(Decoder& decoder, judge::Subject* encoder, const Recording& prompt) {
  Encoded encoded;
  if (encoder != nullptr) encoded = encode(*encoder, prompt, decoder.map);
  if (encoded.failure) throw Error(*encoded.failure);
  auto next = [run = Run(decoder, prompt.inputs, encoded.encoding), index = std::size_t{0}]() mutable {
    const Step step = run.step();
    if (step.failure) {
      ErrorInfo error = *step.failure;
      error.cause = concat("the reference fails at step ", index, ": ", error.cause);
      if (index > 0 && error.remedy.empty()) error.remedy = "if the text is longer than it takes, give fewer --steps";
      throw Error(std::move(error));
    }
    Turn turn{
        {concat("step ", index++), step.feeds, step.outputs}, step.logits.tensor(), best_tokens(step.logits.tensor())};
    run.append(turn.tokens);
    return std::optional(std::move(turn));
  };
  return {{prompt.name, prompt.inputs},
          std::move(next),
          {prompt.name, encoder != nullptr ? prompt.inputs : Value(), encoded.encoding.states},
          true};
}

}  // namespace onnxprobe::detail::decode
