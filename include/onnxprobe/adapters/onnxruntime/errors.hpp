#pragma once

// ONNX Runtime's exceptions as Errors.

#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <array>
#include <onnxprobe/core/error.hpp>
#include <string>
#include <string_view>

namespace onnxprobe::detail::adapters {

/// The text after the last `before`, up to `after`; empty if there is none.
inline std::string_view text_between(std::string_view text, std::string_view before, std::string_view after) {
  const std::size_t start = text.rfind(before);
  if (start == std::string_view::npos) return {};
  text.remove_prefix(start + before.size());
  return text.substr(0, text.find(after));
}

/// The innermost node that one of ONNX Runtime's messages names.
inline std::string ort_failing_node(std::string_view message) {
  constexpr std::array<std::array<std::string_view, 2>, 5> markers{{{" node. Name:'", "' Status Message:"},
                                                                    {" node with name '", "'"},
                                                                    {"Node (", ") Op ("},
                                                                    {" in node (", ")"},
                                                                    {"Node:", " Output:"}}};
  for (const auto& [before, after] : markers) {
    if (const std::string_view name = text_between(message, before, after); !name.empty()) return std::string(name);
  }
  return {};
}

/// The message on one line, without the source file and the C++ signature that threw it.
inline std::string ort_cause(std::string message) {
  if (const std::size_t line = std::min(message.find(".cc:"), message.find(".h:")); line != std::string::npos) {
    const std::size_t start = message.rfind(' ', line) + 1;
    std::size_t end = std::min(message.find(' ', line), message.size());
    constexpr std::string_view assertion = " was false. ";
    if (const std::size_t found = message.find(assertion, end);
        found != std::string::npos && found + assertion.size() < message.size()) {
      end = found + assertion.size() - 1;
    }
    message.erase(start, end + 1 - start);
  }
  std::replace(message.begin(), message.end(), '\n', ' ');
  message.erase(message.find_last_not_of(' ') + 1);
  return message;
}

template <class Work>
auto calling_ort(const char* code, const Work& work) {
  try {
    return work();
  } catch (const Ort::Exception& error) {
    const std::string_view message = error.what();
    if (message.find("Failed to allocate memory") != std::string_view::npos ||
        message.find("bad_alloc") != std::string_view::npos) {
      throw Error({.code = "out_of_memory", .place = ort_failing_node(message), .cause = ort_cause(error.what())});
    }
    const bool no_kernel = error.GetOrtErrorCode() == ORT_NOT_IMPLEMENTED ||
                           message.find("is not a registered function/op") != std::string_view::npos;
    throw Error(
        {.code = no_kernel ? "no_kernel" : code, .place = ort_failing_node(message), .cause = ort_cause(error.what())});
  }
}

}  // namespace onnxprobe::detail::adapters
