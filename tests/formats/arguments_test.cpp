// What every command shares: the protection of files, options with several values, and the report of an error.

#include <doctest/doctest.h>

#include <onnxprobe/formats.hpp>

#include "support/errors.hpp"
#include "support/tool.hpp"

namespace arguments_test {

namespace op = onnxprobe;
using Words = std::vector<std::string>;

const std::string table = "tests/data/format/table.npy";
const std::string llm = "examples/data/tiny-llm";

TEST_CASE("no output replaces a model without --force, even one whose weights are elsewhere") {
  const test::TempFolder folder;
  const std::string model = folder / "model.onnx";
  const std::string bytes = test::read_file(llm + "/model.onnx");
  test::write_file(model, bytes);

  for (const Words& words : {Words{"convert", table, model},
                             {"run", llm + "/model.onnx", llm + "/call0.inputs.onnx", "-o", model},
                             {"compare", table, table, "--html", model},
                             {"check", llm + "/model.onnx", llm, "--html", model},
                             {"locate", llm + "/model.onnx", llm + "/faulty.onnx", "--inputs", llm, "--dot", model},
                             {"eval", "--csv", model}}) {
    const test::ToolRun run = test::run_tool(words);
    CHECK(run.status == 2);
    CHECK_CONTAINS(run.err, "would replace a model");
    CHECK(test::read_file(model) == bytes);
  }
  CHECK(test::run_tool({"convert", table, model, "--force"}).status == 0);
  CHECK(op::load(model).tensor().count() == 6);
}

TEST_CASE("data replaces data and a report replaces a report, but a report replaces no data") {
  const test::TempFolder folder;
  for (int time = 0; time < 2; ++time) {
    CHECK(test::run_tool({"convert", table, folder / "x.onnx"}).status == 0);
    CHECK(test::run_tool({"compare", table, table, "--html", folder / "x.html"}).status == 0);
  }
  CHECK(test::run_tool({"convert", folder / "x.onnx", folder / "x.onnx"}).status == 0);
  CHECK_CONTAINS(test::run_tool({"compare", table, table, "--html", folder / "x.onnx"}).err, "a binary file");
  CHECK_CONTAINS(test::run_tool({"compare", table, folder / "x.onnx", "--html", folder / "x.onnx", "--force"}).err,
                 "being read");
  CHECK(op::load(folder / "x.onnx").tensor().count() == 6);
}

TEST_CASE("an option takes the words that the positional arguments can spare") {
  for (const Words& words :
       {Words{"compare", table, table, "--error-quantile", "0.5", "0.9", "--json"},
        {"compare", "--error-quantile", "0.5", "0.9", table, table, "--json"},
        {"compare", table, "--error-quantile=0.5", "0.9", "--json", "--", table},
        {"compare", "--error-quantile", "0.5", table, "--error-quantile", "0.9", table, "--json"}}) {
    CHECK(test::run_tool(words).json()["leaves"][0]["error_quantiles"].size() == 2);
  }
  CHECK_CONTAINS(test::run_tool({"compare", table, table, "--ulp", "stray"}).err, "stray");
  CHECK_CONTAINS(test::run_tool({"locate", "--help"}).out, "--inputs PATH ...");
  CHECK_FALSE(test::contains(test::run_tool({"check", "--help"}).out, "NAME=PATH ..."));
}

TEST_CASE("with --json an error is one JSON object, also after a result") {
  const test::ToolRun missing = test::run_tool({"show", "absent.npy", "--json"});
  CHECK(missing.status == 2);
  CHECK(missing.json()["error"]["code"] == "not_found");
  CHECK(missing.json()["error"]["file"] == "absent.npy");
  CHECK_CONTAINS(missing.err, "error[not_found]");
  CHECK(test::run_tool({"compare", table, "--json"}).json()["error"]["code"] == "bad_argument");
#ifdef ONNXPROBE_WITH_ONNXRUNTIME
  const nlohmann::json late =
      test::run_tool({"eval", "--exporter", "export-strict", "--python", "/absent/python", "--json"}).json();
  CHECK(late["error"]["code"] == "unavailable");
  CHECK(late["exporters"][0]["available"] == false);
#endif
}

TEST_CASE("control characters of paths and arguments do not reach the terminal") {
  for (const Words& words : {Words{"show", "a\x1b[2J\nb.npy"}, {"show", table, "--\x1b[2J"}, {"\x1b[2J"}}) {
    const std::string error = test::run_tool(words).err;
    CHECK_CONTAINS(error, "\\x1b[2J");
    CHECK(error.find('\x1b') == std::string::npos);
  }
}

#ifdef ONNXPROBE_WITH_ONNXRUNTIME
TEST_CASE("locate takes several inputs after one --inputs, before or after its models") {
  const std::string model = llm + "/model.onnx";
  const std::string first = llm + "/call0.inputs.onnx";
  const std::string second = llm + "/call1.inputs.onnx";
  CHECK(test::run_tool({"locate", model, model, "--inputs", first, second, "--json"}).json()["calls"].size() == 2);
  CHECK(test::run_tool({"locate", "--inputs", first, model, model, "--json"}).json()["calls"].size() == 1);
}
#endif

}  // namespace arguments_test
