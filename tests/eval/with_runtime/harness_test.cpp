#include <doctest/doctest.h>

#include <cmath>
#include <onnxprobe/adapters/onnxruntime.hpp>
#include <onnxprobe/eval.hpp>

#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/models.hpp"

namespace op = onnxprobe;

namespace {

const op::Runtime& onnx_runtime() {
  static const op::Runtime runtime = op::OnnxRuntime({.threads = 1});
  return runtime;
}

op::eval::Case scaling_case() {
  using Floats = std::vector<float>;
  const auto eager = [](const op::eval::Arguments& in) -> op::Value {
    return Eigen::VectorXf(in[0].as<Eigen::VectorXf>() * in[1].as<float>());
  };
  op::eval::Case scale{.name = "Scale",
                       .parameters = {"x", "factor"},
                       .input_sets = {{Floats{1, 2}, 2.0}, {Floats{1, 2, 3}, 3.0}, {Floats{-1, 5}, 2.0}},
                       .dynamic = {{.input = "x", .axis = 0, .name = "N"}},
                       .eager = eager,
                       .reference = "(float[N] x, float factor) => (float[N] y) { y = Mul(x, factor) }"};
  return scale;
}

/// What becomes of an exporter that gives `graph`, whatever it is asked.
op::eval::Record record_for(const std::string& graph, bool dynamic = true,
                            const op::eval::Case& a_case = scaling_case()) {
  const op::eval::Exporter exporter{
      "wrong", [&](const op::eval::Case&, bool) { return op::eval::Export{test::model_of("g " + graph)}; }};
  return op::eval::run_exporter(onnx_runtime(), exporter, a_case, {.dynamic = dynamic, .quiet = true});
}

std::string verdict(const op::eval::Record& record) { return to_string(record.outcome) + " " + record.error_step; }

TEST_CASE("the reference graphs pass, but for the kernel that ONNX Runtime lacks") {
  const op::eval::Evaluation results =
      op::eval::evaluation(onnx_runtime(), {.exporters = op::eval::find_exporters({"reference"})});
  CHECK(results.size() == 92);
  for (const op::eval::Record& record : results) {
    CHECK_MESSAGE((record.success() || (record.case_name == "TypeBFloat16" && verdict(record) == "no_kernel ort-init")),
                  to_string(record));
  }
}

TEST_CASE("a user's own case goes through the harness") {
  const op::Runtime runtime = op::OnnxRuntime();
  op::eval::EvaluationOptions options{.exporters = op::eval::find_exporters({"reference"}), .cases = {"Scale"}};
  options.catalogue.push_back(scaling_case());
  const op::eval::Evaluation results = op::eval::evaluation(runtime, options);
  REQUIRE(results.size() == 2);
  CHECK(results[1].dynamic);
  CHECK(results[1].success());
  CHECK(results[1].max_abs == 0);
}

TEST_CASE("a wrong exporter can fail at each step") {
  const auto result_of = [](auto run) {
    return op::eval::run_exporter(onnx_runtime(), {"wrong", run}, scaling_case(), {.quiet = true});
  };
  const op::eval::Record thrown =
      result_of([](const op::eval::Case&, bool) -> op::eval::Export { throw std::logic_error("no"); });
  CHECK(to_string(thrown) == "Scale, wrong, static: export: no");
  CHECK_FALSE(thrown.max_abs);
  CHECK(verdict(result_of([](const op::eval::Case&, bool) { return op::eval::Export{.error_step = "convert"}; })) ==
        "failed convert");
  CHECK(verdict(record_for("(float[N] a, float b, float c) => (float[N] y) { y = Sum(a, b, c) }")) == "failed inputs");
  CHECK(verdict(record_for("(float[N] x) => (float[N] y) { y = Neg(missing) }")) == "failed ort-init");
  CHECK(verdict(record_for("(int64[N] x) => (int64[N] y) { y = Neg(x) }")) == "failed run.0");
  CHECK(verdict(record_for("(float[N] x) => (float[N] y) { y = Neg(x) }")) == "wrong diff.0");
  CHECK(verdict(record_for("(float[2] x, float factor) => (float[2] y) { y = Mul(x, factor) }")) == "failed dynamic");
  CHECK(verdict(record_for(R"((float[N] x, float factor) => (float[M] y) {
    shape = Constant<value = int64[1] {2}>() z = Reshape(x, shape) y = Mul(z, factor) })")) == "failed run.1");

  op::eval::Case broken = scaling_case();
  broken.input_sets[1][0] = op::list(broken.input_sets[1][0]);
  CHECK(verdict(record_for(broken.reference, true, broken)) == "failed eager.1");
  broken.eager = [](const op::eval::Arguments&) { return op::Value(std::vector<float>{2, 4}); };
  broken.input_sets.pop_back();
  CHECK(verdict(record_for(broken.reference, true, broken)) == "failed inputs.1");
}

TEST_CASE("a folded number is a silent failure in dynamic mode only") {
  const std::string folded = "(float[N] x) => (float[N] y) { y = Add(x, x) }";
  CHECK(record_for(folded, false).success());
  const op::eval::Record record = record_for(folded);
  CHECK(verdict(record) == "wrong diff.1");
  CHECK(record.max_abs == 3);
}

TEST_CASE("a static export is replayed on other values of the same shapes, and the worst error is kept") {
  const op::eval::Record record = record_for("(float[2] x) => (float[2] y) { a = Abs(x) y = Add(a, a) }", false);
  CHECK(verdict(record) == "wrong diff.2");
  CHECK(record.max_abs == 4);
}

TEST_CASE("success needs the dtype, the shape, every output and an error within 1e-4") {
  const auto ending = [](const std::string& outputs, const std::string& nodes) {
    return record_for("(float[N] data, float by) => (" + outputs + ") { z = Mul(data, by) " + nodes + " }");
  };
  CHECK(ending("float[N] y", "e = Constant<value = float {0.00009}>() y = Add(z, e)").success());
  CHECK_FALSE(ending("float[N] y", "e = Constant<value = float {0.00011}>() y = Add(z, e)").success());
  CHECK(ending("double[N] y", "y = Cast<to = 11>(z)").error == "output 0 is float64[2], not float32[2]");
  CHECK(ending("float[1,N] y", "y = Flatten<axis = 0>(z)").error == "output 0 is float32[1,2], not float32[2]");
  CHECK(ending("float[N] z, float[N] y", "y = Neg(z)").error == "output 1 is unexpected");
  CHECK(std::isinf(*ending("float[N] y", "n = Neg(z) y = Sqrt(n)").max_abs));
}

TEST_CASE("a missing kernel is kept apart from the exporter's failures") {
  CHECK(verdict(record_for("(float[N] x) => (float[N] y) { y = local.Unheard(x) }")) == "no_kernel ort-init");
}

TEST_CASE("with quiet off a failure throws") {
  op::eval::Case wrong = scaling_case();
  wrong.reference = "(float[N] x) => (float[N] y) { y = Mul(x, $2.5) }";
  const auto error =
      test::error_of([&] { return op::eval::run_exporter(onnx_runtime(), op::eval::reference_exporter(), wrong); });
  CHECK(error.code == "evaluation_wrong");
  CHECK_CONTAINS(error.cause, "diff.0: output 0: 2 of 2 elements differ, by up to 1");
}

TEST_CASE("an exporter that is not installed says how to get it, and is not scored") {
  const auto exporters = op::eval::find_exporters({"export-strict", "reference"}, {.python = "no-such-python"});
  const auto results = op::eval::evaluation(onnx_runtime(), {.exporters = exporters, .catalogue = {scaling_case()}});
  CHECK(results.size() == 2);
  CHECK(results[0].exporter == "reference");
  CHECK_FALSE(results.exporters[0].available);
  CHECK_CONTAINS(results.exporters[0].detail, "pip install torch");
}

TEST_CASE("a command starts once, and a crash or a time-out costs one row") {
  const test::TempFolder folder;
  test::written(folder / "model.onnx", test::model_of("g " + scaling_case().reference));
  const std::string script = R"(
    echo started >> "$0/starts"; echo "@ready v1"
    while read -r exporter name mode job; do
      case $name in
        Crash) sleep 60 & echo "last words" >&2; kill -9 $$ ;;
        Hang) sleep 60 ;;
        Refuse) echo "@failed convert not today" ;;
        Forget) echo @done ;;
        *) echo chatter; test -s "$job/set0.inputs.onnx" && cp "$0/model.onnx" "$job" && echo @done ;;
      esac
    done)";
  op::eval::EvaluationOptions options{
      .exporters = {op::eval::command_exporter("mine", {"sh", "-c", script, folder.path()},
                                               {.timeout = std::chrono::seconds(2)})},
      .dynamic = {true},
      .catalogue = {},
      .keep = folder / "kept"};
  for (const char* name : {"First", "Crash", "Refuse", "Forget", "Hang", "Last"})
    options.catalogue.emplace_back(scaling_case()).name = name;
  const op::eval::Evaluation results = op::eval::evaluation(onnx_runtime(), options);

  CHECK(results.exporters[0].detail == "v1");
  CHECK(results[0].success());
  CHECK(results[1].error == "the command was killed by signal 9 (last words)");
  CHECK(to_string(results[2]) == "Refuse, mine, dynamic: convert: not today");
  CHECK_CONTAINS(results[3].error, "wrote no model.onnx");
  CHECK(results[4].error == "the command gave no answer in 2 s");
  CHECK(results[5].success());
  CHECK(test::read_file(folder / "starts") == "started\nstarted\nstarted\n");
  CHECK(test::read_file(folder / "kept/mine/Last.dynamic/export.log") == "chatter\n");
}

}  // namespace
