#pragma once

// The public names of the adapters for OpenVINO and OpenCV, which tests/adapters includes. See api.hpp.

#include <onnxprobe/adapters/opencv_dnn.hpp>
#include <onnxprobe/adapters/openvino.hpp>

#include "project/api.hpp"

namespace api {

static_assert(op::Engine<op::OpenVino> && op::Engine<op::OpenCvDnn>);

inline void engines(const File& file, const op::Value& feeds) {
  const op::OpenVino openvino(op::OpenVinoOptions{.device = "CPU", .options = {{"INFERENCE_NUM_THREADS", "1"}}});
  are<op::RuntimeInfo>(openvino.info(), op::OpenCvDnn::info());
  are<op::Value>(op::OpenVino().load(file)(feeds), op::OpenCvDnn::load(file)(feeds));
}

}  // namespace api
