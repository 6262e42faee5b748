#include <numeric>
#include <onnxprobe/render.hpp>

#include "support/running.hpp"
#include "support/tool.hpp"

namespace {

using test::codes_of;
using test::each_of;
using test::random_tensor;

const op::CheckOptions automatic;
const op::CheckOptions fixed{.tolerance = {.atol = 1e-5, .rtol = 1e-5}};

op::CheckReport check_one(const std::string& model, const op::Value& inputs, const op::Value& outputs,
                          const op::CheckOptions& options = {}, const op::Runtime& engine = test::runtime()) {
  return op::check(engine, test::model_of(model), {{"call", inputs, outputs}}, options);
}

const std::string smooth = "g (float[N] x) => (float[N] y) { a = Sin(x) b = Mul(a, x) y = Exp(b) }";
double smooth_exactly(double x) { return std::exp(std::sin(x) * x); }

}  // namespace

TEST_CASE("a correct model passes by its floor, and an error far below the default tolerance does not") {
  const op::Value x = random_tensor({500});
  const op::CheckReport right = check_one(smooth, x, each_of(x, smooth_exactly), automatic);
  CHECK(right.match());
  CHECK(right.warnings.empty());
  const op::RoundingFloor floor = right.calls[0].report.leaves[0].floor.value();
  CHECK(floor.multiple < 2);
  CHECK(check_one(smooth, x, each_of(x, smooth_exactly), {.tolerance = {.atol = floor.atol, .rtol = 0}}).match());
  CHECK_CONTAINS(op::to_string(right), "for a C++ test: {.atol = ");

  const op::Tensor off = each_of(x, [](double value) { return smooth_exactly(value) * (1 + 5e-6); });
  CHECK(check_one(smooth, x, off, fixed).match());
  const op::CheckReport wrong = check_one(smooth, x, off, automatic);
  CHECK_FALSE(wrong.match());
  CHECK_FALSE(test::contains(op::to_string(wrong), "atol"));
  CHECK(nlohmann::json::parse(op::to_json(wrong))["calls"][0]["leaves"][0]["floor_multiple"] > 10);
}

TEST_CASE("a long sum passes by its floor, although its result is small beside its terms") {
  const op::Value x = random_tensor({6, 20000});
  const float* terms = x.tensor().data<float>();
  std::vector<float> sums;
  sums.reserve(6);
  for (std::ptrdiff_t row = 0; row < 6; ++row)
    sums.push_back(static_cast<float>(std::accumulate(terms + row * 20000, terms + (row + 1) * 20000, 0.0)));
  CHECK(check_one("g (float[6,N] x) => (float[6] y) <int64[1] axis = {1}> { y = ReduceSum<keepdims = 0>(x, axis) }", x,
                  sums, automatic)
            .match());
}

TEST_CASE("one wrong call among several fails alone") {
  std::vector<op::Recording> calls;
  for (unsigned seed = 0; seed < 6; ++seed) {
    const op::Value x = random_tensor({200}, seed);
    calls.push_back(
        {"call", x, each_of(x, [&](double value) { return smooth_exactly(value) * (seed == 4 ? 1.00001 : 1); })});
  }
  const op::CheckReport report = op::check(test::runtime(), test::model_of(smooth), calls, automatic);
  for (std::size_t i = 0; i < calls.size(); ++i) CHECK(report.calls[i].match() == (i != 4));
}

TEST_CASE("a tolerance that is given overrides the floor for its leaf alone") {
  const std::string two = "g (float[N] x) => (float[N] y, float[N] z) { y = Sin(x) z = Cos(x) }";
  const op::Value x = random_tensor({50});
  const auto check_with = [&](double y_offset, double z_offset) {
    const op::Value outputs = op::tuple(each_of(x, [&](double v) { return std::sin(v) + y_offset; }),
                                        each_of(x, [&](double v) { return std::cos(v) + z_offset; }));
    return check_one(two, x, outputs,
                     {.compare = {.per_leaf = {{.pattern = "y", .atol = 0.1}}}, .auto_tolerance = true})
        .match();
  };
  CHECK(check_with(0.05, 0));
  CHECK_FALSE(check_with(0.2, 0));
  CHECK_FALSE(check_with(0, 5e-6));
}

TEST_CASE("a recording in float16 has rounding of its own") {
  const op::Value x = random_tensor({500});
  const op::CheckOptions options{.tolerance = {.check_dtype = false}, .auto_tolerance = true};
  CHECK(check_one(smooth, x, op::cast(each_of(x, smooth_exactly), op::DType::float16), options).match());
  CHECK_FALSE(check_one(smooth, x,
                        op::cast(each_of(x, [](double v) { return smooth_exactly(v) * 1.03; }), op::DType::float16),
                        options)
                  .match());
}

TEST_CASE("a large floor is never a silent pass, and a tolerance is advised only for rounding") {
  const std::string phase = "g (float[N] x) => (float[N] y) <float k = {100000.3}> { a = Mul(x, k) y = Sin(a) }";
  const op::Value x = each_of(random_tensor({300}), [](double v) { return std::abs(v); });
  const op::Tensor exact = each_of(x, [](double v) { return std::sin(v * static_cast<double>(100000.3F)); });
  const op::CheckReport by_floor = check_one(phase, x, exact, automatic);
  CHECK(by_floor.match());
  CHECK(codes_of(by_floor.warnings) == " ill-conditioned");
  const op::CheckReport tight = check_one(phase, x, exact, {.tolerance = {.atol = 1e-4}});
  CHECK(codes_of(tight.findings) == " ill-conditioned");
  CHECK_CONTAINS(op::to_string(tight), "rounding explains it");

  const std::string text =
      op::to_string(check_one(smooth, x, each_of(x, [](double v) { return smooth_exactly(v) + 0.01; })));
  CHECK_CONTAINS(text, "rounding does not explain it");
  CHECK_FALSE(test::contains(text, "would pass"));
  CHECK_FALSE(test::contains(text, "C++ test"));
}

TEST_CASE("integers must be equal, unless a tie explains them") {
  const std::string best = "g (float[2,3] x) => (int64[2] y) { a = Exp(x) y = ArgMax<axis = 1, keepdims = 0>(a) }";
  const op::Tensor x(std::vector{0.5F, 0.5F, 0.1F, 0.1F, 0.2F, 0.9F}, {2, 3});
  const op::CheckReport tied = check_one(best, x, std::vector<std::int64_t>{1, 2}, automatic);
  CHECK(tied.match());
  CHECK(codes_of(tied.warnings) == " tie");
  CHECK(tied.warnings[0].place == "make_y");
  CHECK(codes_of(check_one(best, x, std::vector<std::int64_t>{1, 2}, fixed).findings) == " tie");
  for (const std::vector<std::int64_t>& wrong : {std::vector<std::int64_t>{2, 2}, std::vector<std::int64_t>{1, 1}}) {
    const op::CheckReport report = check_one(best, x, wrong, automatic);
    CHECK_FALSE(report.match());
    CHECK(report.findings.empty());
  }
}

TEST_CASE("an overflow that the engine hides fails the call, and one that does no harm is a warning") {
  const std::string norm =
      "g (float[N] x) => (float[N] y) { h = Cast<to = 10>(x) s = Mul(h, h) r = Sqrt(s) d = Div(h, r) y = Cast<to = "
      "1>(d) }";
  for (const op::CheckOptions& options : {op::CheckOptions{.tolerance = {.atol = 1e-2}}, automatic}) {
    const op::CheckReport report = check_one(norm, std::vector{300.5F, 2.5F}, std::vector{1.0F, 1.0F}, options);
    CHECK_FALSE(report.match());
    REQUIRE(codes_of(report.findings) == " float16-overflow");
    CHECK(report.findings[0].place == "make_s");
    CHECK(check_one(norm, std::vector{30.5F, 2.5F}, std::vector{1.0F, 1.0F}, options).match());
  }
  const op::CheckReport harmless =
      check_one("g (float[N] x) => (float[N] y) { h = Cast<to = 10>(x) s = Mul(h, h) t = Tanh(s) y = Cast<to = 1>(t) }",
                std::vector{300.0F}, std::vector{1.0F}, {.tolerance = {.atol = 1e-2}});
  CHECK(harmless.match());
  CHECK(codes_of(harmless.warnings) == " float16-overflow");
  const op::CheckReport innocent =
      check_one("g (float[N] x) => (float[N] y) { h = Cast<to = 10>(x) s = Mul(h, h) t = Tanh(s) y = Cast<to = 1>(t) }",
                std::vector{300.0F}, std::vector{2.0F}, automatic);
  CHECK_FALSE(innocent.match());
  CHECK(innocent.findings.empty());
}

TEST_CASE("a gain that float16 holds only as a subnormal may be rounding, which cannot be told from a fault") {
  // 0x0002 is 2^-23, the nearest that float16 has to 1.4e-7.
  onnx::ModelProto model =
      test::model_of("g (float[2] x) => (float[2] y) { h = Cast<to = 10>(x) m = Mul(h, gain) y = Cast<to = 1>(m) }");
  onnx::TensorProto& gain = *model.mutable_graph()->add_initializer();
  gain.set_name("gain");
  gain.set_data_type(onnx::TensorProto::FLOAT16);
  gain.add_dims(2);
  for (int i = 0; i < 2; ++i) gain.add_int32_data(2);
  const auto verdict = [&](float exact) {
    const op::Recording call{"", std::vector{900.5F, 700.5F}, std::vector{900.5F * exact, 700.5F * exact}};
    return op::check(test::runtime(), model, {call}, automatic).verdict();
  };
  CHECK(verdict(1.22e-7F) == op::Verdict::match);
  CHECK(verdict(1.4e-7F) == op::Verdict::inconclusive);
  CHECK(verdict(1e-6F) == op::Verdict::different);
}

TEST_CASE("masks do not carry wrong scores through a gate") {
  using Floats = std::vector<float>;
  const std::string masking = "g (float[4] x) => (float[4] y) <float[4] m = {0, 0, -10000, 0}> { y = Add(x, m) }";
  const auto verdict = [&](const Floats& recorded) {
    return check_one(masking, Floats{1, 2, 0, 3}, recorded, {.tolerance = {.min_snr = 30}}).verdict();
  };
  CHECK(verdict({1, 2, -10000, 3.001F}) == op::Verdict::match);
  CHECK(verdict({3, 2, -10000, 1}) == op::Verdict::inconclusive);
}

TEST_CASE("a match that proves nothing is warned of, unless another call tests that output") {
  using Floats = std::vector<float>;
  const std::string root = "g (float[N] x) => (float[N] y) { y = Sqrt(x) }";
  CHECK_CONTAINS(check_one(root, Floats{-1}, Floats{std::nanf("")}).warnings.at(0).message, "all NaN");
  CHECK_CONTAINS(check_one(root, Floats{}, Floats{}).warnings.at(0).message, "empty");
  CHECK_CONTAINS(check_one(root, Floats{0}, Floats{1e-7F}, fixed).warnings.at(0).message, "zeros would meet");
  CHECK_FALSE(check_one(root, Floats{0}, Floats{1e-7F}, automatic).match());
  CHECK(op::check(test::runtime(), test::model_of(root), {{"a", Floats{}, Floats{}}, {"b", Floats{4}, Floats{2}}})
            .warnings.empty());
  using Ids = std::vector<std::int64_t>;
  CHECK(codes_of(check_one("g (int64[N] x) => (int64[N] y) { y = Abs(x) }", Ids{50000}, Ids{50001},
                           {.tolerance = {.atol = 1}})
                     .warnings) == " unequal-integers");
}

TEST_CASE("a failing call is run again, unoptimised, with inputs exchanged, and row by row") {
  const op::Value x = random_tensor({4, 3});
  const op::CheckReport random =
      check_one("g (float[N,3] x) => (float[N,3] y) { n = RandomNormalLike(x) y = Add(x, n) }", x, x);
  REQUIRE(codes_of(random.findings) == " random");
  CHECK(random.findings[0].place == "make_n");

  const std::string fused = "g (float[N,3] x) => (float[N,3] y) { r = Relu(x) y = Neg(r) }";
  const op::Tensor right = each_of(x, [](double v) { return -std::max(v, 0.0); });
  for (const bool fails_to_load : {false, true}) {
    const op::CheckReport report = check_one(fused, x, right, {}, test::BadOptimizer{fails_to_load});
    REQUIRE(codes_of(report.findings) == " optimizer");
    CHECK_CONTAINS(report.findings[0].remedy, "--optimize plain");
  }
  CHECK(check_one(fused, x, x, {}, test::BadOptimizer{}).findings.empty());

  const op::CheckReport swapped = check_one("g (float[N] a, float[N] b) => (float[N] y) { y = Sub(a, b) }",
                                            op::tuple(std::vector{5.0F}, std::vector{2.0F}), std::vector{-3.0F});
  CHECK(codes_of(swapped.findings) == " swapped-inputs");

  const std::string mixing = "g (float[N,3] x) => (float[N,3] y) { m = ReduceMax<axes = [0]>(x) y = Add(x, m) }";
  const op::CheckReport batch = check_one(mixing, x, each_of(x, [](double v) { return 2 * v; }));
  REQUIRE(codes_of(batch.findings) == " batch-dependent");
  CHECK(batch.findings[0].place == "make_m");
  CHECK(check_one(mixing, x, each_of(x, [](double v) { return 5 * v + 9; })).findings.empty());
}

TEST_CASE(
    "a module that trained while it was recorded is a warning, and the finding if nothing else explains a failure") {
  const auto with = [](float result) {
    return op::check(test::runtime(), test::model_of("g (float[N] x) => (float[N] y) { y = Neg(x) }"),
                     {{"call", std::vector{1.0F}, std::vector{result}, {"head.drop"}}});
  };
  CHECK(codes_of(with(-1).warnings) == " training-mode");
  CHECK(with(0).findings.at(0).place == "head.drop");
}

TEST_CASE(
    "rows that differ are no branch, and a recording of the last position or an engine's wrong shape no baked size") {
  const op::Tensor x(std::vector<float>{1, 2, 3, 4}, {2, 2});
  const op::Tensor one_row_off(std::vector<float>{-1, -2, 30, 40}, {2, 2});
  const auto findings = [](const char* model, const std::vector<op::Recording>& calls) {
    return codes_of(op::check(test::runtime(), test::model_of(model), calls).findings);
  };
  CHECK(findings("g (float[2,2] x) => (float[2,2] y) { y = Neg(x) }",
                 {{"a", x, each_of(x, std::negate())}, {"b", x, one_row_off}}) == " input-dependent");

  const char* all_positions =
      "g (float[N] x) => (float[N] y) <int64[1] rest = {-1}, int64[1] one = {1}> { a = Tile(x, one) y = Reshape(a, "
      "rest) }";
  CHECK(findings(all_positions,
                 {{"a", std::vector{7.0F}, std::vector{7.0F}}, {"b", std::vector{5.0F, 7.0F}, std::vector{7.0F}}})
            .empty());

  struct Shortening {
    [[nodiscard]] static auto load(const onnx::ModelProto& /*model*/, const std::filesystem::path& /*folder*/) {
      return [](const op::Value& /*feeds*/) { return op::dict(op::kw("y", std::vector{1.0F})); };
    }
  };
  CHECK(check_one("g (float[2] x) => (float[2] y) { y = Abs(x) }", std::vector{1.0F, 2.0F}, std::vector{1.0F, 2.0F}, {},
                  Shortening())
            .findings.empty());
}

TEST_CASE("running out of memory is an error, and no verdict") {
  struct Exhausted {
    [[nodiscard]] static auto load(const onnx::ModelProto& /*model*/, const std::filesystem::path& /*folder*/) {
      return [](const op::Value& /*feeds*/) -> op::Value { throw std::bad_alloc(); };
    }
  };
  CHECK(test::error_of([] { return check_one(smooth, std::vector{1.0F}, std::vector{1.0F}, {}, Exhausted()); }).code ==
        "out_of_memory");
}

TEST_CASE("the tool passes a real export with --auto, fails a wrong epsilon, and heeds warnings with --strict") {
  const std::string calls = "examples/data/tiny-llm";
  const test::TempFolder folder;
  CHECK(test::run_tool({"check", calls + "/model.onnx", calls, "--auto", "--strict", "--html", folder / "page.html"})
            .status == 0);
  CHECK_CONTAINS(test::read_file(folder / "page.html"), "rounding floor");
  CHECK(test::run_tool({"check", calls + "/faulty.onnx", calls, "--auto"}).status == 1);

  test::written(folder / "model.onnx", test::model_of("g (float[N] x) => (float[N] y) { y = Neg(x) }"));
  op::save(folder / "a.inputs.onnx", std::vector{0.0F});
  op::save(folder / "a.outputs.onnx", std::vector{0.0F});
  CHECK(test::run_tool({"check", folder / "model.onnx", folder / "a.inputs.onnx"}).status == 0);
  CHECK(test::run_tool({"check", folder / "model.onnx", folder / "a.inputs.onnx", "--strict"}).status == 1);
}

TEST_CASE("a raw dump of an output takes the shape that only the run can tell") {
  const test::TempFolder folder;
  test::written(folder / "model.onnx", test::model_of("g (float[2,3] x) => (float[A,B] y) { y = Transpose(x) }"));
  const auto dump = [&](const char* name, const std::vector<float>& numbers) {
    test::write_file(folder / name,
                     std::string(reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(float)));
  };
  dump("a.inputs.bin", {1, 2, 3, 4, 5, 6});
  dump("a.outputs.bin", {1, 4, 2, 5, 3, 6});
  CHECK(test::run_tool({"check", folder / "model.onnx", folder / "a.inputs.bin"}).status == 0);
  dump("a.outputs.bin", {1, 4, 2, 5});
  CHECK(test::run_tool({"check", folder / "model.onnx", folder / "a.inputs.bin"}).status == 1);
}

TEST_CASE("a first decoding step is named if the cache that it made mends it") {
  const std::string model = R"(g (float[1] x, float[n] memory) => (float[1] y, float[n] kept) {
    s = ReduceSum(memory)  y = Add(x, s)  kept = Identity(memory) })";
  const auto floats = [](const std::vector<float>& values) {
    return op::Value(op::Tensor(values, {std::ssize(values)}));
  };
  const auto step = [&](const op::Value& given, float result) {
    const auto cache = [](const op::Value& memory) { return op::dict(op::kw("cross_attention_cache", memory)); };
    return check_one(model, op::tuple(floats({1}), op::tuple(cache(given))),
                     op::tuple(floats({result}), cache(floats({2, 3}))));
  };
  CHECK(step(floats({2, 3}), 6).match());
  CHECK(codes_of(step(floats({}), 6).findings) == " empty-cross-cache");
  CHECK_FALSE(test::contains(codes_of(step(floats({}), 7).findings), "empty-cross-cache"));
}
