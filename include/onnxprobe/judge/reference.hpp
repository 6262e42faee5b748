#pragma once

// The tensors that the reference computed in one call, searchable by their values.

#include <algorithm>
#include <cstring>
#include <map>
#include <onnxprobe/graph/jobs.hpp>
#include <onnxprobe/trace/distance.hpp>
#include <onnxprobe/trace/walk.hpp>
#include <optional>
#include <vector>

namespace onnxprobe::detail::judge {

using graph::Graph;
using graph::Id;
using graph::Ids;
using graph::no_id;
using trace::Kept;

/// Beyond this distance, two tensors are not the same one gone wrong or coarsely quantised.
inline constexpr double farthest_match = 0.4;

struct Match {
  Id reference = no_id;
  double distance = trace::unrelated;
  /// How the reference's tensor is transposed to fit; empty if it is not.
  Shape order = {};
};

class Reference {
 public:
  /// What `graph` is the graph of.
  enum class Kind : std::uint8_t { model, operators, submodules };

  Reference(const Graph& model, const trace::Trace& run, Kind source)
      : graph(model),
        kind(source),
        values_(graph.values.size()),
        prints_(values_.size()),
        groups_(values_.size(), no_id) {
    for (const auto& [id, value] : run) values_[id] = value;
    for (Id id = 0; id < values_.size(); ++id) {
      const onnx::TensorProto* stored = graph.values[id].stored;
      const std::int64_t count = values_[id] || stored == nullptr ? values_[id].count() : checked_count(stored->dims());
      if (count > 0) by_count_[count].ids.push_back(id);
    }
  }

  /// Nothing if the value is unknown. A weight is read on first use.
  const Kept& value(Id id) {
    if (!values_[id] && graph.values[id].stored != nullptr) values_[id] = Kept::borrowed(graph.stored_value(id));
    return values_[id];
  }

  const trace::Fingerprint& fingerprint(Id id) {
    if (!prints_[id]) prints_[id] = trace::fingerprint_of(trace::as_real(value(id).tensor()).view());
    return *prints_[id];
  }

  /// The tensors that hold the elements of `id` in some order, `id` included.
  Ids equal_tensors(Id id) {
    // Summing in another order changes only the last digits of a mean.
    constexpr double slack = 1e-11;
    if (id == no_id || value(id).count() == 0) return id == no_id ? Ids{} : Ids{id};
    const trace::Fingerprint& print = fingerprint(id);
    const Ids& ids = by_magnitude(value(id).count());
    Ids found;
    for (auto next = first_of_magnitude(ids, print.magnitude * (1 - slack)); next != ids.end(); ++next) {
      const trace::Fingerprint& other = fingerprint(*next);
      if (other.magnitude > print.magnitude * (1 + slack)) break;
      if (std::abs(other.mean - print.mean) <= print.magnitude * slack && other.masks == print.masks)
        found.push_back(*next);
    }
    return found;
  }

  /// The same number for all `equal_tensors`.
  Id group(Id id) {
    if (id != no_id && groups_[id] == no_id) groups_[id] = std::ranges::min(equal_tensors(id));
    return id == no_id ? no_id : groups_[id];
  }

  /// The tensor that holds the nearest values, perhaps reshaped or transposed. Among equals, one of the same shape.
  Match nearest(const Tensor& tensor) {
    // Sparse tensors look alike in their samples, so several are measured in full.
    constexpr std::int64_t elements_measured = 1 << 16;
    constexpr std::int64_t fewest_measured = 3;
    const Tensor real = trace::as_real(tensor);
    const trace::Fingerprint print = trace::fingerprint_of(real.view());
    Match best{.distance = farthest_match};
    std::int64_t left = std::max(fewest_measured, elements_measured / std::max<std::int64_t>(tensor.count(), 1));
    Match previous;
    for (const Match& guess : shortlist(tensor, real, print)) {
      // A sample of 32 elements may overstate the distance, but hardly by this factor.
      constexpr double sampling_error = 2;
      if (best.distance == 0 || guess.distance > sampling_error * best.distance || left == 0) break;
      const bool is_copy = previous.reference != no_id && previous.distance == guess.distance &&
                           previous.distance > 0 && group(previous.reference) == group(guess.reference);
      previous = guess;
      if (is_copy) continue;
      --left;
      if (Match match = measured(real, guess); match.distance < best.distance) best = std::move(match);
    }
    return best.reference == no_id ? Match{} : best;
  }

  /// The distance of a tensor from the reference's `id`, in whichever order of axes fits best.
  Match measure(const Tensor& tensor, Id id) {
    if (tensor.count() == 0 || tensor.count() != value(id).count()) return {};
    const Tensor real = trace::as_real(tensor);
    return measured(real, estimate_transposed(real, estimate(trace::fingerprint_of(real.view()), id)));
  }

  /// The matched tensor in the given shape.
  Tensor laid_out(const Match& match, const Shape& shape) {
    return reshaped(trace::transposed(value(match.reference).tensor(), match.order), shape);
  }

  /// The tensors that have this many elements, in the graph's order.
  [[nodiscard]] Ids with_count(std::int64_t count) const {
    const auto found = by_count_.find(count);
    Ids ids = found == by_count_.end() ? Ids{} : found->second.ids;
    std::ranges::sort(ids);
    return ids;
  }

  /// The numbers of elements that its tensors have, ascending.
  [[nodiscard]] std::vector<std::int64_t> counts() const {
    std::vector<std::int64_t> found;
    for (const auto& [count, bucket] : by_count_) {
      if (!bucket.ids.empty()) found.push_back(count);
    }
    return found;
  }

  [[nodiscard]] const graph::Node* maker(Id id) const {
    return id == no_id || graph.values[id].maker == no_id ? nullptr : &graph.nodes[graph.values[id].maker];
  }

  const Graph& graph;
  const Kind kind;
  /// What ran a model.
  std::shared_ptr<const trace::Executor> executor;

 private:
  struct Bucket {
    Ids ids;
    bool is_sorted = false;
  };

  const Ids& by_magnitude(std::int64_t count) {
    Bucket& bucket = by_count_[count];
    if (!std::exchange(bucket.is_sorted, true)) {
      std::ranges::sort(bucket.ids, {}, [&](Id id) { return std::pair(fingerprint(id).magnitude, id); });
    }
    return bucket.ids;
  }

  Ids::const_iterator first_of_magnitude(const Ids& ids, double magnitude) {
    return std::partition_point(ids.begin(), ids.end(), [&](Id id) { return fingerprint(id).magnitude < magnitude; });
  }

  double gap(const trace::Fingerprint& print, Id id) { return trace::gap_between(print, fingerprint(id)); }

  Match estimate(const trace::Fingerprint& print, Id id) {
    return {id, std::max(gap(print, id),
                         trace::sampled_error(fingerprint(id), [&](std::size_t i) { return print.samples[i]; }))};
  }

  Match estimate_transposed(const Tensor& real, Match best) {
    const Kept& wanted = value(best.reference);
    if (best.distance == 0 || wanted.count() != real.count() || is_complex(wanted.dtype()) || is_packed(real.dtype()))
      return best;
    for (const Shape& order : trace::transpositions(wanted.shape(), real.shape())) {
      // The samples are the reference's, so it is the candidate that is read in the opposite order.
      Shape inverse = order;
      for (std::size_t axis = 0; axis < order.size(); ++axis)
        inverse[static_cast<std::size_t>(order[axis])] = static_cast<std::int64_t>(axis);
      const Tensor turned = trace::transposed(real, inverse);
      const double distance = trace::sampled_error(fingerprint(best.reference), [&](std::size_t i) {
        return element_as(turned.view(), trace::sample_position(i, turned.count()));
      });
      if (distance < best.distance / 2) best = {best.reference, distance, order};
    }
    return best;
  }

  Match measured(const Tensor& real, Match match) {
    const Tensor wanted = trace::transposed(trace::as_real(value(match.reference).tensor()), match.order);
    match.distance = trace::is_copy(wanted, real)
                         ? 0
                         : trace::relative_error(wanted.view(), real.view(), fingerprint(match.reference).magnitude);
    return match;
  }

  /// Looks only at the tensors that are nearest in magnitude, so that the work grows with the graph, not its square.
  std::vector<Match> shortlist(const Tensor& tensor, const Tensor& real, const trace::Fingerprint& print) {
    constexpr std::ptrdiff_t neighbours = 128;
    const Ids& ids = by_magnitude(tensor.count());
    const auto middle = first_of_magnitude(ids, print.magnitude);
    std::vector<Match> found;
    double least = farthest_match;
    for (auto id = middle - std::min(neighbours, middle - ids.begin());
         id != middle + std::min(neighbours, ids.end() - middle); ++id) {
      if (gap(print, *id) <= farthest_match) least = std::min(least, found.emplace_back(estimate(print, *id)).distance);
    }
    // Transposing keeps the means, so it can help only where they agree far better than the samples do.
    for (Match& match : found) {
      if (gap(print, match.reference) < least / 8) match = estimate_transposed(real, match);
    }
    std::ranges::sort(found, {}, [&](const Match& match) {
      return std::tuple(match.distance, value(match.reference).shape() != tensor.shape(), match.reference);
    });
    return found;
  }

  std::vector<Kept> values_;
  std::vector<std::optional<trace::Fingerprint>> prints_;
  Ids groups_;
  std::map<std::int64_t, Bucket> by_count_;
};

/// Whether a node of the reference makes its tensor `id`, and does that job.
inline bool is_made_by(const Reference& reference, Id id, std::string_view job) {
  const graph::Node* maker = reference.maker(id);
  return maker != nullptr && graph::job_of(maker->op()) == job;
}

}  // namespace onnxprobe::detail::judge
