#pragma once

// Walks two trees side by side, and compares the leaves that meet.

#include <onnxprobe/compare/leaf_tolerances.hpp>
#include <onnxprobe/compare/tensors.hpp>
#include <onnxprobe/core/value.hpp>

namespace onnxprobe::detail::compare {

/// Calls `visit(path, expected, actual)` for each leaf of either tree; a side that lacks it is null. An empty
/// container is a leaf, and so is a container that meets something of another kind.
template <class Visit>
void for_each_leaf_pair(const Value* expected, const Value* actual, Path& path, const Visit& visit) {
  const Value& first = expected != nullptr ? *expected : *actual;
  const Value& second = actual != nullptr ? *actual : *expected;
  const bool alike = first.is_sequence() == second.is_sequence() && first.is_mapping() == second.is_mapping();
  if (!alike || first.size() + second.size() == 0) return visit(std::as_const(path), expected, actual);
  std::size_t shared = 0;
  for (std::size_t i = 0; expected != nullptr && i < expected->size(); ++i) {
    const Key& key = path.keys.emplace_back(expected->key(i));
    // Keys in the same order spare a wide dict its cache misses.
    const Value* other = actual == nullptr                             ? nullptr
                         : i < actual->size() && actual->key(i) == key ? &actual->items()[i]
                                                                       : actual->find(key);
    shared += other != nullptr ? 1U : 0U;
    for_each_leaf_pair(&expected->items()[i], other, path, visit);
    path.keys.pop_back();
  }
  for (std::size_t i = 0; actual != nullptr && shared < actual->size() && i < actual->size(); ++i) {
    path.keys.push_back(actual->key(i));
    if (expected == nullptr || expected->find(path.keys.back()) == nullptr)
      for_each_leaf_pair(nullptr, &actual->items()[i], path, visit);
    path.keys.pop_back();
  }
}

inline bool has_elements(const Value* value) { return value != nullptr && !value->is_none() && !is_container(*value); }

/// The problem of two leaves of which at least one has no elements.
inline Problem structural_problem(const Value* expected, const Value* actual) {
  if (expected == nullptr || actual == nullptr) return actual == nullptr ? Problem::missing : Problem::unexpected;
  const bool alike = (expected->is_none() && actual->is_none()) || (expected->is_sequence() && actual->is_sequence()) ||
                     (expected->is_mapping() && actual->is_mapping());
  return alike ? Problem::none : Problem::kind;
}

/// A number has a kind but no width, so it meets any dtype of its kind.
inline Tolerance for_leaves(Tolerance tolerance, const Value& expected, const Value& actual) {
  const DType one = expected.tensor().dtype();
  const DType other = actual.tensor().dtype();
  const bool same_kind = family(one) == family(other) || (is_integer(one) && is_integer(other));
  if (same_kind && (expected.is_number() || actual.is_number())) tolerance.check_dtype = false;
  return tolerance;
}

inline void describe_side(const Value* value, LeafSide& side) {
  if (has_elements(value)) {
    describe_side(value->tensor().dtype(), value->tensor().shape(), side);
  } else if (value != nullptr) {
    side.type = describe(*value);
  }
}

ONNXPROBE_DETAIL_NOINLINE inline bool trees_match(const Value& expected, const Value& actual,
                                                  LeafTolerances& tolerances, unsigned threads, ChooseKernels choose) {
  bool match = true;
  Path root;
  for_each_leaf_pair(&expected, &actual, root, [&](const Path& path, const Value* left, const Value* right) {
    // After a failure the walk goes on only to see every path, so that a pattern's error does not depend on the data.
    const Tolerance tolerance = tolerances.at(path);
    if (!match) return;
    match = has_elements(left) && has_elements(right)
                ? tensors_match(left->tensor().view(), right->tensor().view(), for_leaves(tolerance, *left, *right),
                                threads, choose)
                : structural_problem(left, right) == Problem::none;
  });
  return match;
}

ONNXPROBE_DETAIL_NOINLINE inline void compare_trees(const Value& expected, const Value& actual,
                                                    LeafTolerances& tolerances, const CompareOptions& options,
                                                    ChooseKernels choose, Report& report) {
  Path root;
  std::size_t count = 0;
  for_each_leaf_pair(&expected, &actual, root, [&](const Path&, const Value*, const Value*) { ++count; });
  report.leaves.reserve(count);
  for_each_leaf_pair(&expected, &actual, root, [&](const Path& path, const Value* left, const Value* right) {
    const Tolerance tolerance = tolerances.at(path);
    LeafReport& leaf = report.leaves.emplace_back();
    leaf.path = path;
    if (has_elements(left) && has_elements(right)) {
      compare_tensors(left->tensor().view(), right->tensor().view(), for_leaves(tolerance, *left, *right), options,
                      choose, leaf);
    } else {
      leaf.problem = structural_problem(left, right);
      describe_side(left, leaf.expected);
      describe_side(right, leaf.actual);
    }
  });
}

}  // namespace onnxprobe::detail::compare
