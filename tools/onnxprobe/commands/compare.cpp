#include <iostream>
#include <onnxprobe/compare.hpp>
#include <onnxprobe/formats.hpp>
#include <onnxprobe/render.hpp>

#include "../command.hpp"
#include "../tolerance_flags.hpp"

namespace onnxprobe::cli {
namespace {

class CompareCommand final : public Command {
 public:
  [[nodiscard]] std::string summary() const override { return "Compare two data files, or the weights of two models"; }

  [[nodiscard]] std::vector<std::string> examples() const override {
    return {"onnxprobe compare expected.onnx actual.onnx --atol 1e-4",
            "onnxprobe compare torch.npz ort.safetensors --ignore-dtype --atol 'logits=1e-2' --quantile 0.999",
            "onnxprobe compare a.npy b.npy --ulp --histogram --error-quantile 0.99"};
  }

  [[nodiscard]] std::vector<Argument> arguments() override {
    return tolerances_.after(
        {{"EXPECTED", &expected_, "The reference: .onnx, .npy, .npz, .safetensors, .pb, .json, .bin or .raw"},
         {"ACTUAL", &actual_, "The file to judge"},
         raw_flag(raw_),
         json_flag(json_),
         text_flag(text_),
         html_flag(html_),
         {"--ulp", &ulp_, "Also give the largest distance in representable values"},
         {"--histogram", &histogram_, "Also count the errors by decade"},
         {"--error-quantile", &error_quantiles_, "Also give this quantile of the error, from 0 to 1", "SHARE"},
         {"--max-leaves", &max_leaves_, "The most leaves to show in full; the default is 10", "N"}});
  }

  int run() override {
    const Tolerance tolerance = tolerances_.tolerance();
    const CompareOptions options = compare_options();
    if (max_leaves_ < 0) refuse_argument("--max-leaves must be 0 or more");
    const auto [expected, actual] = load_pair(expected_, actual_, raw_);
    const Report report = onnxprobe::compare(expected, actual, tolerance, options);
    const TextOptions text{.color = use_color(), .max_leaves = static_cast<std::size_t>(max_leaves_)};
    if (text_) TextFile(*text_).write(to_string(report, {.max_leaves = text.max_leaves}));
    if (html_) TextFile(*html_).write(to_html(report, expected, actual));
    std::cout << (json_ ? to_json(report) + '\n' : to_string(report, text));
    return report.match() ? exit_fine : exit_different;
  }

 private:
  [[nodiscard]] CompareOptions compare_options() const {
    CompareOptions options = tolerances_.options();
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
