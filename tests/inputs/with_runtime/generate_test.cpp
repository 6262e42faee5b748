#include <onnxprobe/formats.hpp>

#include "support/running.hpp"
#include "support/tool.hpp"

namespace {

op::GeneratedInputs generated_for(const std::string& text, const op::GenerateOptions& options = {}) {
  const test::TempFolder folder;
  return op::generate_inputs(test::runtime(), test::written(folder / "model.onnx", test::model_of(text)), options);
}

const op::Shape& shape_in(const op::Recording& call, const char* name) { return call.inputs[name].tensor().shape(); }

op::Summary summary_in(const op::Recording& call, const char* name) {
  return op::summarize(call.inputs[name].tensor().view());
}

std::vector<std::int64_t> integers_in(const op::Recording& call, const char* name) {
  const op::Tensor& tensor = call.inputs[name].tensor();
  return {tensor.data<std::int64_t>(), tensor.data<std::int64_t>() + tensor.count()};
}

}  // namespace

TEST_CASE("a decoder's mask covers its cache and its tokens, and its positions go on from the cache") {
  const op::GeneratedInputs generated = op::generate_inputs(test::runtime(), "examples/data/tiny-llm/model.onnx",
                                                            {.dims = {{"batch", {2}}, {"seq", {3}}, {"past", {2}}}});
  // The second has the least and the greatest token.
  REQUIRE(generated.calls.size() == 2);
  CHECK(integers_in(generated.calls[0], "attention_mask") == std::vector<std::int64_t>{1, 1, 1, 1, 1, 1, 1, 1, 1, 0});
  CHECK(integers_in(generated.calls[0], "position_ids") == std::vector<std::int64_t>{2, 3, 4, 2, 3, 4});
  CHECK(shape_in(generated.calls[0], "past_key_values_1_1") == op::Shape{2, 2, 2, 8});
}

TEST_CASE("roles come from the graph, whatever the inputs are called") {
  const op::Recording call = generated_for(R"(g (int64[n,t] a, bool[n,t] b, float[1] c) => (float[n,t] y)
    <float[5] table = {1, 2, 3, 4, 5}, int64 two = {2}, float low = {-10000}> {
      i = Add(a, two)  e = Gather(table, i)  w = Where(b, low, e)  y = Div(w, c) })",
                                           {.dims = {{"t", {40}}}})
                                 .calls[0];
  CHECK((summary_in(call, "a").min == 0 && summary_in(call, "a").max == 2));
  CHECK(summary_in(call, "b").sum == 0 + 1 + 2);  // true hides, and each row hides one more
  CHECK(summary_in(call, "c").min > 0);
}

TEST_CASE("different symbols get different sizes, unless the graph ties them") {
  const op::Recording apart =
      generated_for("g (float[n,a] x, float[n,b] z) => (float[n,c] y) { y = Concat<axis = 1>(x, z) }").calls[0];
  CHECK((shape_in(apart, "x")[0] == shape_in(apart, "z")[0] && shape_in(apart, "x")[1] != shape_in(apart, "z")[1]));
  const op::Recording tied =
      generated_for("g (float[n,a] x, float[m,b] z) => (float[n,a] y) { y = Add(x, z) }").calls[0];
  CHECK(shape_in(tied, "x") == shape_in(tied, "z"));
  CHECK(shape_in(tied, "x")[0] > 1);
}

TEST_CASE("an image is large enough for its pooling") {
  const op::GeneratedInputs generated =
      generated_for("g (float[n,1,h,w] x) => (float[n,1,a,b] y) { y = MaxPool<kernel_shape = [20, 20]>(x) }");
  for (const op::Recording& call : generated.calls)
    CHECK(std::min(shape_in(call, "x")[2], shape_in(call, "x")[3]) >= 19);
  CHECK(generated.calls.size() >= 4);
}

TEST_CASE("a seed gives the same values everywhere") {
  const std::string model = "g (float[3] x) => (float[3] y) { y = Neg(x) }";
  // SplitMix64's published outputs for the seed 0 start with 0xE220A8..., 0x6E789E... and 0x06C45D...
  CHECK(generated_for(model).calls[0].inputs["x"].as<std::vector<float>>() ==
        std::vector<float>{0xE220A8 * 0x1p-23F - 1, 0x6E789E * 0x1p-23F - 1, 0x06C45D * 0x1p-23F - 1});
  CHECK_FALSE(op::all_close(generated_for(model).calls[0].inputs, generated_for(model, {.seed = 1}).calls[0].inputs));
}

TEST_CASE("overrides are obeyed, or refused with their cause") {
  const std::string model = "g (float[n,t] x, float[t] z) => (float[n,t] y) { y = Add(x, z) }";
  const op::GeneratedInputs generated = generated_for(
      model, {.dims = {{"n", {1, 4}}}, .ranges = {{"x", {5, 6}}}, .values = {{"z", std::vector{1.0, 2.0}}}});
  REQUIRE(generated.calls.size() == 2);
  CHECK(shape_in(generated.calls[1], "x") == op::Shape{4, 2});
  CHECK(summary_in(generated.calls[1], "x").min >= 5);
  CHECK_CONTAINS(test::error_of([&] { return generated_for(model, {.dims = {{"N", {1}}}}); }).remedy, "n, t");
  CHECK_CONTAINS(test::error_of([&] { return generated_for(model, {.ranges = {{"x", {1, 0}}}}); }).cause,
                 "low end first");
  CHECK_CONTAINS(test::error_of([&] {
                   return generated_for(model, {.dims = {{"t", {3}}}, .values = {{"z", std::vector{1.0}}}});
                 }).cause,
                 "another size");
}

TEST_CASE("without a valid input, the node and the input in the way are named, and nothing is held against the model") {
  const test::TempFolder folder;
  const std::string model = test::written(
      folder / "model.onnx", test::model_of("g (float[6] x, int64[2] s) => (float[a,b] y) { y = Reshape(x, s) }"));
  const test::ToolRun run = test::run_tool({"audit", model, "--json"});
  CHECK(run.status == 2);
  CHECK(run.json()["error"]["code"] == "no_valid_input");
  CHECK_CONTAINS(run.err, "'make_y'");
  CHECK_CONTAINS(run.err, "'s' as a tensor int64[2]");
  op::save(folder / "s.onnx", std::vector<std::int64_t>{2, 3});
  CHECK(test::run_tool({"audit", model, "--value", "s=" + (folder / "s.onnx").string()}).status == 0);
}

TEST_CASE("inputs writes calls that run reads, and run and locate say when they make their own") {
  const test::TempFolder folder;
  const std::string model = "examples/data/tiny-llm/model.onnx";
  CHECK(test::run_tool({"inputs", model, "-o", folder / "calls", "--dim", " seq = 2, 5"}).status == 0);
  CHECK(op::load(folder / "calls/call1.inputs.onnx")["input_ids"].tensor().shape()[1] == 5);
  CHECK(test::run_tool({"run", model, folder / "calls/call0.inputs.onnx", "-o", folder / "given.onnx"}).status == 0);
  CHECK_CONTAINS(test::run_tool({"run", model, "--dim", "seq=2", "-o", folder / "made.onnx"}).out,
                 "no inputs were given");
  CHECK(op::all_close(op::load(folder / "given.onnx"), op::load(folder / "made.onnx")));
  const test::ToolRun located =
      test::run_tool({"locate", model, "examples/data/tiny-llm/faulty.onnx", "--auto", "--json"});
  CHECK(located.json()["culprit"]["name"] == "node_add_151");
  CHECK_CONTAINS(located.err, "no inputs were given");
  for (const char* text : {"seq=1,024", "seq=1;2", "seq=", "seq", "seq=-1", "seq=2.5"})
    CHECK_MESSAGE(test::run_tool({"inputs", model, "-o", folder / "other", "--dim", text}).status == 2, text);
}
