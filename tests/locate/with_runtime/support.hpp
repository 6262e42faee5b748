#pragma once

#include "support/running.hpp"

namespace test {

/// Locates the difference between two models in ONNX's text syntax.
inline op::LocateReport locate_texts(const std::string& reference, const std::string& candidate,
                                     const op::Value& inputs, const op::LocateOptions& options = {},
                                     const op::Runtime& engine = runtime()) {
  const TempFolder folder;
  return op::locate(engine, written(folder / "good.onnx", model_of(reference)),
                    written(folder / "bad.onnx", model_of(candidate)), {{.inputs = inputs}}, options);
}

inline std::string culprit_of(const op::LocateReport& report) {
  return report.culprit ? report.culprit->outputs.at(0) : "nobody";
}

}  // namespace test
