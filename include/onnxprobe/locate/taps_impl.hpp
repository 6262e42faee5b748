#pragma once

#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/locate/taps.hpp>
#include <onnxprobe/port/conclusion.hpp>
#include <onnxprobe/search/reference_side.hpp>
#include <onnxprobe/store/load.hpp>

namespace onnxprobe {
namespace detail::locate {

inline search::SearchOptions options_for(const Taps& taps, const LocateOptions& given) {
  if (taps.all().empty()) fail("bad_argument", "there are no taps");
  if (!given.reproducer.empty()) fail("bad_argument", "a reproducer is cut from a model, and taps have none");
  std::vector<Entry> names;
  for (const Tap& tap : taps.all()) names.push_back({tap.name, 0.0});
  const Value named = Value::dict(std::move(names));
  // This refuses a wrong tolerance, and a rule that names no tap.
  static_cast<void>(onnxprobe::compare(named, named, given.tolerance, given.compare));
  return {search::limits_of(given), {}, {}, given.on_progress};
}

inline void require_match(const LocateReport& report) {
  if (!report.match()) throw Error({.code = "mismatch", .cause = to_string(report)});
}

}  // namespace detail::locate

ONNXPROBE_DETAIL_DEFINE LocateReport locate(const Runtime& runtime, const std::filesystem::path& reference,
                                            const Taps& taps, const Recording& call, const LocateOptions& given) {
  const detail::search::SearchOptions options = detail::locate::options_for(taps, given);
  // The tolerances are the taps', so the floor alone holds the reference to its own recording.
  const detail::search::SearchOptions own{.on_progress = given.on_progress};
  detail::search::ReferenceSide side(given.reference_runtime.value_or(detail::runtime::unoptimized(runtime)), reference,
                                     detail::trace::Workspace(given.memory), given.map, own);
  if (const std::optional<ErrorInfo> failure = side.run(call)) throw Error(*failure);
  side.subject.close_session();
  detail::judge::Reference tensors = side.expose(0, call, detail::trace::computes_within);
  options.tell("holding the taps to the reference");
  const bool is_incomplete = detail::graph::has_code(side.remarks.warnings, "not-examined");
  LocateReport report =
      detail::port::Conclusion(tensors, taps, options.limits, side.remarks).reach(call.name, is_incomplete);
  report.reference_inputs = side.inputs(0);
  report.reference_engine = side.subject.engine.info();
  return report;
}

ONNXPROBE_DETAIL_DEFINE LocateReport locate(const std::filesystem::path& recording, const Taps& taps,
                                            const LocateOptions& given) {
  const detail::search::SearchOptions options = detail::locate::options_for(taps, given);
  std::filesystem::path file = recording;
  if (file.stem().extension() == ".activations") file.replace_extension().replace_extension(".steps.onnx");
  const Value steps = detail::platform::file_exists(file) || file == recording ? load(file) : Value();
  if (steps.find("operators") == nullptr) {
    throw Error({.code = "bad_argument",
                 .file = detail::utf8_of(recording),
                 .cause = "taps are held to a model or to PyTorch's operators, and this recording has none",
                 .remedy = "record with onnxprobe.record(model, folder, activations=\"operators\")"});
  }
  detail::search::RecordedGraph recorded(Value::dict({}), steps, {}, Value::dict({}));
  const detail::graph::Graph graph(std::move(recorded.model));
  detail::judge::Reference tensors(graph, recorded.run_in(graph), recorded.kind);
  const Value* left_out = steps.find("left_out");
  return detail::port::Conclusion(tensors, taps, options.limits, {})
      .reach(detail::utf8_of(recording), left_out != nullptr && left_out->as<std::int64_t>() > 0);
}

ONNXPROBE_DETAIL_DEFINE void assert_taps_match(const Runtime& runtime, const std::filesystem::path& reference,
                                               const Taps& taps, const Recording& call, const LocateOptions& given) {
  detail::locate::require_match(locate(runtime, reference, taps, call, given));
}

ONNXPROBE_DETAIL_DEFINE void assert_taps_match(const std::filesystem::path& recording, const Taps& taps,
                                               const LocateOptions& given) {
  detail::locate::require_match(locate(recording, taps, given));
}

}  // namespace onnxprobe
