#include "support/running.hpp"
#include "support/tool.hpp"

namespace {

op::AuditReport audited(const std::string& text, const op::Runtime& engine = test::runtime(),
                        const op::AuditOptions& options = {}) {
  const test::TempFolder folder;
  return op::audit(engine, test::written(folder / "model.onnx", test::model_of(text)), options);
}

/// Each finding as " code@place".
std::string findings_in(const op::AuditReport& report) {
  std::string text;
  for (const op::Finding& finding : report.findings) text += " " + finding.code + "@" + finding.place;
  return text;
}

std::string tests_that(op::AuditTest::Status status, const op::AuditReport& report) {
  std::string text;
  for (const op::AuditTest& one : report.tests) text += one.status == status ? " " + one.name : "";
  return text;
}

/// A mean over the tokens that the mask shows.
const std::string pooling_model =
    R"(g (float[batch,seq] x, float[batch,seq] mask) => (float[batch,1] y) <int64[1] last = {1}> {
  t = Tanh(x)  kept = Mul(t, mask)  sum = ReduceSum(kept, last)  count = ReduceSum(mask, last)  y = Div(sum, count) })";

/// Each token's result is the sum of all tokens so far, plus its position.
const std::string running_sum_model =
    R"(g (float[batch,seq,1] x, float[batch,past,1] past) => (float[batch,seq,1] y, float[batch,total,1] present)
  <int64 one = {1}, int64[1] axis = {1}, int64[1] far = {99999999}> {
    present = Concat<axis = 1>(past, x)  sums = CumSum(present, one)  start = Shape<start = 1, end = 2>(past)  y = Slice(sums, start, far, axis) })";

}  // namespace

TEST_CASE("real exports pass every test that applies, and what does not apply is skipped") {
  const op::AuditReport decoder = op::audit(test::runtime(), "examples/data/tiny-llm/model.onnx");
  CHECK(tests_that(op::AuditTest::Status::passed, decoder) == " shapes finite repeat optimizer batch padding cache");
  CHECK(tests_that(op::AuditTest::Status::skipped, decoder) == " float16 engine");
  CHECK((decoder.match() && decoder.warnings.empty()));
  for (const char* model : {"tiny-bert/model.torchscript.onnx", "tiny-convnet/model.onnx"})
    CHECK(findings_in(op::audit(test::runtime(), std::filesystem::path("tests/data/models") / model)).empty());
}

TEST_CASE("padding that leaks is traced to its node, whether through the tokens or through their number") {
  CHECK(audited(pooling_model).match());
  CHECK(findings_in(audited(test::replaced(pooling_model, "ReduceSum(kept", "ReduceSum(t"))) ==
        " padding-dependent@make_sum");
  const std::string by_length = test::replaced(pooling_model, "count = ReduceSum(mask, last)",
                                               "n = Shape<start = 1>(mask)  count = Cast<to = 1>(n)");
  CHECK(findings_in(audited(by_length)) == " padding-dependent@make_y");
}

TEST_CASE("rows that affect one another are traced to their node, but a loss may depend on them all") {
  CHECK(findings_in(audited("g (float[n,4] x) => (float[n,4] y) { t = Tanh(x)  y = Softmax<axis = 0>(t) }")) ==
        " batch-dependent@make_y");
  CHECK(audited("g (float[n,4] x) => (float[n,4] y, float loss) { y = Tanh(x)  loss = ReduceMean<keepdims = 0>(y) }")
            .match());
  const op::AuditReport dynamic = audited(
      "g (float[n,64] x) => (float[n,64] y) { q, s, z = DynamicQuantizeLinear(x)  y = DequantizeLinear(q, s, z) }");
  CHECK(test::codes_of(dynamic.warnings) == " batch-dependent");
  CHECK(dynamic.findings.empty());
  CHECK_CONTAINS(tests_that(op::AuditTest::Status::passed, dynamic), " batch");
}

TEST_CASE("a cache that changes the result is traced to its node") {
  CHECK_CONTAINS(tests_that(op::AuditTest::Status::passed, audited(running_sum_model)), " cache");
  CHECK(findings_in(audited(test::replaced(running_sum_model, "CumSum(", "CumSum<reverse = 1>("))) ==
        " cache-dependent@make_sums");
}

TEST_CASE("a cache that is scaled on its way out is still paired with its input") {
  const std::string scaled =
      R"(g (float[batch,seq,1] x, float[batch,past,1] kv) => (float[batch,seq,1] y, float[batch,total,1] out)
    <int64 one = {1}, int64[1] axis = {1}, int64[1] far = {99999999}, float gain = {1.0}> {
      all = Concat<axis = 1>(kv, x)  sums = CumSum(all, one)  start = Shape<start = 1, end = 2>(kv)
      y = Slice(sums, start, far, axis)  times = Mul(all, gain)  out = Identity(times) })";
  CHECK_CONTAINS(tests_that(op::AuditTest::Status::passed, audited(scaled)), " cache");
  CHECK(findings_in(audited(test::replaced(scaled, "{1.0}", "{1.01}"))) == " cache-dependent@make_times");
}

TEST_CASE("a NaN is blamed on its first maker, but not an input that must be positive or a mask") {
  CHECK(findings_in(audited("g (float[n,4] x) => (float[n,4] y) { m = ReduceMean<axes = [1]>(x)  d = Sub(x, m)  r = "
                            "Sqrt(d)  y = Tanh(r) }")) == " non-finite@make_r");
  CHECK(audited("g (float[n,4] x) => (float[n,4] y) { t = Tanh(x)  y = Log(t) }").match());
}

TEST_CASE("sizes at which the model breaks are findings") {
  CHECK(findings_in(audited("g (float[n,t] x) => (float[n,t] y) <float[5] w = {1, 2, 3, 4, 5}> { y = Sum(x, w) }"))
            .starts_with(" baked-dim@make_y"));
  CHECK(findings_in(audited("g (float[n,1,4] x) => (float[n,4] y) { s = Squeeze(x)  y = Tanh(s) }")) ==
        " size-dependent@make_s");
  CHECK(findings_in(audited("g (float[n,t] x) => (float[n,t] y) { y = Concat<axis = 1>(x, x) }")) ==
        " wrong-output-dim@make_y");
}

TEST_CASE("a kernel whose result changes from load to load is not taken for a wrong fusion") {
  struct Unsteady {
    std::shared_ptr<float> loads = std::make_shared<float>(0);

    [[nodiscard]] auto load(onnx::ModelProto model, const std::filesystem::path& folder) const {
      for (onnx::TensorProto& weight : *model.mutable_graph()->mutable_initializer())
        weight.set_float_data(0, ++*loads);
      return [session = test::runtime().load(model, folder)](const op::Value& feeds) { return session.run(feeds); };
    }

    [[nodiscard]] static std::vector<std::pair<std::string, op::Runtime>> lower_optimization_levels() {
      return {{"plain", test::runtime()}};
    }
  };
  const std::string found =
      findings_in(audited("g (float[n,4] x) => (float[n,4] y) <float w = {0.5}> { y = Add(x, w) }", Unsteady()));
  CHECK_CONTAINS(found, " random@");
  CHECK(found.find("optimizer") == std::string::npos);
}

TEST_CASE("a wrong fusion and a hidden overflow are findings") {
  CHECK(findings_in(audited("g (float[n,4] x) => (float[n,4] y) { r = Relu(x)  y = Tanh(r) }", test::BadOptimizer())) ==
        " optimizer@make_y");
  CHECK(findings_in(audited(R"(g (float[n,8] x) => (float[n,8] y) <float big = {1000}> {
    h = Cast<to = 10>(x)  k = Cast<to = 10>(big)  a = Mul(h, k)  b = Mul(a, k)  c = Div(b, k)  y = Cast<to = 1>(c) })")) ==
        " float16-overflow@make_b");
}

TEST_CASE("a random model is warned of, and its other faults are still found") {
  const std::string noisy =
      "g (float[n,4] x) => (float[n,4] y) { r = RandomNormalLike(x)  s = Mul(x, r)  y = Softmax<axis = 1>(s) }";
  const op::AuditReport report = audited(noisy);
  CHECK(report.match());
  CHECK(test::codes_of(report.warnings) == " random");
  CHECK(tests_that(op::AuditTest::Status::passed, report) == " shapes finite optimizer batch");
  CHECK(findings_in(audited(test::replaced(noisy, "axis = 1", "axis = 0"))) == " batch-dependent@make_y");
}

TEST_CASE("given calls are used as they are, and one size proves nothing of an axis") {
  const op::AuditReport report =
      audited(pooling_model, test::runtime(),
              {.calls = {{"one", op::tuple(test::random_tensor({2, 6}), Eigen::MatrixXf::Ones(2, 6).eval())}}});
  CHECK_FALSE(report.generated);
  CHECK(tests_that(op::AuditTest::Status::passed, report) == " finite repeat optimizer batch padding");
}

TEST_CASE("the call that --keep writes makes check fail too") {
  const test::TempFolder folder;
  const std::string model = test::written(
      folder / "model.onnx", test::model_of("g (float[n,4] x) => (float[n,4] y) { y = Softmax<axis = 0>(x) }"));
  const test::ToolRun run =
      test::run_tool({"audit", model, "--keep", folder / "kept", "--html", folder / "page.html", "--json"});
  CHECK(run.status == 1);
  CHECK(run.json()["tests"][4]["status"] == "failed");
  CHECK_CONTAINS(test::read_file(folder / "page.html"), "<b>FAILED</b>");
  CHECK_CONTAINS(test::run_tool({"check", model, folder / "kept", "--auto"}).out, "finding[batch-dependent]");
}

TEST_CASE("rows that mix are found behind a dynamic scale, an offset, a sampler and a threshold") {
  const std::string centred = "m = ReduceMean<axes = [0]>(t)  c = Sub(t, m)";
  for (const std::string& model : std::vector<std::string>{
           "g (float[n,16] x) => (float[n,16] y) { q, s, z = DynamicQuantizeLinear(x)  t = DequantizeLinear(q, s, z) " +
               centred + " y = Tanh(c) }",
           "g (float[n,16] x) => (float[n,16] y) <float big = {3000000.25}> { t = Tanh(x) " + centred +
               " a = Add(c, big)  y = Sub(a, big) }",
           "g (float[n,16] x) => (int32[n,1] y) { t = Tanh(x) " + centred + " y = Multinomial(c) }",
           "g (float[n,16] x) => (int64[2,found] y) <float high = {9.0}> { t = Tanh(x) " + centred +
               " over = Greater(c, high)  y = NonZero(over) }"}) {
    INFO(model);
    CHECK(findings_in(audited(model)).starts_with(" batch-dependent"));
    CHECK(findings_in(audited(test::replaced(model, "axes = [0]", "axes = [1]"))).empty());
  }
}

TEST_CASE("a leak between rows that is below the floor of float16 is found") {
  const std::string leak = R"(g (float[n,64] x) => (float[n,64] y) <float offset = {30.5}, float share = {0.02}> {
    m = ReduceMean<axes = [0]>(x)  little = Mul(m, share)  t = Add(x, little)  h = Cast<to = 10>(t)
    k = Cast<to = 10>(offset)  a = Add(h, k)  b = Sub(a, k)  y = Cast<to = 1>(b) })";
  CHECK(findings_in(audited(leak)).starts_with(" batch-dependent"));
}

TEST_CASE("a call of one row is given a second, so that the rows are tested") {
  const op::AuditOptions one_row{.calls = {{"one", test::random_tensor({1, 4})}}};
  CHECK(findings_in(audited("g (float[n,4] x) => (float[n,4] y) { y = Softmax<axis = 0>(x) }", test::runtime(),
                            one_row)) == " batch-dependent@make_y");
}

TEST_CASE("an audit whose outputs are always empty is inconclusive") {
  const op::AuditReport report = audited(R"(g (float[n] x) => (float[found] y) <float high = {9.0}> {
    t = Tanh(x)  over = Greater(t, high)  k = Compress<axis = 0>(t, over)  y = Sqrt(k) })");
  CHECK(report.verdict() == op::Verdict::inconclusive);
  CHECK_CONTAINS(op::to_string(report), "\nINCONCLUSIVE: ");
}

TEST_CASE("a label that is chosen among NaNs is a finding") {
  CHECK(findings_in(audited("g (float[n,4] x) => (int64[n] y) { m = ReduceMean<axes = [1]>(x)  d = Sub(x, m)  r = "
                            "Sqrt(d)  y = ArgMax<axis = 1, keepdims = 0>(r) }")) == " non-finite@make_r");
}

TEST_CASE("an overflow in the last of several calls is found") {
  op::AuditOptions options;
  for (const float size : {1.5F, 2.5F, 3.5F, 300.5F}) options.calls.push_back({"call", std::vector{size, 2.5F}});
  CHECK(
      findings_in(audited("g (float[2] x) => (float[2] y) { h = Cast<to = 10>(x) s = Mul(h, h) r = Sqrt(s) d = Div(h, "
                          "r) y = Cast<to = 1>(d) }",
                          test::runtime(), options)) == " float16-overflow@make_s");
}

TEST_CASE("an active Dropout fails the audit") {
  CHECK(findings_in(
            audited("g (float[n,16] x) => (float[n,16] y) <float r = {0.5}, bool t = {1}> { y = Dropout(x, r, t) }")) ==
        " training-mode@make_y");
}

TEST_CASE("when runs do not repeat, neither the optimiser nor the batch is blamed") {
  /// Each of its sessions scales the outputs by another factor.
  struct Unsteady {
    std::shared_ptr<int> loads = std::make_shared<int>();

    [[nodiscard]] auto load(const onnx::ModelProto& model, const std::filesystem::path& folder) const {
      return [session = test::runtime().load(model, folder), factor = ++*loads](const op::Value& feeds) {
        const op::Value outputs = session.run(feeds);
        return op::Value::dict(
            {{outputs.key(0), test::each_of(outputs.items()[0], [&](double v) { return v * factor; })}});
      };
    }
  };
  const op::AuditReport report = audited("g (float[n,4] x) => (float[n,4] y) { y = Tanh(x) }", Unsteady());
  CHECK(test::codes_of(report.findings) == " random");
  CHECK_CONTAINS(tests_that(op::AuditTest::Status::undecided, report), " optimizer batch");
}

TEST_CASE("a fusion that drops a quantiser is a finding, though it is within the noise of quantisation") {
  const std::string twice =
      R"(g (float[n,64] x) => (float[n,64] y) <float coarse = {0.25}, float fine = {0.01}, uint8 z = {128}> {
    p = Sin(x)  q1 = QuantizeLinear(p, coarse, z)  d1 = DequantizeLinear(q1, coarse, z)
    q2 = QuantizeLinear(d1, fine, z)  d2 = DequantizeLinear(q2, fine, z)  y = Tanh(d2) })";
  CHECK(test::codes_of(audited(twice).findings) == " optimizer");
}
