#include <algorithm>
#include <charconv>
#include <iostream>
#include <onnxprobe/eval.hpp>
#include <onnxprobe/render.hpp>

#include "../command.hpp"
#include "../platform/system.hpp"
#include "../runtime_flags.hpp"

namespace onnxprobe::cli {
namespace {

class EvalCommand final : public Command {
 public:
  [[nodiscard]] std::string summary() const override { return "Find which constructs survive an exporter"; }

  [[nodiscard]] std::vector<std::string> examples() const override {
    return {"onnxprobe eval --exporter export-strict --case 'Signature.*'", "onnxprobe eval --list",
            "onnxprobe eval --exporter pytorch --csv pinned.csv",
            "onnxprobe eval --exporter pytorch --baseline pinned.csv"};
  }

  [[nodiscard]] std::vector<Argument> arguments() override {
    return runtime_.without_python_after(
        {{"--exporter", &exporters_,
          "reference (the default), export-strict, export-nostrict, export-nostrict-decall, torchscript-trace, "
          "torchscript-script, or pytorch for those five",
          "NAME"},
         {"--command", &commands_, "An exporter of your own: a shell command that speaks the protocol", "NAME=COMMAND"},
         {"--models", &folders_, "Models exported elsewhere, as CASE.static.onnx and CASE.dynamic.onnx", "NAME=DIR"},
         {"--case", &cases_, "A name, a list with commas, or a regular expression; all by default", "CASE"},
         {"--mode", &mode_, "Which exports to try; both by default", "MODE", false, {"static", "dynamic", "both"}},
         {"--shard", &shard_, "Only part I of N of the cases, counting from 1", "I/N"},
         {"--list", &list_, "List the cases and run nothing; with --keep, write their input sets"},
         {"--keep", &keep_, "Keep each model with its recordings, ready for check", "DIR"},
         {"--baseline", &baseline_, "An earlier JSON or CSV; exit 1 only on a regression", "FILE"},
         {"--merge", &merge_, "Run nothing, and report on these earlier results together", "FILE"},
         text_file_flag("--csv", csv_, "Write a row for each combination"),
         text_file_flag("--markdown", markdown_, "Write the matrix"),
         json_flag(json_),
         {"--python", &python_,
          "The interpreter that has PyTorch and the engine; $ONNXPROBE_PYTHON or python3 by default", "PROGRAM"},
         {"--driver", &driver_, "A script that serves PyTorch modules of your own", "FILE"},
         {"--timeout", &timeout_, "For each export; 90 by default", "SECONDS"},
         {"-v,--verbose", &verbose_, "Print each result on standard error as it comes"}});
  }

  int run() override {
    if (list_) return list_cases();
    // Whatever can be refused is refused before the minutes of work.
    const std::optional<eval::Evaluation> baseline =
        baseline_ ? std::optional(eval::load_evaluation(*baseline_)) : std::nullopt;
    std::optional<ReportFile> csv;
    std::optional<ReportFile> markdown;
    if (csv_) csv.emplace(*csv_);
    if (markdown_) markdown.emplace(*markdown_);

    const eval::Evaluation results = merge_.empty() ? evaluate() : merged();
    if (csv && results.size() != 0) csv->write(to_csv(results));
    if (markdown && results.size() != 0) markdown->write(to_markdown(results));
    std::optional<std::vector<eval::Record>> worse;
    if (!json_) std::cout << to_string(results, {.color = use_color()});
    if (baseline && results.size() != 0) worse = eval::regressions(*baseline, results);
    if (json_) {
      std::cout << (worse ? to_json(results, *worse) : to_json(results)) << '\n';
    } else if (baseline && worse) {
      print_regressions(*baseline, results, *worse);
    }
    for (const eval::ExporterStatus& status : results.exporters) {
      if (status.available) continue;
      throw Error({.code = "unavailable", .cause = status.name + " is unavailable: " + printable(status.detail, 1000)});
    }
    return (worse ? worse->empty() : std::ranges::none_of(results, blames_exporter)) ? exit_fine : exit_different;
  }

 private:
  static bool blames_exporter(const eval::Record& record) {
    return !record.success() && record.outcome != eval::Outcome::no_kernel;
  }

  static void print_regressions(const eval::Evaluation& baseline, const eval::Evaluation& results,
                                const std::vector<eval::Record>& worse) {
    const auto unknown = std::ranges::count_if(results, [&](const eval::Record& record) {
      return baseline.find(record.case_name, record.exporter, record.dynamic) == nullptr;
    });
    std::cout << '\n' << counted(worse.size(), "regression", "regressions") << " from the baseline";
    if (unknown > 0) std::cout << ", which lacks " << unknown << " of these " << results.size() << " combinations";
    std::cout << '\n';
    for (const eval::Record& record : worse) std::cout << "  " << record << '\n';
  }

  static std::pair<std::string, std::string> name_and_value(const char* option, const std::string& text) {
    const std::size_t sign = text.find('=');
    if (sign == std::string::npos || sign + 1 == text.size()) {
      refuse_argument(option + (" takes NAME=..., not " + as_typed(text)));
    }
    return {text.substr(0, sign), text.substr(sign + 1)};
  }

  [[nodiscard]] std::vector<eval::Case> chosen_cases() const {
    std::vector<eval::Case> cases = eval::select_cases(eval::discover(), cases_);
    if (!shard_) return cases;
    std::size_t index = 0;
    std::size_t count = 0;
    const char* const end = shard_->data() + shard_->size();
    const char* const slash = std::from_chars(shard_->data(), end, index).ptr;
    if (*slash != '/' || std::from_chars(slash + 1, end, count).ptr != end) {
      refuse_argument("--shard takes I/N, such as 1/4, not " + as_typed(*shard_));
    }
    return eval::shard(cases, index, count);
  }

  [[nodiscard]] std::vector<eval::Exporter> chosen_exporters() const {
    if (timeout_ < 1 || timeout_ > 1'000'000) refuse_argument("--timeout must be from 1 to 1000000");
    const eval::CommandOptions options{.timeout = std::chrono::seconds(timeout_)};
    std::vector<eval::Exporter> exporters = eval::find_exporters(exporters_, {python_, driver_, options});
    for (const std::string& text : commands_) {
      const auto [name, command] = name_and_value("--command", text);
      exporters.push_back(eval::command_exporter(name, shell_command(command), options));
    }
    for (const std::string& text : folders_) {
      const auto [name, folder] = name_and_value("--models", text);
      exporters.push_back(eval::folder_exporter(name, folder));
    }
    if (exporters.empty()) exporters.push_back(eval::reference_exporter());
    return exporters;
  }

  [[nodiscard]] eval::Evaluation evaluate() {
    runtime_.use_python(python_);
    eval::EvaluationOptions options{
        .exporters = chosen_exporters(), .verbose = verbose_, .catalogue = chosen_cases(), .keep = keep_};
    if (mode_ != "both") options.dynamic = {mode_ == "dynamic"};
    if (!verbose_) options.on_progress = show_progress;
    eval::Evaluation results = eval::evaluation(runtime_.runtime(), options);
    show_progress({});
    return results;
  }

  [[nodiscard]] eval::Evaluation merged() const {
    if (!exporters_.empty() || !commands_.empty() || !folders_.empty() || !cases_.empty() || shard_ || !keep_.empty() ||
        mode_ != "both") {
      refuse_argument("--merge runs nothing, so it takes no exporter, case, mode, shard or --keep");
    }
    std::vector<eval::Evaluation> shards;
    shards.reserve(merge_.size());
    for (const std::string& file : merge_) shards.push_back(eval::load_evaluation(file));
    return eval::merge(shards);
  }

  [[nodiscard]] int list_cases() const {
    const std::vector<eval::Case> cases = chosen_cases();
    for (const eval::Case& a_case : cases) {
      if (!keep_.empty()) eval::save_case(std::filesystem::path(keep_) / a_case.name, a_case);
    }
    std::cout << (json_ ? to_json(cases) + '\n' : eval::to_string(cases));
    return exit_fine;
  }

  RuntimeFlags runtime_;
  std::vector<std::string> exporters_;
  std::vector<std::string> commands_;
  std::vector<std::string> folders_;
  std::vector<std::string> cases_;
  std::vector<std::string> merge_;
  std::string mode_ = "both";
  std::string keep_;
  std::string python_;
  std::string driver_;
  std::optional<std::string> shard_;
  std::optional<std::string> baseline_;
  std::optional<std::string> csv_;
  std::optional<std::string> markdown_;
  std::int64_t timeout_ = 90;
  bool list_ = false;
  bool json_ = false;
  bool verbose_ = false;
};

const Registration eval_command = register_command<EvalCommand>("eval");

}  // namespace
}  // namespace onnxprobe::cli
