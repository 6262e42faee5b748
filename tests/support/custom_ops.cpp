// A library of one custom operator for ONNX Runtime: local.Count gives the number of its input's elements, as int64.

#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

#include <cstdint>

namespace {

struct CountKernel {
  // NOLINTNEXTLINE(readability-identifier-naming): ONNX Runtime calls it so
  static void Compute(OrtKernelContext* raw) {
    const Ort::KernelContext context(raw);
    const std::size_t count = context.GetInput(0).GetTensorTypeAndShapeInfo().GetElementCount();
    *context.GetOutput(0, nullptr, 0).GetTensorMutableData<std::int64_t>() = static_cast<std::int64_t>(count);
  }
};

// NOLINTBEGIN(readability-identifier-naming): ONNX Runtime calls them so
struct Count : Ort::CustomOpBase<Count, CountKernel> {
  static void* CreateKernel(const OrtApi& /*api*/, const OrtKernelInfo* /*info*/) { return new CountKernel; }
  static const char* GetName() { return "Count"; }
  static std::size_t GetInputTypeCount() { return 1; }
  static std::size_t GetOutputTypeCount() { return 1; }
  static ONNXTensorElementDataType GetInputType(std::size_t /*position*/) {
    return ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
  }
  static ONNXTensorElementDataType GetOutputType(std::size_t /*position*/) {
    return ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64;
  }
};

}  // namespace

extern "C" OrtStatus* RegisterCustomOps(OrtSessionOptions* options, const OrtApiBase* base) {
  Ort::InitApi(base->GetApi(ORT_API_VERSION));
  static const Count count;
  static OrtCustomOpDomain* const domain = [] {
    Ort::CustomOpDomain made("local");
    made.Add(&count);
    return made.release();
  }();
  return Ort::GetApi().AddCustomOpDomain(options, domain);
}
// NOLINTEND(readability-identifier-naming)
