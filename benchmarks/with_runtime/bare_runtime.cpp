// The baseline of check.py: loads a BERT model in ONNX Runtime, runs it once for each BATCH LENGTH, and does no more.

#include <onnxruntime_cxx_api.h>

#include <array>
#include <iostream>
#include <string>
#include <vector>

int main(int argc, char** argv) {
  if (argc < 4) {
    std::cout << "bare_runtime MODEL BATCH LENGTH...: the baseline that benchmarks/check.py runs\n";
    return 0;
  }
  // Never destroyed, like the adapter's.
  static const auto* const environment = new Ort::Env(ORT_LOGGING_LEVEL_FATAL, "bare");
  Ort::Session session(*environment, argv[1], Ort::SessionOptions());
  const auto cpu = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
  constexpr std::array names{"input_ids", "attention_mask", "token_type_ids"};
  const char* output = "last_hidden_state";
  for (int i = 2; i + 1 < argc; i += 2) {
    const std::array<std::int64_t, 2> shape{std::stoll(argv[i]), std::stoll(argv[i + 1])};
    const auto count = static_cast<std::size_t>(shape[0] * shape[1]);
    std::array data{std::vector<std::int64_t>(count), std::vector<std::int64_t>(count, 1),
                    std::vector<std::int64_t>(count)};
    for (std::size_t token = 0; token < count; ++token) data[0][token] = static_cast<std::int64_t>(1000 + 7 * token);
    std::vector<Ort::Value> feeds;
    feeds.reserve(data.size());
    for (auto& values : data) feeds.push_back(Ort::Value::CreateTensor(cpu, values.data(), count, shape.data(), 2));
    session.Run(Ort::RunOptions(), names.data(), feeds.data(), feeds.size(), &output, 1);
  }
}
