#pragma once

#include <onnxprobe/eval/case.hpp>
#include <string>
#include <vector>

namespace onnxprobe::eval {

/// The cases that `wanted` names, in the order of `cases`; all of them if it is empty.
///
/// An item is a name, a regular expression that is matched from the start of a name, or several of those with commas.
/// @throws Error, which suggests the nearest name, for an item that selects nothing.
std::vector<Case> select_cases(std::vector<Case> cases, const std::vector<std::string>& wanted);

/// Part `index` of `count`, counting from 1. Cases are dealt out in turn, so that the slow families spread evenly.
/// @throws Error if that part does not exist or would be empty.
std::vector<Case> shard(const std::vector<Case>& cases, std::size_t index, std::size_t count);

}  // namespace onnxprobe::eval

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/eval/select_impl.hpp>
#endif
