// Pairs of models whose outputs alone could pass for a match, and culprits that could pass for proven.

#include <onnxprobe/graph/patch.hpp>

#include "support/running.hpp"

namespace {

op::LocateReport locate_texts(const std::string& reference, const std::string& candidate, const op::Recording& call,
                              const op::LocateOptions& options = {}) {
  const test::TempFolder folder;
  return op::locate(test::runtime(), test::written(folder / "good.onnx", test::model_of(reference)),
                    test::written(folder / "bad.onnx", test::model_of(candidate)), {call}, options);
}

}  // namespace

TEST_CASE("a fault that raises its own floor is held to the reference's") {
  const op::Recording call{"a", test::random_tensor({4, 64})};
  const std::string plain = "g (float[N,64] x) => (float[N,64] y) { y = Softmax(x) }";
  const std::string offset =
      "g (float[N,64] x) => (float[N,64] y) <float k = {20000.5}> { a = Add(x, k) y = Softmax(a) }";
  CHECK(locate_texts(plain, offset, call).verdict() == op::Verdict::different);
  CHECK(locate_texts(offset, offset, call));
}

TEST_CASE("the tensors before a tie decide what the labels cannot") {
  const std::string alive =
      "g (float[N,50] x) => (int64[N] y) <float w = {0.7}> { l = Mul(x, w) y = ArgMax<axis = 1, keepdims = 0>(l) }";
  const op::LocateReport report =
      locate_texts(alive, test::replaced(alive, "0.7", "0.0"), {"a", test::random_tensor({6, 50})});
  CHECK(report.verdict() == op::Verdict::different);
  CHECK(report.culprit.value().name == "make_l");
  CHECK_FALSE(report.calls.at(0).match);
}

TEST_CASE("two models that agree, and both miss the recorded outputs, do not match") {
  const std::string negating = "g (float[N] x) => (float[N] y) { y = Neg(x) }";
  const op::Value x = test::random_tensor({20});
  const op::Recording call{"a", x, test::each_of(x, [](double v) { return 0.001 - v; })};
  const op::LocateReport report = locate_texts(negating, negating, call);
  CHECK(report.verdict() == op::Verdict::different);
  CHECK(test::codes_of(report.findings) == " reference-differs");
  CHECK(locate_texts(negating, negating, call, {.tolerance = {.atol = 0.01}}));
}

TEST_CASE("a candidate that equals an earlier activation may have lost its last step") {
  const test::TempFolder folder;
  const auto model = test::written(folder / "m.onnx", test::model_of("g (float[N] x) => (float[N] y) { y = Sin(x) }"));
  const op::Value x = test::random_tensor({40});
  const op::Value first = test::each_of(x, [](double v) { return std::sin(v); });
  const op::Value second = test::each_of(first, [](double v) { return std::exp(v); });
  const auto verdict = [&](const op::Value& activations) {
    return op::locate_by_activations(test::runtime(), activations, model, {"a", x}).verdict();
  };
  CHECK(verdict(op::dict(op::kw("first", first), op::kw("second", second))) == op::Verdict::inconclusive);
  CHECK(verdict(op::dict(op::kw("first", first))) == op::Verdict::match);
}

TEST_CASE("a scalar that could make up for a wrong sum before it is not proven") {
  const std::string mean = R"(g (float[N,16] x) => (float[N,1] y) <float[16,1] w = {0.025, 0.025, 0.025, 0.025, 0.025,
    0.025, 0.025, 0.025, 0.025, 0.025, 0.025, 0.025, 0.025, 0.025, 0.025, 0.025}> { a = Exp(x) s = MatMul(a, w) y = Sin(s) })";
  const std::string sum = R"(g (float[N,16] x) => (float[N,1] y) <int64[1] last = {1}, float k = {0.4}> {
    a = Exp(x)  m = ReduceSum(a, last)  s = Mul(m, k)  y = Sin(s) })";
  const op::LocateReport report = locate_texts(mean, sum, {"a", test::random_tensor({30, 16})});
  CHECK_FALSE(report.proven);
  CHECK(std::ranges::count(report.region, "make_m", &op::LocatedNode::name) == 1);
}

TEST_CASE("a stray Cast to float16 is the culprit") {
  const op::LocateReport report =
      locate_texts("g (float[N] x) => (float[N] y) { a = Exp(x) y = Sin(a) }",
                   "g (float[N] x) => (float[N] y) { a = Exp(x) h = Cast<to = 10>(a) f = Cast<to = 1>(h) y = Sin(f) }",
                   {"a", test::random_tensor({300})});
  CHECK(report.fault == op::Fault::jump);
  CHECK(report.culprit.value().name == "make_h");
}

TEST_CASE("a node whose splice does not run is not proven") {
  /// Gives each index twice its value, which is out of the table's range.
  struct WrongAbs {
    [[nodiscard]] static auto load(onnx::ModelProto model, const std::filesystem::path& folder) {
      for (onnx::NodeProto& node : *model.mutable_graph()->mutable_node()) {
        if (node.op_type() == "Abs") {
          node.set_op_type("Add");
          node.add_input(node.input(0));
        } else if (node.op_type() == "Gather") {
          node.set_op_type("Cast");
          node.mutable_input()->DeleteSubrange(0, 1);
          *node.add_attribute() = op::detail::graph::int_attribute("to", onnx::TensorProto::FLOAT);
        }
      }
      return [session = test::runtime().load(model, folder)](const op::Value& feeds) { return session.run(feeds); };
    }
    [[nodiscard]] static op::RuntimeInfo info() { return {.name = "wrong"}; }
  };
  const test::TempFolder folder;
  const auto model = test::written(folder / "m.onnx", test::model_of(R"(g (int64[N] i) => (float[N] y)
    <float[3] table = {0.5, 1.5, 7.5}> { k = Abs(i)  y = Gather(table, k) })"));
  const op::LocateReport report = op::locate(WrongAbs(), model, model, {{"a", std::vector<std::int64_t>{2, 1}}},
                                             {.reference_runtime = test::runtime()});
  REQUIRE(report.faults.size() == 2);
  CHECK((report.faults[0].culprit.name == "make_k" && !report.faults[0].proven));
  CHECK((report.faults[1].culprit.name == "make_y" && report.faults[1].proven));
}
