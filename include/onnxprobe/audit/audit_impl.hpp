#pragma once

#include <onnxprobe/audit/audit.hpp>
#include <onnxprobe/audit/batch.hpp>
#include <onnxprobe/audit/cache.hpp>
#include <onnxprobe/audit/engines.hpp>
#include <onnxprobe/audit/numbers.hpp>
#include <onnxprobe/audit/padding.hpp>
#include <onnxprobe/audit/second_looks.hpp>
#include <onnxprobe/audit/shapes.hpp>
#include <onnxprobe/check/call.hpp>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/graph/attributes.hpp>
#include <onnxprobe/graph/lint/lint.hpp>
#include <onnxprobe/store/structure.hpp>

namespace onnxprobe::detail::audit {

class Audit {
 public:
  Audit(const Runtime& engine, const std::filesystem::path& file, const AuditOptions& options)
      : engine_(engine),
        file_(file),
        options_(options),
        structure_(load_structure(file)),
        plan_(structure_),
        random_(lint_warnings(structure_)) {
    for (const char* name :
         {"shapes", "finite", "repeat", "optimizer", "batch", "padding", "cache", "float16", "engine"})
      report_.tests.push_back({.name = name, .reason = "no call runs"});
  }

  AuditReport run() && {
    report_.engine = engine_.info();
    remarks_ = {lint(file_, {report_.engine, options_.max_opset}), random_};
    try {
      prepare();
    } catch (const Error& error) {
      const ErrorInfo& info = error.info();
      if (runtime::is_fatal(info)) remarks_.add_finding(check::fatal_finding("every call", info));
      if (remarks_.findings.empty() || (!runtime::is_engine_failure(info) && info.code != "no_valid_input"))
        rethrow_at(error, utf8_of(file_), {});
      bench_.reset();
    }
    if (bench_) run_tests();
    if (bench_) remarks_.add(bench_->remarks);
    report_.findings = std::move(remarks_.findings);
    report_.warnings = std::move(remarks_.warnings);
    return std::move(report_);
  }

 private:
  using Status = AuditTest::Status;

  void progress(const std::string& step) const {
    if (options_.on_progress) options_.on_progress(step);
  }

  /// Loads the model on the engine that its own properties are tested on, and finds calls that run there.
  void prepare() {
    progress("loading the model");
    check::Subject subject = check::subject_in_file(engine_, file_, structure_);
    subject.reference = options_.reference_runtime;
    check::Examiner examiner(subject, {});
    has_other_engine_ = examiner.other_engine() != nullptr;
    is_same_engine_ = !has_other_engine_ && !examiner.has_lost_reference();
    const Runtime plain = trace::unoptimized(has_other_engine_ ? *examiner.other_engine() : engine_);
    const Session session = plain.load(file_);

    store::ModelFile model = subject.read();
    if (!random_.empty()) model.proto = graph::apply(model.proto, graph::hold_random_nodes(model.proto));
    bench_.emplace(plain, std::move(model), !random_.empty(), plan_);
    if (random_.empty()) bench_->session = session;
    if (!options_.calls.empty()) return run_given_calls(session);
    GenerateOptions wanted = options_.generate;
    wanted.on_progress = options_.on_progress;
    inputs::Samples samples = inputs::find_samples(session, structure_, plan_, wanted);
    bench_->calls = std::move(samples.calls);
    axes_ = std::move(samples.axes);
    report_.generated = std::move(samples.generated);
  }

  void run_given_calls(const Session& session) {
    std::optional<ErrorInfo> first;
    for (const Recording& given : options_.calls) {
      SampleCall call{
          check::call_label(given.name),
          at_place(given.name, {}, [&] { return map_inputs(structure_, given.inputs, options_.map).feeds; }),
          {}};
      const auto failure = trace::engine_failure([&] { call.outputs = session.run(call.feeds).clone(); });
      if (failure && !first)
        failed_call_ = ShapesTest(*bench_, axes_).call_fails(call.name, call.feeds, *(first = failure));
      if (!failure) bench_->calls.push_back(std::move(call));
    }
    if (bench_->calls.empty()) throw Error(*first);
  }

  void test(const std::string& name, const std::function<AuditTest()>& work) {
    progress("testing " + name);
    AuditTest& result = *std::ranges::find(report_.tests, name, &AuditTest::name);
    (result = work()).name = name;
    if (result.evidence) result.evidence->name = name;
  }

  /// Whether some output of some call has elements, and a dtype that `fits`.
  [[nodiscard]] bool has_output(bool (*fits)(DType)) const {
    return std::ranges::any_of(bench_->calls, [&](const SampleCall& call) {
      return std::ranges::any_of(leaves(call.outputs), [&](const Leaf& leaf) {
        return leaf.value.is_tensor() && leaf.value.tensor().count() > 0 && fits(leaf.value.tensor().dtype());
      });
    });
  }

  using Test = std::function<AuditTest(Bench&)>;

  /// Runs the test on an edited model. Its result holds if it is a failure, or if `first` was open.
  AuditTest look_again(const Test& work, Bench* other, const char* how, AuditTest first) {
    if (other == nullptr) return first;
    bench_->session.reset();
    AuditTest second = work(*other);
    other->session.reset();
    bench_->remarks.add(other->remarks);
    const bool decides =
        second.status == Status::failed || (second.status == Status::passed && first.status == Status::undecided);
    if (!decides) return first;
    second.reason = concat(how, ", ", second.reason);
    if (second.evidence) second.evidence->outputs = {};
    return second;
  }

  AuditTest decide(const Test& work) {
    AuditTest result = work(*bench_);
    if (result.status == Status::passed && is_empty_) result = undecided("its outputs are empty in every call");
    if (result.status == Status::undecided) {
      if (!scales_held_) scales_held_ = bench_->patched(with_scales_held(*bench_));
      result = look_again(work, scales_held_->get(), "with its dynamic scales held", result);
    }
    // A choice, such as a label, hides a small fault.
    if (result.status == Status::undecided || (result.status == Status::passed && !has_floats_)) {
      const Bench& whole = scales_held_ && *scales_held_ ? **scales_held_ : *bench_;
      if (!cut_short_) cut_short_ = whole.patched(TellingTensors(whole).as_outputs());
      result = look_again(work, cut_short_->get(), "before its choices and sensitive steps", result);
    }
    return result;
  }

  void run_tests() {
    is_empty_ = !has_output([](DType) { return true; });
    has_floats_ = has_output([](DType dtype) { return is_floating(dtype) || is_complex(dtype); });
    if (is_empty_) {
      remarks_.add_undecided({"nothing-compared",
                              {},
                              "every output is empty in every call, so the last steps are untested",
                              "give calls on which the model finds something, with --inputs"});
    }
    test("shapes", [&] { return failed_call_ ? *failed_call_ : ShapesTest(*bench_, axes_).run(); });
    test("finite", [&] { return decide(test_finite); });
    test("repeat", [&] { return RepeatTest(*bench_, random_).run(engine_); });
    const auto if_repeatable = [&](const std::string& name, const Test& work) {
      test(name, [&] {
        const bool varies = graph::has_code(bench_->remarks.findings, "random");
        return varies ? undecided("two runs of one call differ already") : decide(work);
      });
    };
    const auto has_batch = [](const inputs::AxisTrial& trial) {
      return std::ranges::count(trial.axes, inputs::Axis::Kind::batch, &inputs::Axis::kind) > 0;
    };
    const auto batch = std::ranges::find_if(axes_, has_batch);
    if_repeatable("padding", [](Bench& bench) { return PaddingTest(bench).run(); });
    if_repeatable("cache", [](Bench& bench) { return CacheTest(bench).run(); });
    if_repeatable("float16", test_float16);
    if_repeatable("batch", [&](Bench& bench) {
      return BatchTest(bench, batch == axes_.end() ? std::vector<inputs::Axis>() : batch->axes).run();
    });
    if_repeatable("optimizer", [&](Bench& bench) { return OptimizerTest(bench, engine_).run(); });
    bench_->session.reset();
    test("engine", [&] {
      if (!options_.reference_runtime) return skipped("--engine names no other engine");
      if (!has_other_engine_)
        return is_same_engine_ ? skipped("the reference engine is the same one")
                               : undecided("the reference engine does not load the model");
      return random_.empty() ? test_engine(*bench_, engine_, options_)
                             : undecided("it is random, and engines draw different numbers");
    });
  }

  const Runtime& engine_;
  const std::filesystem::path& file_;
  const AuditOptions& options_;
  const onnx::ModelProto structure_;
  const inputs::Plan plan_;
  /// Lint's warnings of nodes that draw numbers or train.
  const std::vector<Finding> random_;
  std::optional<Bench> bench_;
  std::vector<inputs::AxisTrial> axes_;
  std::optional<AuditTest> failed_call_;
  bool has_other_engine_ = false;
  bool is_same_engine_ = false;
  bool is_empty_ = false;
  bool has_floats_ = false;
  /// The edited models, once they have been needed; null where there is no such edit.
  std::optional<std::unique_ptr<Bench>> scales_held_;
  std::optional<std::unique_ptr<Bench>> cut_short_;
  check::Remarks remarks_;
  AuditReport report_;
};

}  // namespace onnxprobe::detail::audit

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE AuditReport audit(const Runtime& runtime, const std::filesystem::path& model,
                                          const AuditOptions& options) {
  return detail::audit::Audit(runtime, model, options).run();
}

}  // namespace onnxprobe
