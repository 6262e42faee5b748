// The noise inside the graph, held to the noise that is added between nodes.

#include <onnxprobe/trace/jitter.hpp>

#include "support/running.hpp"

namespace {

namespace trace = op::detail::trace;

trace::Jittered jittered(const std::string& text, const op::Value& feeds, bool runs_in_windows) {
  const auto graph = std::make_shared<trace::Graph>(op::detail::store::ModelFile{.proto = test::model_of(text)});
  const trace::Executor executor(test::runtime(), graph, trace::Workspace());
  return trace::jitter(executor, feeds, {.runs_in_windows = runs_in_windows});
}

/// Of the model's one output.
double floor_in(const trace::Jittered& runs) {
  const trace::Noise noise = runs.noise(runs.runs[0].rbegin()->first);
  return std::sqrt(noise.power() / static_cast<double>(noise.elements.size()));
}

op::Value only_output(const trace::Jittered& runs) { return runs.runs[0].rbegin()->second.get(); }

}  // namespace

TEST_CASE("windows give the same outputs, and about the same floor, as running node by node") {
  const std::vector<std::string> steps{"Tanh(X)",   "Sigmoid(X)", "Softmax(X)",   "MatMul(X, w)", "Add(X, x)",
                                       "Mul(X, x)", "Sin(X)",     "LeakyRelu(X)", "Sub(X, x)",    "Transpose(X)"};
  std::mt19937 random(5);
  for (unsigned seed = 0; seed < 30; ++seed) {
    std::string text = "g (float[64,64] x, float[64,64] w) => (float[64,64] v8) { v0 = Cos(x)";
    for (int i = 1; i <= 8; ++i)
      text += op::detail::concat(" v", i, " = ",
                                 test::replaced(steps[random() % steps.size()], "X", op::detail::concat('v', i - 1)));
    text += " }";
    const op::Value feeds =
        op::dict(op::kw("x", test::random_tensor({64, 64}, seed)), op::kw("w", test::random_tensor({64, 64}, 99)));
    const trace::Jittered together = jittered(text, feeds, true);
    const trace::Jittered apart = jittered(text, feeds, false);
    CHECK(together.used_windows);
    CHECK(op::all_close(only_output(apart), only_output(together), {.atol = 0, .rtol = 0}));
    const double ratio = floor_in(together) / floor_in(apart);
    CHECK_MESSAGE((ratio > 0.5 && ratio < 2), ratio, " for ", text);
  }
}

TEST_CASE("a window spares masks, also in a row that is masked whole") {
  const std::string attention =
      R"(g (float[2,64] x, float[2,64] keep) => (float[2,64] y) <float one = {1.0}, float low = {-3.4e38}> {
    s = Sin(x)  hide = Sub(one, keep)  mask = Mul(hide, low)  masked = Add(s, mask)  y = Softmax(masked) })";
  std::vector<float> keep(128);
  std::fill_n(keep.begin(), 40, 1.0F);
  const op::Value feeds =
      op::dict(op::kw("x", test::random_tensor({2, 64})), op::kw("keep", op::Tensor(keep, {2, 64})));
  const trace::Jittered together = jittered(attention, feeds, true);
  CHECK(together.used_windows);
  CHECK(floor_in(together) > 1e-10);
  CHECK(floor_in(together) < 1e-8);
}

TEST_CASE("an infinity that the noise would turn into a NaN leaves the floor as it is") {
  // The second model hides the NaN again, so that only its outputs show it.
  const std::string sigmoid = R"(g (float[N] x) => (float[N] y) <float one = {1.0}, float k = {60.0}> {
    a = Mul(x, k)  e = Exp(a)  d = Add(e, one)  y = Div(one, d) })";
  const std::string hiding =
      test::replaced(sigmoid, "y = Div(one, d)", "q = Div(one, d)  bad = IsNaN(q)  y = Where(bad, k, q)");
  const op::Value x = test::random_tensor({200});
  const op::Tensor y = test::each_of(x, [](double v) { return 1 / (1 + std::exp(60 * v)); });
  for (const std::string& text : {sigmoid, hiding}) {
    const op::CheckReport report = op::check(test::runtime(), test::model_of(text), {{"call", x, y}});
    CHECK_MESSAGE(report, report);
    CHECK(report.calls.at(0).report.leaves.at(0).floor->rms < 1e-6);
  }
}
