#pragma once

// How a model decodes: which input takes the tokens, which output holds the logits, and which outputs are fed back.

#include <map>
#include <onnxprobe/decode/logits.hpp>
#include <onnxprobe/graph/mapping/name_parts.hpp>
#include <onnxprobe/inputs/values.hpp>
#include <onnxprobe/judge/feeder.hpp>
#include <set>
#include <string>
#include <vector>

namespace onnxprobe::detail::decode {

using inputs::Input;
using inputs::Role;

/// What an input is to the loop.
enum class Part : std::uint8_t {
  tokens,
  /// It has an element for each token, such as its position.
  per_token,
  /// It is a mask over the tokens so far.
  mask,
  /// It follows from the number of tokens.
  count,
  /// An output may take its place in the next step: a cache, or a recurrent state.
  state,
  encoded,
  encoder_mask,
  constant
};

class Decoder {
 public:
  /// The subject must outlive it. @throws Error if the model takes no tokens, or gives no logits.
  Decoder(judge::Subject& model, MapOptions rules, bool has_encoder)
      : subject(model), map(std::move(rules)), plan(model.structure()) {
    if (plan.main_input()) tokens_ = &plan.inputs[*plan.main_input()];
    if (tokens_ == nullptr || !is_integer(tokens_->dtype()) || tokens_->dims.size() != 2)
      refuse("no input takes tokens, as integers [rows, tokens]", "name a decoder; `locate` compares any two models");
    find_encoded(has_encoder);
    find_logits();
  }

  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder() = default;

  [[nodiscard]] const Input& tokens() const { return *tokens_; }
  /// The input that takes an encoder's result; null if there is none.
  [[nodiscard]] const Input* encoded() const { return encoded_; }
  [[nodiscard]] const std::string& logits() const { return logits_; }

  [[nodiscard]] Part part_of(const Input& input) const {
    if (&input == tokens_) return Part::tokens;
    if (&input == encoded_) return Part::encoded;
    const bool is_of_tokens = input.tokens == plan.main_input();
    if (input.role == Role::mask) return is_of_tokens ? Part::mask : Part::encoder_mask;
    if (input.role == Role::uses_cache || input.role == Role::past_length ||
        (input.role == Role::lengths && is_of_tokens))
      return Part::count;
    if (input.role == Role::cache || input.role == Role::cross_cache) return Part::state;
    if (is_floating(input.dtype())) return input.dims.size() > 1 ? Part::state : Part::constant;
    const bool follows_tokens = input.dims.size() == 2 && input.dims[1] == tokens_->dims[1];
    return input.role == Role::positions || follows_tokens ? Part::per_token : Part::constant;
  }

  /// By each input that is fed back, its output. The first outputs settle those that the graph leaves open.
  /// @throws Error if nothing is fed back to a cache, or to a state that the prompt lacks and that is `made_up`.
  const std::map<std::string, std::string>& fed_back(const Value& feeds, const Value& outputs,
                                                     const std::set<std::string>& made_up) {
    if (!std::exchange(has_paired_, true)) pair_states(feeds, outputs);
    for (const Input& input : plan.inputs) {
      const std::string& name = input.info.name;
      const Value* fed = feeds.find(name);
      if (part_of(input) != Part::state || fed == nullptr || presents_.contains(name)) continue;
      if (input.role == Role::cross_cache && (made_up.contains(name) || fed->tensor().count() == 0))
        refuse(concat("it only reads the cross-attention cache ", quoted_name(name), ", and cannot fill it"),
               "name the merged decoder, which has a branch for the prompt");
      if (input.role == Role::cache || made_up.contains(name))
        refuse(concat("no output goes on from the input ", quoted_name(name)),
               "name the two alike, as past.0.key and present.0.key; if it is no state, add it to the prompt");
    }
    return presents_;
  }

  /// The same, once the model has run.
  [[nodiscard]] const std::map<std::string, std::string>& presents() const { return presents_; }

  [[noreturn]] void refuse(std::string cause, std::string remedy) const {
    throw Error({.code = "not_a_decoder",
                 .file = utf8_of(subject.file),
                 .cause = std::move(cause),
                 .remedy = std::move(remedy)});
  }

  judge::Subject& subject;
  const MapOptions map;
  const inputs::Plan plan;

 private:
  void find_encoded(bool has_encoder) {
    for (const Input& input : plan.inputs) {
      if (input.role != Role::data || input.dims.size() != 3 || !is_floating(input.dtype())) continue;
      if (inputs::has_word(input.info.name, {"encoder"}) || (has_encoder && encoded_ == nullptr)) encoded_ = &input;
    }
    if (has_encoder && encoded_ == nullptr)
      refuse("no input takes the encoder's result", "name the merged decoder, or no encoder");
  }

  void find_logits() {
    std::vector<std::string> names;
    for (const ValueInfo& output : graph::declared_outputs(subject.structure().graph())) {
      const bool has_rank = !output.shape || output.shape->size() == 2 || output.shape->size() == 3;
      if (has_rank && is_floating(output.dtype.value_or(DType::float32)) &&
          std::ranges::count(plan.inputs, output.name, &Input::present) == 0)
        names.push_back(output.name);
    }
    if (names.empty())
      refuse("no output holds logits, as floats [rows, tokens, vocabulary]", "export the model with its head");
    logits_ = names[logits_among(names)];
  }

  void pair_states(const Value& feeds, const Value& outputs) {
    std::vector<ValueInfo> open;
    for (const Input& input : plan.inputs) {
      if (part_of(input) != Part::state || feeds.find(input.info.name) == nullptr) continue;
      if (input.present.empty()) {
        open.push_back(input.info);
      } else {
        presents_[input.info.name] = input.present;
      }
    }
    std::vector<Entry> spare;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const std::string name = outputs.key(i).str();
      if (name != logits_ && std::ranges::count(plan.inputs, name, &Input::present) == 0)
        spare.push_back({name, outputs.items()[i]});
    }
    for (const Link& link : graph::map_declared(open, Value::dict(std::move(spare)), false, {}).links) {
      const Value& past = feeds[link.name];
      const Value& present = outputs.at(link.path);
      if (!past.is_tensor() || !present.is_tensor() || past.tensor().rank() != present.tensor().rank()) continue;
      const bool may_grow = past.tensor().count() == 0 || link.by != MatchedBy::order;
      if (may_grow || past.tensor().shape() == present.tensor().shape()) presents_[link.name] = link.path.keys[0].str();
    }
  }

  const Input* tokens_ = nullptr;
  const Input* encoded_ = nullptr;
  std::string logits_;
  std::map<std::string, std::string> presents_;
  bool has_paired_ = false;
};

}  // namespace onnxprobe::detail::decode
