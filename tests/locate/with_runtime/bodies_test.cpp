#include "support/bodies.hpp"

#include <onnxprobe/search/candidate.hpp>

#include "support.hpp"

namespace {

op::Value call_for(const std::string& text) {
  const op::Value x = test::random_tensor({3, 4});
  return text == test::two_branches ? op::Value(op::tuple(x, true)) : x;
}

}  // namespace

TEST_CASE("a wrong node in a body is named itself, once, with the nodes around it") {
  struct Case {
    const std::string& text;
    std::string culprit;
    std::string scope;
  };
  for (const auto& [text, culprit, scope] :
       {Case{test::two_branches, "c", "the then_branch of If 'make_y'"},
        Case{test::computed_branch, "b", "the then_branch of If 'make_y'"},
        Case{test::stacking_loop, "next", "turn 0 of Loop 'make_y'"}, Case{test::backward_scan, "next", "turn "},
        Case{test::function_calls, "c", "the function of Layer 'make_a'"}}) {
    const op::LocateReport report =
        test::locate_texts(text, test::replaced(text, "alpha = 0.2", "alpha = 0.3"), call_for(text));
    REQUIRE_MESSAGE(report.faults.size() == 1, report);
    CHECK(test::culprit_of(report) == culprit);
    CHECK(report.proven);
    CHECK_CONTAINS(report.culprit->scope.at(0), scope);
    CHECK_CONTAINS(report.causes.at(0), "alpha is 0.3");
    CHECK(test::locate_texts(text, text, call_for(text)));
  }
}

TEST_CASE("a wrong weight that one call passes to a function is that call's fault") {
  const std::string right =
      R"(g (float[N] x) => (float[N] y) <float u = {2.0}, float v = {3.0}> { a = local.Scale(x, u)  y = local.Scale(a, v) }
    <domain: "local", opset_import: ["" : 17]> Scale (p, w) => (q) { m = Mul(p, w)  q = Sin(m) })";
  CHECK(test::culprit_of(test::locate_texts(right, test::replaced(right, "2.0", "2.5"), test::random_tensor({9}))) ==
        "a");
}

TEST_CASE("a Scan that runs the wrong way is at fault itself, even if the reference has none") {
  const std::string sums = "g (float[N,4] x) => (float[4] y) <int64 last = {-1}> { y = Gather(x, last) }";
  const std::string scan = R"(g (float[N,4] x) => (float[4] y) <float[4] zeros = {0, 0, 0, 0}> {
    y = Scan<num_scan_inputs = 1, scan_input_directions = [1], body = turn (float[4] s, float[4] row) => (float[4] next) { next = Identity(row) }>(zeros, x) })";
  const op::LocateReport report = test::locate_texts(sums, scan, test::random_tensor({3, 4}));
  REQUIRE_MESSAGE(report.faults.size() == 1, report);
  CHECK(report.culprit->op == "Scan");
  CHECK_CONTAINS(report.causes.at(0), "scan_input_directions is [0]");
}

TEST_CASE("a wrong condition is blamed, and not the branch that it leads into") {
  const std::string& right = test::computed_branch;
  const op::LocateReport report = test::locate_texts(right, test::replaced(right, "Less", "Greater"), call_for(right));
  REQUIRE(report.faults.size() == 1);
  CHECK(test::culprit_of(report) == "is_small");
}

TEST_CASE("a tensor that equals a Loop's counter by chance is not taken to be right") {
  const std::string& counting = test::stacking_loop;
  const op::LocateReport report =
      test::locate_texts(test::replaced(counting, "to = 1>(i)", "to = 1>(last)"), counting, call_for(counting));
  REQUIRE(report.faults.size() == 1);
  CHECK(test::culprit_of(report) == "count");
}

TEST_CASE("healthy quantisation in a branch is drift, and has units") {
  const std::string quantized =
      test::replaced(test::replaced(test::two_branches, "<float gain",
                                    "<float step = {0.02}, float coarse = {0.03}, uint8 middle = {128}, float gain"),
                     "a = Mul(x, gain)",
                     "q = QuantizeLinear(x, step, middle)  r = DequantizeLinear(q, step, middle)  m = Mul(r, gain)  q2 "
                     "= QuantizeLinear(m, coarse, middle)  a = DequantizeLinear(q2, coarse, middle)");
  const op::LocateReport report = test::locate_texts(test::two_branches, quantized, call_for(test::two_branches));
  CHECK(report.fault == op::Fault::drift);
  CHECK(report.faults.empty());

  const test::TempFolder folder;
  const op::Recording first{"first", call_for(test::two_branches)};
  const op::Recording other{"other", op::tuple(test::random_tensor({3, 4}), false)};
  const op::PrecisionReport costs =
      op::precision(test::runtime(), test::written(folder / "a.onnx", test::model_of(test::two_branches)),
                    test::written(folder / "b.onnx", test::model_of(quantized)), {other, first, first}, {.keep = 0});
  REQUIRE(costs.units.size() == 1);
  CHECK(costs.units[0].name == "a");
  CHECK(costs.units[0].cost.value() > 0.99);
  CHECK_CONTAINS(costs.notes.at(0), "2 of 3 calls");
}

TEST_CASE("the patch of a cause mends the file, also within a body") {
  using namespace op::detail;
  const std::string right =
      "g (float[N,4] x) => (float[N,4] y) <float k = {2.0}> { a = Sin(x)  b = Sub(a, x)  y = Div(b, k) }";
  for (const auto& [good, bad] :
       {std::pair(right, test::replaced(right, "2.0", "2.5")), std::pair(right, test::replaced(right, "a, x", "x, a")),
        std::pair(test::stacking_loop, test::replaced(test::stacking_loop, "0.2", "0.3"))}) {
    const trace::Workspace workspace;
    judge::Subject reference(test::runtime(), store::ModelFile{.proto = test::model_of(good)}, workspace);
    judge::Subject subject(test::runtime(), store::ModelFile{.proto = test::model_of(bad)}, workspace);
    const op::Value feeds = op::dict(op::kw("x", test::random_tensor({3, 4})));
    const op::Value expected = reference.run(feeds).outputs;
    const search::SearchOptions options;
    search::Candidate candidate(subject, {}, options);
    candidate.run({"call", feeds, expected});
    const auto trace_reference = [&](const trace::Opens& opens) {
      const auto executor = trace::unfolded(reference.executor(), {feeds}, opens).executor;
      return judge::Reference(executor->graph, trace::expose(*executor, feeds).runs[0], judge::Reference::Kind::model);
    };
    candidate.search(trace_reference, {{"y", "y"}});
    CHECK(op::all_close(expected, subject.patched(search::patch_of(candidate.causes.at(0)))->run(feeds).outputs,
                        {.atol = 0, .rtol = 0}));
  }
}
