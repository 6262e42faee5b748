#pragma once

// What each input of a model is for, and how its sizes hang together.

#include <algorithm>
#include <functional>
#include <map>
#include <onnxprobe/inputs/choices.hpp>
#include <onnxprobe/inputs/formula.hpp>
#include <onnxprobe/inputs/graph_sizes.hpp>
#include <onnxprobe/inputs/uses.hpp>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace onnxprobe::detail::inputs {

enum class Role : std::uint8_t {
  data,
  index,
  mask,
  positions,
  lengths,
  past_length,
  positive,
  cache,
  /// That of cross-attention, which a decoder fills once and then only reads.
  cross_cache,
  uses_cache,
  sample_rate,
  shape
};

/// The size of each free axis, by its name.
using Sizes = std::map<std::string, std::int64_t>;

inline std::optional<std::int64_t> size_of_symbol(const std::string& symbol, const Sizes& sizes) {
  const SizeOf named = [&](const std::string& name) {
    return sizes.contains(name) ? std::optional(sizes.at(name)) : std::nullopt;
  };
  return sizes.contains(symbol) ? named(symbol) : Formula::value(symbol, named);
}

/// A constant, plus symbols or formulas.
struct Dim {
  std::int64_t constant = 0;
  std::vector<std::string> terms = {};

  [[nodiscard]] bool is_fixed() const { return terms.empty(); }

  [[nodiscard]] std::int64_t size(const Sizes& sizes) const {
    std::int64_t sum = constant;
    for (const std::string& term : terms) sum += size_of_symbol(term, sizes).value_or(0);
    return sum;
  }

  friend bool operator==(const Dim&, const Dim&) = default;
};

struct Input {
  ValueInfo info;
  Uses uses = {};
  Role role = Role::data;
  std::vector<Dim> dims = {};
  /// For a mask, positions or lengths: the input whose tokens they describe.
  std::optional<std::size_t> tokens = {};
  /// The axis along which tokens follow one another, or along which a cache grows.
  std::size_t token_axis = 0;
  /// A mask whose last axis spans the cache too.
  bool covers_past = false;
  /// The output that feeds a cache in the next step.
  std::string present = {};

  [[nodiscard]] DType dtype() const { return info.dtype.value_or(DType::float32); }
  [[nodiscard]] bool is_additive_mask() const { return is_floating(dtype()) && uses.is_added && !uses.keeps_with; }
};

struct Axis {
  enum class Kind : std::uint8_t { batch, past, other };

  std::string name;
  Kind kind = Kind::other;
  /// Where it first appears in its input.
  std::size_t position = 0;
  /// No dynamic axis comes before it there.
  bool is_first = false;
};

inline bool has_word(const std::string& name, std::initializer_list<std::string_view> words) {
  std::string spaced = " ";
  for (std::size_t i = 0; i < name.size(); ++i) {
    const auto is = [&](int (*kind)(int), std::size_t at) { return kind(static_cast<unsigned char>(name[at])) != 0; };
    if (i > 0 && is(std::isupper, i) && is(std::islower, i - 1)) spaced += ' ';
    spaced += is(std::isalpha, i) ? name[i] : ' ';
  }
  spaced = ascii_lowercase(spaced + ' ');
  return std::ranges::any_of(
      words, [&](std::string_view word) { return spaced.find(concat(' ', word, ' ')) != std::string::npos; });
}

inline bool names_steps(const std::string& symbol) {
  return has_word(symbol, {"atoms", "edges", "frames", "len", "length", "nodes", "points", "seq", "sequence", "steps",
                           "t", "time", "tokens"});
}

/// An axis without a symbol is called INPUT.POSITION.
inline std::string axis_name(const std::string& input, std::size_t position, const std::string& symbol) {
  return graph::is_symbol(symbol) ? symbol : concat(input, '.', position);
}

inline onnx::ModelProto with_every_axis_named(onnx::ModelProto model) {
  for (onnx::ValueInfoProto& input : *model.mutable_graph()->mutable_input()) {
    for (int axis = 0; axis < input.type().tensor_type().shape().dim_size(); ++axis) {
      auto& dim = *input.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim(axis);
      if (!dim.has_dim_value() || dim.dim_value() < 0)
        dim.set_dim_param(axis_name(input.name(), static_cast<std::size_t>(axis), dim.dim_param()));
    }
  }
  return model;
}

class Plan {
 public:
  /// The sizes of the axes that the options name are not inferred.
  explicit Plan(const onnx::ModelProto& model, const GenerateOptions& options = {})
      : outline(with_every_axis_named(model)), fixed_sizes(sizes_fixed_by_weights(outline)) {
    std::erase_if(fixed_sizes, [&](const auto& fixed) {
      return options.dims.contains(fixed.first) || names_steps(fixed.first) || has_word(fixed.first, {"batch"});
    });
    for (ValueInfo& info : graph::declared_inputs(model.graph())) {
      if (!info.is_initializer) inputs.push_back({.info = info, .uses = UseReader(outline).of(info.name)});
    }
    for (Input& input : inputs) declare_dims(input);
    std::erase_if(fixed_sizes, [&](const auto& fixed) { return !inferred_.contains(fixed.first); });
    for (Input& input : inputs) input.role = role_of(input);
    find_batch();
    for (Input& input : inputs) link_cache(input, model);
    for (Input& input : inputs) link_cross_cache(input, model);
    for (Input& input : inputs) link_tokens(input);
    for (const Input& input : inputs) {
      for (std::size_t position = 0; position < input.dims.size(); ++position) list_axes(input, position);
    }
  }

  /// The first cache that grows; null if there is none.
  [[nodiscard]] const Input* cache() const {
    const auto found = std::ranges::find(inputs, Role::cache, &Input::role);
    return found == inputs.end() ? nullptr : &*found;
  }

  /// The input that holds the new tokens, or else the main data.
  [[nodiscard]] std::optional<std::size_t> main_input() const {
    return tokens_for(cache() != nullptr ? "decoder_input" : "input");
  }

  [[nodiscard]] std::optional<std::size_t> batch_axis(const Input& input) const {
    const auto found = batch ? std::ranges::find(input.dims, *batch) : input.dims.end();
    return found == input.dims.end() ? std::nullopt
                                     : std::optional(static_cast<std::size_t>(found - input.dims.begin()));
  }

  /// The axis of the main input along which its tokens follow one another; null if it is fixed.
  [[nodiscard]] const Dim* token_dim() const {
    if (!main_input()) return nullptr;
    const std::vector<Dim>& dims = inputs[*main_input()].dims;
    const auto found = std::ranges::find_if(dims, [&](const Dim& dim) { return !dim.is_fixed() && dim != batch; });
    return found == dims.end() ? nullptr : &*found;
  }

  /// A merged decoder has a branch for the prompt, and one for a single token with a cache.
  [[nodiscard]] bool is_merged() const { return std::ranges::count(inputs, Role::uses_cache, &Input::role) > 0; }

  Outline outline;
  std::map<std::string, FixedSize> fixed_sizes;
  /// Its attention takes several tokens with a cache in one row only, and leaves padding undefined.
  bool takes_lengths = graph::has_trait(outline.graph.model.proto, graph::trait::leaves_padding);
  std::vector<Input> inputs;
  std::vector<Axis> axes;
  /// Absent if no dynamic axis is one of independent rows.
  std::optional<Dim> batch;
  /// The batch is only the first axis, which has no name, and may as well be time.
  bool is_batch_guessed = false;

 private:
  std::set<std::string> inferred_;

  void declare_dims(Input& input) {
    // An input without a declared rank is most often a matrix.
    for (const DeclaredDim& dim : input.info.shape.value_or(std::vector<DeclaredDim>(2))) {
      const std::string name = axis_name(input.info.name, input.dims.size(), dim.symbol);
      if (!dim.size && fixed_sizes.contains(name)) inferred_.insert(name);
      input.dims.push_back(dim.size                     ? Dim{*dim.size}
                           : fixed_sizes.contains(name) ? Dim{fixed_sizes.at(name).size}
                                                        : Dim{0, {name}});
    }
  }

  static Role role_of(const Input& input) {
    const std::string& name = input.info.name;
    const std::size_t rank = input.dims.size();
    const bool is_past = has_word(name, {"past", "cache", "kv"});
    if (input.dtype() == DType::string) return Role::data;
    if (input.dtype() == DType::boolean && rank <= 1 && is_past) return Role::uses_cache;
    if (rank > 0 && (has_word(name, {"mask", "masks"}) || (input.uses.keeps_with && !input.uses.highest_index &&
                                                           rank > 1 && input.dtype() == DType::boolean)))
      return Role::mask;
    if (is_integer(input.dtype())) {
      if (input.uses.shape && input.dims == std::vector{Dim{std::ssize(*input.uses.shape)}}) return Role::shape;
      if (has_word(name, {"position", "positions", "pos"})) return rank == 0 ? Role::past_length : Role::positions;
      if (rank <= 1 && (input.uses.is_length || has_word(name, {"length", "lengths", "len", "lens", "seqlen"})))
        return is_past ? Role::past_length : Role::lengths;
      if (input.uses.highest_index) return Role::index;
      if (rank <= 1 && has_word(name, {"sr", "rate"})) return Role::sample_rate;
    }
    if (rank > 1 && input.uses.keeps_with && !input.uses.highest_index) return Role::mask;
    if (rank >= 3 && (!input.uses.grown_output.empty() || (is_past && !has_word(name, {"encoder", "cross"}))))
      return Role::cache;
    if (rank >= 3 && is_past) return Role::cross_cache;
    const bool is_rate = rank <= 2 && has_word(name, {"alpha", "rate", "ratio", "scale", "scales", "sigma", "speed",
                                                      "std", "temperature", "variance"});
    return is_rate || !input.uses.positive_for.empty() ? Role::positive : Role::data;
  }

  void find_batch() {
    for (const Input& input : inputs) {
      for (const Dim& dim : input.dims) {
        if (!batch && !dim.is_fixed() && ascii_lowercase(dim.terms[0]).find("batch") != std::string::npos) batch = dim;
      }
    }
    const auto first = std::ranges::find_if(inputs, [](const Input& input) {
      return input.dims.size() > 1 && input.role != Role::cache && input.role != Role::cross_cache;
    });
    if (batch || first == inputs.end() || first->dims[0].is_fixed()) return;
    const std::string& symbol = first->dims[0].terms[0];
    is_batch_guessed = symbol == first->info.name + ".0" || symbol.starts_with("unk__");
    if (is_batch_guessed || !names_steps(symbol)) batch = first->dims[0];
  }

  /// It has a key for each step of the encoder's result.
  void link_cross_cache(Input& input, const onnx::ModelProto& model) {
    if (input.role != Role::cross_cache) return;
    input.present = present_by_name(input.info.name, model);
    const auto encoded = std::ranges::find_if(inputs, [](const Input& other) {
      return other.role == Role::data && other.dims.size() == 3 && has_word(other.info.name, {"encoder"});
    });
    Dim& steps = input.dims[input.dims.size() - 2];
    if (encoded != inputs.end() && !steps.is_fixed()) steps = encoded->dims[1];
  }

  void link_cache(Input& input, const onnx::ModelProto& model) {
    if (input.role != Role::cache) return;
    const auto rank = std::ssize(input.dims);
    std::int64_t axis = ((input.uses.grown_axis % rank) + rank) % rank;
    input.present = input.uses.grown_output;
    if (input.present.empty()) {
      const auto grows = [&](const Dim& dim) { return !dim.is_fixed() && dim != batch; };
      axis = std::find_if(input.dims.begin() + 1, input.dims.end(), grows) - input.dims.begin();
      input.present = present_by_name(input.info.name, model);
    }
    if (axis == rank || input.dims[static_cast<std::size_t>(axis)].is_fixed() ||
        input.dims[static_cast<std::size_t>(axis)] == batch) {
      input.role = Role::data;
      return;
    }
    input.token_axis = static_cast<std::size_t>(axis);
    // Exporters may give each layer symbols of its own.
    input.dims[input.token_axis] = cache()->dims[cache()->token_axis];
    if (batch && !batch_axis(input) && !input.dims[0].is_fixed() && axis != 0) input.dims[0] = *batch;
  }

  /// "present.0.key" for "past_key_values.0.key", or "present_0" for "past_0".
  static std::string present_by_name(const std::string& past, const onnx::ModelProto& model) {
    for (const std::string_view stem : {"past_key_values", "past"}) {
      const std::size_t at = past.find(stem);
      for (const onnx::ValueInfoProto& output : model.graph().output()) {
        for (const char* other : {"present", "present_key_values", "new"}) {
          if (at != std::string::npos && output.name() == std::string(past).replace(at, stem.size(), other))
            return output.name();
        }
      }
    }
    return {};
  }

  /// Among the inputs that hold tokens or frames, the one whose name starts most like `name`; the first of equals.
  [[nodiscard]] std::optional<std::size_t> tokens_for(const std::string& name, const Dim* along = nullptr) const {
    std::optional<std::size_t> best;
    std::tuple<bool, bool, bool, bool> best_score;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const Input& other = inputs[i];
      // Where there is no encoder's result, its cache stands for its tokens.
      const bool stands_in = other.role == Role::cross_cache && has_word(name, {"encoder"});
      if ((other.role != Role::data && other.role != Role::index && other.role != Role::positive && !stands_in) ||
          other.dims.empty())
        continue;
      const auto shares = [&](std::string_view word) {
        return has_word(name, {word}) == has_word(other.info.name, {word});
      };
      const std::tuple score(along != nullptr && std::ranges::count(other.dims, *along) > 0, other.dims.size() > 1,
                             shares("decoder") && shares("encoder"),
                             other.role == Role::index && !has_word(other.info.name, {"type", "segment"}));
      if (best && score <= best_score) continue;
      best = i;
      best_score = score;
    }
    return best;
  }

  void link_tokens(Input& input) {
    const bool is_vector = input.role == Role::lengths || input.role == Role::past_length;
    if (input.role != Role::mask && input.role != Role::positions && !is_vector) return;
    input.tokens = tokens_for(input.info.name, is_vector ? nullptr : &input.dims.back());
    if (!input.tokens) return;
    Input& tokens = inputs[*input.tokens];
    const auto shared =
        is_vector ? tokens.dims.rend() : std::find(tokens.dims.rbegin(), tokens.dims.rend(), input.dims.back());
    const auto dynamic =
        std::ranges::find_if(tokens.dims, [&](const Dim& dim) { return !dim.is_fixed() && dim != batch; });
    tokens.token_axis = static_cast<std::size_t>(shared != tokens.dims.rend() ? tokens.dims.rend() - shared - 1
                                                 : dynamic != tokens.dims.end()
                                                     ? dynamic - tokens.dims.begin()
                                                     : std::min<std::ptrdiff_t>(1, std::ssize(tokens.dims) - 1));
    if (!input.dims.empty() && (is_vector || input.dims.size() > 1) && !input.dims[0].is_fixed() &&
        !batch_axis(input) && !is_shared(input.dims[0]))
      input.dims[0] = tokens.dims[batch_axis(tokens).value_or(0)];
    if (is_vector) return;
    input.token_axis = input.dims.size() - 1;
    Dim& last = input.dims.back();
    if (last.is_fixed()) return;
    input.covers_past = input.role == Role::mask && cache() != nullptr && input.tokens == main_input();
    if (input.covers_past || !is_shared(last)) last = tokens.dims[tokens.token_axis];
    if (input.covers_past) last.terms.push_back(cache()->dims[cache()->token_axis].terms[0]);
  }

  /// Whether an input that holds data has this size too.
  [[nodiscard]] bool is_shared(const Dim& dim) const {
    return std::ranges::any_of(inputs, [&](const Input& other) {
      return (other.role == Role::data || other.role == Role::index || other.role == Role::positive ||
              other.role == Role::cross_cache) &&
             std::ranges::count(other.dims, dim) > 0;
    });
  }

  /// "batch-size" is a name, and "2*s0" and "past+seq" are formulas.
  [[nodiscard]] std::vector<std::string> names_in(const std::string& symbol) const {
    std::vector<std::string> names;
    const auto note = [&](const std::string& name) {
      names.push_back(name);
      return std::int64_t{1} << 10U;
    };
    const auto is_declared = [&](const std::string& name) {
      return std::ranges::any_of(
          inputs, [&](const Input& input) { return std::ranges::count(input.dims, Dim{0, {name}}) > 0; });
    };
    const bool is_formula = Formula::value(symbol, note) && (symbol.find_first_of("+*/") != std::string::npos ||
                                                             std::ranges::all_of(names, is_declared));
    return is_formula ? names : std::vector{symbol};
  }

  void list_axes(const Input& input, std::size_t position) {
    for (const std::string& term : input.dims[position].terms) {
      for (const std::string& name : names_in(term)) {
        if (std::ranges::count(axes, name, &Axis::name) > 0) continue;
        const Dim alone{0, {name}};
        const bool is_past = cache() != nullptr && cache()->dims[cache()->token_axis] == alone;
        axes.push_back({name,
                        alone == batch ? Axis::Kind::batch
                        : is_past      ? Axis::Kind::past
                                       : Axis::Kind::other,
                        position,
                        std::all_of(input.dims.begin(), input.dims.begin() + static_cast<std::ptrdiff_t>(position),
                                    std::mem_fn(&Dim::is_fixed))});
      }
    }
  }
};

}  // namespace onnxprobe::detail::inputs
