#pragma once

// Runs the encoder that comes before a decoder.

#include <onnxprobe/decode/prompt.hpp>

namespace onnxprobe::detail::decode {

/// Whether it is [rows, steps, width].
inline bool may_be_encoded(const Value& value) {
  return trace::is_plain(value) && is_floating(value.tensor().dtype()) && value.tensor().rank() == 3;
}

struct Encoded {
  Encoding encoding = {};
  /// With the encoder's own names.
  Recording call = {};
  std::string output = {};
  std::optional<ErrorInfo> failure = {};
};

/// @throws Error if the inputs do not fit.
inline Encoded encode(judge::Subject& encoder, const Recording& call, const MapOptions& map) {
  const MappedInputs mapped = at_place(utf8_of(encoder.file), {}, [&] {
    return map_inputs(encoder.structure(), call.inputs, judge::rules_for_inputs(map, encoder.structure()));
  });
  judge::Result result = encoder.run(mapped.feeds);
  Encoded encoded{.call = {call.name, mapped.feeds, result.outputs}, .failure = std::move(result.failure)};
  if (encoded.failure) return encoded;
  const auto outputs = result.outputs.items();
  const auto states = std::ranges::find_if(outputs, may_be_encoded);
  if (states == outputs.end())
    throw Error({.code = "not_a_decoder",
                 .file = utf8_of(encoder.file),
                 .cause = "no output of this encoder is floats [rows, steps, width]",
                 .remedy = "name the encoder whose result the decoder takes"});
  encoded.encoding.states = *states;
  encoded.output = result.outputs.key(static_cast<std::size_t>(states - outputs.begin())).str();
  // The decoder needs the encoder's mask too.
  for (const Link& link : mapped.mapping.links) {
    if (!inputs::has_word(link.name, {"mask"})) encoded.encoding.taken.push_back(link.path);
  }
  return encoded;
}

}  // namespace onnxprobe::detail::decode
