#include <numeric>
#include <onnxprobe/render.hpp>
#include <onnxprobe/trace/fewest.hpp>
#include <random>

#include "support/running.hpp"

TEST_CASE("the fewest changes that are needed are found, whichever they are") {
  std::mt19937 random(3);
  for (int round = 0; round < 200; ++round) {
    std::vector<int> all(1 + random() % 40);
    std::iota(all.begin(), all.end(), 0);
    std::vector<int> needed;
    std::ranges::sample(all, std::back_inserter(needed), 1 + round % 4, random);
    const auto suffices = [&](const std::vector<int>& some) { return std::ranges::includes(some, needed); };
    CHECK(op::detail::trace::fewest_needed(all, suffices) == needed);
    CHECK(suffices(op::detail::trace::fewest_needed(all, suffices, 3)));
  }
}

TEST_CASE("a wrong constant within a Loop is mended, and the file is right on a call of another length") {
  const std::string good = R"(g (float[N] x, int64 turns) => (float[N] y) <bool go = {1}, float gain = {1.5}> {
    y = Loop(turns, go, x) <body = b (int64 i, bool c, float[N] h) => (bool d, float[N] k) {
      d = Identity(c)  m = Mul(h, gain)  k = Sin(m) }> })";
  const test::TempFolder folder;
  const auto call = [](std::int64_t turns) {
    return op::dict(op::kw("x", test::random_tensor({turns + 5})), op::kw("turns", op::Tensor(std::vector{turns}, {})));
  };
  const op::RepairReport report = op::repair(
      test::runtime(), test::written(folder / "bad.onnx", test::model_of(test::replaced(good, "1.5", "1.25"))),
      folder / "fixed.onnx", {{.inputs = call(3)}},
      {.reference = test::written(folder / "good.onnx", test::model_of(good))});
  INFO(op::to_string(report));
  REQUIRE(report);
  CHECK(report.edits.size() == 1);
  CHECK(op::all_close(test::runtime().load(folder / "good.onnx").run(call(7)),
                      test::runtime().load(report.output).run(call(7)), {.atol = 0, .rtol = 0}));
  CHECK_CONTAINS(op::to_html(report), "REPAIRED");
  CHECK_CONTAINS(op::to_json(report), R"("kind":"fault")");
}

TEST_CASE("a model is never repaired in place") {
  const test::TempFolder folder;
  const auto model =
      test::written(folder / "model.onnx", test::model_of("g (float[N] x) => (float[N] y) { y = Sin(x) }"));
  CHECK_THROWS_WITH_AS(static_cast<void>(op::repair(test::runtime(), model, model)), doctest::Contains("being read"),
                       op::Error);
  CHECK(op::repair(test::runtime(), model, folder / "copy.onnx").edits.empty());
}

TEST_CASE("an engine tells which passes changed a model, and switches them off") {
  const onnx::ModelProto model =
      test::model_of(R"(g (float[2,2] x) => (float[2,2] y) <float[2,2] w = {1, 2, 3, 4}, float[2] b = {5, 6}> {
    m = MatMul(x, w)  y = Add(m, b) })");
  const auto fuses = [&](const std::vector<std::string>& off) {
    const op::Session session = test::runtime().without_passes(off).value().load(model);
    return std::ranges::count(session.passes(), "MatMulAddFusion") > 0;
  };
  CHECK(fuses({}));
  CHECK_FALSE(fuses({"ConstantFolding", "MatMulAddFusion"}));
}
