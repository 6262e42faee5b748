#include <doctest/doctest.h>

#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/tool.hpp"

namespace {

TEST_CASE("eval lists its cases, and writes their input sets on request") {
  const test::TempFolder folder;
  CHECK(test::run_tool({"eval", "--list", "--json"}).json()["cases"].size() == 46);
  CHECK_CONTAINS(test::run_tool({"eval", "--list", "--case", "BuildInIsInstance", "--keep", folder.path()}).out,
                 "type of an argument");
  CHECK(std::filesystem::exists(folder / "BuildInIsInstance/set2.outputs.onnx"));
}

TEST_CASE("what eval keeps passes check") {
  const test::TempFolder folder;
  const std::string cases = "ComplexPolar,SignatureFloat1,SignatureList.*,BuildInLen,ControlFlowScan2Carried";
  REQUIRE(test::run_tool({"eval", "--case", cases, "--mode", "dynamic", "--keep", folder.path()}).status == 0);
  for (const auto& kept : std::filesystem::directory_iterator(folder / "reference")) {
    const test::ToolRun check = test::run_tool({"check", kept.path() / "model.onnx", kept.path()});
    CHECK_MESSAGE(check.status == 0, check.out, check.err);
  }
}

TEST_CASE("with a baseline, only a regression gives status 1") {
  const test::TempFolder folder;
  REQUIRE(test::run_tool({"eval", "--case", "InplaceAdd.*", "--keep", folder.path()}).status == 0);
  const auto evaluate = [&](const std::string& option, const std::string& file) {
    return test::run_tool({"eval", "--case", "InplaceAdd.*", "--models", "mine=" + (folder / "reference").string(),
                           "--json", option, folder / file});
  };
  std::filesystem::remove_all(folder / "reference/InplaceAdd2.static");
  CHECK(evaluate("--csv", "pinned.csv").status == 1);
  CHECK(evaluate("--baseline", "pinned.csv").status == 0);

  std::filesystem::copy_file(folder / "reference/InplaceAdd_Mul.dynamic/model.onnx",
                             folder / "reference/InplaceAdd.dynamic.onnx");
  const test::ToolRun worse = evaluate("--baseline", "pinned.csv");
  CHECK(worse.status == 1);
  REQUIRE(worse.json()["regressions"].size() == 1);
  CHECK(worse.json()["regressions"][0]["case"] == "InplaceAdd");
  CHECK(worse.json()["regressions"][0]["silent_failure"] == true);
}

TEST_CASE("merged shards give the matrix of one run") {
  const test::TempFolder folder;
  for (const std::string part : {"1", "2"}) {
    test::write_file(folder / part, test::run_tool({"eval", "--case", "Aten.*", "--shard", part + "/2", "--json"}).out);
  }
  const test::ToolRun merged =
      test::run_tool({"eval", "--merge", folder / "1", "--merge", folder / "2", "--markdown", folder / "m.md"});
  CHECK(merged.out.size() > 100);
  CHECK(test::run_tool({"eval", "--case", "Aten.*"}).out.starts_with(merged.out));
  CHECK_CONTAINS(test::read_file(folder / "m.md"), "| passed of 6 | 6 / 6 |");
}

TEST_CASE("eval exits with 2 and the cause when it cannot do the job") {
  const std::vector<std::array<std::string, 3>> mistakes{
      {"--case", "AtenRolPos", "did you mean AtenRollPos?"},
      {"--shard", "1-4", "takes I/N"},
      {"--shard", "0/4", "count from 1"},
      {"--command", "mine=exit 3", "mine is unavailable: the command exited with status 3"},
      {"--command", "../mine=true", "cannot be the name"},
      {"--models", "mine=no/such/folder", "is not a folder"},
      {"--baseline", "LICENSE", "LICENSE"},
      {"--csv", "no/such/folder/out.csv", "out.csv"}};
  for (const auto& [option, value, cause] : mistakes) {
    const test::ToolRun run = test::run_tool({"eval", option, value});
    CHECK(run.status == 2);
    CHECK_CONTAINS(run.err, cause);
  }
}

}  // namespace
