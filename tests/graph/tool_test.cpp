#include <doctest/doctest.h>

#include <onnxprobe/graph/dot/dot.hpp>

#include "support/errors.hpp"
#include "support/models.hpp"
#include "support/tool.hpp"

TEST_CASE("a subgraph is a cluster, and what it captures is dotted") {
  const test::ToolRun run = test::run_tool({"dot", "tests/data/quiz/branch_scripted.onnx"});
  CHECK(run.status == 0);
  CHECK_CONTAINS(run.out, "subgraph cluster_");
  CHECK_CONTAINS(run.out, "label=\"else_branch\"");
  CHECK_CONTAINS(run.out, "tooltip=\"input\", style=dotted");
}

TEST_CASE("the lint command exits with 0, 1 or 2") {
  CHECK(test::run_tool({"lint", "tests/data/quiz/linear_dynamic_both.onnx"}).status == 0);
  const test::ToolRun found =
      test::run_tool({"lint", "tests/data/models/tiny-bert/model.onnx", "--max-opset", "11", "--json"});
  CHECK(found.status == 1);
  CHECK(found.json()["findings"][0]["code"] == "opset");
  CHECK(test::run_tool({"lint", "tests/data/quiz/README.md"}).status == 2);
}

TEST_CASE("the dot command draws the part around a node") {
  const auto model = test::model_of("g (float[1] x) => (float[1] y) { a = Neg(x) b = Abs(a) c = Exp(b) y = Log(c) }");
  const test::TempFolder folder;
  CHECK(test::run_tool({"dot", test::written(folder / "m.onnx", model), "--around", "c", "--depth", "1"}).out ==
        onnxprobe::to_dot(model, {.around = {"c"}, .depth = 1}));
}
