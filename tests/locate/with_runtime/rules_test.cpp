// Each test fails without one rule of the search. tests/data/rules has small seeded exports with an injected fault.

#include "support.hpp"
#include "support/tool.hpp"

namespace {

nlohmann::json locate_in(const std::string& folder, const char* reference, const char* candidate) {
  const std::string calls = "tests/data/rules/" + folder;
  return test::run_tool({"locate", calls + "/" + reference, calls + "/" + candidate, "--inputs", calls, "--json"})
      .json();
}

/// How often the engine runs something while a wrong first layer of `depth` is located.
int runs_to_locate(int depth, const std::string& wrong_slope) {
  struct Counting {
    std::shared_ptr<int> runs = std::make_shared<int>();

    [[nodiscard]] auto load(const onnx::ModelProto& model, const std::filesystem::path& folder) const {
      return [count = runs, session = test::runtime().load(model, folder)](const op::Value& feeds) {
        ++*count;
        return session.run(feeds);
      };
    }
  };
  std::string right = "g (float[N] x) => (float[N] y) { t0 = LeakyRelu<alpha = 0.5>(x)\n";
  for (int i = 0; i < depth; ++i) right += op::detail::concat("t", i + 1, " = Sin(t", i, ")\n");
  right += op::detail::concat("y = Neg(t", depth, ") }");
  const Counting engine;
  const op::LocateReport report =
      test::locate_texts(right, test::replaced(right, "0.5", wrong_slope), test::random_tensor({50}), {}, engine);
  CHECK(test::culprit_of(report) == "t0");
  return *engine.runs;
}

}  // namespace

TEST_CASE("a Reshape with two sizes exchanged is proven, though its result holds the right values") {
  const nlohmann::json report = locate_in("swin", "dynamo.onnx", "B3.onnx");
  CHECK(report["culprit"]["outputs"][0] == "tca84");
  CHECK(report["proven"] == true);
}

TEST_CASE("a Transpose that has lost its work is the one fault, though it comes before the wrong stretch") {
  const nlohmann::json report = locate_in("detector", "call0.activations.onnx", "E0.onnx");
  CHECK(report["culprit"]["outputs"][0] == "ta82b");
  CHECK(report["faults"].size() == 1);
}

TEST_CASE("against submodules, the readers of a wrong tensor are suspects, since a step may be missing before them") {
  CHECK_CONTAINS(locate_in("unet", "call0.activations.onnx", "E0.onnx")["region"].dump(), "t80b1");
}

TEST_CASE("the blame passes through the nodes that only move a wrong tensor") {
  const nlohmann::json report = locate_in("opset23", "call0.activations.onnx", "E1.onnx");
  CHECK(report["culprit"]["outputs"][0] == "t086f61");
  CHECK(report["proven"] == true);
}

TEST_CASE("a Relu that is folded into a quantiser's range is no fault") {
  CHECK(locate_in("bias", "reference.onnx", "mended.onnx")["fault"] == "drift");
}

TEST_CASE("among nodes that PyTorch has no twin for, one that changes nothing comes first") {
  CHECK(locate_in("strides", "call1.activations.onnx", "model.onnx")["culprit"]["outputs"][0] == "/Mul_3_output_0");
}

TEST_CASE("a weight into which a normalisation was folded is no cause") {
  const std::string right =
      R"(g (float[1,1,N] x) => (float[1,1,N] y) <float[1,1,1] w = {3.0}, float[1] two = {2.0}, float[1] one = {1.0}, float[1] zero = {0.0}> {
    c = Conv<pads = [1, 0]>(x, w)  n = BatchNormalization<epsilon = 0.0>(c, two, zero, zero, one)  y = Sin(n) })";
  const std::string folded = R"(g (float[1,1,N] x) => (float[1,1,N] y) <float[1,1,1] w = {6.0}> {
    n = Conv<pads = [0, 1]>(x, w)  y = Sin(n) })";
  const op::LocateReport report = test::locate_texts(right, folded, test::random_tensor({1, 1, 20}));
  REQUIRE_MESSAGE(report.causes.size() == 1, report);
  CHECK_CONTAINS(report.causes[0], "pads");
}

TEST_CASE("a quantised unit that is further off than zeros is not excused by its own noise") {
  const std::string right =
      "g (float[N] x) => (float[N] y) <float[4] w = {0.01, -0.02, 0.03, 0.02}> { m = Mul(x, w)  y = Neg(m) }";
  const std::string coarse = R"(g (float[N] x) => (float[N] y) <int8[4] codes = {1, 0, 0, -1}, float step = {5.0}> {
    w = DequantizeLinear(codes, step)  m = Mul(x, w)  y = Neg(m) })";
  CHECK(test::locate_texts(right, coarse, test::random_tensor({4})).fault == op::Fault::jump);
}

TEST_CASE("the tensors after a fault cost no experiment each, whether they are a little off or far") {
  // Tracing both models, and sweeping again after the splice, take a few runs for each node.
  for (const char* slope : {"0.501", "0.8"}) CHECK(runs_to_locate(40, slope) - runs_to_locate(20, slope) <= 20 * 6);
  CHECK(runs_to_locate(6, "0.8") < runs_to_locate(6, "0.501"));
}
