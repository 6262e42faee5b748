#pragma once

// The values of each input, given the sizes.

#include <cmath>
#include <onnxprobe/core.hpp>
#include <onnxprobe/core/pasting.hpp>
#include <onnxprobe/inputs/choices.hpp>
#include <onnxprobe/inputs/plan.hpp>

namespace onnxprobe::detail::inputs {

/// What to fall back on where the graph did not tell what an input may hold.
enum class Caution : std::uint8_t { none, positive_floats, zero_integers, integers_of_one };

/// From 0 up to 1, by integer arithmetic alone: SplitMix64's mixing function.
inline double uniform(std::uint64_t stream, std::int64_t position) {
  std::uint64_t bits = stream + 0x9E3779B97F4A7C15U * static_cast<std::uint64_t>(position + 1);
  bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9U;
  bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBU;
  return static_cast<double>((bits ^ (bits >> 31U)) >> 40U) * 0x1p-24;
}

/// `value(position)` for each element, in row-major order.
template <class Function>
Tensor filled(DType dtype, const Shape& shape, const Function& value) {
  std::vector<double> elements(static_cast<std::size_t>(checked_count(shape)));
  for (std::size_t i = 0; i < elements.size(); ++i) elements[i] = value(static_cast<std::int64_t>(i));
  return cast(Tensor(std::move(elements), shape), dtype);
}

/// What a mask holds at a position that is hidden, or that is not.
inline double mask_value(const Input& mask, bool is_hidden) {
  constexpr double added_to_hide = -10000;
  if (mask.is_additive_mask()) return is_hidden ? added_to_hide : 0;
  // PyTorch's key_padding_mask is true where there is padding.
  const int keeps = mask.uses.keeps_with.value_or(has_word(mask.info.name, {"pad", "padding"}) ? 0 : 1);
  return is_hidden ? 1 - keeps : keeps;
}

class ValueMaker {
 public:
  /// With a `highest_code`, the integers that are only looked up or compared go up to it, and indices reach both ends
  /// of their tables.
  ValueMaker(const Plan& plan, const GenerateOptions& options, Caution caution, double highest_code = 0)
      : plan_(plan), options_(options), caution_(caution), highest_code_(highest_code) {}

  [[nodiscard]] bool is_open_code(const Input& input) const {
    return input.role == Role::data && is_integer(input.dtype()) && input.uses.is_code() &&
           !options_.ranges.contains(input.info.name) && !options_.values.contains(input.info.name);
  }

  [[nodiscard]] Value feeds(const Sizes& sizes, std::size_t call) const {
    std::vector<Entry> entries;
    for (const Input& input : plan_.inputs) {
      const std::string& name = input.info.name;
      const std::uint64_t stream =
          (options_.seed * 0x100000001B3U + call) * 0xD1342543DE82EF95U + (entries.size() << 48U);
      const auto make = [&](std::uint64_t item) {
        return at_place({}, name, [&] { return tensor(input, sizes, stream + item); });
      };
      entries.push_back({name, options_.values.contains(name)                 ? options_.values.at(name)
                               : input.info.kind == ValueInfo::Kind::sequence ? Value::list({make(0), make(1)})
                                                                              : Value(make(0))});
    }
    return Value::dict(std::move(entries));
  }

  [[nodiscard]] InputGuess guess(const Input& input) const {
    const std::string& name = input.info.name;
    if (options_.values.contains(name)) return {name, "as given"};
    const std::string by_value = "--value " + shell_word(name + "=FILE");
    if (const char* pattern = pattern_text(input)) return {name, pattern, by_value};
    const auto [low, high] = range(input);
    const std::string span = concat("from ", number_text(low, 16), " to ", number_text(high, 16));
    if (options_.ranges.contains(name)) return {name, span + ", as given"};
    const std::string choice = input.role == Role::index ? concat("indices ", span, ", for ", input.uses.table)
                               : input.role == Role::cache || input.role == Role::cross_cache ? "a cache, " + span
                               : !input.uses.positive_for.empty() ? concat(span, ", for ", input.uses.positive_for)
                               : is_cautious_of(input)            ? span + ", since other values did not do"
                                                                  : span;
    return {name, choice, "--range " + shell_word(name + "=LOW:HIGH")};
  }

 private:
  /// Null for an input that is drawn from a range.
  [[nodiscard]] const char* pattern_text(const Input& input) const {
    if (options_.ranges.contains(input.info.name)) return nullptr;
    if (input.dtype() == DType::string) return "short words";
    switch (input.role) {
      case Role::mask:
        if (plan_.takes_lengths) return "a mask of ones over the cache and the tokens";
        return input.covers_past ? "a mask over the cache and the tokens, with padding"
                                 : "a mask with padding on the right";
      case Role::positions:
        return plan_.cache() != nullptr ? "positions that go on from the cache" : "positions from 0";
      case Role::lengths:
        return "the lengths of the rows, without their padding";
      case Role::shape:
        return "the shape that its result is declared with";
      case Role::past_length:
        return "the length of the cache";
      case Role::uses_cache:
        return "true unless the cache is empty";
      default:
        return nullptr;
    }
  }

  [[nodiscard]] bool is_cautious_of(const Input& input) const {
    if (is_floating(input.dtype())) return caution_ == Caution::positive_floats && input.role == Role::data;
    return caution_ > Caution::positive_floats;
  }

  [[nodiscard]] std::pair<double, double> range(const Input& input) const {
    constexpr double usual_sample_rate = 16000;
    if (options_.ranges.contains(input.info.name)) return options_.ranges.at(input.info.name);
    if (is_floating(input.dtype())) return {input.role == Role::positive || is_cautious_of(input) ? 0.5 : -1, 1};
    if (is_cautious_of(input)) return caution_ == Caution::zero_integers ? std::pair(0.0, 0.0) : std::pair(1.0, 1.0);
    const double largest =
        std::ldexp(1, facts(input.dtype()).bits - (family(input.dtype()) == Family::signed_integer ? 1 : 0)) - 1;
    if (highest_code_ > 0 && is_open_code(input)) return {0, std::min(highest_code_, largest)};
    if (input.role == Role::index) return {0, std::min(static_cast<double>(*input.uses.highest_index), largest)};
    if (input.role == Role::sample_rate) return {usual_sample_rate, usual_sample_rate};
    if (input.role == Role::positive) return {1, 2};
    return {0, input.dtype() == DType::uint8 ? 255 : 1};
  }

  [[nodiscard]] Tensor tensor(const Input& input, const Sizes& sizes, std::uint64_t stream) const {
    Shape shape;
    for (const Dim& dim : input.dims) shape.push_back(dim.size(sizes));
    if (input.dtype() == DType::string) {
      std::vector<std::string> words(static_cast<std::size_t>(checked_count(shape)));
      for (std::int64_t i = 0; std::string & word : words)
        word = concat("word", static_cast<int>(10 * uniform(stream, i++)));
      return {std::move(words), shape};
    }
    if (pattern_text(input) != nullptr) return patterned(input, shape, sizes);
    const std::pair<double, double> ends = range(input);
    const bool is_whole = !is_floating(input.dtype());
    const int magnitudes = highest_code_ > 0 && is_open_code(input) ? std::ilogb(ends.second) + 1 : 1;
    return filled(input.dtype(), shape, [&](std::int64_t position) {
      if (is_whole && highest_code_ > 0 && position < 2) return position == 0 ? ends.second : ends.first;
      // One draw has 24 bits.
      const double share =
          uniform(stream, position) + (is_whole && highest_code_ > 0 ? 0x1p-24 * uniform(~stream, position) : 0);
      // Fused by hand, since compilers do so on some processors only.
      const double value = std::fma(share, ends.second - ends.first + (is_whole ? 1 : 0), ends.first);
      // Codes are of every magnitude, since nearly all of a wide range may lie outside a table.
      const auto shift = static_cast<int>(position % magnitudes);
      return is_whole ? std::floor(std::ldexp(value, -shift)) : value;
    });
  }

  [[nodiscard]] Tensor patterned(const Input& input, const Shape& shape, const Sizes& sizes) const {
    const Input* cache = plan_.cache();
    const Input* described = input.tokens ? &plan_.inputs[*input.tokens] : nullptr;
    const std::int64_t past = cache == nullptr ? 0 : cache->dims[cache->token_axis].size(sizes);
    const std::int64_t last = shape.empty() ? 1 : std::max<std::int64_t>(shape[shape.size() - 1], 1);
    const std::int64_t tokens = described != nullptr ? described->dims[described->token_axis].size(sizes) : last;
    const std::int64_t rows = shape.size() > 1 || (input.role == Role::lengths && !shape.empty()) ? shape[0] : 1;
    const std::int64_t per_row = std::max<std::int64_t>(checked_count(shape) / std::max<std::int64_t>(rows, 1), 1);
    // The first row is full, since models take the longest row for the size of the batch. A row alone has padding.
    const auto padding = [&](std::int64_t position) -> std::int64_t {
      if (plan_.takes_lengths) return 0;
      const bool is_lone_mask = rows == 1 && input.role == Role::mask;
      return std::clamp<std::int64_t>(
          is_lone_mask ? 1 : position / per_row, 0,
          std::max<std::int64_t>(std::min(tokens, input.role == Role::mask ? last : tokens) - 1, 0));
    };
    return filled(input.dtype(), shape, [&](std::int64_t position) {
      if (input.role == Role::mask) return mask_value(input, position % last >= last - padding(position));
      if (input.role == Role::positions) return static_cast<double>(past + position % last);
      if (input.role == Role::shape) {
        const DeclaredDim& dim = input.uses.shape->at(static_cast<std::size_t>(position));
        return static_cast<double>(dim.size ? *dim.size : size_of_symbol(dim.symbol, sizes).value_or(1));
      }
      if (input.role == Role::lengths) return static_cast<double>(past + tokens - padding(position));
      return static_cast<double>(input.role == Role::uses_cache ? std::min<std::int64_t>(past, 1) : past);
    });
  }

  const Plan& plan_;
  const GenerateOptions& options_;
  Caution caution_;
  double highest_code_;
};

}  // namespace onnxprobe::detail::inputs
