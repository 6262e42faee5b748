// The public names of render/. See api.hpp.

#include <functional>
#include <onnxprobe/eval.hpp>
#include <onnxprobe/formats.hpp>
#include <onnxprobe/render.hpp>

#include "api.hpp"

namespace api {

inline void json(const op::Report& report, const op::Inventory& inventory, const op::SymbolicShapes& shapes,
                 const op::Mapping& mapping, const op::CheckReport& checked, const op::LocateReport& located) {
  are<std::string>(op::to_json(report), op::to_json(inventory), op::to_json(shapes), op::to_json(mapping),
                   op::to_json(checked), op::to_json(checked.findings), op::to_json(located));
}

inline void pages(const op::Report& report, const op::Value& tree, const op::CheckReport& checked,
                  const op::LocateReport& located, const File& model) {
  op::CheckPage page;
  const op::CheckOptions options{.on_call = std::ref(page)};
  are<std::string>(op::to_html(report, tree, tree), page.to_html(checked, model), op::to_html(located, model),
                   op::to_dot(located, model));
}

inline void json_of_commands(const op::Inventory& outputs, const op::Mapping& inputs,
                             const op::eval::Evaluation& results) {
  are<std::string>(op::to_json(outputs, inputs), op::to_json(results, results.records),
                   op::to_json(op::eval::discover()));
  are<op::eval::Evaluation>(op::eval::load_evaluation("pinned.csv"));
}

inline void json_of_lint(const op::LintReport& report) { are<std::string>(op::to_json(report)); }

inline void repairs(const op::RepairReport& report) { are<std::string>(op::to_json(report), op::to_html(report)); }

inline void audit_and_precision(const op::AuditReport& audit, const op::PrecisionReport& precision,
                                const op::Inventory& found) {
  are<std::string>(op::to_json(audit), op::to_json(audit.generated.value()), op::to_json(audit.engine),
                   op::to_json(precision), op::to_json(found, op::Mapping(), audit.engine),
                   op::to_html(audit, "model.onnx"), op::to_html(precision));
}

inline void tables(const op::eval::Evaluation& results) {
  are<std::string>(op::to_json(results), op::to_csv(results), op::to_markdown(results));
  are<op::eval::Evaluation>(op::eval::parse_evaluation(op::to_csv(results)));
}

}  // namespace api

namespace api {

inline void reports_to_ci(const File& file) {
  const auto both = [](const auto&... report) {
    are<std::string>(op::to_junit(report)..., op::to_markdown(report)...);
  };
  both(op::Report(), op::LintReport(), op::CheckReport(), op::LocateReport(), op::DecodeReport(), op::AuditReport(),
       op::PrecisionReport(), op::RepairReport());
  are<op::Verdict>(op::LintReport{.strict = true}.verdict());
  are<op::Taps>(op::load_taps(file));
}

}  // namespace api
