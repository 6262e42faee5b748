#pragma once

#include <onnxprobe/compare/report_text.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/graph/verdict.hpp>
#include <onnxprobe/render/json/values.hpp>
#include <string>

namespace onnxprobe::detail::render {

inline Json json_of(const LeafSide& side) {
  if (side.type.empty()) return nullptr;
  Json json;
  json["type"] = side.type;
  json["dtype"] = side.dtype ? Json(to_string(*side.dtype)) : Json();
  json["shape"] = side.dtype ? json_of(side.shape) : Json();
  json["nans"] = side.nans;
  json["infinities"] = side.infinities;
  return json;
}

inline Json json_of(const WorstElement& element) {
  Json json;
  json["index"] = json_of(element.index);
  json["expected"] = element.expected;
  json["actual"] = element.actual;
  json["error"] = json_of(element.error);
  json["allowed"] = json_of(element.allowed);
  return json;
}

inline Json json_of(const UnpairedItem& item) {
  return {{"fate", compare::fate_of(item)},
          {"expected", item.expected ? json_of(*item.expected) : Json()},
          {"actual", item.actual ? json_of(*item.actual) : Json()},
          {"values", item.values}};
}

inline Json json_of(const SetReport& set) {
  const auto each = [](const auto& item) { return json_of(item); };
  return {{"paths", json_array(set.paths, each)},
          {"axis", set.axis},
          {"expected_count", set.expected_count},
          {"actual_count", set.actual_count},
          {"matched", set.matched},
          {"min_matched", set.min_matched},
          {"unpaired", json_array(set.unpaired, each)},
          {"obstacle", text_or_null(set.obstacle)}};
}

inline void add_quality(const Quality& quality, Json& json) {
  json["snr_db"] = json_of(quality.snr_db);
  json["row_cosine"] = json_of(quality.row_cosine);
  json["top1"] = json_of(quality.top1);
  json["kl"] = json_of(quality.kl);
  json["gate_failure"] = text_or_null(quality.gate_failure);
}

inline void add_requested_figures(const LeafReport& leaf, Json& json) {
  if (leaf.quality) add_quality(*leaf.quality, json);
  if (leaf.set) json["set"] = json_of(*leaf.set);
  if (leaf.max_ulp) json["max_ulp"] = *leaf.max_ulp;
  for (const ErrorQuantile& quantile : leaf.error_quantiles) {
    Json& item = json["error_quantiles"].emplace_back();
    item["share"] = quantile.share;
    item["error"] = json_of(quantile.error);
  }
  for (const HistogramBin& bin : leaf.histogram) {
    Json& item = json["histogram"].emplace_back();
    item["low"] = bin.low;
    item["high"] = json_of(bin.high);
    item["count"] = bin.count;
  }
}

/// Figures that were not measured, because the elements could not be compared, are null.
inline Json json_of(const LeafReport& leaf) {
  const bool measured = leaf.problem == Problem::none || leaf.problem == Problem::values;
  const auto figure = [&](double number) { return measured ? json_of(number) : Json(); };
  Json json;
  json["path"] = json_of(leaf.path);
  json["match"] = leaf.match();
  json["problem"] = leaf.match() ? Json() : Json(to_string(leaf.problem));
  json["expected"] = json_of(leaf.expected);
  json["actual"] = json_of(leaf.actual);
  json["atol"] = figure(leaf.atol);
  json["rtol"] = figure(leaf.rtol);
  json["quantile"] = json_of(leaf.quantile);
  json["count"] = leaf.count;
  json["mismatches"] = leaf.mismatches;
  json["non_finite_mismatches"] = leaf.non_finite_mismatches;
  json["max_abs"] = figure(leaf.max_abs);
  json["max_rel"] = figure(leaf.max_rel);
  json["mean_abs"] = figure(leaf.mean_abs);
  json["mse"] = figure(leaf.mse);
  json["cosine"] = figure(leaf.cosine);
  json["atol_needed"] = json_of(leaf.atol_needed);
  json["floor"] = leaf.floor ? json_of(leaf.floor->rms) : Json();
  json["floor_multiple"] = leaf.floor ? json_of(leaf.floor->multiple) : Json();
  json["floor_dtype"] = leaf.floor ? Json(to_string(leaf.floor->dtype)) : Json();
  json["floor_atol"] = leaf.floor ? json_of(leaf.floor->atol) : Json();
  json["worst"] = json_array(leaf.worst, [](const WorstElement& element) { return json_of(element); });
  json["hints"] =
      json_array(leaf.hints, [](const Hint& hint) { return Json{{"code", hint.code}, {"message", hint.message}}; });
  json["warnings"] = leaf.warnings;
  add_requested_figures(leaf, json);
  return json;
}

inline Json json_of(const Report& report) {
  Json json;
  json["match"] = report.match();
  json["verdict"] = to_string(report.match() ? Verdict::match : Verdict::different);
  json["leaves"] = json_array(report.leaves, [](const LeafReport& leaf) { return json_of(leaf); });
  return json;
}

}  // namespace onnxprobe::detail::render

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE std::string to_json(const Report& report) {
  return detail::render::json_text(detail::render::json_of(report));
}

}  // namespace onnxprobe
