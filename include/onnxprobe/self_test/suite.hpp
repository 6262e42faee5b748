#pragma once

// Runs every test of a model against itself.

#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/graph/attributes.hpp>
#include <onnxprobe/graph/lint/lint.hpp>
#include <onnxprobe/probes/batch.hpp>
#include <onnxprobe/probes/cache.hpp>
#include <onnxprobe/probes/finite.hpp>
#include <onnxprobe/probes/float16.hpp>
#include <onnxprobe/probes/optimizer.hpp>
#include <onnxprobe/probes/padding.hpp>
#include <onnxprobe/probes/repeat.hpp>
#include <onnxprobe/probes/shapes.hpp>
#include <onnxprobe/self_test/engine_test.hpp>
#include <onnxprobe/self_test/report.hpp>
#include <onnxprobe/self_test/second_looks.hpp>
#include <onnxprobe/store/recording.hpp>
#include <onnxprobe/store/structure.hpp>

namespace onnxprobe::detail::self_test {

using namespace probes;

class Suite {
 public:
  /// Without `calls`, some are generated.
  Suite(const Runtime& engine, const std::filesystem::path& file, const LazyRecordings& calls,
        const AuditOptions& options)
      : engine_(engine),
        file_(file),
        calls_(calls),
        options_(options),
        tested_(engine, file, trace::Workspace(options.memory), options.reference_runtime),
        structure_(tested_.structure()),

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
      if (runtime::is_fatal(info)) remarks_.add_finding(judge::fatal_finding("every call", info));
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
    const Runtime plain = runtime::unoptimized(tested_.other_engine() != nullptr ? *tested_.other_engine() : engine_);
    auto as_it_is = std::make_unique<judge::Subject>(plain, file_, tested_.workspace);
    judge::Subject& subject = *as_it_is;
    const runtime::Stopwatch watch;
    const Session session = subject.session();
    bench_.emplace(
        random_.empty() ? std::move(as_it_is) : subject.patched(graph::hold_random_nodes(subject.graph().model.proto)),
        plan_.emplace(structure_, options_.generate));
    if (calls_.size() > 0) return run_given_calls(subject);
    GenerateOptions wanted = options_.generate;
    wanted.on_progress = options_.on_progress;
    wanted.memory = std::min(wanted.memory, options_.memory);
    const auto executor = [&]() -> const trace::Executor& { return bench_->subject.executor(); };
    inputs::Samples samples = inputs::find_samples({session, watch.elapsed(), executor}, *plan_, wanted);
    tested_.workspace.note_ordinary_run(watch.elapsed() / samples.calls.size());
    for (const inputs::SampleCall& call : samples.calls) bench_->add_call(call.name, call.feeds, call.outputs);
    axes_ = std::move(samples.axes);
    report_.generated = std::move(samples.generated);
  }

  void run_given_calls(judge::Subject& subject) {
    std::optional<ErrorInfo> first;
    for (std::size_t i = 0; i < calls_.size(); ++i) {
      progress(concat("call ", i + 1, " of ", calls_.size()));
      const Recording given = calls_[i];
      const std::string label = judge::call_label(given.name);
      const Value feeds =
          at_place(given.name, {}, [&] { return map_inputs(structure_, given.inputs, options_.map).feeds; });
      const judge::Result result = subject.run(feeds);
      if (result.failure && !first)
        failed_call_ = ShapesTest(*bench_, axes_).call_fails(label, feeds, *(first = result.failure));
      if (!result.failure) bench_->add_call(label, feeds, result.outputs);
    }
    if (bench_->calls.empty()) throw Error(*first);
  }

  void test(const std::string& name, const std::function<AuditTest()>& work) {
    progress("testing " + name);
    AuditTest& result = *std::ranges::find(report_.tests, name, &AuditTest::name);
    (result = work()).name = name;
    if (result.evidence) result.evidence->name = name;
    const auto failed = std::ranges::find(report_.tests, Status::failed, &AuditTest::status);
    if (!options_.on_interim) return;
    if (failed != report_.tests.end())
      return options_.on_interim(Verdict::different, concat("the test ", failed->name, " fails: ", failed->reason));
    options_.on_interim(Verdict::inconclusive,
                        counted(std::ranges::count(report_.tests, Status::passed, &AuditTest::status), "test") +
                            " passed, and none failed");
  }

  /// Whether some output of some call has elements, and a dtype that `fits`.
  [[nodiscard]] bool has_output(bool (*fits)(DType)) const {
    return std::ranges::any_of(bench_->calls, [&](const Call& call) {
      return std::ranges::any_of(leaves(call.outputs.get()), [&](const Leaf& leaf) {
        return leaf.value.is_tensor() && leaf.value.tensor().count() > 0 && fits(leaf.value.tensor().dtype());
      });
    });
  }

  using Test = std::function<AuditTest(Bench&)>;

  /// Runs the test on an edited model. Its result holds if it is a failure, or if `first` was open.
  AuditTest look_again(const Test& work, Bench* other, const char* how, AuditTest first) {
    if (other == nullptr) return first;
    bench_->subject.close_session();
    AuditTest second = work(*other);
    other->subject.close_session();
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
    RepeatTest repeat(*bench_, random_);
    test("repeat", [&] { return repeat.run(tested_); });
    const auto if_repeatable = [&](const std::string& name, const Test& work) {
      test(name, [&] { return repeat.varies ? undecided("two runs of one call differ already") : decide(work); });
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
    // The first calls ran with the random nodes as they are.
    const bool reruns = !random_.empty() || tested_.other_engine() != nullptr;
    if_repeatable("optimizer", [&](Bench& bench) { return OptimizerTest(bench, engine_, reruns).run(); });
    bench_->subject.close_session();
    test("engine", [&] {
      if (!options_.reference_runtime) return skipped("--engine names no other engine");
      if (tested_.has_lost_trusted_engine) return undecided("the reference engine does not load the model");
      if (tested_.other_engine() == nullptr) return skipped("the reference engine is the same one");
      return random_.empty() ? test_engine(*bench_, tested_, options_.on_progress)
                             : undecided("it is random, and engines draw different numbers");
    });
  }

  const Runtime& engine_;
  const std::filesystem::path& file_;
  const LazyRecordings& calls_;
  const AuditOptions& options_;
  /// The model as it is, on the engine under test.
  judge::Subject tested_;
  const onnx::ModelProto& structure_;
  std::optional<inputs::Plan> plan_;
  /// Lint's warnings of nodes that draw numbers or train.
  const std::vector<Finding> random_;
  std::optional<Bench> bench_;
  std::vector<inputs::AxisTrial> axes_;
  std::optional<AuditTest> failed_call_;

  bool is_empty_ = false;
  bool has_floats_ = false;
  /// The edited models, once they have been needed; null where there is no such edit.
  std::optional<std::unique_ptr<Bench>> scales_held_;
  std::optional<std::unique_ptr<Bench>> cut_short_;
  judge::Remarks remarks_;
  AuditReport report_;
};

}  // namespace onnxprobe::detail::self_test
