#pragma once

// Each result as one line of JSON, as the tool prints it with --json.

#include <onnxprobe/audit/audit.hpp>
#include <onnxprobe/check/report.hpp>
#include <onnxprobe/compare/report.hpp>
#include <onnxprobe/decode/report.hpp>
#include <onnxprobe/eval/results.hpp>
#include <onnxprobe/graph/finding.hpp>
#include <onnxprobe/graph/lint/report.hpp>
#include <onnxprobe/graph/mapping/links.hpp>
#include <onnxprobe/precision/precision.hpp>
#include <onnxprobe/repair/repair.hpp>
#include <onnxprobe/search/report.hpp>
#include <onnxprobe/shapes/symbolic.hpp>
#include <onnxprobe/store/inventory.hpp>
#include <string>
#include <vector>

namespace onnxprobe {

/// One JSON object, as `onnxprobe compare --json` prints it.
std::string to_json(const Report& report);

/// `type`, and in `leaves` each tensor or number. An ordinary model adds its `opsets`, `inputs` and `outputs`.
std::string to_json(const Inventory& found);

/// The outputs of a run and how its inputs were fed, as `onnxprobe run --json` prints them.
std::string to_json(const Inventory& outputs, const Mapping& inputs, const std::optional<RuntimeInfo>& engine = {});

/// An object with `name`, `version` and `provider`.
std::string to_json(const RuntimeInfo& engine);

std::string to_json(const SymbolicShapes& shapes);

/// An object whose one field is `findings`.
std::string to_json(const std::vector<Finding>& findings);

/// One JSON object, as `onnxprobe lint --json` prints it.
std::string to_json(const LintReport& report);

std::string to_json(const Mapping& mapping);

/// One JSON object, as `onnxprobe check --json` prints it.
std::string to_json(const CheckReport& report);

std::string to_json(const LocateReport& report);

std::string to_json(const DecodeReport& report);

std::string to_json(const GeneratedInputs& generated);

std::string to_json(const AuditReport& report);

std::string to_json(const PrecisionReport& report);
std::string to_json(const RepairReport& report);

std::string to_json(const eval::Evaluation& results);

/// The same, with the `regressions` from a baseline.
std::string to_json(const eval::Evaluation& results, const std::vector<eval::Record>& regressions);

/// As `onnxprobe eval --list --json` prints it.
std::string to_json(const std::vector<eval::Case>& cases);

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/render/json/audit.hpp>
#include <onnxprobe/render/json/check.hpp>
#include <onnxprobe/render/json/compare.hpp>
#include <onnxprobe/render/json/decode.hpp>
#include <onnxprobe/render/json/eval.hpp>
#include <onnxprobe/render/json/graph.hpp>
#include <onnxprobe/render/json/inventory.hpp>
#include <onnxprobe/render/json/locate.hpp>
#include <onnxprobe/render/json/precision.hpp>
#include <onnxprobe/render/json/repair.hpp>
#include <onnxprobe/render/json/shapes.hpp>
#endif
