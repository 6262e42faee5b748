// What a check costs, counted in sessions, and what it tells before it ends.

#include <onnxprobe/formats.hpp>

#include "support/bodies.hpp"
#include "support/running.hpp"

namespace {

struct CountingEngine {
  std::shared_ptr<int> loads = std::make_shared<int>();

  [[nodiscard]] auto load(const onnx::ModelProto& model, const std::filesystem::path& folder) const {
    ++*loads;
    return [session = test::runtime().load(model, folder)](const op::Value& feeds) { return session.run(feeds); };
  }
};

op::Recording call_with_result(float result) { return {"call", std::vector{1.0F}, std::vector{result}}; }

}  // namespace

TEST_CASE("the floors of the tiny Llama's calls take at most 20 sessions") {
  const CountingEngine engine;
  CHECK(op::check(engine, "examples/data/tiny-llm/model.onnx", op::load_recordings({"examples/data/tiny-llm"})));
  CHECK(*engine.loads <= 20);
}

TEST_CASE("further calls of the same sizes load no further session") {
  const auto loads_for = [](std::size_t count) {
    const CountingEngine engine;
    const op::Value x = test::random_tensor({3, 4});
    const onnx::ModelProto model = test::model_of(test::computed_branch);
    const op::Recording call{"call", x, test::runtime().load(model).run(op::dict(op::kw("x", x)))};
    CHECK(op::check(engine, model, std::vector(count, call)));
    return *engine.loads;
  };
  CHECK(loads_for(6) == loads_for(1));
}

TEST_CASE("rounding that a Loop magnifies is in the floor, unless the Loop is too long to follow") {
  // The logistic map doubles an error in each turn.
  const std::string chaos =
      R"(g (float[N] x) => (float[N] y) <int64 turns = {8}, bool yes = {1}, float r = {3.99}, float one = {1.0}> {
    y = Loop<body = turn (int64 i, bool go, float[N] s) => (bool again, float[N] next) {
      again = Identity(go)  rest = Sub(one, s)  p = Mul(s, rest)  next = Mul(p, r) }>(turns, yes, x) })";
  const op::Tensor x = test::each_of(test::random_tensor({100}), [](double v) { return 0.5 + v / 4.5; });
  const auto verdict = [&](const std::string& text, int turns, double r) {
    const op::Tensor y = test::each_of(x, [&](double s) {
      for (int i = 0; i < turns; ++i) s = r * s * (1 - s);
      return s;
    });
    return op::check(test::runtime(), test::model_of(text), {{"call", x, y}}).verdict();
  };
  CHECK(verdict(chaos, 8, 3.99F) == op::Verdict::match);
  CHECK(verdict(chaos, 8, 3.9899) == op::Verdict::different);
  const std::string calm = test::replaced(test::replaced(chaos, "{8}", "{9000}"), "3.99", "2.5");
  CHECK(verdict(calm, 9000, 2.5) == op::Verdict::match);
  CHECK(verdict(calm, 9000, 2.501) == op::Verdict::inconclusive);
  CHECK(verdict(calm, 9000, 2.8) == op::Verdict::different);
}

TEST_CASE("a size that is baked into a branch is found there") {
  const onnx::ModelProto model = test::model_of(R"(g (float[N] x) => (float[N] y) <bool yes = {1}> {
    y = If<then_branch = t () => (float[N] u) { three = Constant<value = float {3.0}>()  u = Div(x, three) },
           else_branch = e () => (float[N] v) { v = Neg(x) }>(yes) })");
  const op::CheckReport report = op::check(test::runtime(), model,
                                           {{"example", std::vector(3, 6.0F), std::vector(3, 2.0F)},
                                            {"shorter", std::vector(2, 6.0F), std::vector(2, 3.0F)}});
  REQUIRE(test::codes_of(report.findings) == " baked-dim");
  CHECK_CONTAINS(report.findings[0].message, "in the then_branch of If 'make_y' keeps the example's size 3");
}

TEST_CASE("a difference is told before it is looked into, and a match only by the report") {
  std::vector<std::string> heard;
  const op::CheckOptions options{
      .on_progress = [&](const std::string& step) { heard.push_back(step); },
      .on_interim = [&](op::Verdict verdict,
                        const std::string& text) { heard.push_back(to_string(verdict) + ": " + text); }};
  const onnx::ModelProto model = test::model_of("g (float[N] x) => (float[N] y) { y = Neg(x) }");
  CHECK_FALSE(op::check(test::runtime(), model, {call_with_result(-1), call_with_result(5)}, options));
  CHECK(heard == std::vector<std::string>{"loading the model", "call 1 of 2",
                                          "inconclusive: no difference in the first 1 of 2 calls", "call 2 of 2",
                                          "different: 1 of 2 calls", "looking into call 2"});
}
