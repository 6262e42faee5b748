// The adapter for ONNX Runtime. It is a part of its own, so that a program that does not use it needs no runtime.

#include <onnxprobe/adapters/onnxruntime/engine.hpp>
#include <onnxprobe/adapters/onnxruntime/record_impl.hpp>
#include <onnxprobe/adapters/onnxruntime/service_recorder_impl.hpp>

template std::shared_ptr<const onnxprobe::Runtime::Interface> onnxprobe::Runtime::hold(onnxprobe::OnnxRuntime&&);
