#include "support.hpp"
#include "support/tool.hpp"

namespace {

const std::string llm = "examples/data/tiny-llm";

}  // namespace

TEST_CASE("each known fault is named, from a folder of calls, and check fails on its reproducer") {
  int faults = 0;
  for (const auto& entry : std::filesystem::directory_iterator("tests/data/faults")) {
    if (!entry.is_directory()) continue;
    INFO(entry.path().string());
    const test::TempFolder folder;
    const nlohmann::json truth = nlohmann::json::parse(test::read_file(entry.path() / "truth.json"));
    const std::string name = truth["reference"];
    const std::string source = name == "tiny-llm" ? llm : "tests/data/models/" + name;
    const test::ToolRun run =
        test::run_tool({"locate", source + "/model.onnx", entry.path() / "model.onnx", "--inputs", source, "--atol",
                        truth["atol"].dump(), "--repro", folder / "bug", "--json"});
    const nlohmann::json report = run.json();
    CHECK(run.status == (truth["benign"] == true ? 0 : 1));
    CHECK(report["matched"] > 0);
    if (truth["benign"] == true) {
      CHECK(report["culprit"].is_null());
      continue;
    }
    ++faults;
    CHECK(report["culprit"]["outputs"] == truth["culprit_outputs"]);
    CHECK(report["reproducer"]["nodes"] <= 3);
    CHECK(test::run_tool({"check", folder / "bug/model.onnx", folder / "bug", "--atol", truth["atol"].dump()}).status ==
          1);
  }
  CHECK(faults == 7);
}

TEST_CASE("the text gives the cause on one screen") {
  const test::ToolRun run = test::run_tool({"locate", llm + "/model.onnx", "tests/data/faults/llm-epsilon/model.onnx",
                                            "--inputs", llm, "--atol", "1e-4", "--memory", "0.5MiB"});
  CHECK_CONTAINS(run.out, "is 1e-05, but 1e-06 in the reference");
  CHECK(std::count(run.out.begin(), run.out.end(), '\n') <= 24);
}

TEST_CASE("a model is its own reference at another optimisation level") {
  const test::ToolRun run =
      test::run_tool({"locate", llm + "/model.onnx", llm + "/model.onnx", "--inputs", llm + "/call0.inputs.onnx"});
  CHECK(run.status == 0);
  CHECK_CONTAINS(run.out, "181 of 181 tensors");
}

TEST_CASE("bad arguments to locate are refused with their cause") {
  const auto error = [](const std::string& reference, const std::string& inputs, const std::string& memory) {
    const test::ToolRun run =
        test::run_tool({"locate", reference, llm + "/model.onnx", "--inputs", inputs, "--memory", memory});
    CHECK(run.status == 2);
    return run.err;
  };
  CHECK_CONTAINS(error(llm + "/model.onnx", llm, "lots"), "--memory is 'lots'");
  CHECK_CONTAINS(error("absent.onnx", llm, "1G"), "absent.onnx");
  CHECK_CONTAINS(error(llm + "/model.onnx", "tests/data/models/tiny-convnet", "1G"), "input_ids");
}

TEST_CASE("a model whose files are links into a folder of blobs is traced whole") {
  const test::TempFolder folder;
  std::filesystem::create_directories(folder / "blobs");
  std::filesystem::create_directories(folder / "snapshot");
  for (const std::string name : {"model.onnx", "model.onnx.data", "faulty.onnx"}) {
    std::filesystem::copy_file(std::filesystem::path(llm) / name, folder / ("blobs/" + name + ".blob"));
    std::filesystem::create_symlink("../blobs/" + name + ".blob", folder / "snapshot" / name);
  }
  const test::ToolRun run = test::run_tool({"locate", folder / "snapshot/model.onnx", folder / "snapshot/faulty.onnx",
                                            "--inputs", llm, "--atol", "1e-4", "--json"});

  REQUIRE_MESSAGE(run.status == 1, run.err);
  CHECK(run.json()["culprit"]["outputs"][0] == "add_151");
  CHECK(run.json()["matched"] > 150);
}

TEST_CASE("a candidate that has lost an output does not match") {
  const std::string both = "g (float[4] x) => (float[4] y, float[4] z) { y = Neg(x) z = Abs(x) }";
  const std::string one = "g (float[4] x) => (float[4] y) { y = Neg(x) }";
  const op::Value inputs = op::tuple(test::random_tensor({4}));

  CHECK_FALSE(test::locate_texts(both, one, inputs).match());
  CHECK(test::locate_texts(both, one, inputs, {.map = {.rules = {{.path = "z"}}}}).match());
}

TEST_CASE("files of another role, or of another call, are not taken for inputs") {
  const test::TempFolder folder;
  std::filesystem::copy_file(llm + "/call0.outputs.onnx", folder / "call0.activations.onnx");
  std::filesystem::copy_file(llm + "/call1.inputs.onnx", folder / "call1.inputs.onnx");

  CHECK_CONTAINS(test::run_tool({"shapes", llm + "/call0.inputs.onnx", llm + "/call0.outputs.onnx"}).err,
                 "not its inputs");
  CHECK_CONTAINS(test::run_tool({"locate", folder / "call0.activations.onnx", llm + "/model.onnx", "--inputs",
                                 folder / "call1.inputs.onnx"})
                     .err,
                 "names another");
}
