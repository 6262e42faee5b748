#pragma once

#include <onnxprobe/eval/case.hpp>
#include <vector>

namespace onnxprobe::eval {

/// The 46 built-in cases, by name. Their inputs are the same on every call.
std::vector<Case> discover();

}  // namespace onnxprobe::eval

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/eval/discover_impl.hpp>
#endif
