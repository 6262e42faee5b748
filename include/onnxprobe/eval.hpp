#pragma once

// Which constructs survive an exporter: hard cases, exporters, and a harness that goes through to a runtime's numbers.

#include <onnxprobe/core/enter.hpp>

#include <onnxprobe/compare.hpp>
#include <onnxprobe/eval/command.hpp>
#include <onnxprobe/eval/discover.hpp>
#include <onnxprobe/eval/exporter.hpp>
#include <onnxprobe/eval/harness.hpp>
#include <onnxprobe/eval/matrix.hpp>
#include <onnxprobe/eval/pytorch.hpp>
#include <onnxprobe/eval/reference.hpp>
#include <onnxprobe/eval/results.hpp>
#include <onnxprobe/eval/select.hpp>
#include <onnxprobe/graph.hpp>
#include <onnxprobe/runtime/dump.hpp>
#include <onnxprobe/runtime/runtime.hpp>

#include <onnxprobe/core/leave.hpp>
