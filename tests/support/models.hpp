#pragma once

#include <doctest/doctest.h>

// <sys/mman.h> defines a macro of the name that the parser gives an enumerator.
#undef MAP_TYPE
#include <onnx/defs/parser.h>

#include <filesystem>
#include <onnxprobe/store/onnx.hpp>
#include <string>

#include "support/files.hpp"

namespace test {

/// A model from a graph, and then any functions, in ONNX's text syntax. A node is named after its first output.
inline onnx::ModelProto model_of(const std::string& text) {
  const std::string whole = R"(<ir_version: 8, opset_import: ["" : 17, "local" : 1]>)" + text;
  onnx::ModelProto model;
  const auto status = onnx::OnnxParser::Parse(model, whole.c_str());
  REQUIRE_MESSAGE(status.IsOK(), status.ErrorMessage());
  for (onnx::NodeProto& node : *model.mutable_graph()->mutable_node()) node.set_name("make_" + node.output(0));
  return model;
}

inline std::filesystem::path written(const std::filesystem::path& file, const onnx::ModelProto& model) {
  std::filesystem::create_directories(file.parent_path());
  write_file(file, model.SerializeAsString());
  return file;
}

}  // namespace test
