// Models that are wrong, and calls that cannot show it. None of them may match.

#include <onnxprobe/render.hpp>

#include "support/running.hpp"
#include "support/tool.hpp"

namespace {

using Labels = std::vector<std::int64_t>;

op::CheckReport checked(const std::string& model, const std::vector<op::Recording>& calls,
                        const op::CheckOptions& options = {}) {
  return op::check(test::runtime(), test::model_of(model), calls, options);
}

/// The verdict, and then the codes of the findings and of the warnings.
std::string outcome_of(const op::CheckReport& report) {
  return op::to_string(report.verdict()) + test::codes_of(report.findings) + test::codes_of(report.warnings);
}

const std::string sine = "g (float[N] x) => (float[N] y) { y = Sin(x) }";
double exact_sine(double x) { return std::sin(x); }

}  // namespace

TEST_CASE("outputs that are all empty or NaN are inconclusive, unless another output matches beside them") {
  using Floats = std::vector<float>;
  const std::string root = "g (float[N] x) => (float[N] y) { y = Sqrt(x) }";
  const op::CheckReport nans = checked(root, {{"a", Floats{-1}, Floats{std::nanf("")}}, {"b", Floats{}, Floats{}}});
  CHECK(outcome_of(nans) == "inconclusive nothing-compared");
  CHECK_FALSE(nans);
  CHECK_CONTAINS(op::to_string(nans), "\nINCONCLUSIVE: ");
  const nlohmann::json json = nlohmann::json::parse(op::to_json(nans));
  CHECK((json["verdict"] == "inconclusive" && json["match"] == false && json["warnings"][0]["undecided"] == true));

  CHECK(outcome_of(checked("g (float[N] x) => (float[N] y, float[N] z) { y = Sqrt(x) z = Neg(x) }",
                           {{"a", Floats{-1}, op::tuple(Floats{std::nanf("")}, Floats{1})}})) ==
        "match nothing-compared");
  CHECK(checked(root, {{"zeros", Floats{0}, Floats{0}}}));
}

TEST_CASE("values that pass only by a limit as large as they are are inconclusive") {
  const op::Value x = test::random_tensor({40});
  const op::Tensor tiny = test::each_of(x, [](double v) { return v * static_cast<double>(1e-6F); });
  const std::string scaled = "g (float[N] x) => (float[N] y) <float k = {0.000001}> { y = Mul(x, k) }";
  const std::string dead = test::replaced(scaled, "0.000001", "0.0");
  const op::CheckOptions loose{.tolerance = {.atol = 1e-5}};
  CHECK(outcome_of(checked(dead, {{"a", x, tiny}}, loose)) == "inconclusive nothing-compared");
  CHECK(checked(dead, {{"a", x, tiny}}).verdict() == op::Verdict::different);
  CHECK(checked(scaled, {{"a", x, tiny}}, loose));
}

TEST_CASE("a relative tolerance excuses integers only if it names their output") {
  const std::string ids = "g (int64[N] x) => (int64[N] y) { y = Abs(x) }";
  const std::vector<op::Recording> calls{{"a", Labels{50000}, Labels{50001}}};
  CHECK(outcome_of(checked(ids, calls, {.tolerance = {.rtol = 1e-4}})) == "different");
  CHECK(outcome_of(checked(ids, calls, {.compare = {.per_leaf = {{.pattern = "y", .rtol = 1e-4}}}})) ==
        "match unequal-integers");
}

TEST_CASE("ties do not excuse a dead classifier, or a label that is no class") {
  const std::string dead =
      "g (float[N,50] x) => (int64[N] y) <float w = {0.0}> { l = Mul(x, w) y = ArgMax<axis = 1, keepdims = 0>(l) }";
  const op::Value x = test::random_tensor({6, 50});
  CHECK(outcome_of(checked(dead, {{"a", x, Labels{3, 14, 15, 9, 26, 5}}})) == "inconclusive tie");
  CHECK(outcome_of(checked(dead, {{"a", x, Labels(6, -7)}})) == "different");
}

TEST_CASE("a tie is not offered for an output that its choice does not move") {
  const std::string two = R"(g (float[2,3] x) => (int64[2] label, float[2,3] box) {
    a = Exp(x)  label = ArgMax<axis = 1, keepdims = 0>(a)  box = Neg(x) })";
  const op::Tensor x(std::vector{0.5F, 0.5F, 0.1F, 0.1F, 0.2F, 0.9F}, {2, 3});
  CHECK(outcome_of(checked(two, {{"a", x, op::tuple(Labels{1, 2}, test::each_of(x, std::negate()))}})) == "match tie");
  CHECK(outcome_of(checked(two, {{"a", x, op::tuple(Labels{1, 2}, x)}})) == "different");
}

TEST_CASE("an offset that raises the floor leaves the verdict open, and earns no tolerance") {
  const op::Value x = test::random_tensor({200});
  const op::CheckReport report = checked(
      "g (float[N] x) => (float[N] y) <float big = {30000000.5}> { a = Add(x, big) b = Sub(a, big) y = Sin(b) }",
      {{"a", x, test::each_of(x, exact_sine)}});
  CHECK_FALSE(report);
  CHECK_FALSE(test::contains(op::to_string(report), "atol"));
  const op::CheckReport milder = checked(
      "g (float[N] x) => (float[N] y) <float big = {3000000.25}> { a = Add(x, big) b = Sub(a, big) y = Sin(b) }",
      {{"a", x, test::each_of(x, exact_sine)}});
  CHECK(outcome_of(milder) == "inconclusive ill-conditioned");
  CHECK(milder.calls[0].verdict() == op::Verdict::inconclusive);
}

TEST_CASE("codes that flip do not raise the floor of a quantised model") {
  // Every input lies halfway between two codes.
  const op::Tensor x = test::each_of(test::random_tensor({200}), [](double v) { return std::floor(10 * v) + 0.5; });
  const std::string model = R"(g (float[N] x) => (float[N] y) <float s = {1.0}, float one = {1.0}, uint8 z = {128}> {
    a = Mul(x, one)  q = QuantizeLinear(a, s, z)  y = DequantizeLinear(q, s, z) })";
  CHECK(outcome_of(checked(model, {{"a", x, x}})) == "inconclusive tie");
  CHECK(outcome_of(checked(model, {{"a", x, test::each_of(x, [](double v) { return v + 2.5; })}})) ==
        "different quantized");
}

TEST_CASE("a stray Cast to float16 is a finding, unless the recording went through it too") {
  const std::string stray = "g (float[N] x) => (float[N] y) { h = Cast<to = 10>(x) f = Cast<to = 1>(h) y = Sin(f) }";
  const op::Value x = test::random_tensor({300});
  const op::Runtime engine = test::runtime().lower_optimization_levels().back().second;
  const op::CheckReport report = op::check(engine, test::model_of(stray), {{"a", x, test::each_of(x, exact_sine)}});
  REQUIRE(outcome_of(report) == "different stray-cast");
  CHECK(report.findings[0].place == "make_h");
  const auto rounded = [](double v) { return std::sin(static_cast<double>(Eigen::half(v))); };
  CHECK(op::check(engine, test::model_of(stray), {{"a", x, test::each_of(x, rounded)}}));
}

TEST_CASE("the headline says when the rounding of float16 explains an error") {
  const op::Value x = test::random_tensor({300});
  const std::vector<op::Recording> calls{{"a", x, test::each_of(x, exact_sine)}};
  CHECK_CONTAINS(op::to_string(checked(
                     "g (float[N] x) => (float[N] y) { h = Cast<to = 10>(x) s = Sin(h) y = Cast<to = 1>(s) }", calls)),
                 "MATCH: 1 call, within the rounding of float16");
  CHECK_CONTAINS(op::to_string(checked(sine, calls)), "MATCH: 1 call\n");
}

TEST_CASE("each call has a floor of its own, whatever the order of the calls") {
  const std::string gain = R"(g (float[N] x, float offset) => (float[N] y) <float k = {1.0005}> {
    a = Add(x, offset)  b = Sub(a, offset)  y = Mul(b, k) })";
  const op::Value x = test::random_tensor({200});
  std::vector<float> offsets{0.5F, 9000.5F, 9000.5F};
  do {
    std::vector<op::Recording> calls;
    calls.reserve(offsets.size());
    for (const float offset : offsets) calls.push_back({"call", op::tuple(x, offset), x});
    const op::CheckReport report = checked(gain, calls);
    for (std::size_t i = 0; i < calls.size(); ++i) CHECK(report.calls[i].match() == (offsets[i] > 1));
  } while (std::ranges::next_permutation(offsets).found);
}

TEST_CASE("a small error behind a node that does not run on its own is inconclusive, and a large one differs") {
  struct WholeModelsOnly {
    [[nodiscard]] static auto load(const onnx::ModelProto& model, const std::filesystem::path& folder) {
      if (model.graph().name() != "g") throw std::runtime_error("no parts");
      return [session = test::runtime().load(model, folder)](const op::Value& feeds) { return session.run(feeds); };
    }
  };
  const op::Value x = test::random_tensor({50});
  const auto with_factor = [&](double factor) {
    const op::Tensor y = test::each_of(x, [&](double v) { return factor * std::sin(v); });
    return op::check(WholeModelsOnly(), test::model_of(sine), {{"a", x, y}});
  };
  CHECK(outcome_of(with_factor(1.0001)) == "inconclusive not-examined");
  CHECK(with_factor(1.5).verdict() == op::Verdict::different);
}

TEST_CASE("a recorded tensor that the model does not read is a warning, which fails a strict report") {
  const op::Value x = test::random_tensor({8});
  const op::Recording call{"a", op::dict(op::kw("x", x), op::kw("mask", Labels(8, 1)), op::kw("use_cache", true)),
                           test::each_of(x, exact_sine)};
  op::CheckReport report = checked(sine, {call});
  CHECK(outcome_of(report) == "match unread-input");
  CHECK(report.warnings[0].place == "mask");
  report.strict = true;
  CHECK(report.verdict() == op::Verdict::different);
  CHECK(outcome_of(checked(sine, {call}, {.map = {.rules = {{"", "mask"}}}})) == "match");
}

TEST_CASE("a branch is named only if PyTorch's operators show it") {
  const auto steps_with = [](const char* name) {
    return op::dict(op::kw("operators", op::list(op::dict(op::kw("op", name), op::kw("source", "net.py:7")))));
  };
  const std::vector<op::Recording> calls{{"up", std::vector{1.5F}, std::vector{-1.5F}},
                                         {"down", std::vector{-1.5F}, std::vector{-1.5F}}};
  const std::string negating = "g (float[N] x) => (float[N] y) { y = Neg(x) }";
  CHECK(outcome_of(checked(negating, calls)) == "different input-dependent");
  CHECK(outcome_of(checked(negating, calls, {.load_steps = [&](std::size_t) { return steps_with("aten.neg"); }})) ==
        "different input-dependent");
  const op::CheckReport branched = checked(
      negating, calls, {.load_steps = [&](std::size_t i) { return steps_with(i == 0 ? "aten.neg" : "aten.clone"); }});
  REQUIRE(outcome_of(branched) == "different traced-branch");
  CHECK_CONTAINS(branched.findings[0].message, "aten.clone at net.py:7");
}

TEST_CASE("a constant that equals the example's size is blamed only if the call's own size mends it") {
  const std::string mean = "g (float[N] x) => (float[1] y) <float n = {4.0}> { s = ReduceSum(x) y = Div(s, n) }";
  const auto with_longer = [&](float result) {
    return checked(mean, {{"example", std::vector{1.F, 2.F, 3.F, 4.F}, std::vector{2.5F}},
                          {"longer", std::vector{1.F, 2.F, 3.F, 4.F, 5.F}, std::vector{result}}});
  };
  CHECK(outcome_of(with_longer(3)) == "different baked-dim");
  CHECK(outcome_of(with_longer(7)) == "different");
}

TEST_CASE("a match that only the optimiser's removal of a Dropout gives is a finding") {
  struct DropsDropout {
    [[nodiscard]] static auto load(onnx::ModelProto model, const std::filesystem::path& folder) {
      model.mutable_graph()->mutable_node(0)->mutable_input()->RemoveLast();
      return [session = test::runtime().load(model, folder)](const op::Value& feeds) { return session.run(feeds); };
    }
    [[nodiscard]] static std::vector<std::pair<std::string, op::Runtime>> lower_optimization_levels() {
      return test::runtime().lower_optimization_levels();
    }
  };
  const op::Value x = test::random_tensor({50});
  const onnx::ModelProto model = test::model_of(
      "g (float[N] x) => (float[N] y) <float r = {0.5}, bool t = {1}> { d = Dropout(x, r, t) y = Neg(d) }");
  CHECK(outcome_of(op::check(DropsDropout(), model, {{"a", x, test::each_of(x, std::negate())}})) ==
        "different training-mode");
}

TEST_CASE("the tool exits with status 3, and says so in every form of its report") {
  const test::TempFolder folder;
  test::written(folder / "model.onnx", test::model_of("g (float[N] x) => (float[N] y) { y = Log(x) }"));
  op::save(folder / "a.inputs.onnx", std::vector{-1.0F});
  op::save(folder / "a.outputs.onnx", std::vector{std::nanf("")});
  const test::ToolRun run = test::run_tool({"check", folder / "model.onnx", folder / "a.inputs.onnx", "--json",
                                            "--html", folder / "page.html", "--text", folder / "report.txt"});
  CHECK(run.status == 3);
  CHECK(run.json()["verdict"] == "inconclusive");
  CHECK_CONTAINS(test::read_file(folder / "page.html"), "<b>INCONCLUSIVE</b>");
  CHECK_CONTAINS(test::read_file(folder / "report.txt"), "undecided[nothing-compared]");
}
