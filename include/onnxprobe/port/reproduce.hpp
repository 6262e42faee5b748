#pragma once

// Looks for a slip under which the reference computes what a wrong tap holds.

#include <algorithm>
#include <map>
#include <onnxprobe/core/sort.hpp>
#include <onnxprobe/port/floors.hpp>
#include <onnxprobe/port/rerun.hpp>
#include <onnxprobe/port/slips.hpp>
#include <onnxprobe/trace/fit.hpp>
#include <optional>
#include <string>
#include <vector>

namespace onnxprobe::detail::port {

/// A wrong tap, and where it may belong.
struct WrongTap {
  SampledTap& tap;
  DType computed_in;
  /// Its likeliest counterpart, and all that it may have.
  Counterpart likeliest;
  std::vector<Piece> ends;
};

struct Reproduction {
  std::string text;
  Ids nodes;
  /// The tensor that has become the tap.
  Counterpart counterpart;
  /// What is left of the error, as a multiple of the floor.
  double left = infinity;
};

class Reproducer {
 public:
  Reproducer(Reference& reference, Floors& floors, const WrongTap& wrong)
      : reference_(reference), floors_(floors), wrong_(wrong) {
    for (const Piece& end : wrong.ends) graph::add_id(wanted_, end.tensor);
  }

  /// Tries each slip at one of the nodes, and then at all that are alike, since a port has one function for those.
  std::optional<Reproduction> among(const Ids& nodes) {
    std::vector<Slip> slips;
    for (const Id node : nodes) std::ranges::move(Slips(reference_, node).all(), std::back_inserter(slips));
    std::map<std::tuple<std::string, std::string, std::string, std::optional<double>>, Together> alike;
    std::vector<Together> trials;
    for (const Slip& slip : slips) {
      trials.push_back({&slip});
      Together& group = alike[{reference_.graph.nodes[slip.node].op(), slip.before, slip.after, slip.number}];
      if (group.empty() || group.back()->node != slip.node) group.push_back(&slip);
    }
    for (const auto& [key, group] : alike) {
      if (group.size() > 1) trials.push_back(group);
    }
    sort_by(trials, [](const Together& trial) {
      return std::tuple(trial[0]->kind, trial.size() > 1, no_id - trial[0]->node, trial[0]);
    });
    // A correct port lies this near, so no other slip could fit better.
    constexpr double beyond_doubt = 2;
    std::optional<Reproduction> best;
    for (const Together& trial : trials) {
      if (is_cut_short() || (best && best->left <= beyond_doubt)) break;
      std::optional<Reproduction> found = trial[0]->number ? solve(trial) : reproduction(trial, 0, run(trial, 0));
      if (found && (!best || found->left < best->left)) best = std::move(found);
    }
    return best;
  }

  [[nodiscard]] bool is_cut_short() const {
    // Enough for every slip within two layers of a transformer.
    constexpr std::size_t most_nodes_run = 20000;
    return nodes_run_ > most_nodes_run;
  }

 private:
  using Together = std::vector<const Slip*>;

  graph::Values run(const Together& slips, double number) {
    Variation variation;
    for (const Slip* slip : slips) {
      variation.nodes.push_back(slip->node);
      slip->apply(variation.patch, number);
    }
    Rerun result = rerun(reference_, variation, wanted_);
    nodes_run_ += result.nodes_run;
    return std::move(result.values);
  }

  [[nodiscard]] std::string text_of(const Together& slips, double number) const {
    const Slip& first = *slips[0];
    const graph::Node& node = reference_.graph.nodes[first.node];
    const std::string subject = slips.size() == 1
                                    ? graph::describe_node(node.site)
                                    : concat("each of the ", slips.size(), ' ', printable(node.op()), " nodes");
    return concat("your port behaves as if ", first.before, subject,
                  first.number ? concat(" were ", number, ", not ", *first.number) : first.after);
  }

  std::optional<Reproduction> reproduction(const Together& slips, double number, const graph::Values& results) {
    // Under the wide floor of 16 bits, a slip that merely helps a little would pass too.
    constexpr double most_left = 0.25;
    for (const Piece& end : wrong_.ends) {
      if (!results.contains(end.tensor)) continue;
      const Tensor edited = end.of(results.at(end.tensor).tensor());
      const Counterpart found = wrong_.tap.measure(end, edited);
      if (found.distance > std::min(most_left * wrong_.likeliest.distance, trace::plainly_wrong(true))) continue;
      const Tensor actual = with_masks_of(edited, found.laid_out(wrong_.tap.values));
      // The noise is that of the tensor before the edit, so it tells little of single elements.
      const double left = trace::excess_over(floors_.noise(end, wrong_.computed_in), edited, actual).overall;
      if (!is_at_most(left, trace::floor_margin)) continue;
      // Of the slips that were tried together, those after this end have no part in it.
      const NodeSet before = nodes_before(reference_.graph, {end.tensor});
      Together needed = slips;
      std::erase_if(needed, [&](const Slip* slip) { return !before[slip->node]; });
      Ids nodes;
      for (const Slip* slip : needed) nodes.push_back(slip->node);
      return Reproduction{text_of(needed, number), nodes, found, left};
    }
    return std::nullopt;
  }

  /// Unlike a distance, it goes on falling while the two are still far apart.
  static double squared_error(const Tensor& one, const Tensor& other) {
    double sum = 0;
    trace::for_each_pair(one, other, [&](std::size_t, double left, double right) {
      if (left != right && !trace::are_both_masks(left, right)) sum += (left - right) * (left - right);
    });
    return sum;
  }

  /// Finds the number by the secant method, and then the shortest one that does as well.
  std::optional<Reproduction> solve(const Together& slips) {
    constexpr int most_steps = 8;
    constexpr double usual_epsilon = 1e-4;
    const Piece& piece = wrong_.likeliest.piece;
    const Tensor goal = wrong_.likeliest.laid_out(wrong_.tap.values);
    const double given = *slips[0]->number;
    double earlier = given;
    Tensor from = piece.of(reference_.value(piece.tensor).tensor());
    double number = slips[0]->kind == Slip::Kind::epsilon ? given + usual_epsilon : given == 0 ? 0.01 : 1.25 * given;
    double least = squared_error(from, goal);
    double best = given;
    for (int step = 0; step < most_steps && is_finite(static_cast<float>(number)); ++step) {
      const graph::Values results = run(slips, number);
      if (!results.contains(piece.tensor)) break;
      const Tensor to = piece.of(results.at(piece.tensor).tensor());
      // The first step only shows the way, and each later one must gain this much.
      constexpr double clear_gain = 0.9;
      const double error = squared_error(to, goal);
      const bool gains = error < clear_gain * least;
      if (error < least) std::tie(least, best) = std::pair(error, number);
      if (step > 1 && !gains) break;
      double next = earlier + (number - earlier) * trace::best_share(from, to, goal);
      if (slips[0]->kind == Slip::Kind::epsilon) next = std::max(next, 0.0);
      from = to;
      earlier = std::exchange(number, next);
    }
    std::optional<Reproduction> exact = best == given ? std::nullopt : reproduction(slips, best, run(slips, best));
    if (!exact) return std::nullopt;
    constexpr double about_as_well = 1.25;
    for (const int digits : {0, 1, 2, 3, 4}) {
      const double rounded = digits == 0 ? 0 : graph::attribute_of("", 'f', number_text(best, digits)).f();
      std::optional<Reproduction> found = reproduction(slips, rounded, run(slips, rounded));
      if (found && found->left <= std::max(1.0, about_as_well * exact->left)) return found;
    }
    return exact;
  }

  Reference& reference_;
  Floors& floors_;
  const WrongTap& wrong_;
  Ids wanted_;
  std::size_t nodes_run_ = 0;
};

}  // namespace onnxprobe::detail::port
