#pragma once

// Fits a prompt to a decoder, and supplies what a runtime would: an empty cache, a mask and positions.

#include <map>
#include <onnxprobe/decode/decoder.hpp>
#include <set>
#include <string>
#include <vector>

namespace onnxprobe::detail::decode {

/// What an encoder has made of a prompt.
struct Encoding {
  /// None if there is no encoder.
  Value states = {};
  /// The items of the prompt that are the encoder's alone.
  std::vector<Path> taken = {};
};

/// The rules for the decoder's inputs. Beside `decoder_input_ids`, a prompt's `input_ids` are the encoder's.
inline MapOptions prompt_rules(const Decoder& decoder, const Value& given) {
  MapOptions map = judge::rules_for_inputs(decoder.map, decoder.subject.structure());
  for (const Leaf& leaf : leaves(given)) {
    const std::string path = leaf.path.dotted();
    if (leaf.value.is_tensor() && inputs::has_word(path, {"decoder"}) && inputs::has_word(path, {"ids"}))
      map.rules.insert(map.rules.begin(), {decoder.tokens().info.name, path});
    const auto leaves_out = [&](const MapRule& rule) {
      return rule.name.empty() && graph::is_spelled(leaf.path, rule.path);
    };
    if (std::ranges::any_of(decoder.map.rules, leaves_out)) map.rules.push_back({"", path});
  }
  return map;
}

inline Mapping prompt_mapping(const Decoder& decoder, const Value& given, const MapOptions& map) {
  return graph::map_declared(graph::feedable_inputs(decoder.subject.structure()), given, true, map);
}

class Prompt {
 public:
  /// @throws Error if the inputs do not fit the decoder.
  Prompt(const Decoder& decoder, const Value& given, const Encoding& encoding) {
    MapOptions map = prompt_rules(decoder, given);
    for (const Path& path : encoding.taken) map.rules.push_back({"", path.dotted()});
    const Mapping first = prompt_mapping(decoder, given, map);
    if (std::ranges::count(first.links, decoder.tokens().info.name, &Link::name) == 0)
      fail("unmatched_input",
           concat("the prompt has no tokens for the input ", quoted_name(decoder.tokens().info.name)),
           decoder.encoded() != nullptr ? "add decoder_input_ids, with the tokens that start the text"
                                        : "add input_ids, or name their item with --map NAME=PATH");
    std::vector<const Input*> lacking;
    const Input* mask = nullptr;
    Value given_mask;
    for (const Input& input : decoder.plan.inputs) {
      const auto link = std::ranges::find(first.links, input.info.name, &Link::name);
      const Value item = link != first.links.end() ? given.at(link->path) : Value();
      const Part part = decoder.part_of(input);
      if (part == Part::mask && item.is_tensor()) std::tie(mask, given_mask) = std::pair(&input, item);
      const bool fits = item.is_tensor() && (!input.info.shape || item.tensor().rank() == input.dims.size());
      const bool is_replaced = part == Part::encoded && !encoding.states.is_none();
      if (!is_replaced && (fits || !can_supply(input, part))) continue;
      lacking.push_back(&input);
      map.rules.push_back({input.info.name, ""});
    }
    MappedInputs mapped = map_inputs(decoder.subject.structure(), given, map);
    for (std::size_t i = 0; i < mapped.feeds.size(); ++i) feeds[mapped.feeds.key(i).str()] = mapped.feeds.items()[i];
    mapping = std::move(mapped.mapping);
    read_tokens(decoder);
    if (mask != nullptr) read_mask(*mask, given_mask.tensor());
    if (!encoding.states.is_none())
      feeds[decoder.encoded()->info.name] = cast(encoding.states.tensor(), decoder.encoded()->dtype());
    for (const Input* input : lacking) supply(decoder, *input);
    std::erase_if(mapping.unused, [&](const Path& path) {
      const auto purpose = graph::matching::name_parts(path.dotted()).purpose;
      return !encoding.states.is_none() || purpose == graph::matching::Purpose::positions ||
             (purpose == graph::matching::Purpose::mask && mask != nullptr);
    });
  }

  [[nodiscard]] std::int64_t rows() const { return std::ssize(tokens); }
  [[nodiscard]] std::int64_t length() const { return std::ssize(tokens[0]); }

  /// `key` counts from the start of the prompt's cache.
  [[nodiscard]] bool is_padding(std::int64_t row, std::int64_t key) const { return padding_.contains({row, key}); }

  /// By the decoder's names. Masks and counts are absent unless they were given.
  std::map<std::string, Value> feeds;
  /// Its unused items are those that might matter.
  Mapping mapping;
  std::vector<Tokens> tokens;
  /// The tokens that came before, if the prompt has a cache.
  std::int64_t past = 0;
  /// The states that the prompt lacked.
  std::set<std::string> made_up;

 private:
  static bool can_supply(const Input& input, Part part) {
    if (part == Part::per_token) return input.role == Role::positions || inputs::has_word(input.info.name, {"type"});
    if (part == Part::constant) return inputs::has_word(input.info.name, {"logits"});
    return part != Part::tokens && part != Part::encoded;
  }

  void read_tokens(const Decoder& decoder) {
    const Value& ids = feeds.at(decoder.tokens().info.name);
    if (!ids.is_tensor() || ids.tensor().rank() != 2 || ids.tensor().count() == 0)
      fail("bad_argument", concat("the prompt's tokens are ", describe(ids)), "give one or more, as [rows, tokens]");
    for (std::size_t row = 0; std::cmp_less(row, ids.tensor().shape()[0]); ++row)
      tokens.push_back(row_of<std::int64_t>(ids.tensor(), row));
    for (const Input& input : decoder.plan.inputs) {
      const auto fed = feeds.find(input.info.name);
      if (fed == feeds.end() || !fed->second.is_tensor()) continue;
      const Tensor& tensor = fed->second.tensor();
      if (input.role == Role::cache && input.token_axis < tensor.rank())
        past = std::max(past, tensor.shape()[input.token_axis]);
      if (input.role == Role::past_length && tensor.count() > 0) past = element_as<std::int64_t>(tensor.view(), 0);
      if (decoder.part_of(input) == Part::per_token &&
          (tensor.rank() == 0 || tensor.shape()[tensor.rank() - 1] != length()))
        fail("bad_argument", concat("the prompt has ", counted(length(), "token"), ", but its ",
                                    quoted_name(input.info.name), " is ", describe(fed->second)));
    }
  }

  /// Of a mask with an axis of queries, the last query tells the padding.
  void read_mask(const Input& input, const Tensor& mask) {
    const std::int64_t width = mask.rank() < 2 ? 0 : mask.shape()[mask.rank() - 1];
    if (width < length() || mask.shape()[0] != rows() || mask.count() == 0)
      fail("bad_argument",
           concat("the prompt's mask is ", describe(mask.dtype(), mask.shape()), ", which does not cover ",
                  counted(rows(), "row"), " of ", counted(length(), "token")));
    if (!input.dims.back().is_fixed()) past = width - length();
    const bool is_as_declared = mask.rank() == input.dims.size();
    const double kept = is_as_declared ? inputs::mask_value(input, false) : 1;
    for (std::int64_t row = 0; row < rows(); ++row) {
      const std::int64_t first = (row + 1) * (mask.count() / rows()) - width;
      for (std::int64_t key = 0; key < std::min(width, past + length()); ++key) {
        if (element_as(mask.view(), first + key) != kept) padding_.insert({row, key});
      }
      if (is_padding(row, past + length() - 1))
        fail("bad_argument", concat("row ", row, " of the prompt ends with padding, from which nothing can be decoded"),
             "pad on the left");
    }
  }

  void supply(const Decoder& decoder, const Input& input) {
    const std::string& name = input.info.name;
    const auto full = [&](const Shape& shape, double value) {
      feeds[name] = inputs::filled(input.dtype(), shape, [=](std::int64_t) { return value; });
    };
    switch (decoder.part_of(input)) {
      case Part::state:
        made_up.insert(name);
        return full(empty_shape(decoder, input), 0);
      case Part::encoder_mask: {
        const auto states = decoder.encoded() != nullptr ? feeds.find(decoder.encoded()->info.name) : feeds.end();
        if (states == feeds.end() || !states->second.is_tensor() || states->second.tensor().rank() < 2)
          fail("unmatched_input", concat("nothing feeds the input ", quoted_name(name)), "add it to the prompt");
        return full({rows(), states->second.tensor().shape()[1]}, inputs::mask_value(input, false));
      }
      case Part::per_token:
        if (input.role != Role::positions) return full({rows(), length()}, 0);
        feeds[name] = positions(input);
        return;
      case Part::constant:
        return full(input.dims.empty() ? Shape{} : Shape{1}, 1);
      default:
        return;
    }
  }

  /// As in `generate()`, padding does not count. A vector holds places in the cache, where it does.
  [[nodiscard]] Tensor positions(const Input& input) const {
    Shape shape;
    for (const inputs::Dim& dim : input.dims) shape.push_back(dim.is_fixed() ? dim.constant : rows());
    shape[shape.size() - 1] = length();
    return inputs::filled(input.dtype(), shape, [&](std::int64_t position) {
      const std::int64_t row = position / length() % rows();
      const std::int64_t key = past + position % length();
      const auto hidden = std::distance(padding_.lower_bound({row, 0}), padding_.lower_bound({row, key}));
      return static_cast<double>(shape.size() == 1 ? key : key - hidden);
    });
  }

  [[nodiscard]] Shape empty_shape(const Decoder& decoder, const Input& input) const {
    const auto names_rows = [&](const inputs::Dim& dim) {
      return !dim.is_fixed() && (dim == decoder.tokens().dims[0] || dim == decoder.plan.batch);
    };
    bool lacks_rows = std::ranges::none_of(input.dims, names_rows);
    Shape shape;
    for (const inputs::Dim& dim : input.dims) {
      const bool grows = input.role == Role::cache
                             ? shape.size() == input.token_axis
                             : input.role == Role::cross_cache && shape.size() + 2 == input.dims.size();
      // Without a name to tell them, the rows come first, or after an axis of layers.
      const bool is_rows =
          names_rows(dim) || (!dim.is_fixed() && !grows && shape.size() < 2 && std::exchange(lacks_rows, false));
      if (!dim.is_fixed() && !grows && !is_rows)
        fail("unmatched_input",
             concat("the size of the axis ", quoted_name(dim.terms[0]), " of ", quoted_name(input.info.name),
                    " is not known"),
             "add that input to the prompt, with a length of 0 if it is a cache");
      shape.push_back(dim.is_fixed() ? dim.constant : grows ? 0 : rows());
    }
    return shape;
  }

  /// Pairs of a row and a key.
  std::set<std::pair<std::int64_t, std::int64_t>> padding_;
};

}  // namespace onnxprobe::detail::decode
