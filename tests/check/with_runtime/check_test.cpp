#include <doctest/doctest.h>

#include <onnxprobe/adapters/onnxruntime.hpp>
#include <onnxprobe/verify.hpp>

#include "support/errors.hpp"
#include "support/models.hpp"
#include "support/tool.hpp"

namespace {

namespace op = onnxprobe;
using Float32s = std::vector<float>;

op::CheckReport checked(const char* model, const std::vector<op::Recording>& recordings,
                        const op::CheckOptions& options = {}) {
  return op::check(op::OnnxRuntime({.threads = 1}), test::model_of(model), recordings, options);
}

/// A letter for each call (match, differs, error), then the codes of the findings.
std::string verdict(const op::CheckReport& report) {
  std::string text;
  for (const op::CallReport& call : report.calls) text += call.match() ? 'm' : call.error ? 'e' : 'd';
  for (const op::Finding& finding : report.findings) text += " " + finding.code;
  return text;
}

op::Recording unary(Float32s x, Float32s y) { return {"call", op::tuple(std::move(x)), std::move(y)}; }

constexpr const char* negation = "g (float[N] x) => (float[N] y) { y = Neg(x) }";

}  // namespace

TEST_CASE("check goes on after a call that cannot run, and gives the mean squared error") {
  const op::CheckReport report =
      checked(negation, {{"empty", op::dict(), Float32s{1}}, unary({1, 2}, {-1, 0}), unary({1}, {-1})});
  CHECK(verdict(report) == "edm");
  CHECK(report.calls[0].error->code == "unmatched_input");
  CHECK(report.calls[1].report.leaves[0].mse == 2);
  CHECK_FALSE(report.match());
}

TEST_CASE("fixed inputs and outputs are found where the calls vary") {
  const std::vector calls{unary({1, 2}, {-1, -2}), unary({1}, {-1})};
  CHECK(verdict(checked(negation, calls)) == "mm");
  CHECK(verdict(checked("g (float[2] x) => (float[2] y) { y = Neg(x) }", calls)) == "me static-input-dim");
  CHECK(verdict(checked("g (float[N] x) => (float[2] y) { y = Neg(x) }", calls)) == "mm static-output-dim");
}

TEST_CASE("a baked size is traced from the node that fails to the node that keeps it") {
  const op::CheckReport report = checked(R"(g (float[N] x) => (float[N] y) <int64[1] s = {3}> {
      top = ReduceMax(x) wide = Expand(top, s) y = Sub(x, wide) })",
                                         {unary({1, 2, 3}, {-2, -1, 0}), unary({1, 2}, {-1, 0})});
  REQUIRE(verdict(report) == "me baked-dim");
  CHECK(report.calls[1].error->place == "make_y");
  CHECK(report.findings[0].place == "make_wide");
}

TEST_CASE("a baked size that stops nothing is found too") {
  const op::CheckReport mean =
      checked("g (float[N] x) => (float[1] y) <float n = {3}> { sum = ReduceSum(x) y = Div(sum, n) }",
              {unary({1, 2, 3}, {2}), unary({1, 3}, {2})});
  REQUIRE(verdict(mean) == "md baked-dim");
  CHECK(mean.findings[0].place == "make_y");
  CHECK(verdict(checked("g (float[N] x) => (float[M] y) <int64[1] a = {0}, int64[1] b = {2}> { y = Slice(x, a, b) }",
                        {unary({1, 2}, {1, 2}), unary({1, 2, 3}, {1, 2, 3})})) == "md baked-dim");
}

TEST_CASE("an index out of range is no baked size") {
  using Ids = std::vector<std::int64_t>;
  CHECK(verdict(checked("g (int64[N] i) => (float[N] y) <float[2] t = {5, 6}> { y = Gather(t, i) }",
                        {{"a", op::tuple(Ids{0, 1}), Float32s{5, 6}}, {"b", op::tuple(Ids{9}), Float32s{0}}})) == "me");
}

TEST_CASE("an argument that varies and is not read is a baked value, but only if a call goes wrong") {
  const auto scaled = [](int scale, float result) {
    return op::Recording{"call", op::dict(op::kw("x", Float32s{1}), op::kw("scale", scale)), Float32s{result}};
  };
  const op::CheckReport report = checked(negation, {scaled(-1, -1), scaled(4, 4)});
  REQUIRE(verdict(report) == "md baked-value");
  CHECK_CONTAINS(report.findings[0].message, "'scale' is -1 in call and 4 in call");
  CHECK(verdict(checked("g (float[N] x, int64 scale) => (float[N] y) { y = Neg(x) }",
                        {scaled(-1, -1), scaled(4, 4)})) == "md baked-value");
  CHECK(verdict(checked(negation, {scaled(1, -1), scaled(2, -1)})) == "mm");
}

TEST_CASE("an error depends on the input only if a call of the same shapes matches") {
  CHECK(verdict(checked(negation, {unary({1}, {-1}), unary({-2}, {-2})})) == "md input-dependent");
  CHECK(verdict(checked(negation, {unary({1}, {-1}), unary({-2}, {2.001F})})) == "md input-dependent");
  CHECK(verdict(checked(negation, {unary({1}, {-1}), unary({-2, 1}, {-2, 1})})) == "md");
}

TEST_CASE("a model that is too new for the runtime is a finding, and one that is broken is an error") {
  onnx::ModelProto model = test::model_of(negation);
  model.mutable_opset_import(0)->set_version(900);
  CHECK(verdict(op::check(op::OnnxRuntime(), model, {unary({1}, {-1})})) == "e opset");
  CHECK(verdict(checked(negation, {unary({1}, {-1})}, {.max_opset = 11})) == "m opset");
  CHECK(test::error_of([] {
          return checked("g (float[N] x) => (float[N] y) { y = Neg(z) }", {unary({1}, {-1})});
        }).code == "load_failed");
}

TEST_CASE("an output on one side only fails until a rule leaves it out") {
  const std::vector<op::Recording> more{
      {"call", op::tuple(Float32s{1}), op::dict(op::kw("y", Float32s{-1}), op::kw("z", op::list(Float32s{0})))}};
  CHECK(checked(negation, more).calls[0].report.leaves.at(1).problem == op::Problem::missing);
  CHECK(checked(negation, more, {.map = {{{"", "z"}}}}).match());
  CHECK(test::error_of([&] { return checked(negation, more, {.map = {{{"", "typo"}}}}); }).code == "bad_map");

  constexpr const char* two = "g (float[N] x) => (float[N] y, float[N] z) { y = Neg(x) z = Abs(x) }";
  CHECK(checked(two, {unary({1}, {-1})}).calls[0].report.leaves.at(1).problem == op::Problem::unexpected);
  CHECK(checked(two, {unary({1}, {-1})}, {.map = {{{"z", ""}}}}).match());
  CHECK_FALSE(checked(two, {unary({1}, {-1})}, {.map = {{{"z", ""}, {"y", ""}}}}).match());
}

TEST_CASE("a tolerance may name an output of the model") {
  CHECK(checked(negation, {unary({1}, {-1.5F})}, {.compare = {.per_leaf = {{.pattern = "y", .atol = 1}}}}).match());
}

TEST_CASE("the outputs settle the order of a cache that the names leave open, but not one that they state") {
  const auto layered = [](float k0, float k1, float v0, float v1) {
    const auto cache = op::dict(op::kw("keys", op::list(Float32s{k0}, Float32s{k1})),
                                op::kw("values", op::list(Float32s{v0}, Float32s{v1})));
    return op::Recording{"call", op::tuple(cache), op::tuple(Float32s{k0 - v0}, Float32s{k1 - v1})};
  };
  const op::CheckReport report = checked(
      "g (float[1] a, float[1] b, float[1] c, float[1] d) => (float[1] p, float[1] q) { p = Sub(a, b) q = Sub(c, d) }",
      {layered(0, 0, 0, 0), layered(1, 2, 4, 8)});
  CHECK(verdict(report) == "mm");
  CHECK(report.other_input_order);
  CHECK(report.calls[0].inputs.links[1].path.str() == "[0].values[0]");
  CHECK_CONTAINS(op::to_string(report), "by order alone");
  CHECK(verdict(checked("g (float[1] k0, float[1] v0, float[1] k1, float[1] v1) => (float[1] p, float[1] q) "
                        "{ p = Sub(k0, k1) q = Sub(v0, v1) }",
                        {layered(1, 2, 4, 8)})) == "d swapped-inputs");
}

TEST_CASE("a dump of a model with external data can be replayed by the tool") {
  const test::TempFolder folder;
  const std::filesystem::path model = "examples/data/tiny-llm/model.onnx";
  const op::Runtime runtime = op::OnnxRuntime();
  const op::Value feeds = op::map_inputs(model, op::load("examples/data/tiny-llm/call0.inputs.onnx")).feeds;
  {
    const auto scope = op::dump_onnx("llama", {.folder = folder.path(), .clean = true});
    const op::Value outputs = runtime.load(model).run(feeds);
    CHECK(outputs.size() == 5);
  }
  CHECK(test::run_tool({"check", folder / "llama_0.onnx", folder / "llama_0.call0.inputs.onnx"}).status == 0);
}

TEST_CASE("the check command passes a real export, and fails it when --map swaps its cache") {
  std::vector<std::string> words{"check", "examples/data/tiny-llm/model.torchscript.onnx", "examples/data/tiny-llm",
                                 "--json"};
  const test::ToolRun good = test::run_tool(words);
  CHECK(good.status == 0);
  CHECK(good.json()["calls"][3]["inputs"]["links"][4]["path"] == nlohmann::json{"past_key_values", "value_cache", 0});
  words.insert(words.end(), {"--map", "past.0.value=past_key_values.key_cache[1]", "--map",
                             "past.1.key=past_key_values.value_cache.0"});
  const test::ToolRun swapped = test::run_tool(words);
  CHECK(swapped.status == 1);
  CHECK(swapped.json()["calls"][0]["match"] == false);
  CHECK(swapped.json()["calls"][0]["error"].is_null());
  words.insert(words.end(), {"--map", "typo=input_ids"});
  CHECK(test::run_tool(words).status == 2);
}

TEST_CASE("the run command writes the outputs, and never over its inputs") {
  const test::TempFolder folder;
  const std::string model = "tests/data/models/tiny-bert/model.torchscript.onnx";
  std::filesystem::copy_file("tests/data/models/tiny-bert/call1.inputs.onnx", folder / "in.onnx");
  const test::ToolRun run = test::run_tool({"run", model, folder / "in.onnx", "-o", folder / "out.onnx", "--json"});
  CHECK(run.status == 0);
  CHECK(run.json()["leaves"].size() == 2);
  CHECK(op::compare(op::load("tests/data/models/tiny-bert/call1.outputs.onnx"), op::load(folder / "out.onnx")).match());
  CHECK(test::run_tool({"run", model, folder / "in.onnx", "-o", folder / "in.onnx"}).status == 2);
}
