#pragma once

#include <doctest/doctest.h>

#include <onnxprobe/core/error.hpp>
#include <string_view>

namespace test {

/// The parts of the Error that `work` throws. Fails the test if it throws none.
template <class Work>
onnxprobe::ErrorInfo error_of(const Work& work) {
  try {
    static_cast<void>(work());
  } catch (const onnxprobe::Error& error) {
    return error.info();
  }
  FAIL("no Error was thrown");
  return {};
}

inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

/// Keeps the temporaries behind `text` alive while `use` runs.
template <class Use>
void with_text(std::string_view text, const Use& use) {
  use(std::string(text));
}

}  // namespace test

/// Checks for a part of a text, and prints the text when it is not there.
#define CHECK_CONTAINS(text, part)                                     \
  ::test::with_text(text, [&](const std::string& checked_text) {       \
    CHECK_MESSAGE(::test::contains(checked_text, part), checked_text); \
  })
