#pragma once

#include <array>
#include <onnxprobe/core/lists.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/inputs/overrides.hpp>
#include <onnxprobe/inputs/search.hpp>
#include <onnxprobe/inputs/values.hpp>
#include <onnxprobe/runtime/runtime.hpp>
#include <onnxprobe/runtime/time_limit.hpp>
#include <set>

namespace onnxprobe::detail::inputs {

/// Which axes get one size although their symbols differ. The search goes from the first to the last.
enum class Coupling : std::uint8_t { none, first_axes, same_position, all };

inline bool has_nan(const Value& outputs) {
  return std::ranges::any_of(leaves(outputs), [](const Leaf& leaf) {
    return leaf.value.is_tensor() && is_floating(leaf.value.tensor().dtype()) &&
           summarize(leaf.value.tensor().view()).nans > 0;
  });
}

class SizeSearch {
 public:
  SizeSearch(const Session& session, const Plan& plan, const GenerateOptions& options, runtime::Seconds load_time)
      : session_(session), plan_(plan), options_(checked_overrides(plan, options)), load_time_(load_time) {}

  Samples run() && {
    if (!find_first_call()) refuse();
    if (has_nan(samples_.calls[0].outputs)) try_positive_floats();
    add_given_sizes();
    for (AxisTrial& trial : samples_.axes) {
      if (!trial.is_given) vary(trial);
    }
    GeneratedInputs& generated = samples_.generated;
    generated.seed = options_.seed;
    for (const SampleCall& call : samples_.calls) generated.calls.push_back({call.name, call.feeds});
    for (const Input& input : plan_.inputs)
      generated.guesses.push_back(ValueMaker(plan_, options_, caution_).guess(input));
    for (const AxisTrial& trial : samples_.axes) generated.guesses.push_back(guess(trial));
    return std::move(samples_);
  }

 private:
  /// More elements than this in one input would make a trial slow. Sizes that the user gives are not held to it.
  static constexpr double most_elements = 0x1p23;
  static constexpr std::size_t most_trials = 300;

  [[nodiscard]] std::vector<AxisTrial> groups(Coupling coupling) const {
    std::vector<AxisTrial> found;
    for (const Axis& axis : plan_.axes) {
      const auto is_tied = [&](const AxisTrial& group) {
        const Axis& other = group.axes[0];
        if (axis.kind == Axis::Kind::past || other.kind == Axis::Kind::past) return false;
        if (axis.position == 0 || other.position == 0 || other.kind == Axis::Kind::batch ||
            axis.kind == Axis::Kind::batch)
          return coupling >= Coupling::first_axes && axis.position == other.position;
        return coupling == Coupling::all || (coupling == Coupling::same_position && axis.position == other.position);
      };
      const auto group = std::ranges::find_if(found, is_tied);
      AxisTrial& joined = group != found.end() ? *group : found.emplace_back();
      joined.axes.push_back(axis);
      joined.is_given |= options_.dims.contains(axis.name);
    }
    return found;
  }

  /// `choice` has a size for each group. A group with an axis that the user has given sizes takes those.
  [[nodiscard]] Sizes sizes_of(const std::vector<AxisTrial>& tied, const std::vector<std::int64_t>& choice,
                               std::size_t call = 0) const {
    Sizes sizes;
    for (std::size_t i = 0; i < tied.size(); ++i) {
      const auto given = [&](const Axis& axis, std::int64_t otherwise) {
        const auto found = options_.dims.find(axis.name);
        return found == options_.dims.end() ? otherwise : found->second[call % found->second.size()];
      };
      std::int64_t shared = choice[i];
      for (const Axis& axis : tied[i].axes) shared = given(axis, shared);
      for (const Axis& axis : tied[i].axes) sizes[axis.name] = given(axis, shared);
    }
    return sizes;
  }

  [[nodiscard]] bool is_too_large(const Sizes& sizes) const {
    return std::ranges::any_of(plan_.inputs, [&](const Input& input) {
      double free = 1;
      double all = 1;
      for (const Dim& dim : input.dims) {
        all *= static_cast<double>(dim.size(sizes));
        if (!dim.is_fixed() && !options_.dims.contains(dim.terms[0])) free *= static_cast<double>(dim.size(sizes));
      }
      // An input that is large by its fixed sizes still gets small free ones.
      return all > most_elements && free > 64;
    });
  }

  /// Adds the call if it runs. @return Why it does not.
  std::optional<AxisTrial::Refusal> attempt(const Sizes& sizes) {
    if (options_.on_progress)
      options_.on_progress("trying " +
                           join(sizes, ", ", [](const auto& size) { return concat(size.first, ' ', size.second); }));
    SampleCall call{concat("call", samples_.calls.size()),
                    ValueMaker(plan_, options_, caution_).feeds(sizes, samples_.calls.size()),
                    {}};
    // Until a call has run, only the time of loading tells how large the model is.
    constexpr runtime::Seconds unknown_run{0.5};
    const runtime::TimeLimit limit(runtime::TimeLimit::after(load_time_ + first_run_.value_or(unknown_run)));
    const runtime::Stopwatch watch;
    if (const auto failure = runtime::engine_failure([&] { call.outputs = session_.run(call.feeds).clone(); }))
      return AxisTrial::Refusal{0, *failure, call.feeds};
    if (!first_run_) first_run_ = watch.elapsed();
    samples_.calls.push_back(std::move(call));
    return std::nullopt;
  }

  bool try_first_call(Coupling coupling, const std::vector<std::int64_t>& choice) {
    const Sizes sizes = sizes_of(groups(coupling), choice);
    if (tried_.size() >= most_trials || is_too_large(sizes) || !tried_.emplace(caution_, sizes).second) return false;
    if (const auto refusal = attempt(sizes)) {
      if (!first_refusal_) first_refusal_ = refusal;
      // Each further trial would take as long.
      if (refusal->error.code == "timeout") throw Error(refusal->error);
      if (refusal->error.code == "trial_timeout") refuse();
      return false;
    }
    samples_.axes = groups(coupling);
    choice_ = choice;
    for (AxisTrial& trial : samples_.axes) trial.valid = {sizes.at(trial.axes[0].name)};
    return true;
  }

  /// Free axes get `least`, and then `step` more each, so that no two are equal.
  [[nodiscard]] std::vector<std::int64_t> spread(Coupling coupling, std::int64_t batch, std::int64_t least,
                                                 std::int64_t step) const {
    constexpr std::int64_t usual_past = 4;
    std::vector<std::int64_t> choice;
    for (const AxisTrial& group : groups(coupling)) {
      const Axis::Kind kind = group.axes[0].kind;
      choice.push_back(kind == Axis::Kind::batch  ? batch
                       : kind == Axis::Kind::past ? usual_past
                                                  : std::exchange(least, least + step));
    }
    return choice;
  }

  bool find_first_call() {
    // Small odd sizes show most and cost least. Then come those that survive pooling, and those that models are built
    // for.
    constexpr std::array<std::pair<std::int64_t, std::int64_t>, 14> ladder{{{7, 2},
                                                                            {32, 32},
                                                                            {2, 3},
                                                                            {64, 64},
                                                                            {128, 0},
                                                                            {224, 0},
                                                                            {256, 0},
                                                                            {384, 0},
                                                                            {512, 0},
                                                                            {640, 0},
                                                                            {1024, 0},
                                                                            {3000, 0},
                                                                            {16000, 0},
                                                                            {1, 0}}};
    constexpr std::array couplings{Coupling::none, Coupling::first_axes, Coupling::same_position, Coupling::all};
    for (const std::int64_t batch : {3, 1}) {
      for (const auto& [least, step] : ladder) {
        for (const Coupling coupling : couplings) {
          if (try_first_call(coupling, spread(coupling, batch, least, step))) return true;
        }
        if (least == ladder[0].first && (try_cautious_values(batch) || try_baked_sizes())) return true;
      }
    }
    return false;
  }

  bool try_cautious_values(std::int64_t batch) {
    if (std::ranges::none_of(plan_.inputs, [](const Input& input) { return is_integer(input.dtype()); })) return false;
    for (const Caution caution : {Caution::zero_integers, Caution::integers_of_one}) {
      caution_ = caution;
      if (try_first_call(Coupling::none, spread(Coupling::none, batch, 7, 2)) ||
          try_first_call(Coupling::same_position, spread(Coupling::same_position, batch, 7, 2)))
        return true;
    }
    caution_ = Caution::none;
    return false;
  }

  /// An export that has kept its example's sizes runs at those, and the constants near the failing node hold them.
  bool try_baked_sizes() {
    constexpr std::size_t most_sizes = 5;
    constexpr std::size_t most_combinations = 125;
    std::vector<std::int64_t> near_node =
        first_refusal_ ? plan_.reader.sizes_near(first_refusal_->error.place) : std::vector<std::int64_t>();
    near_node.resize(std::min(near_node.size(), most_sizes));
    const std::vector<std::int64_t> usual = spread(Coupling::first_axes, 3, 7, 2);
    // The digits of `number` choose for each group: 0 is its usual size. So few axes are changed before many are.
    for (std::size_t number = 1; !near_node.empty() && number < most_combinations; ++number) {
      std::vector<std::int64_t> choice = usual;
      std::size_t digits = number;
      for (std::int64_t& size : choice) {
        if (const std::size_t digit = digits % (near_node.size() + 1); digit > 0) size = near_node[digit - 1];
        digits /= near_node.size() + 1;
      }
      if (digits > 0) break;
      if (try_first_call(Coupling::first_axes, choice)) return true;
    }
    return false;
  }

  /// A NaN may only mean that an input, such as a spectrum, is never negative.
  void try_positive_floats() {
    if (caution_ != Caution::none) return;
    const std::vector<SampleCall> first = std::exchange(samples_.calls, {});
    caution_ = Caution::positive_floats;
    if (!attempt(sizes_of(samples_.axes, choice_)) && !has_nan(samples_.calls[0].outputs)) return;
    caution_ = Caution::none;
    samples_.calls = first;
  }

  void add_given_sizes() {
    std::size_t calls = 1;
    for (const auto& [name, sizes] : options_.dims) calls = std::max(calls, sizes.size());
    for (std::size_t call = 1; call < calls; ++call) {
      const Sizes sizes = sizes_of(samples_.axes, choice_, call);
      first_refusal_ = attempt(sizes);
      if (first_refusal_) refuse();
      for (AxisTrial& trial : samples_.axes) {
        if (std::ranges::count(trial.valid, sizes.at(trial.axes[0].name)) == 0)
          trial.valid.push_back(sizes.at(trial.axes[0].name));
      }
    }
  }

  void vary(AxisTrial& trial) {
    const auto runs_at = [&](std::int64_t size) {
      const auto is_refused = [&](const AxisTrial::Refusal& refusal) { return refusal.size == size; };
      Sizes sizes = sizes_of(samples_.axes, choice_);
      for (const Axis& axis : trial.axes) sizes[axis.name] = size;
      if (std::ranges::count(trial.valid, size) > 0 || std::ranges::count(trial.too_slow, size) > 0 ||
          std::ranges::any_of(trial.refused, is_refused) || is_too_large(sizes))
        return false;
      const std::optional<AxisTrial::Refusal> refusal = attempt(sizes);
      if (!refusal) {
        trial.valid.push_back(size);
      } else if (is_among(refusal->error.code, {"timeout", "trial_timeout"})) {
        trial.too_slow.push_back(size);
      } else {
        trial.refused.push_back({size, refusal->error, refusal->feeds});
      }
      return !refusal;
    };
    const std::int64_t first = trial.valid[0];
    const bool is_batch = trial.axes[0].kind == Axis::Kind::batch;
    if (trial.axes[0].kind == Axis::Kind::past) runs_at(0);
    runs_at(1);
    for (const std::int64_t size : {is_batch ? 2 : first + 3, 2 * first, first + 32, first / 2, first - 1, first + 1}) {
      if (size > 1 && runs_at(size)) break;
    }
  }

  static InputGuess guess(const AxisTrial& trial) {
    const std::string names = join(trial.axes, " = ", [](const Axis& axis) { return axis.name; });
    if (trial.is_given) return {names, concat("sizes ", join(trial.valid, ", "), ", as given")};
    const std::string refused =
        join(trial.refused, ", ", [](const AxisTrial::Refusal& refusal) { return concat(refusal.size); });
    return {names,
            concat("sizes ", join(trial.valid, ", "), refused.empty() ? "" : "; it does not run at " + refused,
                   trial.too_slow.empty() ? "" : "; it takes too long at " + join(trial.too_slow, ", ")),
            concat("--dim ", trial.axes[0].name, "=N,N")};
  }

  /// Those of the first call that failed on which a node depends, the nearest first; all if no node has the name.
  [[nodiscard]] std::vector<std::string> inputs_before(const std::string& node_name) const {
    std::vector<std::string> names = plan_.reader.inputs_before(node_name);
    if (names.empty()) {
      for (const Input& input : plan_.inputs) names.push_back(input.info.name);
    }
    for (std::string& name : names) name = concat(quoted_name(name), " as ", describe(first_refusal_->feeds[name]));
    return names;
  }

  [[noreturn]] void refuse() const {
    const char* remedy =
        "give the sizes with --dim NAME=SIZE, the values with --range NAME=LOW:HIGH or --value NAME=FILE, or real "
        "calls";
    if (!first_refusal_) fail("no_valid_input", "the inputs would be too large at any size", remedy);
    const ErrorInfo& error = first_refusal_->error;
    throw Error(
        {.code = "no_valid_input",
         .place = error.place,
         .cause = concat("no generated call runs. ",
                         error.place.empty() ? "The model" : "The node " + quoted_name(error.place), " fails on ",
                         first_few(inputs_before(error.place), ", "), ": ", printable(error.cause, 400)),
         .remedy = remedy});
  }

  const Session& session_;

  const Plan& plan_;
  GenerateOptions options_;
  runtime::Seconds load_time_;
  std::optional<runtime::Seconds> first_run_;
  Caution caution_ = Caution::none;
  std::set<std::pair<Caution, Sizes>> tried_;
  std::optional<AxisTrial::Refusal> first_refusal_;
  /// The size of each group of axes in the first call.
  std::vector<std::int64_t> choice_;
  Samples samples_;
};

ONNXPROBE_DETAIL_DEFINE Samples find_samples(const Session& session, const Plan& plan, const GenerateOptions& options,
                                             runtime::Seconds load_time) {
  return SizeSearch(session, plan, options, load_time).run();
}

}  // namespace onnxprobe::detail::inputs
