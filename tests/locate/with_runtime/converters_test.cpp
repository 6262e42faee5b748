// Faults as converters make them, and the edits that prove them.

#include "support.hpp"

namespace {

const std::string residual_net = R"(g (float[N,4] x) => (float[N,4] y)
  <float[4,4] first = {0.5, -0.2, 0.1, 0.9, -0.7, 0.3, 0.8, 0.2, 0.4, 0.6, -0.5, 0.1, -0.3, 0.2, 0.7, -0.8},
   float[4,4] second = {0.3, 0.9, -0.4, 0.2, 0.6, -0.1, 0.5, 0.7, -0.8, 0.4, 0.2, 0.3, 0.1, -0.6, 0.9, 0.5}, float half = {0.5}> {
    a = MatMul(x, first)
    b = Tanh(a)
    c = Mul(b, half)
    d = Add(c, x)
    e = LeakyRelu<alpha = 0.2>(d)
    f = MatMul(e, second)
    g = Sin(f)
    h = Mul(g, half)
    y = Add(h, e)
  })";

op::LocateReport locate_conversion(std::initializer_list<std::pair<const char*, const char*>> changes) {
  std::string candidate = residual_net;
  for (const auto& [from, to] : changes) candidate = test::replaced(candidate, from, to);
  return test::locate_texts(residual_net, candidate, test::random_tensor({16, 4}));
}

void expect_one_proven(const op::LocateReport& report, const char* culprit, const char* cause) {
  INFO(op::to_string(report));
  CHECK(report.faults.size() == 1);
  CHECK(test::culprit_of(report) == culprit);
  CHECK(report.proven);
  CHECK_CONTAINS(report.causes.at(0), cause);
}

}  // namespace

TEST_CASE("an inserted node is proven by bypassing it") {
  expect_one_proven(locate_conversion({{"b = Tanh(a)", "r = Relu(a)  b = Tanh(r)"}}), "r", "right without Relu");
}

TEST_CASE("a step that was moved past the next node is one fault") {
  const op::LocateReport report = locate_conversion(
      {{"d = Add(c, x)", "d = LeakyRelu<alpha = 0.2>(c)"}, {"e = LeakyRelu<alpha = 0.2>(d)", "e = Add(d, x)"}});
  INFO(op::to_string(report));
  CHECK(report.faults.size() == 1);
  CHECK(op::detail::is_among(test::culprit_of(report), {"d", "e"}));
}

TEST_CASE("a wrong constant that several nodes share is one fault") {
  expect_one_proven(locate_conversion({{"half = {0.5}", "half = {0.6}"}}), "c", "'half', which 2 nodes read, is 0.6");
}

TEST_CASE("weights that changed places are blamed on their readers") {
  const op::LocateReport report = locate_conversion({{"x, first", "x, second"}, {"e, second", "e, first"}});
  INFO(op::to_string(report));
  REQUIRE(report.faults.size() == 2);
  CHECK(report.faults[0].culprit.outputs.at(0) == "a");
  CHECK(report.faults[1].culprit.outputs.at(0) == "f");
}

TEST_CASE("a node that does nothing in the place of a root is blamed, and not the division after it") {
  const std::string norm = R"(g (float[N,4] x) => (float[N,4] y) <float small = {0.001}> {
    s = Mul(x, x)  m = ReduceMean<axes = [1]>(s)  v = Add(m, small)  r = Sqrt(v)  i = Reciprocal(r)  n = Mul(x, i)  y = Sin(n) })";
  const op::LocateReport report =
      test::locate_texts(norm, test::replaced(norm, "Sqrt", "Abs"), test::random_tensor({16, 4}));
  CHECK(report.faults.size() == 1);
  CHECK(test::culprit_of(report) == "r");
}

TEST_CASE("half of a harmless pair is not proven") {
  const std::string good = R"(g (float[N,3] x) => (float[N,3] y)
    <float[3,3] into = {1, 2, 3, -4, 5, 6, 7, -8, 2}, float[3,3] back = {0.1, 0.2, 0.3, 0.4, -0.5, 0.6, 0.7, 0.8, -0.9}> {
      a = MatMul(x, into)  b = LeakyRelu<alpha = 0.1>(a)  y = MatMul(b, back) })";
  // The first two hidden channels change places in both weights.
  const std::string permuted =
      test::replaced(test::replaced(good, "1, 2, 3, -4, 5, 6, 7, -8, 2", "2, 1, 3, 5, -4, 6, -8, 7, 2"),
                     "0.1, 0.2, 0.3, 0.4, -0.5, 0.6", "0.4, -0.5, 0.6, 0.1, 0.2, 0.3");
  CHECK(test::locate_texts(good, permuted, test::random_tensor({16, 3})).match());
  const op::LocateReport report =
      test::locate_texts(good, test::replaced(permuted, "0.1>", "0.3>"), test::random_tensor({16, 3}));
  INFO(op::to_string(report));
  CHECK(std::ranges::any_of(report.faults, [](const op::LocatedFault& fault) {
    return std::ranges::count(fault.region, "LeakyRelu", &op::LocatedNode::op) > 0;
  }));
  for (const op::LocatedFault& fault : report.faults) CHECK((!fault.proven || fault.culprit.op == "LeakyRelu"));
}

TEST_CASE("a fault that only another call shows is explained too") {
  const std::string good = R"(g (float[N] x) => (float[N] y) <float top = {6.0}> {
    a = LeakyRelu<alpha = 0.1>(x)  b = Sinh(a)  c = Min(b, top)  y = Atan(c) })";
  const std::string bad = test::replaced(test::replaced(good, "0.1>", "0.5>"), "6.0", "5.0");
  const auto call = [](double from) {
    return op::Recording{.inputs = test::each_of(test::random_tensor({20}), [from](double v) { return from + v; })};
  };
  const test::TempFolder folder;
  const op::LocateReport report =
      op::locate(test::runtime(), test::written(folder / "good.onnx", test::model_of(good)),
                 test::written(folder / "bad.onnx", test::model_of(bad)), {call(-2), call(3)});
  INFO(op::to_string(report));
  REQUIRE(report.faults.size() == 2);
  CHECK(report.faults[0].culprit.op == "LeakyRelu");
  CHECK(report.faults[0].call == 0);
  CHECK(report.faults[1].culprit.op == "Min");
  CHECK(report.faults[1].call == 1);
}
