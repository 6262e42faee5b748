#include <onnxprobe/render/html.hpp>

#include "support.hpp"

namespace {

using test::culprit_of;
using test::locate_texts;
using test::replaced;

const std::string small_net = R"(g (float[N,4,4] x) => (float[N,4,4] y)
  <float[4] gain = {1.0, 2.0, 3.0, 4.0}, float shift = {0.5}> {
    a = Mul(x, gain)
    t = Transpose<perm = [0, 2, 1]>(a)
    r = Relu(t)
    s = Sub(r, x)
    c = Add(s, shift)
    p = Softmax<axis = 2>(c)
    y = Tanh(p)
  })";

op::LocateReport locate_change(std::string_view from, std::string_view to, const op::LocateOptions& options = {}) {
  return locate_texts(small_net, replaced(small_net, from, to), test::random_tensor({3, 4, 4}), options);
}

}  // namespace

TEST_CASE("the cause names the attribute, weight, input or operator that differs") {
  const auto expect = [](const char* from, const char* to, const char* culprit, const char* cause) {
    const op::LocateReport report = locate_change(from, to);
    INFO(op::to_string(report));
    CHECK(report.fault == op::Fault::jump);
    CHECK(culprit_of(report) == culprit);
    CHECK(report.proven);
    CHECK_CONTAINS(report.causes.at(0), cause);
  };
  expect("axis = 2", "axis = 1", "p", "the attribute axis is 1, but 2 in the reference");
  expect("3.0", "3.5", "a", "'gain' is [1,2,3.5,4], but [1,2,3,4]");
  expect("Sub(r, x)", "Sub(x, r)", "s", "swapped");
  expect("Sub(r, x)", "Sub(r, a)", "s", "input 1 is 'a'");
  expect("Relu", "Elu", "r", "right with Relu in the place of Elu");
  // These two make values that the reference has too.
  expect("[0, 2, 1]", "[0, 1, 2]", "t", "perm is [0,1,2], but [0,2,1]");
  expect("Relu", "Identity", "r", "Relu in the place of Identity");
}

TEST_CASE("a difference that heals is no fault, and does not hide a later one") {
  CHECK(locate_change("0.5", "7.5").match());
  const std::string split = replaced(small_net, "s = Sub(r, x)", "n = Neg(x) s = Add(r, n)");
  const op::LocateReport report =
      locate_texts(small_net, replaced(split, "Tanh", "Erf"), test::random_tensor({3, 4, 4}));
  CHECK(culprit_of(report) == "y");
  CHECK(report.matched == 7);
  CHECK(report.tensors == 8);
}

TEST_CASE("tensors are matched although one model computes them transposed") {
  const std::string good = "g (float[3,5] x) => (float[3,5] y) { a = Sin(x) b = Exp(a) y = Sqrt(b) }";
  const std::string bad =
      "g (float[3,5] x) => (float[3,5] y) { t = Transpose(x) u = Sin(t) v = Exp(u) w = Tanh(v) y = Transpose(w) }";
  const op::LocateReport report = locate_texts(good, bad, test::random_tensor({3, 5}));
  CHECK(report.nodes.at(2).error.value() < 1e-6);
  CHECK(report.region.size() <= 3);
  CHECK(std::any_of(report.region.begin(), report.region.end(), [](const auto& node) { return node.op == "Tanh"; }));
}

TEST_CASE("sequences and empty tensors on the way are ordinary") {
  const std::string good = R"(g (float[N] x, float[M] nothing) => (float[N] y) <int64 first = {0}> {
    e = Neg(nothing)
    a = Concat<axis = 0>(e, x)
    list = SequenceConstruct(a, x)
    b = SequenceAt(list, first)
    c = Sin(b)
    y = Exp(c)
  })";
  const op::Value inputs = op::tuple(test::random_tensor({9}), test::random_tensor({0}));
  CHECK(culprit_of(locate_texts(good, replaced(good, "Sin", "Cos"), inputs)) == "c");
  CHECK(culprit_of(locate_texts(good, replaced(good, "Sin", "Cos"), inputs, {.memory = 1})) == "c");
}

TEST_CASE("a node that the runtime lacks is the culprit") {
  const op::LocateReport report = locate_change("Relu", "local.Unheard");
  CHECK(report.fault == op::Fault::failure);
  CHECK(culprit_of(report) == "r");
  CHECK_CONTAINS(report.calls[0].error, "Unheard");
}

TEST_CASE("a fault that exposing hides is found, said to be so, and reproduced") {
  const test::TempFolder folder;
  const op::LocateReport report =
      locate_texts(small_net, small_net, test::random_tensor({3, 4, 4}),
                   {.reference_runtime = test::runtime(), .reproducer = folder.path()}, test::BadOptimizer{});
  CHECK(report.fault == op::Fault::fusion);
  REQUIRE(report.region.size() == 2);
  CHECK(report.region[0].op == "Sub");
  CHECK(report.region[1].op == "Relu");
  CHECK_CONTAINS(report.notes.at(0), "exposing the candidate's tensors changes its result");
  CHECK(test::codes_of(report.findings) == " optimizer");
  CHECK(report.reproducer.value().nodes == 2);
  CHECK(report.reproducer->verified);
}

TEST_CASE("rounding to float16 is drift, and the nodes are ranked by what they add") {
  const op::LocateReport report =
      op::locate(test::runtime(), "examples/data/tiny-llm/model.onnx", "tests/data/faults/llm-fp16-overflow/model.onnx",
                 {{.inputs = op::load("examples/data/tiny-llm/call0.inputs.onnx")}}, {.tolerance = {.atol = 1e-5}});
  CHECK(report.fault == op::Fault::drift);
  REQUIRE(report.region.size() > 3);
  const auto added = [](const op::LocatedNode& node) { return node.error_after - node.error_before; };
  CHECK(std::is_sorted(report.region.rbegin(), report.region.rend(),
                       [&](const auto& a, const auto& b) { return added(a) < added(b); }));
}

TEST_CASE("models with nothing in common are an error, not a verdict") {
  const std::string other = "g (float[N,4,4] x) => (float[N,4,4] y) { e = Exp(x) f = Exp(e) y = Neg(f) }";
  CHECK(test::error_of([&] { return locate_texts(small_net, other, test::random_tensor({3, 4, 4})); }).code ==
        "nothing_matched");
}

TEST_CASE("recorded activations name the submodule") {
  const test::TempFolder folder;
  const op::Value x = test::random_tensor({12});
  const Eigen::ArrayXf first = x.as<Eigen::ArrayXf>().sin();
  const Eigen::ArrayXf second = first.exp().sqrt();
  const Eigen::ArrayXf third = second.cos();
  const op::Value activations =
      op::dict(op::kw("stem", first), op::kw("blocks.0", op::tuple(second, op::none)), op::kw("head", third));
  const std::string good = "g (float[N] x) => (float[N] y) { a = Sin(x) b = Exp(a) c = Sqrt(b) y = Cos(c) }";
  const auto locate = [&](const std::string& text, const op::Value& recorded, const op::Value& outputs) {
    return op::locate_by_activations(test::runtime(), recorded,
                                     test::written(folder / "model.onnx", test::model_of(text)), {"", x, outputs});
  };
  CHECK(locate(good, activations, third).match());
  CHECK(locate(good, activations, op::none).match());
  for (const op::Value& outputs : {op::Value(third), op::Value()}) {
    const op::LocateReport report = locate(replaced(good, "Exp", "Softplus"), activations, outputs);
    CHECK(report.module == "blocks.0");
    CHECK(culprit_of(report) == "b");
  }
  CHECK(test::error_of([&] { return locate(good, op::dict(), third); }).code == "nothing_matched");
}

TEST_CASE("spilling to disk changes nothing") {
  const std::string bad = replaced(small_net, "axis = 2", "axis = 1");
  const op::Value x = test::random_tensor({300, 4, 4});
  CHECK(op::to_string(locate_texts(small_net, bad, x, {.memory = 4096})) ==
        op::to_string(locate_texts(small_net, bad, x)));
}

TEST_CASE("a reproducer overwrites only another reproducer") {
  const test::TempFolder folder;
  for (int time = 0; time < 2; ++time)
    CHECK(locate_change("Tanh", "Erf", {.reproducer = folder / "bug"}).reproducer.value().verified);
  test::written(folder / "model.onnx", test::model_of(small_net));
  CHECK(test::error_of([&] { return locate_change("Tanh", "Erf", {.reproducer = folder.path()}); }).code ==
        "folder_in_use");
  CHECK(op::detail::store::read_model_file(folder / "model.onnx").proto.graph().node_size() == 7);
}

TEST_CASE("markup in names stays text in the page and in the drawing") {
  const test::TempFolder folder;
  onnx::ModelProto bad = test::model_of(replaced(small_net, "Tanh", "Erf"));
  bad.mutable_graph()->mutable_node(6)->set_name("<script>\"</script>");
  const op::LocateReport report =
      op::locate(test::runtime(), test::written(folder / "good.onnx", test::model_of(small_net)),
                 test::written(folder / "bad.onnx", bad), {{.inputs = test::random_tensor({3, 4, 4})}});
  const std::string page = op::to_html(report, folder / "bad.onnx");
  CHECK_CONTAINS(page, "&#60;script&#62;&#34;");
  CHECK_FALSE(test::contains(page, "<script"));
  CHECK_CONTAINS(op::to_dot(report, folder / "bad.onnx"), "CULPRIT");
}
