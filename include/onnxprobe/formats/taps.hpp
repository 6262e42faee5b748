#pragma once

#include <filesystem>
#include <onnxprobe/store/taps.hpp>

namespace onnxprobe {

/// Reads the taps in a data file of any format, in the file's order. A folder holds a .npy file for each tap, whose
/// name begins with its place in the order, as "007_ffn_norm.npy" does.
/// @throws Error as `load_any` does, and for a folder whose order is not certain.
[[nodiscard]] Taps load_taps(const std::filesystem::path& path);

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/formats/taps_impl.hpp>
#endif
