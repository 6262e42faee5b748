// What is known from a graph, the inputs that are made for one, and the exporter cases.

#include <onnxprobe/eval/discover_impl.hpp>
#include <onnxprobe/eval/harness_impl.hpp>
#include <onnxprobe/eval/pytorch_impl.hpp>
#include <onnxprobe/eval/reference_impl.hpp>
#include <onnxprobe/eval/select_impl.hpp>
#include <onnxprobe/graph/dot/dot_impl.hpp>
#include <onnxprobe/graph/inputs_impl.hpp>
#include <onnxprobe/graph/lint/lint_impl.hpp>
#include <onnxprobe/graph/mapping/mapping_impl.hpp>
#include <onnxprobe/graph/mapping/shape_names_impl.hpp>
#include <onnxprobe/graph/reorder_impl.hpp>
#include <onnxprobe/graph/types_impl.hpp>
#include <onnxprobe/inputs/generate_impl.hpp>
#include <onnxprobe/inputs/search_impl.hpp>
