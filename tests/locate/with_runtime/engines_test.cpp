// One model on two engines, of which one has faults that the test puts there.

#include <map>

#include "support/running.hpp"

namespace {

/// ONNX Runtime, but each operator in `swaps` is computed as another, or refused if that has no name.
struct SwappingEngine {
  std::map<std::string, std::string> swaps = {};
  /// A Tanh that reads a Neg of the same model is computed as a Sin.
  bool fuses_wrongly = false;
  op::RuntimeInfo known = {.name = "the other engine"};
  op::Placement placed = {};

  struct Callable {
    op::Session session;
    op::Placement placed;

    op::Value operator()(const op::Value& feeds) const { return session.run(feeds); }
    [[nodiscard]] op::Placement placement() const { return placed; }
  };

  [[nodiscard]] Callable load(onnx::ModelProto model, const std::filesystem::path& folder) const {
    std::set<std::string> negated;
    for (const onnx::ValueInfoProto& output : model.graph().output()) REQUIRE(output.type().tensor_type().has_shape());
    for (onnx::NodeProto& node : *model.mutable_graph()->mutable_node()) {
      if (node.op_type() == "Neg") negated.insert(node.output(0));
      if (fuses_wrongly && node.op_type() == "Tanh" && negated.contains(node.input(0))) node.set_op_type("Sin");
      const auto swap = swaps.find(node.op_type());
      if (swap == swaps.end()) continue;
      if (swap->second.empty()) throw op::Error({.code = "no_kernel", .cause = "there is no " + swap->first});
      node.set_op_type(swap->second);
    }
    return {test::runtime().load(model, folder), placed};
  }

  [[nodiscard]] op::RuntimeInfo info() const { return known; }
};

const char* const branching_model = R"(g (float[64] x) => (float[64] y, float[64] z) <float zero = {0}> {
  a = Exp(x)  b = Sigmoid(a)  c = Cos(b)  n = Neg(x)  t = Tanh(n)  y = Add(c, t)
  e = Erf(x)  idle = Mul(e, zero)  z = Softplus(idle) })";

op::LocateReport on_two_engines(const SwappingEngine& engine, const std::string& text = branching_model) {
  const test::TempFolder folder;
  const std::filesystem::path file = test::written(folder / "model.onnx", test::model_of(text));
  return op::locate(engine, file, file, {op::Recording{.inputs = op::tuple(test::random_tensor({64}))}},
                    {.reference_runtime = test::runtime(), .auto_tolerance = true});
}

std::string blamed_ops(const op::LocateReport& report) {
  std::string text;
  for (const op::LocatedFault& fault : report.faults) text += " " + fault.culprit.op + (fault.proven ? "!" : "?");
  return text;
}

}  // namespace

TEST_CASE("two engines that agree match, and both are named") {
  const op::LocateReport report = on_two_engines({});
  CHECK(report.match());
  CHECK_CONTAINS(op::to_string(report), "the other engine, against ONNX Runtime");
}

TEST_CASE("every wrong node is listed, and none that merely inherits an error") {
  const op::LocateReport report = on_two_engines({.swaps = {{"Exp", "Abs"}, {"Cos", "Atan"}}});
  CHECK(report.fault == op::Fault::jump);
  CHECK(blamed_ops(report) == " Exp! Cos!");
}

TEST_CASE("a kernel whose result varies from run to run is named, unless the graph asks for that") {
  CHECK(blamed_ops(on_two_engines({.swaps = {{"Exp", "RandomUniformLike"}}})) == " Exp!");
  const op::LocateReport drawn = on_two_engines({.swaps = {{"RandomUniformLike", "RandomNormalLike"}}},
                                                test::replaced(branching_model, "Exp(", "RandomUniformLike("));
  CHECK(drawn.fault == op::Fault::unexplained);
}

TEST_CASE("a wrong node whose error reaches no output is a warning, and not the culprit") {
  const op::LocateReport report = on_two_engines({.swaps = {{"Erf", "Atan"}, {"Softplus", "Abs"}}});
  CHECK(blamed_ops(report) == " Softplus!");
  CHECK(test::codes_of(report.warnings) == " engine-differs");
}

TEST_CASE("nodes that are wrong only together come after those that are wrong alone") {
  CHECK(on_two_engines({.fuses_wrongly = true}).fault == op::Fault::fusion);
  const op::LocateReport report = on_two_engines({.swaps = {{"Cos", "Atan"}}, .fuses_wrongly = true});
  REQUIRE(blamed_ops(report) == " Cos! Tanh?");
  CHECK(report.faults[1].region.size() == 2);
}

TEST_CASE("a node that the engine lacks is unsupported, and the wrong one is told apart from it") {
  const op::LocateReport report = on_two_engines({.swaps = {{"Exp", "Abs"}, {"Erf", ""}}});
  CHECK(report.fault == op::Fault::failure);
  CHECK(blamed_ops(report) == " Erf!");
  CHECK(test::codes_of(report.findings) == " unsupported");
  CHECK(report.warnings.at(0).place == "make_a");
}

TEST_CASE("any one wrong node among a hundred is found") {
  for (unsigned seed = 0; seed < 3; ++seed) {
    const auto wrong = std::mt19937(seed)() % 100;
    std::string text = "g (float[64] v0) => (float[64] v100) {";
    for (unsigned i = 0; i < 100; ++i)
      text += op::detail::concat(" v", i + 1, " = ", i == wrong ? "Tanh" : "Neg", "(v", i, ") ");
    const op::LocateReport report = on_two_engines({.swaps = {{"Tanh", "Atan"}}}, text + "}");
    REQUIRE(report.faults.size() == 1);
    CHECK(report.culprit->position == wrong);
  }
}

TEST_CASE("check blames the engine only if the trusted one is right, and never matches for an idle provider") {
  const onnx::ModelProto model = test::model_of("g (float[64] x) => (float[64] y) { y = Tanh(x) }");
  const op::Value x = test::random_tensor({64});
  const auto checked = [&](const SwappingEngine& engine, double factor) {
    const op::Recording call{.inputs = op::tuple(x),
                             .outputs = test::each_of(x, [&](double v) { return factor * std::tanh(v); })};
    return op::check(engine, model, {call}, {.auto_tolerance = true, .reference_runtime = test::runtime()});
  };
  CHECK(test::codes_of(checked({.swaps = {{"Tanh", "Atan"}}}, 1).findings) == " engine-differs");
  CHECK(test::codes_of(checked({.swaps = {{"Tanh", "Atan"}}}, 2).findings).empty());

  const op::RuntimeInfo gpu{.provider = "cuda", .uses_tf32 = true};
  CHECK(test::codes_of(checked({.known = gpu}, 1.0005).warnings) == " tf32");
  CHECK(checked({.known = gpu}, 1.5).warnings.empty());

  const op::CheckReport idle = checked({.known = gpu, .placed = {0, {"make_y"}}}, 1);
  CHECK_FALSE(idle.match());
  CHECK(test::codes_of(idle.findings) == " provider-fallback");
  const op::CheckReport partly = checked({.known = gpu, .placed = {3, {"make_y"}}}, 1);
  CHECK(partly.match());
  CHECK(test::codes_of(partly.warnings) == " provider-fallback");
}
