#pragma once

#include <onnxprobe/core/lists.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/decode/decode.hpp>
#include <onnxprobe/decode/rows.hpp>
#include <string>

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE std::string to_string(const DecodeReport& report, const TextOptions& options) {
  using namespace detail;
  constexpr std::size_t most_sequences = 4;
  constexpr std::size_t most_tokens = 16;
  std::string text;
  for (const DecodedSequence* sequence : detail::decode::shown_sequences(report, most_sequences)) {
    append(text, detail::decode::title_of(*sequence, report), ":\n",
           aligned_rows(detail::decode::sequence_rows(*sequence, report, most_tokens)), '\n');
  }
  if (report.sequences.size() > most_sequences)
    append(text, "and ", counted(report.sequences.size() - most_sequences, "more sequence"), "\n\n");
  return concat(text, "on the reference's tokens:\n", aligned_rows(detail::decode::forced_rows(report)),
                graph::findings_text(report.findings, report.warnings, options.color), '\n',
                detail::decode::headline_of(report).line(options.color));
}

}  // namespace onnxprobe
