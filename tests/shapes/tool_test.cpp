#include <doctest/doctest.h>

#include <onnxprobe/formats.hpp>
#include <onnxprobe/shapes.hpp>

#include "support/errors.hpp"
#include "support/models.hpp"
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

TEST_CASE("a profile for trtexec has exactly the inputs that the model declares dynamic") {
  namespace op = onnxprobe;
  const test::TempFolder folder;
  const auto zeros = [](int rows, int columns) { return Eigen::MatrixXf::Zero(rows, columns).eval(); };
  for (const int size : {2, 5}) {
    op::save(folder / (std::to_string(size) + ".inputs.onnx"),
             op::dict(op::kw("ids", zeros(size, size)), op::kw("audio", zeros(1, 30)), op::kw("fixed", zeros(1, 2)),
                      op::kw("spare", std::vector<int>(static_cast<std::size_t>(size))),
                      op::kw("past", size == 2 ? op::Value() : op::Value(zeros(1, 4)))));
  }
  const auto profile = [&](const std::string& inputs) {
    test::written(folder / "m.onnx", test::model_of("g (" + inputs + ") => (float y) { y = Neg(x) }"));
    return test::run_tool({"shapes", folder.path(), "--model", folder / "m.onnx", "--format", "trtexec"});
  };
  const test::ToolRun run = profile("float[1,t] audio, float[2,n] ids, float[1,2] fixed, float[1,p] past");
  CHECK(run.out ==
        "--minShapes=audio:1x30,ids:2x2,past:1x4 --optShapes=audio:1x30,ids:2x2,past:1x4 "
        "--maxShapes=audio:1x30,ids:2x5,past:1x4\n");
  CHECK_CONTAINS(run.err, "the model fixes axis 0 of ids at 2");
  CHECK(profile("float[2,2] ids").out.empty());
  CHECK_CONTAINS(profile("float[2,n] ids, string[a,b,c] words").err, "'words'");
}

TEST_CASE("many free sizes are not all tried against each other, and the result says so") {
  std::vector<std::vector<std::vector<float>>> calls(2);
  for (std::size_t i = 0; i < 300; ++i) {
    calls[0].emplace_back(2);
    calls[1].emplace_back(3 + i);
  }
  const onnxprobe::SymbolicShapes shapes = onnxprobe::guess_symbolic_shapes({calls[0], calls[1]});
  CHECK(shapes.symbols.size() == 300);
  CHECK_CONTAINS(shapes.warnings.at(0), "among the 24 smallest of the 300 free sizes");
}

// The sanitizers' shadow memory exceeds any limit, and clang does not announce them by a macro.
#if defined(__linux__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__) && !defined(__clang__)
TEST_CASE("shapes holds one call in memory at a time") {
  const test::TempFolder folder;
  onnxprobe::save_any(folder / "call.npz", std::vector<float>(200'000));
  for (int call = 0; call < 500; ++call) {
    std::filesystem::create_hard_link(folder / "call.npz", folder / (std::to_string(call) + ".inputs.npz"));
  }
  const test::ToolRun run = test::run_program(
      {"sh", "-c", R"(ulimit -d 32768 && exec "$@")", "sh", test::tool_path(), "shapes", folder.path(), "--json"});
  REQUIRE_MESSAGE(run.status == 0, run.err);
  CHECK(run.json()["calls"] == 500);
}
#endif
