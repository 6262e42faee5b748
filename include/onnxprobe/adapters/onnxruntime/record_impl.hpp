#pragma once

#include <cstddef>
#include <onnxprobe/adapters/onnxruntime/named_values.hpp>
#include <onnxprobe/adapters/onnxruntime/record.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/store/call_folder.hpp>
#include <vector>

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE std::vector<Ort::Value> SessionRecorder::Run(const Ort::RunOptions& options,
                                                                     const char* const* input_names,
                                                                     const Ort::Value* inputs, std::size_t input_count,
                                                                     const char* const* output_names,
                                                                     std::size_t output_count) const {
  std::vector<Ort::Value> outputs =
      session_->Run(options, input_names, inputs, input_count, output_names, output_count);
  if (has_room()) {
    add(detail::adapters::named_ort_values(input_names, inputs, input_count),
        detail::adapters::named_ort_values(output_names, outputs.data(), output_count));
  }
  return outputs;
}

ONNXPROBE_DETAIL_DEFINE void SessionRecorder::Run(const Ort::RunOptions& options, const char* const* input_names,
                                                  const Ort::Value* inputs, std::size_t input_count,
                                                  const char* const* output_names, Ort::Value* outputs,
                                                  std::size_t output_count) const {
  // An output may be written over an input, as a cache is.
  const Value fed = has_room() ? detail::adapters::named_ort_values(input_names, inputs, input_count).clone() : Value();
  session_->Run(options, input_names, inputs, input_count, output_names, outputs, output_count);
  if (!fed.is_none()) add(fed, detail::adapters::named_ort_values(output_names, outputs, output_count));
}

ONNXPROBE_DETAIL_DEFINE bool SessionRecorder::has_room() const {
  return detail::store::CallFolder::room_in(folder_, limit_) > 0;
}

ONNXPROBE_DETAIL_DEFINE void SessionRecorder::add(const Value& inputs, const Value& outputs) const {
  detail::store::CallFolder(folder_, limit_)
      .add(inputs, outputs, detail::store::unfetched_among(detail::adapters::ort_output_names(*session_), outputs));
}

}  // namespace onnxprobe
