#pragma once

#include <algorithm>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/eval/cases/conditions.hpp>
#include <onnxprobe/eval/cases/inplace.hpp>
#include <onnxprobe/eval/cases/operators.hpp>
#include <onnxprobe/eval/cases/scans.hpp>
#include <onnxprobe/eval/cases/signatures.hpp>
#include <onnxprobe/eval/cases/sizes.hpp>
#include <onnxprobe/eval/discover.hpp>
#include <vector>

namespace onnxprobe::eval {

ONNXPROBE_DETAIL_DEFINE std::vector<Case> discover() {
  std::vector<Case> cases;
  for (const auto family : {detail::eval::operator_cases, detail::eval::size_cases, detail::eval::condition_cases,
                            detail::eval::scan_cases, detail::eval::inplace_cases, detail::eval::signature_cases}) {
    for (Case& a_case : family()) cases.push_back(std::move(a_case));
  }
  std::sort(cases.begin(), cases.end(), [](const Case& left, const Case& right) { return left.name < right.name; });
  return cases;
}

}  // namespace onnxprobe::eval
