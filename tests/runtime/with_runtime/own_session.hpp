#pragma once

// What an application does with ONNX Runtime's own API.

#include "support/running.hpp"

namespace test {

inline Ort::Session session_of(const onnx::ModelProto& model) {
  static const Ort::Env environment(ORT_LOGGING_LEVEL_FATAL);
  const std::string bytes = model.SerializeAsString();
  return {environment, bytes.data(), bytes.size(), Ort::SessionOptions()};
}

template <class T>
Ort::Value lend(std::vector<T>& elements, const std::vector<std::int64_t>& shape) {
  const auto cpu = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
  return Ort::Value::CreateTensor(cpu, elements.data(), elements.size(), shape.data(), shape.size());
}

}  // namespace test
