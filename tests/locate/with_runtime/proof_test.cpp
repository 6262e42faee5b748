#include "support.hpp"

namespace {

using test::codes_of;
using test::culprit_of;
using test::locate_texts;
using test::random_tensor;
using test::replaced;

const std::string layers = R"(g (float[N,4] x) => (float[N,4] y)
  <float[4] gain = {1.0, 2.0, 3.0, 4.0}, float[4] shift = {0.5, 0.25, -0.5, 1.5}, float zero = {0.0}> {
    a = Mul(x, gain)
    b = Sin(a)
    m = Greater(b, zero)
    w = Where(m, a, b)
    c = Add(w, shift)
    d = LeakyRelu<alpha = 0.2>(c)
    e = Tanh(d)
    y = Add(e, x)
  })";

std::string culprits_of(const op::LocateReport& report) {
  std::string text;
  for (const op::LocatedFault& fault : report.faults)
    text += " " + fault.culprit.outputs.at(0) + (fault.proven ? "!" : "?");
  return text;
}

const std::string quantized = R"(g (float[N,4] x) => (float[N,4] y)
  <int8[4] codes = {25, 50, 75, 100}, float step = {0.04}, float in = {0.02}, float out = {0.02}, uint8 middle = {128}> {
    q = QuantizeLinear(x, in, middle)
    r = DequantizeLinear(q, out, middle)
    gain = DequantizeLinear(codes, step)
    a = Mul(r, gain)
    y = Sin(a)
  })";
const std::string unquantized =
    "g (float[N,4] x) => (float[N,4] y) <float[4] gain = {1.01, 1.99, 3.01, 4.0}> { a = Mul(x, gain) y = Sin(a) }";

}  // namespace

TEST_CASE("a node that reads the wrong tensor is blamed, and not that tensor's maker or its rightful reader") {
  const std::string gelu =
      R"(g (float[N,4] x) => (float[N,4] y) <float half = {0.5}, float small = {0.04}, float one = {1.0}> {
    h = Mul(x, half)  p = Exp(x)  s = Mul(p, small)  a = Add(x, s)  t = Tanh(a)  u = Add(t, one)  y = Mul(h, u) })";
  const op::LocateReport report =
      locate_texts(gelu, replaced(gelu, "Mul(p, small)", "Mul(h, small)"), random_tensor({9, 4}));
  CHECK(culprits_of(report) == " s!");
}

TEST_CASE("every fault is listed in the graph's order, each with its proof") {
  const std::string two = replaced(replaced(layers, "Sin", "Cos"), "0.2>", "0.3>");
  const op::LocateReport report = locate_texts(layers, two, random_tensor({9, 4}));
  CHECK(culprits_of(report) == " b! d!");
  CHECK_CONTAINS(report.faults.at(1).causes.at(0), "alpha is 0.3, but 0.2");
  CHECK_CONTAINS(op::to_string(report), "jumps at Cos 'make_b' -> b (proven); 2 faults in all");
}

TEST_CASE("two faults in a row are both named, and neither as proven") {
  const std::string two = replaced(replaced(layers, "0.25", "0.75"), "0.2>", "0.3>");
  CHECK(culprits_of(locate_texts(layers, two, random_tensor({9, 4}))) == " c? d?");
}

TEST_CASE("a fault in a mask is blamed on the node that makes the mask") {
  CHECK(culprits_of(locate_texts(layers, replaced(layers, "Greater", "Less"), random_tensor({9, 4}))) == " m!");
}

TEST_CASE("a step that the candidate lacks is named, and grafting it proves that") {
  const op::LocateReport report = locate_texts(layers, replaced(layers, "Tanh(d)", "Tanh(c)"), random_tensor({9, 4}));
  CHECK(culprits_of(report) == " e!");
  CHECK_CONTAINS(report.causes.at(0), "no counterpart in the candidate: LeakyRelu 'make_d'");
  CHECK(report.faults.at(0).last_right_name == "c");
}

TEST_CASE("within an operator that the candidate spells out, a wrong constant is found by solving for it") {
  const std::string whole = "g (float[N] x) => (float[N] y) { a = Sin(x) b = Softsign(a) y = Exp(b) }";
  const std::string split =
      "g (float[N] x) => (float[N] y) <float one = {1.25}> { a = Sin(x) s = Abs(a) t = Add(s, one) b = Div(a, t) y = "
      "Exp(b) }";
  const op::LocateReport report = locate_texts(whole, split, random_tensor({40}));
  CHECK(culprit_of(report) == "t");
  CHECK_CONTAINS(report.causes.at(0), "'one' is 1.25; with 1 the node is right");
}

TEST_CASE("rounding is no fault, however tight the tolerance and however much the model magnifies it") {
  const std::string one =
      "g (float[N] x) => (float[N] y) <float k = {30000.7}, float j = {3.3}> { a = Mul(x, k) b = Mul(a, j) y = Sin(b) "
      "}";
  const std::string other = replaced(replaced(one, "x, k", "x, j"), "a, j", "a, k");
  const op::LocateReport report =
      locate_texts(one, other, test::each_of(random_tensor({200}), [](double v) { return std::abs(v); }),
                   {.tolerance = {.atol = 0, .rtol = 0}});
  CHECK(report.fault == op::Fault::drift);
  CHECK(report.faults.empty());
  CHECK(codes_of(report.findings) == " ill-conditioned");
}

TEST_CASE("a fault far below any usual tolerance is found by the floor") {
  const op::LocateReport report =
      locate_texts(layers, replaced(layers, "0.25", "0.250004"), random_tensor({50, 4}), {.auto_tolerance = true});
  CHECK(culprits_of(report) == " c!");
  CHECK(locate_texts(layers, layers, random_tensor({50, 4}), {.auto_tolerance = true}).match());
}

TEST_CASE("a choice among equal values is a tie, and not a fault") {
  const std::string first =
      "g (float[2,3] x) => (float[2] y) { a = Exp(x) i = ArgMax<axis = 1, keepdims = 0>(a) y = Cast<to = 1>(i) }";
  const op::Tensor x(std::vector{0.5F, 0.5F, 0.1F, 0.1F, 0.2F, 0.9F}, {2, 3});
  const std::string last = replaced(first, "axis", "select_last_index = 1, axis");
  CHECK(locate_texts(first, last, x).match());
  const op::LocateReport report = locate_texts(first, last, x, {.tolerance = {.atol = 1e-5}});
  CHECK(report.fault == op::Fault::drift);
  CHECK(codes_of(report.findings) == " tie");
  CHECK(culprit_of(report) == "i");
  CHECK_FALSE(report.proven);
  CHECK(culprits_of(locate_texts(first, replaced(first, "ArgMax", "ArgMin"), x)) == " i!");
}

TEST_CASE("quantisation is drift, and a wrong scale, zero point or range is named") {
  const auto locate = [](const std::string& candidate) {
    return locate_texts(unquantized, candidate, random_tensor({64, 4}));
  };
  const op::LocateReport healthy = locate(quantized);
  CHECK(healthy.fault == op::Fault::drift);
  CHECK(healthy.findings.empty());

  const op::LocateReport weight = locate(replaced(quantized, "0.04", "0.06"));
  CHECK(culprits_of(weight) == " gain!");
  CHECK_CONTAINS(weight.causes.at(0), "'step' is 0.06; with 0.04");
  CHECK_CONTAINS(locate(replaced(quantized, "out = {0.02}", "out = {0.03}")).causes.at(0), "the node is right");
  // Either node of the pair could take the other's zero point.
  const op::LocateReport shifted =
      locate(replaced(replaced(quantized, "out, middle", "out, off"), "<int8", "<uint8 off = {120}, int8"));
  CHECK(shifted.region.size() == 2);
  CHECK_CONTAINS(shifted.causes.at(0), "'middle' is 128; with 120");

  const op::LocateReport clipped =
      locate(replaced(replaced(quantized, "in = {0.02}", "in = {0.005}"), "out = {0.02}", "out = {0.005}"));
  CHECK(codes_of(clipped.findings) == " saturation");
  CHECK(culprit_of(clipped) == "q");
}

TEST_CASE("the noise of a coarse quantiser does not excuse a fault before it") {
  const std::string plain =
      "g (float[N,4] x) => (float[N,4] y) <float[4] gain = {1.0, 2.0, 3.0, 4.0}, float shift = {5.0}> "
      "{ a = Mul(x, gain) y = Add(a, shift) }";
  const std::string coarse = R"(g (float[N,4] x) => (float[N,4] y)
    <float[4] gain = {1.0, 2.0, 3.0, 4.0}, float shift = {5.0}, float step = {0.5}, uint8 middle = {128}> {
      a = Mul(x, gain)  q = QuantizeLinear(a, step, middle)  r = DequantizeLinear(q, step, middle)  y = Add(r, shift) })";
  CHECK(culprits_of(locate_texts(plain, coarse, random_tensor({64, 4}))).empty());
  CHECK(culprits_of(locate_texts(plain, replaced(coarse, "3.0", "3.4"), random_tensor({64, 4}))) == " a!");
}

TEST_CASE("a model that only the optimiser fails to load is bisected") {
  const std::string net = "g (float[N] x) => (float[N] y) { a = Sin(x) r = Relu(a) s = Neg(r) y = Exp(s) }";
  const op::LocateReport report =
      locate_texts(net, net, random_tensor({5}), {}, test::BadOptimizer{.fails_to_load = true});
  CHECK(report.fault == op::Fault::fusion);
  CHECK(codes_of(report.findings) == " optimizer");
  CHECK(report.region.size() == 2);
  CHECK(culprit_of(report) == "s");
}

TEST_CASE("the reference runs unoptimised, and is a finding if it is told not to and goes wrong") {
  const std::string net = "g (float[N] x) => (float[N] y) { r = Relu(x) y = Neg(r) }";
  CHECK(locate_texts(net, net, random_tensor({9}), {}, test::BadOptimizer{}).fault == op::Fault::fusion);
  const op::LocateReport both =
      locate_texts(net, net, random_tensor({9}), {.reference_runtime = test::BadOptimizer{}}, test::BadOptimizer{});
  CHECK(codes_of(both.findings) == " optimizer");
  CHECK_FALSE(both.match());
}

TEST_CASE("the reference is held to the recorded outputs, and fed by the user's rules") {
  const test::TempFolder folder;
  const std::filesystem::path model = test::written(
      folder / "model.onnx", test::model_of("g (float[N] a, float[N] b) => (float[N] y) { y = Sub(a, b) }"));
  const op::Recording call{"call", op::dict(op::kw("p", std::vector{1.0F}), op::kw("q", std::vector{4.0F})),
                           std::vector{3.0F}};
  CHECK(codes_of(op::locate(test::runtime(), model, model, {call}).findings) == " reference-differs");
  const op::LocateReport mapped =
      op::locate(test::runtime(), model, model, {call}, {.map = {{{"a", "q"}, {"b", "p"}}}});
  CHECK(mapped.match());
  CHECK(mapped.warnings.empty());
  CHECK_CONTAINS(op::to_string(mapped), "inputs: a = q, b = p");
}

TEST_CASE("an attribute that mends a node is reported, also without a reference model") {
  const test::TempFolder folder;
  const op::Value x = random_tensor({30});
  const op::Tensor leaky = test::each_of(x, [](double v) { return std::sin(v) * (std::sin(v) < 0 ? 0.1 : 1); });
  const op::Tensor y = test::each_of(leaky, [](double v) { return std::exp(v); });
  const std::filesystem::path model =
      test::written(folder / "model.onnx",
                    test::model_of("g (float[N] x) => (float[N] y) { a = Sin(x) b = LeakyRelu(a) y = Exp(b) }"));
  const op::LocateReport report =
      op::locate_by_activations(test::runtime(), op::dict(op::kw("act", leaky)), model, {"call", x, y});
  // What the LeakyRelu was given was not recorded, so nothing proves that it is wrong itself.
  CHECK(culprits_of(report) == " b?");
  CHECK_CONTAINS(report.causes.at(0), "alpha is 0.1, not 0.01");
}
