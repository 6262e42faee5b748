#include <algorithm>
#include <iostream>
#include <onnxprobe/compare.hpp>
#include <onnxprobe/formats.hpp>
#include <onnxprobe/render.hpp>

#include "../ci_flags.hpp"
#include "../command.hpp"
#include "../map_flags.hpp"
#include "../set_flags.hpp"
#include "../tolerance_flags.hpp"

namespace onnxprobe::cli {
namespace {

class CompareCommand final : public Command {
 public:
  [[nodiscard]] std::string summary() const override { return "Compare two data files, or the weights of two models"; }

  [[nodiscard]] std::vector<std::string> examples() const override {
    return {"onnxprobe compare expected.onnx actual.onnx --atol 1e-4",
            "onnxprobe compare torch.npz ort.safetensors --ignore-dtype --atol 'logits=1e-2' --quantile 0.999",
            "onnxprobe compare a.npy b.npy --ulp --histogram --error-quantile 0.99",
            "onnxprobe compare python/call0.inputs.onnx app/call0.inputs.onnx --model model.onnx"};
  }

  [[nodiscard]] std::vector<Argument> arguments() override {
    return tolerances_.after(sets_.after(map_.after(
        {{"EXPECTED", &expected_, "The reference: .onnx, .npy, .npz, .safetensors, .pb, .json, .bin or .raw"},
         {"ACTUAL", &actual_, "The file to judge"},
         raw_flag(raw_),
         json_flag(json_),
         text_flag(text_),
         html_flag(html_),
         ci_.junit_flag(),
         ci_.markdown_flag(),
         {"--ulp", &ulp_, "Also give the largest distance in representable values"},
         {"--histogram", &histogram_, "Also count the errors by decade"},
         {"--error-quantile", &error_quantiles_, "Also give this quantile of the error, from 0 to 1", "SHARE"},
         {"--max-leaves", &max_leaves_, "The most leaves to show in full; the default is 10", "N"},
         {"--model", &model_,
          "ACTUAL holds this model's inputs or outputs by name: map EXPECTED's items to those names", "MODEL"}})));
  }

  int run() override {
    const Tolerance tolerance = tolerances_.tolerance();
    const CompareOptions options = compare_options();
    if (max_leaves_ < 0) refuse_argument("--max-leaves must be 0 or more");
    if (!model_ && map_.is_given()) refuse_argument("--map and --other-cache-order need --model");
    const auto [expected, actual] = model_ ? load_by_model_names() : load_pair(expected_, actual_, raw_);
    const Report report = onnxprobe::compare(expected, actual, tolerance, options);
    const TextOptions text{.color = use_color(), .max_leaves = static_cast<std::size_t>(max_leaves_)};
    if (text_) ReportFile(*text_).write(to_string(report, {.max_leaves = text.max_leaves}));
    if (html_) ReportFile(*html_).write(to_html(report, expected, actual));
    ci_.write(report);
    std::cout << (json_ ? to_json(report) + '\n' : to_string(report, text));
    return report.match() ? exit_fine : exit_different;
  }

 private:
  /// Ties the items as `check` does, and shows how.
  [[nodiscard]] std::pair<Value, Value> load_by_model_names() const {
    if (!raw_.empty()) refuse_argument("--raw cannot be used with --model");
    const onnx::ModelProto model = load_structure(*model_);
    const MapOptions options = map_.options(model);
    const Value actual = load_any(actual_);
    const auto has_any_of = [&](const auto& declared) {
      return actual.is_mapping() && std::ranges::any_of(declared, [&](const onnx::ValueInfoProto& value) {
               return actual.find(value.name()) != nullptr;
             });
    };
    std::ostream& log = json_ ? std::cerr : std::cout;
    if (has_any_of(model.graph().input())) {
      const Value inputs = load_inputs(expected_, &model);
      const MappedInputs mapped =
          naming(&ErrorInfo::file, expected_, [&] { return map_inputs(model, inputs, options); });
      log << "inputs:\n" << mapped.mapping;
      return {mapped.feeds, actual};
    }
    if (!has_any_of(model.graph().output())) {
      throw Error({.code = "bad_argument",
                   .file = actual_,
                   .cause = "it holds none of the model's inputs or outputs by name",
                   .remedy = "give the application's recording second, or leave --model out"});
    }
    const Value recorded = load_any(expected_);
    const Mapping mapping = naming(&ErrorInfo::file, expected_, [&] { return map_outputs(actual, recorded, options); });
    log << "outputs:\n" << mapping;
    std::vector<Entry> expected;
    std::vector<Entry> kept;
    for (const Link& link : mapping.links) {
      expected.push_back({link.name, recorded.at(link.path)});
      kept.push_back({link.name, actual[link.name]});
    }
    // These then show as extra, unlike those that a rule leaves out.
    for (const std::string& name : mapping.unmatched) kept.push_back({name, actual[name]});
    if (kept.empty()) refuse_argument("--map leaves nothing to compare");
    return {Value::dict(std::move(expected)), Value::dict(std::move(kept))};
  }

  [[nodiscard]] CompareOptions compare_options() const {
    CompareOptions options = sets_.added_to(tolerances_.options());
    options.ulp = ulp_;
    options.histogram = histogram_;
    for (const std::string& share : error_quantiles_) {
      naming(&ErrorInfo::place, "--error-quantile",
             [&] { validate_tolerance({.quantile = options.error_quantiles.emplace_back(parse_number(share))}); });
    }
    return options;
  }

  std::string expected_;
  std::string actual_;
  std::string raw_;
  std::optional<std::string> text_;
  std::optional<std::string> html_;
  std::optional<std::string> model_;
  MapFlags map_;
  SetFlags sets_;
  CiFlags ci_;
  ToleranceFlags tolerances_;
  std::vector<std::string> error_quantiles_;
  std::int64_t max_leaves_ = 10;
  bool json_ = false;
  bool ulp_ = false;
  bool histogram_ = false;
};

const Registration compare_command = register_command<CompareCommand>("compare");

}  // namespace
}  // namespace onnxprobe::cli
