#pragma once

#include <cstddef>
#include <filesystem>
#include <onnxprobe/adapters/onnxruntime/named_values.hpp>
#include <onnxprobe/adapters/onnxruntime/service_recorder.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/store/call_queue.hpp>
#include <vector>

namespace onnxprobe {

namespace detail::adapters {

ONNXPROBE_DETAIL_DEFINE OwnedQueue open_call_queue(const Ort::Session& session, const std::filesystem::path& folder,
                                                   const ServiceRecordOptions& options) {
  return {new store::CallQueue(folder, options, ort_output_names(session)),
          [](store::CallQueue* queue) { delete queue; }};
}

}  // namespace detail::adapters

ONNXPROBE_DETAIL_DEFINE std::vector<Ort::Value> ServiceRecorder::Run(const Ort::RunOptions& options,
                                                                     const char* const* input_names,
                                                                     const Ort::Value* inputs, std::size_t input_count,
                                                                     const char* const* output_names,
                                                                     std::size_t output_count) const {
  using detail::adapters::named_ort_values;
  std::vector<Ort::Value> outputs;
  queue_->watch([&] { return named_ort_values(input_names, inputs, input_count); },
                [&] { outputs = session_->Run(options, input_names, inputs, input_count, output_names, output_count); },
                [&] { return named_ort_values(output_names, outputs.data(), outputs.size()); });
  return outputs;
}

ONNXPROBE_DETAIL_DEFINE void ServiceRecorder::Run(const Ort::RunOptions& options, const char* const* input_names,
                                                  const Ort::Value* inputs, std::size_t input_count,
                                                  const char* const* output_names, Ort::Value* outputs,
                                                  std::size_t output_count) const {
  using detail::adapters::named_ort_values;
  queue_->watch([&] { return named_ort_values(input_names, inputs, input_count); },
                [&] { session_->Run(options, input_names, inputs, input_count, output_names, outputs, output_count); },
                [&] { return named_ort_values(output_names, outputs, output_count); });
}

ONNXPROBE_DETAIL_DEFINE void ServiceRecorder::Run(const Ort::RunOptions& options,
                                                  const RecordedBinding& binding) const {
  using detail::adapters::bound_outputs;
  const Ort::IoBinding& bound = binding;
  queue_->watch([&] { return bound_outputs(binding.inputs_); }, [&] { session_->Run(options, bound); },
                [&] { return bound_outputs(bound); });
}

ONNXPROBE_DETAIL_DEFINE void ServiceRecorder::flush() const { queue_->flush(); }

ONNXPROBE_DETAIL_DEFINE RecordCounts ServiceRecorder::counts() const { return queue_->counts(); }

}  // namespace onnxprobe
