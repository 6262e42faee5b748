#pragma once

// Draws a model for Graphviz. Inputs are green, outputs blue, initializers yellow and nodes grey; a tiny constant
// stands inside the nodes that read it. A subgraph is a cluster, and the values that it captures come in dotted.

#include <filesystem>
#include <onnxprobe/graph/dot/drawing.hpp>
#include <onnxprobe/store/onnx_names.hpp>
#include <string>

namespace onnxprobe::detail::graph {

std::string draw_graph(const onnx::GraphProto& graph, const Drawing& drawing);

}  // namespace onnxprobe::detail::graph

namespace onnxprobe {

/// The main graph in Graphviz's DOT language. A call of a local function is one node.
/// @throws Error if the model lacks one of the names in `options`.
[[nodiscard]] std::string to_dot(const onnx::ModelProto& model, const DotOptions& options = {});

/// Leaves the weights unread.
[[nodiscard]] std::string to_dot(const std::filesystem::path& model, const DotOptions& options = {});

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/graph/dot/dot_impl.hpp>
#endif
