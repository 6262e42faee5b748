#pragma once

// Splices the reference's tensors into the candidate until its outputs are right.

#include <functional>
#include <onnxprobe/locate/mend.hpp>
#include <vector>

namespace onnxprobe::detail::locate {

/// The goals whose outputs are not the reference's in this state.
std::vector<Goal> unmet(Sweep& sweep, const State& state, const std::vector<Goal>& goals);

/// The tensors that are not right, and from which a wrong output is computed by others that are not; in order.
Ids lasting_tensors(const Sweep& sweep, const State& state, const std::vector<Goal>& goals);

struct Mended {
  /// In the graph's order.
  std::vector<Mend> mends;
  /// Whether the outputs are right after all of them.
  bool is_complete = false;
};

/// `suffices` ends the search early, once a fault is found.
Mended mend_all(Sweep& sweep, const State& start, const std::vector<Goal>& goals,
                const std::function<bool(const State&)>& suffices);

}  // namespace onnxprobe::detail::locate

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/locate/search_impl.hpp>
#endif
