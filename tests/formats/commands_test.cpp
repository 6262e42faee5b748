#include <doctest/doctest.h>

#include <onnxprobe/formats.hpp>

#include "support/errors.hpp"
#include "support/models.hpp"
#include "support/tool.hpp"

namespace commands_test {

namespace op = onnxprobe;
using nlohmann::json;

const std::string convnet = "tests/data/models/tiny-convnet/model.onnx";

TEST_CASE("show gives the leaves that Python put into each fixture") {
  for (const json& fixture : json::parse(test::read_file("tests/data/fixtures/cases.json"))) {
    const std::string id = fixture["id"];
    CAPTURE(id);
    const json shown = test::run_tool({"show", "tests/data/fixtures/" + id + ".onnx", "--json"}).json();
    REQUIRE(shown["leaves"].size() == fixture["leaves"].size());
    for (std::size_t i = 0; i < shown["leaves"].size(); ++i) {
      const json& leaf = shown["leaves"][i];
      const json& wanted = fixture["leaves"][i];
      CHECK((leaf["path"] == wanted["path"] && leaf["dtype"] == wanted["dtype"]));
      if (!wanted.contains("random")) CHECK(leaf["sum"].get<double>() == doctest::Approx(wanted["sum"].get<double>()));
    }
  }
}

TEST_CASE("show prints a line for each leaf, and JSON for the tensors and numbers") {
  const test::TempFolder folder;
  op::save(folder / "x.onnx", op::dict(op::kw("x", std::vector<float>{1, NAN, 3}), op::kw("e\x1b", std::vector<int>{}),
                                       op::kw("rest", op::list(op::none, "hi", INFINITY))));
  CHECK(test::run_tool({"show", folder / "x.onnx"}).out ==
        "dict(x:T1s3,e\\x1b:T6s0,rest:#3[None,str,float])\n"
        "  x        float32[3]  min 1  max 3  mean 2  1 NaN\n"
        "  e\\x1b    int32[0]\n"
        "  rest[0]  None\n"
        "  rest[1]  str         \"hi\"\n"
        "  rest[2]  float       inf\n");
  const json leaves = test::run_tool({"show", folder / "x.onnx", "--json"}).json()["leaves"];
  REQUIRE(leaves.size() == 3);
  CHECK((leaves[0]["nans"] == 1 && leaves[1]["min"].is_null() && leaves[1]["sum"] == 0 && leaves[2]["max"] == "inf"));
}

TEST_CASE("show lists an ordinary model's inputs, outputs, opsets and weights") {
  const json shown = test::run_tool({"show", convnet, "--json"}).json();
  CHECK(shown["inputs"] ==
        json::parse(R"([{"name":"pixel_values","dtype":"float32","shape":["batch",3,"height","width"]}])"));
  CHECK(shown["opsets"] == json::parse(R"([{"domain":"","version":18}])"));
  CHECK(shown["outputs"][0]["name"] == "logits");
  CHECK(shown["leaves"][0]["path"][0] == "stem.0.weight");
  CHECK_CONTAINS(test::run_tool({"show", convnet}).out,
                 "opsets: ai.onnx 18\ninputs:\n  pixel_values  float32[batch,3,height,width]\n");
}

TEST_CASE("show counts a model's operators, those in subgraphs too, and lists every weight only when asked") {
  const test::TempFolder folder;
  test::written(folder / "m.onnx", test::model_of(R"(g (bool c, float[1] x) => (float[1] y) { n = Neg(x) y = If(c) <
      then_branch = a () => (float[1] t) { t = Neg(n) }, else_branch = b () => (float[1] e) { e = local.F(n) }> })"));
  CHECK_CONTAINS(test::run_tool({"show", folder / "m.onnx"}).out, "operators:\n  Neg 2, If 1, local.F 1\n");
  CHECK(test::run_tool({"show", folder / "m.onnx", "--json"}).json()["operators"][0] ==
        json::parse(R"({"domain": "", "name": "Neg", "count": 2})"));
  CHECK_CONTAINS(test::run_tool({"show", convnet}).out, "... and 50 more");
  CHECK_CONTAINS(test::run_tool({"show", convnet, "--all"}).out, "head.bias");
}

TEST_CASE("a brief inventory does not hide a NaN") {
  const op::Inventory found = op::inventory(op::list(1.0, 2.0, 3.0, NAN));
  CHECK(op::to_string(found, {.max_leaves = 1}) ==
        "#4[float,float,float,float]\n  [0]  float  1\n  [3]  float  nan\n  ... and 2 more; --all lists them\n");
}

// The sanitizers' shadow memory exceeds any limit, and clang does not announce them by a macro.
#if defined(__linux__) && !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__) && !defined(__clang__)
TEST_CASE("show reads files that are larger than the memory it may use") {
  const test::TempFolder folder;
  std::vector<std::complex<double>> large(std::size_t{3} << 20U);
  large.back() = 3;
  for (const char* name : {"x.onnx", "x.npz"}) {
    op::save_any(folder / name, large);
    const test::ToolRun run = test::run_program(
        {"sh", "-c", R"(ulimit -d 32768 && exec "$@")", "sh", test::tool_path(), "show", folder / name, "--json"});
    REQUIRE_MESSAGE(run.status == 0, run.err);
    CHECK(run.json()["leaves"][0]["sum"] == 3);
  }
}
#endif

TEST_CASE("convert keeps a tensor's name, and reports the leaves written") {
  const test::TempFolder folder;
  const json written = test::run_tool({"convert", "tests/data/format/table.pb", folder / "x.npz", "--json"}).json();
  CHECK((written["leaves"][0]["path"][0] == "table" && written["leaves"][0]["sum"] == 15));
  CHECK_CONTAINS(test::run_tool({"convert", folder / "x.npz", folder / "x.npy"}).out, "wrote 1 leaf");
  CHECK(test::read_file(folder / "x.npy") == test::read_file("tests/data/format/table.npy"));
}

TEST_CASE("convert drops a model's graph only when asked") {
  const test::TempFolder folder;
  const test::ToolRun refused = test::run_tool({"convert", convnet, folder / "w.safetensors"});
  CHECK(refused.status == 2);
  CHECK_CONTAINS(refused.err, "graph would be lost");
  CHECK(std::filesystem::is_empty(folder.path()));
  CHECK(test::run_tool({"convert", convnet, folder / "w.safetensors", "--weights"}).status == 0);
  CHECK(op::load_any(folder / "w.safetensors").size() == 55);
}

TEST_CASE("no command writes its result over a file that it reads") {
  const test::TempFolder folder;
  const std::string model = folder / "model.onnx";
  std::filesystem::copy_file(convnet, model);

  for (const std::vector<std::string>& words :
       {std::vector<std::string>{"convert", model, model, "--weights"},
        {"compare", model, model, "--html", model},
        {"locate", convnet, model, "--inputs", "tests/data/models/tiny-convnet", "--dot", model},
        {"check", model, "tests/data/models/tiny-convnet", "--html", model}}) {
    const test::ToolRun run = test::run_tool(words);
    CHECK(run.status == 2);
    CHECK_CONTAINS(run.err, "would_lose_data");
    CHECK(test::read_file(model) == test::read_file(convnet));
  }
}

}  // namespace commands_test
