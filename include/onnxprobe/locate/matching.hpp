#pragma once

// Finds for each tensor of the candidate the reference's tensor that holds the nearest values.

#include <algorithm>
#include <map>
#include <onnxprobe/core/sort.hpp>
#include <onnxprobe/trace/trace.hpp>
#include <vector>

namespace onnxprobe::detail::locate {

/// Beyond this error, two tensors are not the same one gone wrong.
inline constexpr double farthest_match = 0.25;

struct Match {
  graph::Id reference = graph::no_id;
  double error = trace::unrelated;
  /// How the reference's tensor is transposed to fit.
  Shape order = {};
};

class Matching {
 public:
  Matching(trace::Trace& reference_trace, trace::Trace& candidate_trace)
      : reference(reference_trace),
        candidate(candidate_trace),
        matches_(candidate.flow.values.size()),
        reference_errors(reference.flow.values.size(), trace::unrelated) {
    for (graph::Id id = 0; id < reference.flow.values.size(); ++id) {
      if (reference.count(id) == 0) {
        reference_errors[id] = reference.has(id) ? 0 : trace::unrelated;
      } else {
        buckets_[reference.count(id)].ids.push_back(id);
      }
    }
  }

  /// Matches all but the constants, which wait until `of` asks for them.
  void match_all(const std::function<void(graph::Id)>& progress) {
    for (graph::Id id = 0; id < matches_.size(); ++id) {
      if (!candidate.has(id) || candidate.flow.values[id].is_constant) continue;
      progress(id);
      const Match& match = of(id);
      for (const graph::Id same : kin(match.reference))
        reference_errors[same] = std::min(reference_errors[same], match.error);
    }
  }

  const Match& of(graph::Id id) {
    if (!matches_[id]) matches_[id] = search(id);
    return *matches_[id];
  }

  /// The reference's tensors that hold the elements of `id` in some order, `id` included.
  graph::Ids kin(graph::Id id) {
    if (id == graph::no_id || reference.count(id) == 0) return {};
    constexpr double slack = 1e-11;
    constexpr std::size_t most = 256;
    const trace::Fingerprint& print = reference.fingerprint(id);
    const graph::Ids& ids = sorted(reference.count(id));
    graph::Ids found{id};
    for (auto next = lower_bound(ids, print.magnitude * (1 - slack)); next != ids.end() && found.size() < most;
         ++next) {
      const trace::Fingerprint& other = reference.fingerprint(*next);
      if (other.magnitude > print.magnitude * (1 + slack)) break;
      if (*next != id && std::abs(other.mean - print.mean) <= print.magnitude * slack) found.push_back(*next);
    }
    return found;
  }

  /// The error of a candidate's tensor against one of the reference, in whichever order of axes fits best.
  Match measure(graph::Id id, graph::Id other) {
    if (candidate.count(id) == 0 || candidate.count(id) != reference.count(other)) return {};
    return settle(id, estimate(id, other, true));
  }

  /// The error when neither is reshaped or transposed.
  double error_as_laid_out(graph::Id id, graph::Id other) {
    if (!candidate.has(id) || !reference.has(other) || candidate.shape(id) != reference.shape(other))
      return trace::unrelated;
    const auto [known, is_new] = laid_out_.emplace(std::pair(id, other), 0);
    if (is_new) known->second = settle(id, {other}).error;
    return known->second;
  }

  /// The reference's tensor in the shape and dtype of the candidate's.
  Tensor expected(graph::Id id, const Match& match) {
    const Tensor tensor =
        reshaped(trace::transposed(reference.value(match.reference).tensor(), match.order), candidate.shape(id));
    return is_floating(tensor.dtype()) && candidate.is_float(id) && facts(candidate.dtype(id)).bits >= 16
               ? cast(tensor, candidate.dtype(id))
               : tensor;
  }

  trace::Trace& reference;
  trace::Trace& candidate;

 private:
  /// The reference's tensors of one number of elements.
  struct Bucket {
    graph::Ids ids;
    bool is_sorted = false;
  };

  const graph::Ids& sorted(std::int64_t count) {
    Bucket& bucket = buckets_[count];
    if (!std::exchange(bucket.is_sorted, true)) {
      sort_stably(bucket.ids, [&](graph::Id left, graph::Id right) {
        return reference.fingerprint(left).magnitude < reference.fingerprint(right).magnitude;
      });
    }
    return bucket.ids;
  }

  graph::Ids::const_iterator lower_bound(const graph::Ids& ids, double magnitude) {
    return std::partition_point(ids.begin(), ids.end(),
                                [&](graph::Id id) { return reference.fingerprint(id).magnitude < magnitude; });
  }

  /// No error is much below the gap between two tensors' means.
  double gap(graph::Id id, graph::Id other) {
    const trace::Fingerprint& actual = candidate.fingerprint(id);
    const trace::Fingerprint& wanted = reference.fingerprint(other);
    const double difference =
        std::max(std::abs(actual.magnitude - wanted.magnitude), std::abs(actual.mean - wanted.mean));
    return difference == 0 ? 0 : difference / (actual.magnitude + wanted.magnitude);
  }

  Match estimate(graph::Id id, graph::Id other, bool may_transpose) {
    const trace::Fingerprint& actual = candidate.fingerprint(id);
    const trace::Fingerprint& wanted = reference.fingerprint(other);
    Match best{other, sampled_error(wanted, [&](std::size_t i) { return actual.samples[i]; })};
    const double least = gap(id, other);
    if (may_transpose && best.error > 0.01 && !is_complex(candidate.dtype(id)) && !is_complex(reference.dtype(other))) {
      for (const Shape& order : trace::transpositions(reference.shape(other), candidate.shape(id))) {
        // The samples are the reference's, so it is the candidate that is read in the opposite order.
        Shape inverse = order;
        for (std::size_t axis = 0; axis < order.size(); ++axis)
          inverse[static_cast<std::size_t>(order[axis])] = static_cast<std::int64_t>(axis);
        const Tensor turned = trace::transposed(candidate.real(id), inverse);
        const double error = sampled_error(wanted, [&](std::size_t i) {
          return element_as(turned.view(), trace::sample_position(i, turned.count()));
        });
        if (error < best.error / 2) best = {other, error, order};
      }
    }
    best.error = std::max(best.error, least);
    return best;
  }

  Match settle(graph::Id id, Match match) {
    const Tensor wanted = trace::transposed(reference.real(match.reference), match.order);
    match.error = trace::relative_error(wanted.view(), candidate.real(id).view(),
                                        reference.fingerprint(match.reference).magnitude);
    return match;
  }

  /// Looks only at the tensors that are nearest in magnitude, so that the work grows with the graph, not its square.
  std::vector<Match> shortlist(graph::Id id) {
    constexpr std::ptrdiff_t reach = 64;
    const graph::Ids& ids = sorted(candidate.count(id));
    const auto middle = lower_bound(ids, candidate.fingerprint(id).magnitude);
    graph::Ids near(middle - std::min(reach, middle - ids.begin()), middle + std::min(reach, ids.end() - middle));
    const graph::Id namesake = reference.flow.find(candidate.flow.values[id].name);
    if (reference.count(namesake) == candidate.count(id)) graph::add_id(near, namesake);
    std::erase_if(near, [&](graph::Id other) { return gap(id, other) > farthest_match; });

    std::vector<Match> found;
    double least = farthest_match;
    for (const graph::Id other : near) least = std::min(least, found.emplace_back(estimate(id, other, false)).error);
    for (Match& match : found) {
      if (gap(id, match.reference) < std::min(least / 4, 0.01)) match = estimate(id, match.reference, true);
    }
    const auto rank = [&](const Match& match) {
      return std::tuple(match.error, reference.shape(match.reference) != candidate.shape(id),
                        match.reference != namesake, match.reference);
    };
    std::sort(found.begin(), found.end(),
              [&](const Match& left, const Match& right) { return rank(left) < rank(right); });
    return found;
  }

  Match search(graph::Id id) {
    if (candidate.count(id) == 0) return {.error = candidate.has(id) ? 0 : trace::unrelated};
    const graph::Id maker = candidate.flow.values[id].maker;
    if (maker != graph::no_id && candidate.flow.nodes[maker].is_layout()) {
      const std::optional<Match>& source = matches_[candidate.flow.nodes[maker].inputs[0]];
      if (source && source->reference != graph::no_id) return {source->reference, source->error};
    }
    constexpr int most_measured = 3;
    Match best{.error = farthest_match};
    int measured = 0;
    graph::Ids seen;
    for (const Match& guess : shortlist(id)) {
      if (guess.error >= best.error || measured == most_measured) break;
      const auto is_copy = [&](graph::Id other) {
        return reference.fingerprint(other).samples == reference.fingerprint(guess.reference).samples &&
               reference.fingerprint(other).magnitude == reference.fingerprint(guess.reference).magnitude;
      };
      // Sparse tensors look alike in their samples, but they are small or few.
      const bool is_large = candidate.count(id) > 4096;
      if (is_large && std::any_of(seen.begin(), seen.end(), is_copy)) continue;
      seen.push_back(guess.reference);
      measured += is_large ? 1 : 0;
      if (Match match = settle(id, guess); match.error < best.error) best = std::move(match);
    }
    return best.reference == graph::no_id ? Match{} : best;
  }

  std::vector<std::optional<Match>> matches_;
  std::map<std::int64_t, Bucket> buckets_;
  std::map<std::pair<graph::Id, graph::Id>, double> laid_out_;

 public:
  /// For each of the reference's values, the least error with which the candidate holds it.
  std::vector<double> reference_errors;
};

}  // namespace onnxprobe::detail::locate
