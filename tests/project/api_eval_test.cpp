// The public names of eval/. See api.hpp.

#include <onnxprobe/eval.hpp>

#include "api.hpp"

namespace api {

namespace eval = op::eval;

inline void cases(const File& folder, const eval::Arguments& arguments) {
  const eval::Case own{.name = "Own",
                       .description = "d",
                       .feature = "f",
                       .parameters = {"x"},
                       .input_sets = {arguments},
                       .eager_only_sets = {arguments},
                       .dynamic = {eval::DynamicAxis{.input = "x", .axis = 0, .name = "n", .min = 2, .max = 9}},
                       .eager = [](const eval::Arguments& given) { return given[0]; },
                       .reference = "(float[n] x) => (float[n] y) { y = Identity(x) }"};
  eval::save_case(folder, own);
  const std::vector<eval::Case> all = eval::discover();
  are<std::vector<eval::Case>>(eval::select_cases(all, {"Signature.*"}), eval::shard(all, 1, 2));
  are<std::string>(eval::to_string(all));
}

inline void exporters(const File& folder, const onnx::ModelProto& model) {
  const eval::Export exported{.model = model, .error_step = "convert", .error = "e", .log = "l"};
  const eval::Exporter own{.name = "own",
                           .run = [&](const eval::Case&, bool) { return eval::Export(exported); },
                           .availability = [] { return eval::Availability{.available = true, .detail = "1.0"}; }};
  const eval::CommandOptions command{.timeout = std::chrono::seconds(5)};
  are<eval::Exporter>(own, eval::reference_exporter(), eval::folder_exporter("folder", folder),
                      eval::command_exporter("command", {"python3"}), eval::command_exporter("c", {"sh"}, command));
  are<std::vector<eval::Exporter>>(
      eval::find_exporters({"pytorch"}),
      eval::find_exporters({"pytorch"}, eval::PyTorchOptions{.python = "p", .driver = folder, .command = command}));
}

inline void evaluating(const op::Runtime& runtime, const eval::Exporter& exporter, const eval::Case& a_case) {
  const eval::RunOptions once{.dynamic = true, .quiet = true, .verbose = true, .keep = "kept"};
  are<eval::Record>(eval::run_exporter(runtime, exporter, a_case), eval::run_exporter(runtime, exporter, a_case, once));
  const eval::EvaluationOptions options{.exporters = {exporter},
                                        .dynamic = {true},
                                        .cases = {"Own"},
                                        .verbose = true,
                                        .quiet = false,
                                        .catalogue = {a_case},
                                        .keep = "kept",
                                        .on_progress = [](const std::string&) {}};
  are<eval::Evaluation>(eval::evaluation(runtime), eval::evaluation(runtime, options));
}

inline void evaluations(const eval::Evaluation& results, std::ostream& out) {
  using Outcome = eval::Outcome;
  const eval::Record& record = results[0];
  const eval::ExporterStatus& status = results.exporters[0];
  are<Outcome>(record.outcome, Outcome::passed, Outcome::failed, Outcome::wrong, Outcome::no_kernel,
               Outcome::unavailable);
  are<std::string>(record.case_name, record.exporter, record.error_step, record.error, status.name, status.detail,
                   eval::to_string(record.outcome), eval::to_string(results, {.color = true}));
  are<bool>(record.dynamic, record.success(), status.available, results.begin() == results.end());
  are<double>(record.max_abs.value(), record.seconds, record.export_seconds);
  are<std::size_t>(results.size());
  are<const eval::Record*>(results.find("Own", "reference", true));
  are<std::vector<eval::Record>>(results.records, eval::regressions(results, results));
  are<eval::Evaluation>(eval::merge({results, results}));
  prints(out, record);
  prints(out, results);
}

}  // namespace api
