#pragma once

#include <onnxprobe/audit/audit.hpp>
#include <onnxprobe/audit/batch.hpp>
#include <onnxprobe/audit/cache.hpp>
#include <onnxprobe/audit/engines.hpp>
#include <onnxprobe/audit/numbers.hpp>
#include <onnxprobe/audit/padding.hpp>
#include <onnxprobe/audit/shapes.hpp>
#include <onnxprobe/check/call.hpp>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/graph/attributes.hpp>
#include <onnxprobe/graph/hold_random.hpp>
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
    const Runtime plain = trace::unoptimized(has_other_engine_ ? *examiner.other_engine() : engine_);
    const Session session = plain.load(file_);

    store::ModelFile model = subject.read();
    graph::RandomHolder holder(graph::opset_of(structure_));
    if (!random_.empty()) {
      holder.hold(*model.proto.mutable_graph());
      for (onnx::FunctionProto& function : *model.proto.mutable_functions()) holder.hold(function);
    }
    is_held_ = holder.is_complete;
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

  void run_tests() {
    Bench& bench = *bench_;
    const auto if_repeatable = [&](const std::string& name, const std::function<AuditTest()>& work) {
      test(name, [&] { return is_held_ ? work() : skipped("it draws random numbers that cannot be held fixed"); });
    };
    const auto has_batch = [](const inputs::AxisTrial& trial) {
      return std::ranges::count(trial.axes, inputs::Axis::Kind::batch, &inputs::Axis::kind) > 0;
    };
    const auto batch = std::ranges::find_if(axes_, has_batch);
    test("shapes", [&] { return failed_call_ ? *failed_call_ : ShapesTest(bench, axes_).run(); });
    test("finite", [&] { return test_finite(bench); });
    if_repeatable("padding", [&] { return PaddingTest(bench).run(); });
    if_repeatable("cache", [&] { return CacheTest(bench).run(); });
    if_repeatable("float16", [&] { return test_float16(bench); });
    // These two come together, since they share the floor of the first call.
    if_repeatable("batch",
                  [&] { return test_batch(bench, batch == axes_.end() ? std::vector<inputs::Axis>() : batch->axes); });
    if_repeatable("optimizer", [&] { return OptimizerTest(bench, engine_).run(); });
    bench.session.reset();
    test("repeat", [&] { return repeat(); });
    test("engine", [&] {
      if (!has_other_engine_)
        return skipped(options_.reference_runtime ? "the reference engine is the same one, or does not load the model"
                                                  : "--engine names no other engine");
      return random_.empty() ? test_engine(bench, engine_, options_)
                             : skipped("it is random, and engines draw different numbers");
    });
  }

  AuditTest repeat() {
    std::optional<Session> session;
    for (const Runtime& level : {engine_, trace::unoptimized(engine_)}) {
      if (!session) trace::engine_failure([&] { session = level.load(file_); });
    }
    if (!session) return skipped("it does not load on this engine");
    const AuditTest result = test_repeat(*bench_, *session, random_);
    remarks_.add(check::placement_remarks(*session, report_.engine));
    return result;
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
  bool is_held_ = true;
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
