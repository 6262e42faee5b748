#pragma once

#include <algorithm>
#include <onnxprobe/eval/cases/conditions.hpp>
#include <onnxprobe/eval/cases/inplace.hpp>
#include <onnxprobe/eval/cases/operators.hpp>
#include <onnxprobe/eval/cases/scans.hpp>
#include <onnxprobe/eval/cases/signatures.hpp>
#include <onnxprobe/eval/cases/sizes.hpp>
#include <vector>

namespace onnxprobe::eval {

/// The 46 built-in cases, by name. Their inputs are the same on every call.
inline std::vector<Case> discover() {
  std::vector<Case> cases;
  for (const auto family : {detail::operator_cases, detail::size_cases, detail::condition_cases, detail::scan_cases,
                            detail::inplace_cases, detail::signature_cases}) {
    for (Case& a_case : family()) cases.push_back(std::move(a_case));
  }
  std::sort(cases.begin(), cases.end(), [](const Case& left, const Case& right) { return left.name < right.name; });
  return cases;
}

}  // namespace onnxprobe::eval
