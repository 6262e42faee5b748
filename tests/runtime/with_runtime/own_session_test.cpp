// An application's own Ort::Values and Ort::Session.

#include <onnxprobe/adapters/onnxruntime/values.hpp>
#include <onnxprobe/formats.hpp>
#include <thread>

#include "runtime/with_runtime/own_session.hpp"
#include "store/protos.hpp"
#include "support/running.hpp"
#include "support/tool.hpp"

namespace own_session_test {

using Names = std::set<std::string>;
using test::lend;
using test::session_of;

/// An application that doubles two numbers.
struct Doubler {
  onnx::ModelProto model = test::model_of("g (float[N] x) => (float[N] y) { y = Add(x, x) }");
  Ort::Session session = session_of(model);
  std::vector<float> numbers{1, 2};
  std::array<Ort::Value, 1> inputs{lend(numbers, {2})};
  std::array<const char*, 1> input_names{"x"};
  std::array<const char*, 1> output_names{"y"};
  test::TempFolder folder;

  std::vector<Ort::Value> run(const op::RecordOptions& options = {}) {
    return op::record(session, folder.path(), options)
        .Run({}, input_names.data(), inputs.data(), 1, output_names.data(), 1);
  }
};

TEST_CASE("an Ort::Value is viewed in place, with its shape") {
  std::vector<float> numbers{0, 1, 2, 3, 4, 5};
  const Ort::Value wide = lend(numbers, {2, 3});

  CHECK(op::Value(wide).tensor().view().data() == numbers.data());
  CHECK(op::all_close(op::view(numbers.data(), {2, 3}), wide));
  CHECK(op::all_close(wide, wide.GetConst()));
  CHECK_FALSE(op::all_close(wide, lend(numbers, {3, 2})));
  CHECK(op::Value(Ort::Value(nullptr)).is_none());
}

TEST_CASE("an Ort::Value that holds a sequence or a map is a list or a dict") {
  std::vector<std::int64_t> keys{7, 3};
  std::vector<float> numbers{0.25, 0.75};
  std::vector<Ort::Value> items;
  items.push_back(lend(numbers, {2}));
  items.push_back(lend(numbers, {1, 2}));
  Ort::Value key_column = lend(keys, {2});

  CHECK(op::all_close(op::list(numbers, op::view(numbers.data(), {1, 2})), Ort::Value::CreateSequence(items)));
  CHECK(op::all_close(std::map<int, float>{{7, 0.25}, {3, 0.75}}, Ort::Value::CreateMap(key_column, items[0])));
}

/// A tensor of a dtype that some later ONNX Runtime may have.
struct OfFutureDtype : Ort::Value {
  struct Type : Ort::TensorTypeAndShapeInfo {
    [[nodiscard]] static int GetElementType() { return 99; }
  };
  [[nodiscard]] Type GetTensorTypeAndShapeInfo() const { return {Ort::Value::GetTensorTypeAndShapeInfo()}; }
};

TEST_CASE("an output that cannot be read is a failure of the run, and a caller's own value is not") {
  using op::detail::adapters::output_tree;
  std::vector<float> numbers{1};
  const std::int64_t size = 1;
  const auto sparse = [&] {
    const auto cpu = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
    return Ort::Value::CreateSparseTensor(cpu, numbers.data(), {&size, 1}, {&size, 1});
  };
  CHECK(test::error_of([&] { return op::Value(sparse()); }).code == "wrong_kind");
  CHECK(test::error_of([&] { return output_tree(sparse()); }).code == "run_failed");
  CHECK(test::error_of([&] { return op::Value(OfFutureDtype{lend(numbers, {1})}); }).code == "bad_dtype");
  CHECK(test::error_of([&] { return output_tree(OfFutureDtype{lend(numbers, {1})}); }).code == "run_failed");
}

TEST_CASE("a session's calls are recorded, ready for check") {
  Doubler app;
  CHECK(op::all_close(op::list(std::vector<float>{2, 4}), app.run()));
  app.numbers[0] = 5;
  app.run();

  CHECK(op::all_close(op::dict(op::kw("x", std::vector<float>{1, 2})), op::load(app.folder / "call0.inputs.onnx")));
  CHECK(op::all_close(op::dict(op::kw("y", std::vector<float>{10, 4})), op::load(app.folder / "call1.outputs.onnx")));
  const op::CheckReport report = op::check(test::runtime(), app.model, op::load_recordings({app.folder.path()}));
  CHECK(report.match());
  CHECK(report.calls.size() == 2);
}

TEST_CASE("one line records a call, into a folder that is made for it") {
  Doubler app;
  Ort::Session& session = app.session;
  const std::filesystem::path folder = app.folder / "app/calls";
  const Ort::Value& input = app.inputs[0];
  const char* input_name = "x";
  const char* output_name = "y";
  const auto outputs = op::record(session, folder).Run(Ort::RunOptions(), &input_name, &input, 1, &output_name, 1);

  CHECK(op::all_close(outputs[0], op::load(folder / "call0.outputs.onnx")["y"]));
}

TEST_CASE("an input is recorded as it was, though the output is written over it") {
  Doubler app;
  Ort::Value output = lend(app.numbers, {2});
  op::record(app.session, app.folder.path())
      .Run({}, app.input_names.data(), app.inputs.data(), 1, app.output_names.data(), &output, 1);

  CHECK(app.numbers == std::vector<float>{2, 4});
  CHECK(op::all_close(std::vector<float>{1, 2}, op::load(app.folder / "call0.inputs.onnx")["x"]));
  CHECK(op::all_close(app.numbers, op::load(app.folder / "call0.outputs.onnx")["y"]));
}

TEST_CASE("numbering goes on after the folder's calls, up to the limit, and a call that throws leaves nothing") {
  Doubler app;
  op::save(app.folder / "call9.inputs.onnx", 0);
  app.input_names = {"wrong"};
  CHECK_THROWS_AS(app.run(), Ort::Exception);
  app.input_names = {"x"};
  app.run({.limit = 2});

  CHECK(op::all_close(op::list(std::vector<float>{2, 4}), app.run({.limit = 2})));
  CHECK(test::names_in(app.folder) == Names{"call9.inputs.onnx", "call10.inputs.onnx", "call10.outputs.onnx"});
}

TEST_CASE("threads that record into one folder lose no call") {
  Doubler app;
  const auto run_often = [&] {
    for (int i = 0; i < 20; ++i) app.run();
  };
  std::thread other(run_often);
  run_often();
  other.join();
  CHECK(test::names_in(app.folder).size() == 80);
}

TEST_CASE("a folder that cannot be written is named") {
  Doubler app;
  test::write_file(app.folder / "file", "");
  const op::ErrorInfo error = test::error_of([&] {
    return op::record(app.session, app.folder / "file")
        .Run({}, app.input_names.data(), app.inputs.data(), 1, app.output_names.data(), 1);
  });
  CHECK(error.file == app.folder / "file");
}

TEST_CASE("an application's call is compared with Python's, by the model's names") {
  Doubler app;
  app.run();
  const std::string model = test::written(app.folder / "model.onnx", app.model);
  const auto compared = [&](const op::Value& python, const char* file) {
    op::save(app.folder / "python.onnx", python);
    return test::run_tool({"compare", app.folder / "python.onnx", app.folder / file, "--model", model});
  };
  using Floats = std::vector<float>;

  CHECK(compared(op::tuple(op::tuple(Floats{1, 2}), op::dict(op::kw("use_cache", true))), "call0.inputs.onnx").status ==
        0);
  const test::ToolRun different = compared(op::tuple(Floats{1, 3}), "call0.inputs.onnx");
  CHECK(different.status == 1);
  CHECK_CONTAINS(different.out, "x  float32[2]");
  CHECK(compared(op::dict(op::kw("logits", Floats{2, 4})), "call0.outputs.onnx").status == 0);
  CHECK(compared(op::dict(op::kw("logits", Floats{2, 5})), "call0.outputs.onnx").status == 1);
  CHECK(compared(op::dict(), "call0.outputs.onnx").status == 1);
  CHECK_CONTAINS(compared(op::tuple(Floats{1, 2}), "python.onnx").err, "none of the model's inputs or outputs");
}

}  // namespace own_session_test
