// The public names of adapters/. See api.hpp.

#include <doctest/doctest.h>

#include <onnxprobe/adapters/dlpack.hpp>
#include <onnxprobe/adapters/doctest.hpp>
#include <onnxprobe/adapters/gtest.hpp>
#include <onnxprobe/testing.hpp>
#ifdef ONNXPROBE_WITH_ONNXRUNTIME
#include <onnxprobe/adapters/onnxruntime.hpp>
#endif

#include "api.hpp"

namespace api {

static_assert(op::TensorLike<DLTensor> && op::TensorLike<DLManagedTensor>);

inline void dlpack(const op::Tensor& tensor) {
  DLManagedTensor* managed = op::to_dlpack(tensor).release();
  are<op::Tensor>(op::from_dlpack(managed));
}

inline void doctest_macros(const op::Value& expected, const op::Value& actual) {
  ONNXPROBE_CHECK_CLOSE(expected, actual, {.atol = 1e-3, .rtol = 0});
  ONNXPROBE_REQUIRE_CLOSE(expected, actual);
  ONNXPROBE_CHECK_GOLDEN("golden.onnx", actual, {.atol = 1e-3, .rtol = 0});
  ONNXPROBE_REQUIRE_GOLDEN("golden.onnx", actual);
}

inline void gtest_macros(const op::Value& expected, const op::Value& actual) {
  ONNXPROBE_EXPECT_CLOSE(expected, actual, {.atol = 1e-3, .rtol = 0}) << "context";
  ONNXPROBE_ASSERT_CLOSE(expected, actual);
  ONNXPROBE_EXPECT_GOLDEN("golden.onnx", actual, {.atol = 1e-3, .rtol = 0});
  ONNXPROBE_ASSERT_GOLDEN("golden.onnx", actual);
}

#ifdef ONNXPROBE_WITH_ONNXRUNTIME
static_assert(op::Engine<op::OnnxRuntime>);

inline void onnx_runtime(const File& file, const op::Value& feeds) {
  using Level = op::OnnxRuntimeOptions::Optimization;
  are<Level>(Level::none, Level::basic, Level::extended, Level::all);
  const op::Runtime runtime = op::OnnxRuntime(
      {.optimization = Level::none, .threads = 1, .provider = "cpu", .options = {{"custom_ops", "ops.so"}}});
  are<op::Value>(op::OnnxRuntime().load(file)(feeds));
  are<op::RuntimeInfo>(op::OnnxRuntime::info());
  are<std::string>(op::OnnxRuntime().lower_optimization_levels().at(0).first);
}

inline void own_session(Ort::Session& session, const char* const* names, Ort::Value* values, const File& folder) {
  static_assert(op::Tree<Ort::Value> && op::Tree<std::vector<Ort::Value>>);
  const op::SessionRecorder recorder = op::record(session, folder, op::RecordOptions{.limit = 4});
  are<std::vector<Ort::Value>>(op::record(session, folder).Run(Ort::RunOptions(), names, values, 1, names, 1));
  recorder.Run(Ort::RunOptions(), names, values, 1, names, values, 1);
}

inline void service(Ort::Session& session, const char* const* names, Ort::Value* values, const File& folder) {
  const op::ServiceRecorder recorder(
      session, folder, op::ServiceRecordOptions{.share = 0.5, .limit = 4, .failure_limit = 2, .queue_bytes = 1000});
  are<std::vector<Ort::Value>>(recorder.Run(Ort::RunOptions(), names, values, 1, names, 1));
  recorder.Run(Ort::RunOptions(), names, values, 1, names, values, 1);
  op::RecordedBinding binding(session);
  binding.BindInput(*names, *values);
  binding.BindOutput(*names, *values);
  binding.BindOutput(*names, Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault));
  binding.SynchronizeInputs();
  recorder.Run(Ort::RunOptions(), binding);
  binding.SynchronizeOutputs();
  are<std::vector<Ort::Value>>(binding.GetOutputValues());
  are<std::vector<std::string>>(binding.GetOutputNames(), op::Recording().unfetched_outputs);
  are<std::string>(op::Recording().failure);
  binding.ClearBoundInputs();
  binding.ClearBoundOutputs();
  recorder.flush();
  const op::RecordCounts counts = recorder.counts();
  are<std::size_t>(counts.calls, counts.recorded, counts.failures, counts.over_limit, counts.queue_full,
                   counts.unsaved);
  are<std::optional<op::ErrorInfo>>(counts.last_error);
}
#endif

}  // namespace api
