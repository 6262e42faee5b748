#pragma once

// The edits that take something from the reference: those that mend faults, and those that restore units.

#include <algorithm>
#include <filesystem>
#include <onnxprobe/costs/study.hpp>
#include <onnxprobe/repair/exam.hpp>
#include <onnxprobe/repair/remedy.hpp>
#include <vector>

namespace onnxprobe::detail::repair {

/// The patches that `locate` finds, on the trusted engine.
inline Remedy mended_faults(const std::filesystem::path& reference, const std::filesystem::path& model,
                            const Exam& exam) {
  const LazyRecordings calls = exam.calls();
  const auto models =
      std::make_shared<search::TwoModels>(*exam.locating.reference_runtime, reference, model, calls, exam.locating);
  models->search();
  Remedy remedy{.model = {models, &models->subject}, .undoes_faults = true};
  std::vector<graph::Patch> patches;
  for (std::size_t i = 0; i < models->candidate.causes.size(); ++i) {
    const LocatedFault& fault = models->candidate.report.faults.at(i);
    // The reference's nodes would also mend a unit that is merely noisy, which is no fault.
    if (!fault.mendable || (models->subject.is_quantized && !fault.proven)) continue;
    patches.push_back(search::patch_of(models->candidate.causes[i]));
    remedy.edits.push_back({"fault", search::place_of(fault.culprit), join(fault.causes, "; ")});
  }
  remedy.likely = patches.size();
  remedy.patch_of = [patches](const Choice& choice) {
    graph::Patch all;
    for (const std::size_t edit : choice) all.merge(patches[edit]);
    return all;
  };
  return remedy;
}

/// The units that `precision` would keep, and then the others.
inline Remedy restored_units(const Runtime& engine, const std::filesystem::path& reference,
                             const std::filesystem::path& model, const Exam& exam) {
  const auto study = std::make_shared<costs::Study>(engine, reference, model, exam.measuring);
  const PrecisionReport report = study->run(exam.calls(), /*always_tries=*/true);
  // Healthy units of 4 bits stay above this.
  constexpr double least_healthy_snr = 10;
  const auto is_healthy = [&](std::size_t unit) { return study->figures_of(unit).snr_db >= least_healthy_snr; };
  Remedy remedy{
      .model = {study, &study->candidate()}, .likely = std::max<std::size_t>(study->needed, 1), .is_least = true};
  remedy.explains_all = !report.keep.empty() && report.restored_outputs.match() &&
                        std::ranges::all_of(std::span(study->ranked).first(study->needed), is_healthy);
  for (const std::size_t unit : study->ranked) {
    const PrecisionUnit& figures = study->figures_of(unit);
    remedy.edits.push_back(
        {"restore", figures.name,
         concat("this ", printable(figures.op), " has an SNR of ", number_text(figures.snr_db, 3), " dB",
                figures.cost && *figures.cost > 0
                    ? concat(", and costs ", compare::multiple_text(100 * *figures.cost), "% of the loss")
                    : "")});
  }
  remedy.patch_of = [study](const Choice& choice) {
    costs::Restored restored;
    for (const std::size_t edit : choice) restored.insert(study->ranked[edit]);
    return study->patch(restored);
  };
  return remedy;
}

}  // namespace onnxprobe::detail::repair
