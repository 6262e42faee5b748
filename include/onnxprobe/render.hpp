#pragma once

// JSON, HTML, CSV, Markdown and JUnit for every result. Needs nlohmann-json too.

#include <onnxprobe/core/enter.hpp>

#include <onnxprobe/check/text.hpp>
#include <onnxprobe/compare.hpp>
#include <onnxprobe/eval/matrix.hpp>
#include <onnxprobe/graph.hpp>
#include <onnxprobe/locate/text.hpp>
#include <onnxprobe/render/ci.hpp>
#include <onnxprobe/render/html.hpp>
#include <onnxprobe/render/json.hpp>
#include <onnxprobe/render/tables.hpp>

#include <onnxprobe/core/leave.hpp>
