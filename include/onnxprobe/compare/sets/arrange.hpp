#pragma once

// Puts the items of each set into one order in two trees, which can then be compared leaf by leaf.

#include <functional>
#include <onnxprobe/compare/sets/items.hpp>
#include <onnxprobe/compare/trees.hpp>
#include <onnxprobe/core/string_type.hpp>
#include <vector>

namespace onnxprobe::detail::compare {

struct Arranged {
  Value expected;
  Value actual;
  /// An entry for each set.
  std::vector<LeafReport> sets = {};
};

template <class WhenUsed = WhenUsed>
class Arranger {
 public:
  /// `is_loose` names the leaves of floats whose items pair by nearness, besides those that have only gates.
  Arranger(const Tolerance& tolerance, const CompareOptions& options, std::function<bool(const Path&)> is_loose = {})
      : tolerance_(tolerance), options_(options), is_loose_(std::move(is_loose)) {}

  /// @throws Error if a set's paths name no tensors, or expected ones that cannot be a set.
  [[nodiscard]] Arranged operator()(const Value& expected, const Value& actual) const {
    Arranged arranged{expected, actual};
    for (const ItemSet& set : options_.sets) add(set, arranged);
    return arranged;
  }

 private:
  [[noreturn]] static void refuse(const ItemSet& set, const std::string& cause, std::string remedy = {}) {
    fail("bad_set", concat("the set ", quoted_name(join(set.paths, ",")), ' ', cause), std::move(remedy));
  }

  void add(const ItemSet& set, Arranged& arranged) const {
    if (!(set.min_matched > 0) || !is_at_most(set.min_matched, 1))
      refuse(set, concat("must be matched by a share above 0 and at most 1, not ", set.min_matched));
    SetReport report;
    const std::vector<Member> members = members_of(set, arranged, report);
    const std::size_t axis = members.empty() ? 0 : set.axis ? *set.axis : usual_axis(set, members);
    if (report.obstacle.empty()) report.obstacle = obstacle_in(set, members, axis);
    if (report.obstacle.empty()) {
      ItemPairing<WhenUsed> pairing(members, axis);
      for (std::size_t leaf = 0; leaf < members.size(); ++leaf) {
        const auto [expected, actual] = pairing.arranged(leaf);
        arranged.expected = with_item(arranged.expected, members[leaf].path.keys, expected);
        arranged.actual = with_item(arranged.actual, members[leaf].path.keys, actual);
      }
      pairing.report.paths = std::move(report.paths);
      report = std::move(pairing.report);
    }
    const auto larger = static_cast<double>(std::max(report.expected_count, report.actual_count));
    const bool passes =
        report.obstacle.empty() && (larger == 0 || static_cast<double>(report.matched) / larger >= set.min_matched);
    report.min_matched = set.min_matched;
    arranged.sets.push_back({.path = {{concat('{', join(set.paths, ","), '}')}},
                             .problem = passes ? Problem::none : Problem::items,
                             .set = std::make_shared<const SetReport>(std::move(report))});
  }

  std::vector<Member> members_of(const ItemSet& set, const Arranged& arranged, SetReport& report) const {
    std::vector<Member> members;
    std::string seen;
    std::vector<std::string> unused = set.paths;
    Path root;
    for_each_leaf_pair(&arranged.expected, &arranged.actual, root,
                       [&](const Path& path, const Value* left, const Value* right) {
                         const auto covers = [&](const std::string& pattern) { return pattern_covers(pattern, path); };
                         append(seen, seen.empty() ? "" : ", ", place_text(path));
                         if (std::none_of(set.paths.begin(), set.paths.end(), covers)) return;
                         std::erase_if(unused, covers);
                         for (const LeafReport& earlier : arranged.sets) {
                           if (earlier.set->has_leaf(path))
                             refuse(set, concat("shares ", place_text(path), " with another set"));
                         }
                         report.paths.push_back(path);
                         if (left != nullptr && right != nullptr && left->is_tensor() && right->is_tensor()) {
                           members.push_back(member_of(path, left->tensor(), right->tensor()));
                         } else {
                           report.obstacle = place_text(path) + " is not a tensor on both sides";
                         }
                       });
    if (set.paths.empty()) refuse(set, "has no paths");
    if (!unused.empty()) {
      fail("unmatched_pattern", concat("the pattern ", quoted_name(unused[0]), " of a set matches no leaf"),
           "the leaves are " + printable(seen));
    }
    return members;
  }

  [[nodiscard]] Member member_of(const Path& path, const Tensor& expected, const Tensor& actual) const {
    // A tolerance of one pixel must not let a label pass for the next.
    const Tolerance none;
    const bool are_floats = is_floating(expected.dtype()) || is_floating(actual.dtype());
    Tolerance tolerance = tolerance_at(path, are_floats ? tolerance_ : none, options_);
    const bool is_gated = judge_of(tolerance) != nullptr && !has_elementwise_rule(tolerance);
    return {path, expected, actual, limits_for(tolerance, expected.dtype(), actual.dtype()),
            are_floats && (is_gated || (is_loose_ && is_loose_(path)))};
  }

  /// The first axis is a batch if all leaves share the second too, and are more than rows of coordinates: one has a
  /// third axis, or floats lie beside integers, as the results of TopK do.
  static std::size_t usual_axis(const ItemSet& set, const std::vector<Member>& members) {
    const Member& first = members[0];
    // The wrong axis would let the points of one pose change places.
    if (members.size() == 1 && first.expected.rank() > 2 && first.expected.shape()[0] > 1) {
      refuse(set,
             concat("is one leaf of the shape ", to_string(first.expected.shape()),
                    ", whose first axis may be the items or a batch"),
             "give --set-axis 0 for items, or 1 for a batch; in C++, ItemSet::axis");
    }
    bool has_third_axis = false;
    std::size_t floats = 0;
    for (const Member& member : members) {
      const Shape& expected = member.expected.shape();
      const Shape& actual = member.actual.shape();
      if (expected.size() < 2 || actual.size() < 2 || expected[0] != actual[0] ||
          expected[1] != first.expected.shape()[1])
        return 0;
      has_third_axis = has_third_axis || expected.size() > 2;
      floats += is_floating(member.expected.dtype()) ? 1U : 0U;
    }
    const bool is_column =
        first.expected.shape()[0] != 1 && first.expected.shape()[1] == 1 && first.actual.shape()[1] == 1;
    return !is_column && (has_third_axis || (floats > 0 && floats < members.size())) ? 1 : 0;
  }

  /// Why the actual side's items cannot be paired; empty if they can.
  static std::string obstacle_in(const ItemSet& set, const std::vector<Member>& members, std::size_t axis) {
    const auto starts_alike = [&](const Shape& shape, const Shape& first) {
      return shape.size() > axis &&
             std::equal(shape.begin(), shape.begin() + static_cast<std::ptrdiff_t>(axis + 1), first.begin());
    };
    for (const Member& member : members) {
      const Tensor& expected = member.expected;
      const std::string leaf =
          concat(place_text(member.path), ", which is ", describe(expected.dtype(), expected.shape()));
      if (!starts_alike(expected.shape(), members[0].expected.shape()))
        refuse(set, concat("has no row for each item along axis ", axis, " of ", leaf),
               "name only leaves that have one");
      for (const DType dtype : {expected.dtype(), member.actual.dtype()}) {
        if (is_complex(dtype) || is_packed(dtype))
          refuse(set, concat("cannot hold the ", to_string(dtype), " of ", place_text(member.path)));
      }
    }
    for (const Member& member : members) {
      Shape resized = member.expected.shape();
      const bool has_rows = starts_alike(member.actual.shape(), members[0].actual.shape());
      if (has_rows) resized[axis] = member.actual.shape()[axis];
      if (!has_rows || resized != member.actual.shape())
        return concat("the actual ", place_text(member.path), " is ", to_string(member.actual.shape()),
                      ", which does not fit the set");
    }
    return {};
  }

  static Value with_item(const Value& tree, std::span<const Key> keys, const Tensor& item) {
    if (keys.empty()) return item;
    std::vector<Value> items(tree.items().begin(), tree.items().end());
    const Value* child = tree.find(keys[0]);
    items[static_cast<std::size_t>(child - tree.items().data())] = with_item(*child, keys.subspan(1), item);
    return ValueAccess::with_items(tree, std::move(items));
  }

  const Tolerance& tolerance_;
  const CompareOptions& options_;
  std::function<bool(const Path&)> is_loose_;
};

template <class Side, class WhenUsed>
bool judge_with_sets(const Side& expected, const Side& actual, const Tolerance& tolerance,
                     const CompareOptions& options, ChooseKernels choose, Report* report) {
  if constexpr (std::same_as<Side, TensorView>) {
    return judge_with_sets<Value, WhenUsed>(Tensor(expected), Tensor(actual), tolerance, options, choose, report);
  } else {
    Arranged arranged = Arranger<WhenUsed>(tolerance, options)(expected, actual);
    LeafTolerances tolerances(tolerance, options);
    Report result{std::move(arranged.sets)};
    bool leaves_match = true;
    if (report != nullptr) {
      compare_trees(arranged.expected, arranged.actual, tolerances, options, choose, result);
      *report = result;
    } else {
      leaves_match = trees_match(arranged.expected, arranged.actual, tolerances, options.threads, choose);
    }
    tolerances.require_all_used();
    return leaves_match && result.match();
  }
}

}  // namespace onnxprobe::detail::compare
