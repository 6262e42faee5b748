#include "support/running.hpp"

namespace {

op::PrecisionReport studied(const std::string& reference, const std::string& candidate,
                            const op::PrecisionOptions& options) {
  const test::TempFolder folder;
  return op::precision(
      test::runtime(), test::written(folder / "reference.onnx", test::model_of(reference)),
      test::written(folder / "candidate.onnx", test::model_of(candidate)),
      {{"a", op::tuple(test::random_tensor({16, 8}, 1))}, {"b", op::tuple(test::random_tensor({4, 8}, 2))}}, options);
}

/// The sine hardly reaches the output, and the tangent does.
const std::string two_branches =
    R"(g (float[n,8] x) => (float[n,8] y) <float small = {0.001}, float coarse = {0.5}, float fine = {0.02}> {
  s = Sin(x)  t = Tanh(x)  w = Mul(s, small)  y = Add(t, w) })";

/// The same, with a quantiser after each.
std::string with_quantizers() {
  return test::replaced(
             two_branches, "w = Mul(s, small)  y = Add(t, w)",
             "sq = QuantizeLinear(s, coarse, middle)  sd = DequantizeLinear(sq, coarse, middle)  w = Mul(sd, small)"
             "tq = QuantizeLinear(t, fine, middle)  td = DequantizeLinear(tq, fine, middle)  y = Add(td, w)")
      .insert(two_branches.find("float small"), "uint8 middle = {128}, ");
}

}  // namespace

TEST_CASE("a unit's cost is what it does to the output, and not its own noise") {
  const op::PrecisionReport report = studied(two_branches, with_quantizers(), {.keep = 1});
  REQUIRE(report.units.size() == 2);
  CHECK(report.keep == std::vector<std::string>{"make_t"});
  CHECK(report.units[0].snr_db > report.units[1].snr_db + 20);
  CHECK(*report.units[0].cost > 0.99);
  // Rounding to steps of 0.02 has the power 0.02^2 / 12, and tanh of a uniform number up to 2 has 1 - tanh(2) / 2.
  CHECK(report.outputs.leaves[0].quality->snr_db ==
        doctest::Approx(10 * std::log10((1 - std::tanh(2) / 2) / (0.0004 / 12))).epsilon(0.03));
  CHECK(report.outputs.leaves[0].count == 160);
  CHECK(report.restored_outputs.leaves[0].quality->snr_db > 70);
  CHECK((report.match() && !report.gated));
}

TEST_CASE("gates get the shortest list that meets them, or none") {
  CHECK(studied(two_branches, with_quantizers(), {.tolerance = {.min_snr = 30}}).keep.empty());
  const op::PrecisionReport one = studied(two_branches, with_quantizers(), {.tolerance = {.min_snr = 60}});
  CHECK((!one.match() && one.restored_outputs.match() && one.keep.size() == 1));
  CHECK(studied(two_branches, with_quantizers(), {.tolerance = {.min_snr = 100}}).keep.size() == 2);
  const op::PrecisionReport none =
      studied(test::replaced(two_branches, "0.001", "0.1"), with_quantizers(), {.tolerance = {.min_snr = 60}});
  CHECK(none.keep.empty());
  CHECK_CONTAINS(none.notes.at(0), "no list meets the gates");
}

TEST_CASE("no cost is given if the engine of the trials computes the candidate wrongly") {
  /// Its quantisers all take the coarse scale.
  struct CoarseEngine {
    [[nodiscard]] static auto load(onnx::ModelProto model, const std::filesystem::path& folder) {
      for (onnx::TensorProto& weight : *model.mutable_graph()->mutable_initializer()) {
        if (weight.name() == "fine") weight.set_float_data(0, 0.5F);
      }
      return [session = test::runtime().load(model, folder)](const op::Value& feeds) { return session.run(feeds); };
    }
  };
  const op::PrecisionReport report =
      studied(two_branches, with_quantizers(), {.keep = 1, .reference_runtime = CoarseEngine()});
  CHECK(test::codes_of(report.warnings) == " not-examined");
  CHECK(report.keep.empty());
  CHECK_FALSE(report.units.at(0).cost.has_value());
}

TEST_CASE("a quantiser whose range is too narrow saturates") {
  const op::PrecisionReport report = studied(two_branches, test::replaced(with_quantizers(), "{0.02}", "{0.004}"), {});
  CHECK(test::codes_of(report.warnings) == " saturation");
  // It ends at 0.512, which tanh passes at 0.566 of 2.
  CHECK(*report.units[0].saturation == doctest::Approx(1 - 0.566 / 2).epsilon(0.06));
}

TEST_CASE("one list removes every overflow of float16") {
  const std::string body =
      "a = Mul(h, k)  b = Mul(a, k)  c = Div(b, k)  t = Tanh(h)  d = Mul(c, k)  e = Div(d, k)  f = Add(e, t)";
  const std::string head = "g (float[n,8] x) => (float[n,8] y) <float big = {400}> { ";
  const op::PrecisionReport report =
      studied(head + "h = Identity(x)  k = Identity(big) " + body + " y = Identity(f) }",
              head + "h = Cast<to = 10>(x)  k = Cast<to = 10>(big) " + body + " y = Cast<to = 1>(f) }", {});
  CHECK(test::codes_of(report.findings) == " float16-overflow");
  CHECK(report.keep == std::vector<std::string>{"make_b", "make_c", "make_d", "make_e"});
  CHECK(*report.units[0].headroom == doctest::Approx(65504.0 / (2 * 400 * 400)).epsilon(0.01));
  CHECK(report.restored_outputs.leaves.at(0).quality->snr_db > 55);
}

TEST_CASE("with no gate, an output fails if it is missing or no nearer than zeros") {
  const std::string two = "g (float[n,8] x) => (float[n,8] y, float[n,8] z) { y = Sin(x)  z = Tanh(x) }";
  CHECK(studied(two, two, {}));
  CHECK(studied(two, test::replaced(two, "Tanh", "Neg"), {}).verdict() == op::Verdict::different);
  const std::string one = "g (float[n,8] x) => (float[n,8] y) { y = Sin(x) }";
  const op::PrecisionReport lacking = studied(two, one, {.tolerance = {.min_snr = 20}});
  CHECK(lacking.outputs.leaves.at(1).problem == op::Problem::missing);
  CHECK(studied(two, one, {.map = {.rules = {{"", "z"}}}}));
  const std::string label = "g (float[n,8] x) => (int64[n] y) { y = ArgMax<axis = 1, keepdims = 0>(x) }";
  CHECK(studied(label, label, {}));
  CHECK_FALSE(studied(label, test::replaced(label, "ArgMax", "ArgMin"), {}));
}

TEST_CASE("gates on outputs that are always empty are inconclusive") {
  const std::string none = R"(g (float[n,8] x) => (float[found] y) <float high = {9.0}, int64[1] flat = {-1}> {
    f = Reshape(x, flat)  over = Greater(f, high)  y = Compress<axis = 0>(f, over) })";
  CHECK(studied(none, none, {.tolerance = {.min_snr = 40}}).verdict() == op::Verdict::inconclusive);
}

TEST_CASE("an optimiser's fault does not reach the reference, even if the first calls do not show it") {
  const test::TempFolder folder;
  const auto model = test::written(folder / "model.onnx", test::model_of(R"(g (float[2] x) => (float[3] y)
    <float[3,2] w = {1, 2, 3, 4, 5, 6}> { a = Relu(x)  t = Transpose(w)  y = MatMul(a, t) })"));
  std::vector<op::Recording> calls(100, {"call", op::tuple(std::vector<float>{-1, 2})});
  calls[0].inputs = op::tuple(std::vector<float>{1, 2});
  const op::PrecisionOptions options{.tolerance = {.min_snr = 100}};
  CHECK_FALSE(op::precision(test::BadOptimizer(), model, model, calls, options).match());
  const op::PrecisionReport passing = op::precision(test::runtime(), model, model, calls, options);
  CHECK(passing.match());
  CHECK(passing.units.empty());
}

TEST_CASE("one loud call does not carry the SNR of calls that are wrong") {
  const test::TempFolder folder;
  const auto file = [&](const std::string& step) {
    return test::written(folder / (step + ".onnx"),
                         test::model_of("g (float[2] x) => (float[2] y) { y = " + step + "(x) }"));
  };
  std::vector<op::Recording> calls(3, {"quiet", op::tuple(std::vector<float>{-1, -2})});
  calls[0].inputs = op::tuple(std::vector<float>{1000, 2000});
  const op::PrecisionReport report =
      op::precision(test::runtime(), file("Identity"), file("Abs"), calls, {.tolerance = {.min_snr = 30}});
  CHECK(report.verdict() == op::Verdict::different);
  CHECK_CONTAINS(report.outputs.leaves.at(0).quality->gate_failure, "in 2 of 3 calls");
}
