#include <onnxprobe/adapters/onnxruntime/providers.hpp>
#include <thread>

#include "support/running.hpp"
#include "support/tool.hpp"

namespace {

op::Worker linked_worker(op::WorkerOptions options = {}) {
  return op::Worker({test::tool_path(), "--worker"}, std::move(options));
}

op::Value feeding(float first) { return op::dict(op::kw("x", std::vector{first, 2.0F})); }

onnx::ModelProto one_node(const std::string& op) {
  return test::model_of("g (float[2] x) => (float[2] y) { y = " + op + "(x) }");
}

const char* const endless_loop = R"(g (float[2] x) => (float[2] y) <bool go = {1}, int64 turns = {9000000000000}> {
  y = Loop(turns, go, x) <body = b (int64 i, bool c, float[2] v) => (bool d, float[2] w) { d = Identity(c)  w = Neg(v) }> })";

}  // namespace

TEST_CASE("a worker keeps the contract, and passes every kind of value both ways") {
  const op::Runtime engine = linked_worker();
  CHECK(test::codes_of(op::check_engine(engine)).empty());
  CHECK(engine.info() == test::runtime().info());
  onnx::ModelProto model = test::model_of(
      "g (string[2] s, float[2] x) => (string[2] t, float[2] q) { t = Identity(s)  q = SequenceConstruct(x, x) }");
  model.mutable_graph()->mutable_output(1)->clear_type();
  const op::Tensor words(std::vector<std::string>{"a\nb", "\xff"}, {2});
  const std::vector pair{1.0F, 2.0F};
  const op::Value outputs = engine.load(model).run(op::dict(op::kw("s", words), op::kw("x", pair)));
  CHECK(op::all_close(op::dict(op::kw("t", words), op::kw("q", op::Value::list({pair, pair}))), outputs));
}

TEST_CASE("a crash fails one call, and every session goes on afterwards") {
  const op::Runtime engine = op::Worker({test::helper_path("test_worker")});
  const op::Session fragile = engine.load(one_node("Sign"));
  const op::Session bystander = engine.load(one_node("Neg"));
  const op::Value before = fragile.run(feeding(3));
  const op::ErrorInfo error = test::error_of([&] { return fragile.run(feeding(-3)); });
  CHECK(error.code == "crash");
  CHECK_CONTAINS(error.cause, "while running the model");
  CHECK(before["y"].as<std::vector<float>>() == std::vector<float>{1, 1});
  CHECK(fragile.run(feeding(0))["y"].as<std::vector<float>>() == std::vector<float>{0, 1});
  CHECK(bystander.run(feeding(5))["y"].as<std::vector<float>>() == std::vector<float>{-5, -2});
  CHECK_CONTAINS(test::error_of([&] { return engine.load(one_node("Softsign")); }).cause, "while loading the model");
}

TEST_CASE("a run that does not end is a timeout") {
  const op::Runtime engine = op::Worker({test::tool_path(), "--worker"}, {.timeout = std::chrono::seconds(2)});
  CHECK(test::error_of([&] { return engine.load(test::model_of(endless_loop)).run(feeding(1)); }).code == "timeout");
  CHECK(engine.load(one_node("Neg")).run(feeding(1))["y"].as<std::vector<float>>()[0] == -1);
}

TEST_CASE("a worker's refusals keep their code and their node") {
  const op::ErrorInfo error = test::error_of([&] {
    const auto model = test::model_of("g (float[n] x) => (float[3] y) <int64[1] s = {3}> { y = Reshape(x, s) }");
    return op::Runtime(linked_worker()).load(model).run(feeding(1));
  });
  CHECK(error.code == "run_failed");
  CHECK(error.place == "make_y");
  CHECK(test::error_of([&] { return linked_worker({.options = {{"colour", "red"}}}).info(); }).code == "bad_argument");
  CHECK(test::error_of([&] {
          return op::Worker({test::helper_path("test_worker")}, {.options = {{"a", "b"}}}).info();
        }).code == "bad_argument");
  CHECK(test::error_of([&] { return linked_worker({.timeout = std::chrono::seconds(0)}); }).code == "bad_argument");
  for (const char* program : {"true", "no-such-program"})
    CHECK(test::error_of([&] { return op::Worker({program}).info(); }).code == "no_engine");
}

TEST_CASE("a worker's lower levels have lower ones in turn") {
  const auto levels = linked_worker({.options = {{"optimize", "extended"}}}).lower_optimization_levels();
  REQUIRE(levels.size() == 2);
  CHECK(levels[0].first == "basic");
  CHECK(levels[0].second.lower_optimization_levels().at(0).first == "none");
  CHECK(levels[1].second.lower_optimization_levels().empty());
}

TEST_CASE("threads take turns at one worker") {
  const op::Session session = op::Runtime(linked_worker()).load(one_node("Neg"));
  std::array<float, 3> sums{};
  {
    std::vector<std::jthread> threads;
    threads.reserve(sums.size());
    for (std::size_t own = 0; own < sums.size(); ++own) {
      threads.emplace_back([&, own] {
        for (int i = 0; i < 20; ++i)
          sums[own] += session.run(feeding(static_cast<float>(own)))["y"].tensor().data<float>()[0];
      });
    }
  }
  CHECK(sums == std::array<float, 3>{0, -20, -40});
}

TEST_CASE("the conformance test names the rule that an engine breaks") {
  struct Forgiving {
    [[nodiscard]] static auto load(const onnx::ModelProto& model, const std::filesystem::path& folder) {
      return [session = test::runtime().load(model, folder), inputs = model.graph().input_size(),
              last = op::Value()](const op::Value& feeds) mutable {
        if (std::cmp_equal(feeds.size(), inputs)) last = feeds.clone();
        return session.run(last);
      };
    }
  };
  const std::vector<op::Finding> findings = op::check_engine(Forgiving());
  REQUIRE(findings.size() == 1);
  CHECK(findings[0].place == "unfed input");
}

TEST_CASE("a profile tells which nodes were left to the CPU") {
  const op::Placement placement = op::detail::adapters::placement_in_profile(R"([
{"cat" : "Session","name" :"model_run","args" : {}},
{"cat" : "Node","name" :"conv_kernel_time","args" : {"op_name" : "Conv","provider" : "CUDAExecutionProvider"}},
{"cat" : "Node","name" :"size_kernel_time","args" : {"provider" : "CPUExecutionProvider","op_name" : "Gather"}},
{"cat" : "Node","name" :"size_kernel_time","args" : {"provider" : "CPUExecutionProvider","op_name" : "Gather"}}
])");
  CHECK(placement.provider_node_count == 1);
  CHECK(placement.cpu_nodes == std::vector<std::string>{"size"});
}

TEST_CASE("the tool reports a crash and a timeout, and goes on with the other calls") {
  const test::TempFolder folder;
  const std::string model = test::written(
      folder / "model.onnx", test::model_of("g (int64[1] x) => (int64[1] y) <int64[1] six = {6}> { y = Div(six, x) }"));
  for (const std::int64_t divisor : {0, 2}) {
    const std::string call = "call" + std::to_string(divisor);
    op::save(folder / (call + ".inputs.onnx"), op::tuple(std::vector{divisor}));
    op::save(folder / (call + ".outputs.onnx"), std::vector<std::int64_t>{3});
  }
  const test::ToolRun crashed = test::run_tool({"check", model, folder.path(), "--json"});
  CHECK(crashed.status == 1);
  CHECK(crashed.json()["calls"][1]["match"] == true);
  CHECK(crashed.json()["engine"]["provider"] == "cpu");
#ifdef __x86_64__
  CHECK(crashed.json()["findings"][0]["code"] == "crash");
  const test::ToolRun located = test::run_tool({"locate", model, model, "--inputs", folder.path(), "--json"});
  CHECK(located.json()["findings"][0]["place"] == "make_y");
#endif
  test::written(model, test::model_of(endless_loop));
  op::save(folder / "loop.inputs.onnx", feeding(1));
  op::save(folder / "loop.outputs.onnx", std::vector<float>{1, 2});
  CHECK(test::run_tool({"check", model, folder / "loop.inputs.onnx", "--timeout", "1.5", "--json"})
            .json()["findings"][0]["code"] == "timeout");
}

TEST_CASE("a crash while loading is traced to its node, and the reproducer crashes too") {
  const test::TempFolder folder;
  const std::string model = test::written(
      folder / "model.onnx",
      test::model_of("g (float[2] x) => (float[2] y) { a = Neg(x)  b = Exp(a)  c = Softsign(b)  y = Abs(c) }"));
  op::save(folder / "call.inputs.onnx", feeding(1));
  const std::string worker = test::helper_path("test_worker");
  const nlohmann::json report = test::run_tool({"locate", model, model, "--inputs", folder / "call.inputs.onnx",
                                                "--engine", worker, "--repro", folder / "bug", "--json"})
                                    .json();
  CHECK(report["culprit"]["op"] == "Softsign");
  CHECK(report["engine"]["name"] == "the fragile engine");
  CHECK(report["reproducer"]["nodes"] == 1);
  const test::ToolRun again = test::run_tool({"check", folder / "bug/model.onnx", folder / "bug", "--engine", worker});
  CHECK(again.status == 1);
  CHECK_CONTAINS(again.out, "finding[crash]");
}

TEST_CASE("custom operators reach the engine, and are traced although no rule knows their types") {
  const test::TempFolder folder;
  const std::string text = "g (float[2] x) => (float[2] y) { n = local.Count(x)  f = Cast<to = 1>(n)  y = Mul(x, f) }";
  const std::string good = test::written(folder / "good.onnx", test::model_of(text));
  const std::string bad = test::written(folder / "bad.onnx", test::model_of(test::replaced(text, "Mul", "Div")));
  op::save(folder / "call.inputs.onnx", feeding(1.5F));
  const test::ToolRun run =
      test::run_tool({"locate", good, bad, "--inputs", folder / "call.inputs.onnx", "--json", "--engine-option",
                      "custom_ops=" + test::helper_path("libtest_custom_ops.so")});
  CHECK_MESSAGE(run.json()["culprit"]["op"] == "Div", run.out);
  CHECK(run.json()["warnings"].empty());
}

TEST_CASE("a mistyped engine, option or timeout is refused with its cause") {
  for (const auto& [flag, value, cause] : {std::tuple("--engine", "OpenVino", "neither an engine"),
                                           {"--engine-option", "fast", "KEY=VALUE"},
                                           {"--engine-option", "custom_ops=none.so", "none.so"},
                                           {"--timeout", "1,5", "decimal point"},
                                           {"--timeout", "0", "above 0"},
                                           {"--provider", "tensorrt", "no execution provider"}}) {
    const test::ToolRun run =
        test::run_tool({"check", "examples/data/tiny-llm/model.onnx", "examples/data/tiny-llm", flag, value});
    CHECK(run.status == 2);
    CHECK_CONTAINS(run.err, cause);
  }
}
