#pragma once

#include <onnxprobe/core/dtype.hpp>
#include <onnxprobe/core/error.hpp>
#include <onnxprobe/core/text.hpp>
#include <string_view>

namespace onnxprobe::detail::inline core {

/// What another library calls a dtype. Its names outlast its numbers.
struct DTypeName {
  DType dtype;
  std::string_view name;
};

template <class Names>
DType dtype_named(const Names& names, std::string_view name, const char* library) {
  for (const DTypeName& known : names) {
    if (known.name == name) return known.dtype;
  }
  fail("bad_dtype", concat("tensors of ", library, "'s dtype ", name, " cannot be read"),
       "convert it to float32 first");
}

}  // namespace onnxprobe::detail::inline core
