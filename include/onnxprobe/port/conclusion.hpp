#pragma once

// Turns the taps' readings into the report of `locate`.

#include <algorithm>
#include <onnxprobe/judge/remarks.hpp>
#include <onnxprobe/port/first_wrong.hpp>
#include <onnxprobe/search/blame.hpp>
#include <onnxprobe/search/recorded.hpp>
#include <onnxprobe/search/suspects.hpp>
#include <string>

namespace onnxprobe::detail::port {

class Conclusion {
 public:
  /// `remarks` are what is known of the reference itself.
  Conclusion(Reference& reference, const Taps& taps, const judge::Limits& limits, judge::Remarks remarks)
      : reference_(reference),
        graph_(reference.graph),
        readings_(reference, taps, limits),
        remarks_(std::move(remarks)) {}

  /// `is_incomplete` says that a recording lacks some of its tensors.
  LocateReport reach(const std::string& call, bool is_incomplete) && {
    readings_.read_all();
    FirstWrong search(readings_);
    const std::optional<Suspect> suspect = search.find();
    list_taps(search, suspect);
    if (suspect && !is_undecided(*suspect, is_incomplete)) {
      blame(*suspect);
    } else if (!suspect) {
      weigh_evidence(search);
    }
    report_.findings = std::move(remarks_.findings);
    report_.warnings = std::move(remarks_.warnings);
    report_.calls = {{call, report_.fault == Fault::none}};
    return std::move(report_);
  }

 private:
  [[nodiscard]] std::string name_of(std::size_t position) const { return quoted_name(readings_.taps[position].name); }

  [[nodiscard]] std::string name_of(const Piece& piece) const {
    std::string name = graph_.values[piece.tensor].name;
    if (!piece.axis) return name;
    name += '[';
    for (std::size_t axis = 0; axis < *piece.axis; ++axis) name += ":,";
    return concat(name, piece.index, ']');
  }

  void list_taps(const FirstWrong& search, const std::optional<Suspect>& suspect) {
    for (std::size_t i = 0; i < readings_.all.size(); ++i) {
      const Reading& reading = readings_.all[i];
      LocatedTap& tap = report_.taps.emplace_back(LocatedTap{readings_.taps[i].name, readings_.taps[i].source});
      const bool is_suspect = suspect && suspect->position == i;
      if (search.unmatched.contains(i) || (!reading.counterpart.is_near() && !is_suspect)) continue;
      tap.status = reading.is_right ? TapStatus::right : TapStatus::wrong;
      tap.reference_name = name_of(reading.counterpart.piece);
      tap.error = reading.counterpart.distance;
      tap.multiple = reading.multiple;
      if (reading.is_right && reading.multiple > 0 && trace::is_coarse(reading.computed_in))
        tap.rounded_in = reading.computed_in;
    }
  }

  /// Whether something other than the port may explain the tap, which a warning then says.
  bool is_undecided(const Suspect& suspect, bool is_incomplete) {
    // On pretrained models, correct taps stay below the margin, but nothing bounds an estimate as an experiment does.
    constexpr double beyond_any_estimate = 2 * trace::floor_margin;
    const std::size_t position = suspect.position;
    const Reading& reading = readings_.all[position];
    const std::string& place = readings_.taps[position].name;
    if (is_incomplete && !suspect.reproduction && reading.counterpart.distance > trace::plainly_wrong(false)) {
      remarks_.add_undecided({"not-examined", place,
                              concat("the tap ", name_of(position), " fits no tensor, but the reference lacks some"),
                              "record PyTorch again with a larger `memory`, or use an ONNX model that runs whole"});
      return true;
    }
    const auto is_clearly_wrong = [&](const Reading& other) {
      return other.counterpart.is_near() && !other.is_right && other.multiple.value_or(infinity) > beyond_any_estimate;
    };
    if (readings_.floors.are_estimated() && reading.multiple && !is_clearly_wrong(reading) &&
        std::none_of(readings_.all.begin() + static_cast<std::ptrdiff_t>(position), readings_.all.end(),
                     is_clearly_wrong)) {
      remarks_.add_undecided(
          {"estimated-floor", place,
           concat("the tap ", name_of(position), " is off by ", compare::multiple_text(*reading.multiple),
                  " x a rounding floor that is only estimated, since a recording cannot be run again"),
           "export the model to ONNX, and use that as the reference"});
      return true;
    }
    const Id chooser =
        suspect.reproduction
            ? no_id
            : readings_.floors.tie_behind(reading.counterpart.piece, readings_.laid_out(position), reading.computed_in);
    if (chooser == no_id) return false;
    remarks_.add_undecided(
        {"tie", graph::place_of(graph_.nodes[chooser].site),
         concat(graph::describe_node(graph_.nodes[chooser].site),
                " chooses either way within rounding, which may explain the tap ", name_of(position)),
         "run the port on other inputs"});
    return true;
  }

  /// The culprits, and then the steps in order. If those are too many, the last ones that compute.
  [[nodiscard]] Ids region_of(const Suspect& suspect) const {
    Ids region = suspect.reproduction ? suspect.reproduction->nodes : Ids();
    region.resize(std::min(region.size(), search::largest_region));
    Ids others = suspect.steps;
    std::erase_if(others, [&](Id node) { return graph::has_id(region, node); });
    const std::size_t room = search::largest_region - region.size();
    if (others.size() > room) {
      std::erase_if(others, [&](Id node) {
        return only_moves(graph_.nodes[node]) || !reference_.value(graph_.nodes[node].outputs.at(0)).is_float();
      });
    }
    region.insert(region.end(), others.end() - static_cast<std::ptrdiff_t>(std::min(others.size(), room)),
                  others.end());
    return region;
  }

  void blame(const Suspect& suspect) {
    const Reading& reading = readings_.all[suspect.position];
    const Piece& piece = reading.counterpart.piece;
    const Tap& tap = readings_.taps[suspect.position];
    report_.fault = Fault::jump;
    report_.wrong_tap = suspect.position;
    report_.source = tap.source;
    const NodeSet before = nodes_before(graph_, {piece.tensor});
    for (std::size_t i = 0; i < suspect.position; ++i) {
      const Reading& earlier = readings_.all[i];
      const Id id = earlier.counterpart.piece.tensor;
      if (earlier.is_right && (graph_.values[id].maker == no_id || is_made_in(before, graph_, id)))
        report_.last_right_tap = i;
    }
    const auto listed = [&](Id node) {
      return search::located_node(graph_.nodes[node].site, graph_.nodes[node].depth);
    };
    for (const Id node : region_of(suspect)) report_.region.push_back(listed(node));
    for (const Id node : suspect.steps) report_.nodes.push_back(listed(node));
    const Tensor expected = readings_.counterparts.values_of(piece);
    const Tensor actual = readings_.laid_out(suspect.position);
    report_.first_wrong =
        search::first_wrong_tensor(tap.name, name_of(piece), expected, with_masks_of(expected, actual));
    if (const graph::Node* maker = reference_.maker(piece.tensor); maker != nullptr && !reference_.executor)
      report_.module = search::module_of_activation(maker->proto->name());
    if (suspect.reproduction) {
      report_.causes = {suspect.reproduction->text};
      report_.culprit = report_.region.at(0);
      report_.culprit->error_after = reading.counterpart.distance;
      report_.proven = true;
      report_.faults = {{*report_.culprit, report_.region, report_.causes, true, tap.source}};
      return;
    }
    if (!reading.counterpart.is_near())
      report_.notes.emplace_back("no tensor of the reference is near this tap, so its counterpart is a guess");
    if (suspect.were_slips_cut_short)
      report_.notes.emplace_back("the steps are too many to try every usual slip; add taps between the two");
    if (!reference_.executor)
      report_.notes.emplace_back("with an ONNX model as the reference, the usual slips are tried too");
    const bool is_fine = !trace::is_coarse(reading.computed_in) && reading.multiple && is_floating(actual.dtype());
    const double coarser_floor = trace::roundoff(DType::float16) / trace::roundoff(DType::float32);
    if (is_fine && *reading.multiple > coarser_floor / 16 && *reading.multiple < coarser_floor) {
      report_.notes.emplace_back(
          "the error is about the size of float16's rounding; if the port computes in 16 bits, tap such a tensor "
          "first, or give a tolerance");
    }
  }

  /// A recording does not say what the model returned, so its last tensor stands in.
  [[nodiscard]] Ids outputs() const {
    if (reference_.executor) return graph_.outputs();
    const auto last = std::ranges::find_if(graph_.nodes.rbegin(), graph_.nodes.rend(), [&](const graph::Node& node) {
      return !node.is_constant && !node.outputs.empty() && reference_.value(node.outputs[0]).is_float();
    });
    return last == graph_.nodes.rend() ? Ids() : Ids{last->outputs[0]};
  }

  /// The computing nodes on the way to `wanted` that no right tap vouches for.
  [[nodiscard]] Ids untapped_before(const Ids& wanted, const NodeSet& vouched) const {
    Ids nodes = graph_.cut(wanted, [&](Id id) { return is_made_in(vouched, graph_, id); }).nodes;
    std::erase_if(nodes, [&](Id node) {
      const graph::Node& step = graph_.nodes[node];
      const auto is_float = [&](Id id) { return id != no_id && reference_.value(id).is_float(); };
      return vouched[node] || step.is_constant || only_moves(step) || std::ranges::none_of(step.inputs, is_float);
    });
    return nodes;
  }

  /// Whether the port may take the tap for that output, and lack the steps in between: it has the output's name, or its
  /// size with no product left.
  [[nodiscard]] bool resembles_output(std::size_t position, Id output, const Ids& missing) const {
    const std::string& name = readings_.taps[position].name;
    const auto is_product = [&](Id node) {
      return is_among(graph::job_of(graph_.nodes[node].op()), {"matmul", "conv"});
    };
    const Id id = readings_.all[position].counterpart.piece.tensor;
    return !missing.empty() && is_made_in(nodes_after(graph_, {id}), graph_, output) &&
           (name.substr(0, name.rfind('#')) == graph_.values[output].name ||
            (reference_.value(id).count() == reference_.value(output).count() &&
             std::ranges::none_of(missing, is_product)));
  }

  /// No tap is wrong. Says how much that shows.
  void weigh_evidence(const FirstWrong& search) {
    std::optional<std::size_t> last;
    Ids right;
    for (std::size_t i = 0; i < readings_.all.size(); ++i) {
      const Reading& reading = readings_.all[i];
      if (!reading.vouches) continue;
      last = i;
      right.push_back(reading.counterpart.piece.tensor);
      if (reading.multiple &&
          reading.counterpart.distance >= trace::plainly_wrong(trace::is_coarse(reading.computed_in))) {
        remarks_.add_undecided(
            {"ill-conditioned", readings_.taps[i].name,
             concat("the tap ", name_of(i), " is off by ", number_text(reading.counterpart.distance, 2),
                    " (relative), and passes only because rounding can move it as far"),
             "run the port in float32, or on other inputs"});
      }
    }
    if (!last) {
      return remarks_.add_undecided({"nothing-compared",
                                     {},
                                     "no tap is a tensor that the reference computes",
                                     "give the inputs that the port ran on, and tap the results of its steps"});
    }
    for (const Id id : std::set(right.begin(), right.end()))
      std::ranges::copy(reference_.equal_tensors(id), std::back_inserter(right));
    const NodeSet vouched = nodes_before(graph_, right);
    const Ids untapped = untapped_before(outputs(), vouched);
    const auto trailing = untapped.empty() ? search.unmatched.end() : search.unmatched.upper_bound(*last);
    if (!search.doubtful.empty() || trailing != search.unmatched.end()) {
      const std::size_t position = search.doubtful.empty() ? *trailing : *search.doubtful.begin();
      remarks_.add_undecided({"unmatched-tap", readings_.taps[position].name,
                              concat("the tap ", name_of(position),
                                     " fits no tensor of the reference, and no later tap shows that it is right"),
                              "tap a later tensor that depends on it, such as the output"});
    }
    if (untapped.empty()) return;
    report_.last_right_tap = last;
    const auto is_lost = [&](Id output) { return resembles_output(*last, output, untapped_before({output}, vouched)); };
    const bool may_have_lost_steps = std::ranges::any_of(outputs(), is_lost);
    remarks_.add_warning(
        {"untapped-steps", graph::place_of(graph_.nodes[untapped[0]].site),
         concat("no tap covers ", counted(untapped.size(), "step"), " of the reference, from ",
                search::describe_counterpart(reference_, untapped[0]), " on",
                may_have_lost_steps ? concat("; if ", name_of(*last), " is the port's output, the port lacks that much")
                                    : ""),
         "tap the port's outputs too", may_have_lost_steps});
  }

  Reference& reference_;
  const Graph& graph_;
  Readings readings_;
  judge::Remarks remarks_;
  LocateReport report_;
};

}  // namespace onnxprobe::detail::port
