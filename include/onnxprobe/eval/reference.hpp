#pragma once

#include <onnxprobe/eval/exporter.hpp>

namespace onnxprobe::eval {

/// Gives each case's own graph, which needs no Python. Its graphs are right, so what it tests is the runtime.
Exporter reference_exporter();

}  // namespace onnxprobe::eval

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/eval/reference_impl.hpp>
#endif
