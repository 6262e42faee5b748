#include <doctest/doctest.h>

#include "support/errors.hpp"
#include "support/tool.hpp"

TEST_CASE("the calls of a decoder have three free sizes, and the mask is the sum of two") {
  const nlohmann::json guess = test::run_tool({"shapes", "examples/data/tiny-llm", "--json"}).json();
  CHECK(guess["symbols"] == nlohmann::json::parse(R"({"s0": [2, 3, 1, 1], "s1": [3, 4, 6, 1], "s2": [5, 7, 0, 6]})"));
  CHECK(guess["inputs"][1]["dims"] == nlohmann::json::parse(R"(["s0", "s1+s2"])"));
  CHECK(guess["inputs"][3]["path"] == nlohmann::json::parse(R"(["past_key_values", "key_cache", 0])"));
  CHECK(guess["inputs"][3]["dims"] == nlohmann::json::parse(R"(["s0", 2, "s2", 8])"));
}

TEST_CASE("a model lends the names of its inputs, outputs and axes") {
  const auto printed = [](const std::string& format) {
    return test::run_tool(
               {"shapes", "examples/data/tiny-llm", "--model", "examples/data/tiny-llm/model.onnx", "--format", format})
        .out;
  };
  CHECK_CONTAINS(printed("dynamic-axes"), R"("present.1.key": {0: "batch", 2: "seq+past"},)");
  CHECK_CONTAINS(printed("trtexec"), "--maxShapes=input_ids:3x6,attention_mask:3x13,");
}

TEST_CASE("files that disagree are both named") {
  const test::ToolRun run = test::run_tool(
      {"shapes", "examples/data/tiny-llm/call0.inputs.onnx", "examples/data/tiny-llm/tuples/call1.inputs.onnx"});
  CHECK(run.status == 2);
  CHECK_CONTAINS(run.err, "past_key_values");
  CHECK_CONTAINS(run.err, "call0.inputs.onnx has");
  CHECK_CONTAINS(run.err, "call1.inputs.onnx has");
}
