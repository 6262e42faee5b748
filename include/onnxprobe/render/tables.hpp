#pragma once

// An evaluation of exporters as CSV and as Markdown, and read back.

#include <filesystem>
#include <onnxprobe/eval/results.hpp>
#include <string>
#include <string_view>

namespace onnxprobe {

/// A row for each record, with the columns that JSON has as fields.
std::string to_csv(const eval::Evaluation& results);

/// The matrix of cases by exporter, the silent failures and the exporters' versions.
std::string to_markdown(const eval::Evaluation& results);

}  // namespace onnxprobe

namespace onnxprobe::eval {

/// An earlier evaluation, from its JSON or its CSV. A row needs only `case`, `exporter`, `dynamic` and `success`.
/// @throws Error, naming the row, for anything else.
Evaluation parse_evaluation(std::string_view text);

/// The same from a file. @throws Error that names the file.
Evaluation load_evaluation(const std::filesystem::path& file);

}  // namespace onnxprobe::eval

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/render/tables/read.hpp>
#include <onnxprobe/render/tables/write.hpp>
#endif
