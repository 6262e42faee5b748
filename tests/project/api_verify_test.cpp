// The public names of verify/. See api.hpp.

#include <onnxprobe/verify.hpp>

#include "api.hpp"

namespace api {

struct EchoEngine {
  [[nodiscard]] auto load(const onnx::ModelProto& /*model*/, const File& /*data_folder*/) const {
    return [](const op::Value& feeds) { return feeds; };
  }
};
static_assert(op::Engine<EchoEngine> && !op::Engine<int>);

inline void running(const onnx::ModelProto& model, const File& file, const op::Value& feeds) {
  const op::Runtime runtime = EchoEngine();
  const op::DumpScope outer = op::dump_onnx("outer");
  const op::DumpScope inner = op::dump_onnx("inner", op::DumpOptions{.folder = file, .clean = true});
  are<op::RuntimeInfo>(runtime.info());
  are<op::Session>(runtime.load("model.onnx"), runtime.load(model), runtime.load(model, file));
  are<op::Value>(runtime.load(file).run(feeds));
  are<op::SymbolicShapes>(op::guess_symbolic_shapes(model, {feeds, feeds}),
                          op::guess_symbolic_shapes(model, {feeds, feeds}, {}, op::MapOptions{}));
}

inline void verdicts(op::CheckReport checked, op::LocateReport located, op::AuditReport audited,
                     op::PrecisionReport measured) {
  checked.strict = located.strict = audited.strict = measured.strict = true;
  are<op::Verdict>(checked.verdict(), located.verdict(), audited.verdict(), measured.verdict(),
                   checked.calls[0].verdict(), op::Verdict::match, op::Verdict::different, op::Verdict::inconclusive);
  are<bool>(bool(checked), bool(located), bool(audited), bool(measured), bool(measured.outputs),
            checked.calls[0].undecided, checked.warnings[0].undecided, op::RoundingFloor().is_too_large);
  are<op::DType>(op::RoundingFloor().dtype);
  are<op::AuditTest::Status>(op::AuditTest::Status::undecided);
  are<std::string>(op::to_string(checked.verdict()));
  are<op::Value>(op::CheckOptions{.load_steps = [](std::size_t) { return op::Value(); }}.load_steps(0));
}

inline void engines(const op::Runtime& runtime, const onnx::ModelProto& model, const File& file) {
  const op::EngineOptions options{{"threads", "1"}};
  const op::Worker worker({"my_worker"}, op::WorkerOptions{.options = options, .timeout = std::chrono::seconds(5)});
  static_assert(op::Engine<op::Worker>);
  worker.start();
  are<op::Worker>(op::Worker::in_python("openvino"), op::Worker::in_python("opencv", {}, "python3"));
  are<int>(op::serve(runtime), op::serve(EchoEngine()), op::serve([&](const op::EngineOptions&) { return runtime; }));
  are<std::vector<op::Finding>>(op::check_engine(runtime));
  are<onnx::ModelProto>(op::with_inline_data(model, file));
  const op::WritableTensor output(op::DType::float32, {2, 3});
  are<void*>(output.data());
  are<std::size_t>(output.bytes());
  are<op::Tensor>(output.tensor());
  const op::Placement placement = runtime.load(file).placement();
  are<std::size_t>(placement.provider_node_count);
  are<Strings>(placement.cpu_nodes);
  const op::RuntimeInfo info = worker.info();
  are<std::string>(info.version, info.provider, op::to_string(info));
  are<bool>(info.uses_tf32, info == op::CheckReport().engine, info == op::LocateReport().engine);
  are<std::optional<op::RuntimeInfo>>(op::LocateReport().reference_engine);
  are<std::optional<op::Runtime>>(op::CheckOptions().reference_runtime);
}

inline void auditing(const op::Runtime& runtime, const File& file, const op::Recording& call, std::ostream& out) {
  const op::GenerateOptions inputs{.dims = {{"seq", {1, 4}}},
                                   .ranges = {{"x", {0, 1}}},
                                   .values = {{"y", call.inputs}},
                                   .seed = 1,
                                   .on_progress = [](const std::string&) {}};
  const op::GeneratedInputs generated = op::generate_inputs(runtime, file, inputs);
  const op::InputGuess& guess = generated.guesses[0];
  are<std::vector<op::Recording>>(generated.calls);
  are<std::uint64_t>(generated.seed);
  prints(out, generated);
  const op::AuditOptions options{.calls = {call},
                                 .map = {},
                                 .generate = inputs,
                                 .reference_runtime = runtime,
                                 .max_opset = 18,
                                 .on_progress = [](const std::string&) {}};
  const op::AuditReport report = op::audit(runtime, file, options);
  const op::AuditTest& test = report.tests[0];
  using Status = op::AuditTest::Status;
  are<Status>(test.status, Status::passed, Status::failed, Status::skipped);
  are<std::string>(guess.name, guess.choice, guess.flag, test.name, test.reason, op::to_string(test.status),
                   op::to_string(report, {.color = true}));
  are<op::Recording>(test.evidence.value());
  are<std::vector<op::Finding>>(report.findings, report.warnings);
  are<op::GeneratedInputs>(report.generated.value());
  are<op::RuntimeInfo>(report.engine);
  are<bool>(op::audit(runtime, file).match());
  prints(out, report);
}

inline void shrinking(const op::Runtime& runtime, const File& file, const op::Recording& call, std::ostream& out) {
  const op::PrecisionOptions options{.tolerance = {.max_kl = 0.1},
                                     .compare = {},
                                     .map = {},
                                     .keep = 5,
                                     .reference_runtime = runtime,
                                     .memory = 1024,
                                     .on_progress = [](const std::string&) {}};
  const op::PrecisionReport report = op::precision(runtime, file, file, {call}, options);
  const op::PrecisionUnit& unit = report.units[0];
  const op::PrecisionStep& step = report.steps[0];
  are<op::Report>(report.outputs, report.restored_outputs);
  are<Strings>(report.keep, report.notes);
  are<std::string>(unit.name, unit.op, report.objective, op::to_string(report, {.color = true}));
  are<std::size_t>(unit.depth, unit.group_size, step.kept);
  are<double>(unit.snr_db, unit.row_cosine, step.loss);
  are<std::optional<double>>(unit.weight_snr_db, unit.saturation, unit.headroom, unit.cost);
  are<std::vector<op::Finding>>(report.findings, report.warnings);
  are<op::RuntimeInfo>(report.engine);
  are<bool>(report.gated, op::precision(runtime, file, file, {call}).match());
  prints(out, report);
}

inline void checking(const op::Runtime& runtime, const onnx::ModelProto& model, const op::Recording& recording,
                     std::ostream& out) {
  const op::CheckOptions options{.tolerance = {.atol = 1e-4},
                                 .compare = {.hints = true},
                                 .map = {.other_cache_order = true},
                                 .max_opset = 18,
                                 .on_progress = [](const std::string&) {},
                                 .on_call = [](const op::CallReport&, const op::Value&, const op::Value&) {}};
  const op::CheckReport report = op::check(runtime, "model.onnx", {recording});
  are<op::CheckReport>(op::check(runtime, model, {recording}, options));
  const op::CallReport& call = report.calls[0];
  are<std::vector<op::Finding>>(report.findings);
  are<bool>(report.other_input_order, report.other_output_order, report.match(), call.match());
  are<std::string>(call.name, op::to_string(report, {.color = true}));
  are<std::optional<op::ErrorInfo>>(call.error);
  are<op::Report>(call.report);
  are<op::Mapping>(call.inputs, call.outputs);
  prints(out, report);
}

inline void locating(const op::Runtime& runtime, const File& file, const op::Recording& call, const op::Value& seen) {
  const op::LocateOptions options{.tolerance = {.atol = 1e-4},
                                  .compare = {.threads = 2},
                                  .map = {.other_cache_order = true},
                                  .reference_runtime = runtime,
                                  .memory = 1024,
                                  .reproducer = file,
                                  .on_progress = [](const std::string&) {}};
  are<op::LocateReport>(op::locate(runtime, "good.onnx", "bad.onnx", {call}),
                        op::locate(runtime, file, file, {call}, options),
                        op::locate_by_activations(runtime, seen, file, call),
                        op::locate_by_activations(runtime, seen, file, call, options));
}

inline void verdicts(const op::Runtime& runtime, const File& file, const op::Recording& recording) {
  const op::LazyRecordings calls(1, [&](std::size_t) { return recording; });
  are<std::size_t>(calls.size());
  are<op::Recording>(calls[0]);
  are<Strings>(recording.training_modules);
  are<std::vector<std::size_t>>(recording.unshaped_outputs);
  are<std::vector<std::pair<std::string, op::Runtime>>>(runtime.lower_optimization_levels());
  const op::CheckReport report = op::check(runtime, file, calls, {.auto_tolerance = true});
  are<std::vector<op::Finding>>(report.warnings, op::lint_warnings(onnx::ModelProto()), op::LintReport().warnings);
  const op::RoundingFloor& floor = report.calls[0].report.leaves[0].floor.value();
  are<double>(floor.rms, floor.multiple, floor.atol.value());
  are<bool>(floor.explains_error, floor.decides);
}

inline void proofs(const op::Runtime& runtime, const File& file, const op::LazyRecordings& calls,
                   const op::Value& steps) {
  const op::LocateReport report = op::locate(runtime, file, file, calls, {.auto_tolerance = true, .steps = steps});
  const op::LocatedFault& fault = report.faults[0];
  are<bool>(report.proven, fault.proven);
  are<std::string>(report.source, fault.source, fault.last_right_name, fault.first_wrong_name);
  are<op::LocatedNode>(fault.culprit, fault.region[0]);
  are<Strings>(fault.causes);
  are<std::vector<op::Finding>>(report.findings, report.warnings);
  are<op::Mapping>(report.inputs, report.reference_inputs, report.output_mapping);
}

inline void locate_reports(const op::LocateReport& report, std::ostream& out) {
  using Fault = op::Fault;
  are<Fault>(report.fault, Fault::none, Fault::jump, Fault::drift, Fault::failure, Fault::fusion, Fault::unexplained);
  are<std::size_t>(report.call, report.tensors, report.matched);
  are<op::Report>(report.outputs);
  are<std::vector<op::LocatedNode>>(report.region, report.nodes);
  are<Strings>(report.counterpart, report.causes, report.notes);
  are<std::string>(report.module, op::to_string(report.fault), op::to_string(report, {.color = true}));

  const op::LocatedCall& call = report.calls[0];
  const op::LocatedNode& node = report.culprit.value();
  const op::FirstWrongTensor& tensor = report.first_wrong.value();
  const op::Reproducer& reproducer = report.reproducer.value();
  are<std::string>(call.name, call.error, node.name, node.op, tensor.name, tensor.reference_name);
  are<Strings>(node.outputs);
  are<std::size_t>(node.position, node.depth, reproducer.nodes);
  are<double>(node.error.value(), node.error_before, node.error_after);
  are<op::Value>(report.expected_outputs, report.actual_outputs, tensor.expected, tensor.actual);
  are<op::LeafReport>(tensor.comparison);
  are<File>(reproducer.model);
  are<bool>(report.match(), call.match, reproducer.verified);
  prints(out, report);
}

inline void leads(const op::Runtime& runtime, const File& file, const op::LazyRecordings& calls) {
  const auto told = [](op::Verdict, const std::string&) {};
  const op::CheckReport checked = op::check(runtime, file, calls, {.memory = 1024, .on_interim = told});
  const op::LocateReport located = op::locate(runtime, file, file, calls, {.on_interim = told});
  const op::Lead& lead = checked.lead.value();
  are<std::string>(lead.pattern, lead.command, checked.calls[0].finding);
  are<Strings>(located.region[0].scope, located.inputs.notes);
  are<std::size_t>(located.faults[0].call, op::GenerateOptions().memory);
  are<op::AuditReport>(op::audit(runtime, file, calls, {.memory = 1024, .on_interim = told}));
  are<op::PrecisionReport>(op::precision(runtime, file, file, calls, {.on_interim = told}));
}

inline void repairs(const op::Runtime& runtime, const File& file, const op::LazyRecordings& calls, std::ostream& out) {
  const op::RepairOptions options{.reference = file,
                                  .tolerance = {.min_snr = 40},
                                  .compare = {},
                                  .map = {},
                                  .auto_tolerance = true,
                                  .generate = {},
                                  .reference_runtime = runtime,
                                  .memory = 1024,
                                  .strict = true,
                                  .on_progress = [](const std::string&) {}};
  const op::RepairReport report = op::repair(runtime, file, file, calls, options);
  const op::RepairEdit& edit = report.edits[0];
  const op::RepairFigures& figures = report.after.value();
  are<op::RepairReport>(op::repair(runtime, file, file), op::repair(runtime, file, file, {calls[0]}, options));
  are<File>(report.output);
  are<std::string>(edit.kind, edit.node, edit.reason, figures.error, op::to_string(report, {.color = true}),
                   op::command_line({"a b"}));
  are<op::Report>(report.before.outputs, report.unseen);
  are<std::size_t>(figures.bytes, report.calls, report.unseen_calls);
  are<double>(figures.seconds);
  are<Strings>(report.tried, runtime.without_passes({"MatMulAddFusion"}).value().load(file).passes());
  are<std::vector<op::Finding>>(report.findings, report.warnings);
  are<op::RuntimeInfo>(report.engine);
  are<op::Verdict>(report.verdict());
  are<bool>(report.match(), bool(report), report.strict, op::LocatedFault().mendable);
  prints(out, report);
}

inline void decodes(const op::Runtime& runtime, const File& file, const op::LazyRecordings& calls, std::ostream& out) {
  using Tokens = std::vector<std::int64_t>;
  const op::DecodeOptions options{.steps = 8,
                                  .stop_tokens = {2},
                                  .tolerance = {.max_kl = 0.1},
                                  .compare = {},
                                  .map = {},
                                  .encoder = file,
                                  .reference_encoder = file,
                                  .encoder_calls = calls,
                                  .reference_runtime = runtime,
                                  .memory = 1024,
                                  .on_progress = [](const std::string&) {},
                                  .on_interim = [](op::Verdict, const std::string&) {}};
  const op::DecodeReport report = op::decode(runtime, file, file, calls, options);
  const op::DecodedSequence& sequence = report.sequences[0];
  const op::DecodedStep& step = sequence.steps[0];
  const op::WrongStep& wrong = report.wrong.value();
  are<op::DecodeReport>(op::decode(runtime, file, file, {calls[0]}), op::decode(runtime, calls, file, options),
                        op::decode(runtime, {calls[0]}, file));
  are<Tokens>(sequence.prompt, sequence.reference, sequence.candidate);
  are<std::size_t>(sequence.row, wrong.step, sequence.first_different_token.value(),
                   report.first_different_token().value());
  are<double>(step.kl.value(), step.margin, step.candidate_margin, step.max_abs);
  are<std::string>(sequence.name, wrong.name, wrong.reason, wrong.call, op::to_string(report, {.color = true}));
  are<File>(wrong.model);
  are<op::LeafReport>(report.logits);
  are<op::LocateReport>(report.located.value());
  are<Strings>(report.notes);
  are<std::vector<op::Finding>>(report.findings, report.warnings);
  are<op::RuntimeInfo>(report.engine);
  are<op::Verdict>(report.verdict());
  are<bool>(report.match(), bool(report), report.strict, step.same_top1);
  prints(out, report);
}

inline void profiles(const op::SymbolicShapes& shapes, const onnx::ModelProto& model) {
  are<std::string>(op::to_trtexec(shapes, model));
}

}  // namespace api

namespace api {

inline void pools(const op::Runtime& runtime, const File& file, const op::LazyRecordings& calls) {
  const op::PooledOutput output = op::check(runtime, file, calls, {.pool = true}).pooled[0];
  const op::PooledCall& worst = output.worst[0];
  are<op::Path>(output.path);
  are<bool>(output.gated, output.match());
  are<std::size_t>(output.calls, worst.call);
  are<std::int64_t>(output.rows);
  are<op::Quality>(output.quality, worst.quality);
  are<op::Interval>(output.snr_db_interval.value(), output.top1_interval.value(), output.kl_interval.value());
  are<double>(output.kl_interval->low, output.kl_interval->high);
}

inline void locates_taps(const op::Runtime& runtime, const File& file, const op::Recording& call) {
  op::Taps taps(1024);
  taps("x", call.inputs);
  taps.save(file);
  const op::Tap& taken = taps.all()[0];
  const op::LocateReport report = op::locate(runtime, file, taps, call, {});
  const op::LocatedTap& tap = report.taps[0];
  op::assert_taps_match(runtime, file, op::Taps::of(call.inputs), call);
  op::assert_taps_match(file, taps);
  are<op::LocateReport>(op::locate(file, taps));
  are<op::Tensor>(taken.tensor);
  are<std::string>(taken.name, taken.source, tap.name, tap.source, tap.reference_name, op::to_string(tap.status));
  are<op::TapStatus>(op::TapStatus::unmatched, op::TapStatus::right, op::TapStatus::wrong);
  are<double>(tap.error.value(), tap.multiple.value());
  are<op::DType>(tap.rounded_in.value());
  are<std::size_t>(report.wrong_tap.value(), report.last_right_tap.value());
}

}  // namespace api
