#pragma once

// The tables of pooled figures that the text and the page of `check` share.

#include <onnxprobe/check/report.hpp>
#include <onnxprobe/compare/report_text.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::check {

inline std::string with_interval(double figure, const std::optional<Interval>& interval) {
  const auto text = [](double number) { return number_text(number, 3); };
  return interval ? concat(text(figure), " (", text(interval->low), " to ", text(interval->high), ')') : text(figure);
}

/// With a heading. Of the outputs that pass without a gate, it shows the one that is furthest off.
inline std::vector<std::vector<std::string>> pooled_rows(const CheckReport& report, std::size_t most) {
  std::vector<std::vector<std::string>> rows{{"output", "SNR in dB", "top-1", "KL", "worst row's cosine", ""}};
  const auto add = [&](const PooledOutput& output, const std::string& verdict) {
    const Quality& quality = output.quality;
    rows.push_back({place_text(output.path), with_interval(quality.snr_db, output.snr_db_interval),
                    with_interval(quality.top1, output.top1_interval),
                    quality.kl ? with_interval(*quality.kl, output.kl_interval) : "-",
                    number_text(quality.row_cosine, 6), verdict});
  };
  const PooledOutput* furthest = nullptr;
  std::size_t ungated = 0;
  for (const PooledOutput& output : report.pooled) {
    if (output.match() && !output.gated) {
      ++ungated;
      if (furthest == nullptr || output.quality.snr_db < furthest->quality.snr_db) furthest = &output;
    } else if (rows.size() <= most) {
      add(output, output.match() ? "passes" : "fails: " + output.quality.gate_failure);
    }
  }
  if (const std::size_t omitted = report.pooled.size() - ungated + 1 - rows.size(); omitted > 0)
    rows.push_back({concat("... and ", omitted, " more")});
  if (furthest != nullptr)
    add(*furthest, ungated > 1 ? concat("the worst of ", ungated, " without a gate") : "has no gate");
  return rows;
}

/// Those of the first output, which is one that fails if any does.
inline std::vector<std::vector<std::string>> worst_call_rows(const CheckReport& report) {
  std::vector<std::vector<std::string>> rows;
  for (const PooledCall& worst : report.pooled.at(0).worst)
    rows.push_back({printable(report.calls.at(worst.call).name), compare::quality_text(worst.quality)});
  return rows;
}

}  // namespace onnxprobe::detail::check
