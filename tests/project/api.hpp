#pragma once

// The api_*_test.cpp files guard the compatibility promise: they use every public name, as users do. Add to them, and
// change no line before the next major version. Their inline functions are compiled but never called, so they cost no
// code generation; the other folders test behaviour.

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <onnxprobe/core.hpp>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

namespace api {

namespace op = onnxprobe;
using File = std::filesystem::path;
using Strings = std::vector<std::string>;

/// Compiles only if every argument has exactly the type `T`, const and references aside.
template <class T>
void are(const std::same_as<T> auto&... /*values*/) {}

/// Compiles only if the result has `to_string` and `operator<<`.
template <class Result>
void prints(std::ostream& out, const Result& result) {
  are<std::string>(to_string(result));
  out << result;
}

}  // namespace api
