// The adapters of OpenVINO and OpenCV, against the real libraries.

#include <onnxprobe/adapters/opencv_dnn.hpp>
#include <onnxprobe/adapters/openvino.hpp>
#include <onnxprobe/formats.hpp>

#include "project/api_engines.hpp"
#include "support/running.hpp"

TEST_CASE("OpenVINO keeps the contract, and reproduces PyTorch's recordings") {
  const op::Runtime engine = op::OpenVino({.device = "CPU", .options = {{"INFERENCE_NUM_THREADS", "1"}}});
  CHECK(test::codes_of(op::check_engine(engine)).empty());
  for (const std::filesystem::path folder : {"tests/data/models/tiny-bert", "examples/data/tiny-llm"}) {
    const op::CheckReport report =
        op::check(engine, folder / "model.onnx", op::load_recordings({folder}), {.tolerance = {.atol = 1e-4}});
    CHECK_MESSAGE(report.match(), report);
    CHECK(report.engine.version == "2026.5.1");
  }
}

TEST_CASE("OpenVINO's cubic Resize is traced to its node") {
  const std::filesystem::path folder = "tests/data/engines/resize";
  const op::LocateReport report =
      op::locate(op::OpenVino(), folder / "model.onnx", folder / "model.onnx", op::load_recordings({folder}),
                 {.reference_runtime = test::runtime(), .auto_tolerance = true});
  REQUIRE(report.faults.size() == 1);
  CHECK(report.culprit->op == "Resize");
  CHECK(report.proven);
}

TEST_CASE("OpenVINO names the operator that it lacks") {
  const onnx::ModelProto model = test::model_of("g (float[2] x) => (float[2] y) { y = local.Unknown(x) }");
  CHECK(test::error_of([&] { return op::Runtime(op::OpenVino()).load(model); }).code == "no_kernel");
}

TEST_CASE("an output of a dtype that only OpenVINO has is the engine's limit") {
  const ov::Tensor bits(ov::element::u1, {8});
  CHECK(test::error_of([&] { return op::detail::adapters::openvino_output(bits); }).code == "no_kernel");
}

TEST_CASE("OpenCV keeps the contract, and agrees with ONNX Runtime on a convolution") {
  const op::Runtime engine = op::OpenCvDnn();
  for (const op::Finding& finding : op::check_engine(engine)) FAIL_CHECK(finding);
  const onnx::ModelProto model =
      test::model_of(R"(g (float[1,1,4,4] x) => (float[1,1,3,3] y) <float[1,1,2,2] w = {1, -2, 3, 0.5}> {
    c = Conv<kernel_shape = [2, 2]>(x, w)
    y = Sigmoid(c) })");
  const op::Value feeds = op::dict(op::kw("x", test::random_tensor({1, 1, 4, 4})));
  CHECK(op::all_close(test::runtime().load(model).run(feeds), engine.load(model).run(feeds), {.atol = 1e-6}));
}
