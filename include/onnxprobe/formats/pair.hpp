#pragma once

#include <filesystem>
#include <onnxprobe/core/value.hpp>
#include <string_view>
#include <utility>

namespace onnxprobe {

/// Loads two files of any formats, lined up for `compare`.
///
/// A bare tensor takes the path of the other file's only tensor. A flat file takes the paths of a nested one, where its
/// names are their dotted forms. Ordinary models are flat files of their weights.
/// A raw dump takes the dtype and shape of the other file's only tensor, as far as `raw_type` does not give them; see
/// `load_raw`.
/// @throws Error as `load_any` does, and for two models of which neither has weights.
[[nodiscard]] std::pair<Value, Value> load_pair(const std::filesystem::path& expected,
                                                const std::filesystem::path& actual, std::string_view raw_type = {});

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/formats/pair_impl.hpp>
#endif
