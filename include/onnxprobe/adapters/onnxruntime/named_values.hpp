#pragma once

// The names and the values of a call of an Ort::Session.

#include <onnxruntime_cxx_api.h>

#include <cstddef>
#include <onnxprobe/core.hpp>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe::detail::adapters {

inline std::vector<std::string> ort_output_names(const Ort::Session& session) {
  std::vector<std::string> names(session.GetOutputCount());
  for (std::size_t i = 0; i < names.size(); ++i)
    names[i] = session.GetOutputNameAllocated(i, Ort::AllocatorWithDefaultOptions()).get();
  return names;
}

/// Borrows the values. A null name is the session's to refuse.
inline Value named_ort_values(const char* const* names, const Ort::Value* values, std::size_t count) {
  std::vector<Entry> entries;
  entries.reserve(count);
  for (std::size_t i = 0; i < count; ++i) entries.push_back({names[i] != nullptr ? names[i] : "", values[i]});
  return Value::dict(std::move(entries));
}

/// Shares the values.
inline Value bound_outputs(const Ort::IoBinding& binding) {
  const std::vector<std::string> names = binding.GetOutputNames();
  std::vector<Ort::Value> values = binding.GetOutputValues();
  std::vector<Entry> entries;
  entries.reserve(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) entries.push_back({names.at(i), std::move(values[i])});
  return Value::dict(std::move(entries));
}

}  // namespace onnxprobe::detail::adapters
