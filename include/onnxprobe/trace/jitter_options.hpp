#pragma once

// How much noise the experiment `jitter` adds, and where.

#include <cstdint>
#include <map>
#include <onnxprobe/graph/index.hpp>

namespace onnxprobe::detail::trace {

/// Three runs estimate the floor of a whole tensor well enough for a margin of six.
inline constexpr std::size_t usual_runs = 3;
/// For a close call, and for ties: a choice between two goes one way in all of them once in 32,768 times.
inline constexpr std::size_t careful_runs = 15;

/// With this many elements, one run may do: they stand in for further runs.
inline constexpr std::int64_t elements_for_one_run = 4096;

/// A sum's error grows with the root of its length. With this many terms, it is about one step on each of them.
inline constexpr double terms_for_one_step = 32;

/// What noise does to the quantisers of a model.
enum class Quantizers : std::uint8_t {
  /// They keep their codes. Flips of codes feed on one another, and would raise the floor to quantisation's own error.
  held,
  /// Codes may flip, as they do between two runs of one quantised model.
  flipping,
  /// Quantised operands get the noise of their own steps too.
  rounding,
};

struct JitterOptions {
  std::size_t runs = usual_runs;
  /// Noise is at least this large, as when the reference was computed in a coarser dtype.
  double least_roundoff = 0;
  /// Lets discrete choices flip. Otherwise they stay as in the run without noise, since a flip would inflate the floor.
  bool frees_choices = false;
  Quantizers quantizers = Quantizers::flipping;
  /// These inputs were rounded themselves. The number is any further noise that one has, as a root mean square.
  std::map<graph::Id, double> rounded_inputs = {};
  /// Casts to a 16-bit float that give float32 instead, in every run.
  graph::Ids bypassed = {};
  /// Ordinary float32 nodes run many at a time, with the noise inside the graph.
  bool runs_in_windows = false;
};

}  // namespace onnxprobe::detail::trace
