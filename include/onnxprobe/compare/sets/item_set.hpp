#pragma once

#include <cstddef>
#include <onnxprobe/compare/scan/kernel_choice.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe {

class Value;
class TensorView;
struct CompareOptions;
struct Report;
struct Tolerance;

namespace detail::compare {

/// All the code for sets is a template of this parameter, so that only a file that makes an ItemSet compiles it.
struct WhenUsed {};

/// Whether two trees or two views match. It fills in the report, unless that is null.
template <class Side>
using JudgeSets = bool (*)(const Side& expected, const Side& actual, const Tolerance&, const CompareOptions&,
                           ChooseKernels, Report*);

template <class Side, class = WhenUsed>
bool judge_with_sets(const Side& expected, const Side& actual, const Tolerance& tolerance,
                     const CompareOptions& options, ChooseKernels choose, Report* report);

struct SetJudges;

}  // namespace detail::compare

/// Leaves whose rows are the items of one set, in any order, such as the boxes, scores and labels of detections.
///
/// Items are paired one to one. Two may pair if they match in every leaf. Integers must be equal, unless a pattern of
/// `per_leaf` gives their leaf a tolerance.
class ItemSet {
 public:
  template <class Later = detail::compare::WhenUsed>
  explicit ItemSet(std::vector<std::string> patterns, double share = 1)
      : paths(std::move(patterns)),
        min_matched(share),
        judge_trees_(detail::compare::judge_with_sets<Value, Later>),
        judge_views_(detail::compare::judge_with_sets<TensorView, Later>) {}

  /// Patterns, as for a LeafTolerance.
  std::vector<std::string> paths;
  /// The share of the larger side's items that must be paired: above 0, and at most 1.
  double min_matched;
  /// The axis along which the items lie. Each index of the axes before it has a set of its own. By default it is 1 if
  /// the leaves' shapes show a batch, as [2,100,4] with [2,100] do, and else 0.
  std::optional<std::size_t> axis;

 private:
  friend struct detail::compare::SetJudges;

  detail::compare::JudgeSets<Value> judge_trees_;
  detail::compare::JudgeSets<TensorView> judge_views_;
};

struct detail::compare::SetJudges {
  static JudgeSets<Value> for_trees(const ItemSet& set) { return set.judge_trees_; }
  static JudgeSets<TensorView> for_views(const ItemSet& set) { return set.judge_views_; }
};

}  // namespace onnxprobe
