#include <onnxprobe/trace/bodies.hpp>

#include "support/bodies.hpp"
#include "support/running.hpp"

namespace {

namespace trace = op::detail::trace;

std::shared_ptr<const trace::Executor> executor_of(const std::string& text) {
  const auto graph = std::make_shared<trace::Graph>(op::detail::store::ModelFile{.proto = test::model_of(text)});
  return std::make_shared<trace::Executor>(test::runtime(), graph, trace::Workspace());
}

bool has_body(const trace::Graph& graph) {
  for (trace::Id node = 0; node < graph.nodes.size(); ++node) {
    if (op::detail::graph::body_of(graph, node) != nullptr) return true;
  }
  return false;
}

op::Value feeds_for(const std::string& text, unsigned seed) {
  const op::Value x = test::random_tensor({3, 4}, seed);
  if (text != test::two_branches) return op::dict(op::kw("x", x));
  return op::dict(op::kw("x", x), op::kw("first", op::cast(op::Tensor(std::vector{seed % 2}, {}), op::DType::boolean)));
}

}  // namespace

TEST_CASE("an unfolded graph has no body, and gives what the engine makes of the model") {
  const std::string nested =
      R"(g (float[N,4] x) => (float[N,4] y) <int64 turns = {3}, bool yes = {1}, int64 one = {1}> {
    y = Loop<body = turn (int64 i, bool go, float[N,4] s) => (bool again, float[N,4] next) {
      again = Identity(go)  is_second = Equal(i, one)
      next = If<then_branch = a () => (float[N,4] r) { r = Sin(s) },
                else_branch = b () => (float[N,4] r) { r = Add(s, x) }>(is_second) }>(turns, yes, x) })";
  for (const std::string& text : {test::two_branches, test::computed_branch, test::stacking_loop, test::backward_scan,
                                  test::function_calls, nested}) {
    const auto folded = executor_of(text);
    for (unsigned seed = 0; seed < 4; ++seed) {
      const op::Value feeds = feeds_for(text, seed);
      const auto flat = trace::unfolded(*folded, {feeds}).executor;
      CHECK_MESSAGE(!has_body(flat->graph), text);
      const op::Value expected = test::runtime().load(test::model_of(text)).run(feeds);
      const op::Value by_node = trace::outputs_of(flat->graph, trace::expose(*flat, feeds).runs[0]);
      CHECK_MESSAGE(op::all_close(expected, by_node, {.atol = 0, .rtol = 0}), text);
      CHECK(op::all_close(expected, test::runtime().load(flat->graph.model.proto).run(feeds)));
    }
  }
}

TEST_CASE("a body stays folded if the calls go different ways, or if it has no turn or too many") {
  const std::vector calls{feeds_for(test::two_branches, 0), feeds_for(test::two_branches, 1)};
  CHECK(has_body(trace::unfolded(*executor_of(test::two_branches), calls).executor->graph));
  const op::Value feeds = feeds_for(test::stacking_loop, 0);
  const auto never = trace::unfolded(*executor_of(test::replaced(test::stacking_loop, "{50}", "{0}")), {feeds});
  CHECK(has_body(never.executor->graph));
  CHECK_FALSE(never.too_long);
  const std::string long_loop = test::replaced(test::replaced(test::stacking_loop, "{50}", "{3000}"), "{2}", "{3000}");
  CHECK(trace::unfolded(*executor_of(long_loop), {feeds}).too_long.node->op_type() == "Loop");
}
