#pragma once

// JSON, HTML, CSV and Markdown for every result. Needs nlohmann-json too.

#include <onnxprobe/render/check_html.hpp>
#include <onnxprobe/render/check_json.hpp>
#include <onnxprobe/render/compare_html.hpp>
#include <onnxprobe/render/compare_json.hpp>
#include <onnxprobe/render/eval_json.hpp>
#include <onnxprobe/render/eval_parse.hpp>
#include <onnxprobe/render/eval_tables.hpp>
#include <onnxprobe/render/graph_json.hpp>
#include <onnxprobe/render/inventory_json.hpp>
#include <onnxprobe/render/locate_json.hpp>
#include <onnxprobe/render/locate_pictures.hpp>
#include <onnxprobe/render/shapes_json.hpp>
