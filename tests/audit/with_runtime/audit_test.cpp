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
  <int64 one = {1}, int64[1] axis = {1}, int64[1] far = {999}> {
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
  CHECK_CONTAINS(tests_that(op::AuditTest::Status::skipped, dynamic), " batch");
}

TEST_CASE("a cache that changes the result is traced to its node") {
  CHECK_CONTAINS(tests_that(op::AuditTest::Status::passed, audited(running_sum_model)), " cache");
  CHECK(findings_in(audited(test::replaced(running_sum_model, "CumSum(", "CumSum<reverse = 1>("))) ==
        " cache-dependent@make_sums");
}

TEST_CASE("a cache that is scaled on its way out is still paired with its input") {
  const std::string scaled =
      R"(g (float[batch,seq,1] x, float[batch,past,1] kv) => (float[batch,seq,1] y, float[batch,total,1] out)
    <int64 one = {1}, int64[1] axis = {1}, int64[1] far = {999}, float gain = {1.0}> {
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
