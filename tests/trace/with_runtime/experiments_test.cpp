#include <onnxprobe/trace/float16.hpp>
#include <onnxprobe/trace/jitter.hpp>

#include "support/running.hpp"

namespace {

namespace trace = op::detail::trace;
using Numbers = std::vector<float>;

struct Bench {
  explicit Bench(const std::string& text, std::size_t memory = trace::default_memory)
      : owned(std::make_shared<trace::Executor>(
            test::runtime(),
            std::make_shared<trace::Graph>(op::detail::store::ModelFile{.proto = test::model_of(text)}),
            trace::Workspace(memory))) {}

  [[nodiscard]] trace::Id node(const char* output) const { return graph.values[graph.find(output)].maker; }
  [[nodiscard]] Numbers in(const trace::Trace& run, const char* name) const {
    return run.at(graph.find(name)).get().as<Numbers>();
  }

  std::shared_ptr<const trace::Executor> owned;
  const trace::Executor& executor = *owned;
  const trace::Graph& graph = executor.graph;
};

const std::string chain =
    "g (float[N] x) => (float[N] y) <float two = {2}> { a = Mul(x, two) b = Neg(a) unused = Exp(x) y = Add(b, x) }";

op::Value x_is(Numbers numbers) { return op::dict(op::kw("x", std::move(numbers))); }

}  // namespace

TEST_CASE("expose gives every tensor that the outputs need, also through a file") {
  for (const std::size_t memory : {trace::default_memory, std::size_t{1}}) {
    const Bench bench(chain, memory);
    const trace::Traces exposed = trace::expose(bench.executor, x_is({1, 3}));
    CHECK(bench.in(exposed.runs[0], "a") == Numbers{2, 6});
    CHECK(bench.in(exposed.runs[0], "b") == Numbers{-2, -6});
    CHECK(bench.in(exposed.runs[0], "y") == Numbers{-1, -3});
    CHECK_FALSE(exposed.runs[0].contains(bench.graph.find("unused")));
  }
}

TEST_CASE("expose names a node that fails, and goes on with what does not depend on it") {
  const Bench bench("g (float[N] x) => (float[N] y, float[N] z) { a = local.Unheard(x) y = Neg(a) z = Abs(x) }");
  const trace::Traces exposed = trace::expose(bench.executor, x_is({-1}));
  REQUIRE(exposed.failures.size() == 1);
  CHECK(exposed.failures[0].site.node->output(0) == "a");
  CHECK(op::all_close(op::dict(op::kw("z", Numbers{1})), trace::outputs_of(bench.graph, exposed.runs[0])));
}

TEST_CASE("isolate runs one node on given inputs, a weight among them, or a changed copy of it") {
  const Bench bench(chain);
  const trace::Id x = bench.graph.find("x");
  const trace::Id a = bench.graph.find("a");
  const std::vector<trace::Values> results =
      bench.executor.isolate(bench.node("a"), {{{x, Numbers{5}}}, {{x, Numbers{1, 2}}}, {}});
  CHECK(results[0].at(a).as<Numbers>() == Numbers{10});
  CHECK(results[1].at(a).as<Numbers>() == Numbers{2, 4});
  CHECK(results[2].empty());
  CHECK(bench.executor.isolate(bench.node("a"), {{{x, Numbers{5}}, {bench.graph.find("two"), Numbers{3}}}})[0]
            .at(a)
            .as<Numbers>() == Numbers{15});
  op::detail::graph::Patch changed;
  changed.edit(*bench.graph.nodes[bench.node("a")].proto).set_op_type("Sub");
  CHECK(bench.executor.isolate(bench.node("a"), {{{x, Numbers{5}}}}, &changed)[0].at(a).as<Numbers>() == Numbers{3});
}

TEST_CASE("isolate refuses inputs on which the engine would end the process") {
  const Bench bench("g (int64[N] i, int64[N] j) => (int64[N] y) { y = Div(i, j) }");
  const trace::Values inputs{{bench.graph.find("i"), std::vector<std::int64_t>{1}},
                             {bench.graph.find("j"), std::vector<std::int64_t>{0}}};
  CHECK_CONTAINS(test::error_of([&] { return bench.executor.isolate(0, {inputs}); }).cause, "by zero");
}

TEST_CASE("jitter moves what is computed by about a step, and not what is moved, whole, or chosen") {
  const Bench bench(R"(g (float[N] x) => (float[N] computed, float[N] moved, float[N] whole, bool[N] chosen) {
    computed = Exp(x) moved = Neg(x) r = Round(x) whole = Add(r, r) again = Exp(x) chosen = Greater(computed, again) })");
  const op::Value x = test::random_tensor({4000});
  const trace::Jittered jittered =
      trace::jitter(bench.executor, trace::trace_of(bench.graph, op::dict(op::kw("x", x))), bench.graph.outputs());
  const auto floor_of = [&](const char* name) {
    const trace::Noise noise = jittered.noise(bench.graph.find(name));
    double squares = 0;
    for (const float element : noise.elements) squares += static_cast<double>(element) * element;
    return std::sqrt(squares / 4000);
  };
  // Noise that is uniform up to 2^-23 has 1/sqrt(3) of that, and e^x on (-2, 2) has a root mean square of 2.61.
  CHECK(floor_of("computed") / (0x1p-23 / std::sqrt(3) * 2.61) == doctest::Approx(1).epsilon(0.2));
  CHECK(floor_of("moved") == 0);
  CHECK(floor_of("whole") == 0);
  CHECK(floor_of("chosen") == 0);
  CHECK(jittered.choices == trace::Ids{bench.node("chosen")});
}

TEST_CASE("every overflow of float16 is listed, also one that an earlier one hides, but no true infinity") {
  const Bench bench(
      R"(g (float[N] x) => (float[N] y, float[N] z) { h = Cast<to = 10>(x) square = Mul(h, h) inverse = Reciprocal(square)
    root = Sqrt(inverse) back = Reciprocal(root) twice = Add(back, back) again = Mul(twice, back) y = Cast<to = 1>(again)
    zero = Sub(h, h) low = Log(zero) z = Cast<to = 1>(low) })");
  const trace::TrueFloat16 narrow = trace::run_in_true_float16(bench.executor, x_is({300}));
  REQUIRE(narrow.overflows.size() == 2);
  CHECK(narrow.overflows[0].site.node->output(0) == "square");
  CHECK(narrow.overflows[0].extreme == 90000);
  CHECK(narrow.overflows[1].site.node->output(0) == "again");
  CHECK(narrow.overflows[1].extreme == doctest::Approx(180000));
  CHECK(trace::run_in_true_float16(bench.executor, x_is({3})).overflows.empty());
}
