#pragma once

// Trees that are large enough to be mapped, and that show which version of a file they came from.

#include <doctest/doctest.h>

#include <onnxprobe/store.hpp>

#include "store/trees.hpp"

namespace test {

inline constexpr op::SaveOptions with_data{.external_above = 0};

inline op::Value filled(float value) {
  return op::list(std::vector<float>(50000, value), std::vector<float>(50000, value));
}

/// The one value that fills a file made of `filled`.
inline float filling_of(const op::Value& tree) {
  const std::vector<float> first = elements<float>(tree[0]);
  REQUIRE(first == std::vector<float>(50000, first[0]));
  REQUIRE(elements<float>(tree[1]) == first);
  return first[0];
}

}  // namespace test
