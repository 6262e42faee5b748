#pragma once

// OpenCV's DNN module as an Engine: `op::Runtime runtime = op::OpenCvDnn();`. Link onnxprobe::opencv_dnn.

#include <onnxprobe/core/enter.hpp>

#include <filesystem>
#include <memory>
#include <mutex>
#include <onnxprobe/runtime/authoring.hpp>
#include <onnxprobe/runtime/ports.hpp>
#include <onnxprobe/runtime/runtime.hpp>
#include <onnxprobe/store/model_file.hpp>
#include <onnxprobe/store/protos.hpp>
#include <opencv2/core/utility.hpp>
#include <opencv2/dnn.hpp>
#include <string>
#include <vector>

namespace onnxprobe {
namespace detail::adapters {

/// Version 4 computes in float32 whatever the model declares.
inline Tensor as_opencv_takes(const Tensor& tensor) {
  if (CV_VERSION_MAJOR >= 5 || tensor.dtype() == DType::float32) return tensor;
  return cast(tensor, DType::float32);
}

inline int opencv_depth(DType dtype) {
  constexpr std::size_t depths = CV_VERSION_MAJOR >= 5 ? opencv_dtypes.size() : CV_16F + 1;
  for (std::size_t depth = 0; depth < depths; ++depth) {
    if (opencv_dtypes[depth] == dtype) return static_cast<int>(depth);
  }
  fail("no_kernel", concat("OpenCV has no dtype ", to_string(dtype)));
}

inline cv::Mat opencv_blob(const Tensor& dense) {
  std::vector<int> sizes;
  for (const std::int64_t size : dense.shape()) {
    if (!std::in_range<int>(size)) fail("no_kernel", "OpenCV takes no axis of 2^31 elements or more");
    sizes.push_back(static_cast<int>(size));
  }
  if (sizes.empty()) sizes.push_back(1);
  return cv::Mat(sizes, opencv_depth(dense.dtype()), const_cast<void*>(dense.view().data())).clone();
}

class OpenCvCallable {
 public:
  explicit OpenCvCallable(const onnx::ModelProto& model) : inputs_(runtime::required_inputs(model)) {
    const std::string bytes = store::proto_bytes(model);
    net_ = cv::dnn::readNetFromONNX(bytes.data(), bytes.size());
    for (ValueInfo& output : graph::declared_outputs(model.graph())) {
      if (std::ranges::count(names_, output.name) > 0) continue;
      names_.push_back(output.name);
      outputs_.push_back(std::move(output));
    }
  }

  Value operator()(const Value& feeds) {
    const std::lock_guard lock(*mutex_);
    runtime::refuse_other_feeds(feeds, inputs_);
    for (const ValueInfo& input : inputs_)
      net_.setInput(opencv_blob(as_opencv_takes(runtime::fed_tensor(feeds, input.name))), input.name);
    std::vector<cv::Mat> results;
    net_.forward(results, names_);
    std::vector<Entry> outputs;
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      const cv::Mat& result = results.at(i);
      if (result.empty()) fail("no_kernel", "OpenCV returns nothing for an output, as it does for an empty tensor");
      outputs.push_back({names_[i], runtime::as_declared(copy_of(library_view(result)), outputs_[i])});
    }
    return Value::dict(std::move(outputs));
  }

 private:
  cv::dnn::Net net_;
  std::vector<ValueInfo> inputs_;
  std::vector<ValueInfo> outputs_;
  std::vector<std::string> names_;
  std::unique_ptr<std::mutex> mutex_ = std::make_unique<std::mutex>();
};

}  // namespace detail::adapters

/// OpenCV's DNN module, on the CPU, as an Engine. It takes tensors only, and a session runs one call at a time.
///
/// OpenCV lacks some dtypes and ranks, so outputs get those that the model declares, unless that would change a value.
class OpenCvDnn {
 public:
  [[nodiscard]] static RuntimeInfo info() {
    return {.name = "OpenCV", .version = cv::getVersionString(), .provider = "cpu"};
  }

  [[nodiscard]] static detail::runtime::Loaded load(const std::filesystem::path& file) {
    return load(detail::store::read_whole_model(file), {});
  }

  [[nodiscard]] static detail::runtime::Loaded load(const onnx::ModelProto& model,
                                                    const std::filesystem::path& data_folder) {
    try {
      return detail::runtime::Loaded::from(detail::adapters::OpenCvCallable(with_inline_data(model, data_folder)));
    } catch (const cv::Exception& error) {
      detail::fail(error.err.find("Can't create layer") == std::string::npos ? "load_failed" : "no_kernel", error.err);
    }
  }
};

}  // namespace onnxprobe

#include <onnxprobe/core/leave.hpp>
