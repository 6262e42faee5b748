// A service that records some of its calls, and what the commands make of its folder.

#include <onnxprobe/formats.hpp>
#include <thread>

#include "runtime/with_runtime/own_session.hpp"
#include "store/protos.hpp"

namespace service_recorder_test {

using Floats = std::vector<float>;
using Ids = std::vector<std::int64_t>;
using test::lend;

/// It throws for an id above 2. Its outputs have one shape, so their order alone could pair them.
constexpr const char* lookup = R"(g (int64[N] ids) => (float[N] negative, float[N] twice, float[N] square)
  <float[3] table = {1.5, 2.5, 3.5}> {
  found = Gather(table, ids)
  negative = Neg(found)
  twice = Add(found, found)
  square = Mul(found, found) })";

struct Service {
  onnx::ModelProto model = test::model_of(lookup);
  Ort::Session session = test::session_of(model);
  test::TempFolder home;
  std::filesystem::path folder = home / "calls";

  template <class Recorder>
  static std::vector<Ort::Value> ask(const Recorder& recorder, Ids ids, const Ort::RunOptions& options = {},
                                     std::vector<const char*> outputs = {"negative", "twice", "square"}) {
    const char* name = "ids";
    const Ort::Value input = lend(ids, {std::ssize(ids)});
    return recorder.Run(options, &name, &input, 1, outputs.data(), outputs.size());
  }

  [[nodiscard]] op::Recording call(const std::string& name) const {
    return op::load_recording(folder / (name + ".inputs.onnx"));
  }

  [[nodiscard]] op::CheckReport check() const {
    return op::check(test::runtime(), model, op::load_recordings({folder}));
  }
};

TEST_CASE("a service's threads record a sample of their calls, ready for check") {
  Service service;
  Ort::Session& session = service.session;
  const std::filesystem::path& folder = service.folder;
  const op::ServiceRecorder recorder(session, folder, {.share = 0.01, .limit = 500});
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      for (std::int64_t i = 0; i < 250; ++i) Service::ask(recorder, {i % 3, 1});
    });
  }
  for (std::thread& thread : threads) thread.join();
  recorder.flush();

  const op::RecordCounts counts = recorder.counts();
  CHECK(counts.calls == 1000);
  CHECK(counts.recorded >= 9);
  CHECK(counts.recorded <= 11);
  const op::CheckReport report = service.check();
  CHECK_MESSAGE(report.match(), report);
  CHECK(report.calls.size() == counts.recorded);
}

TEST_CASE("what is recorded is a copy, and the recorder's end waits for it") {
  Service service;
  {
    const op::ServiceRecorder recorder(service.session, service.folder);
    Ids ids{2, 0};
    const char* input_name = "ids";
    const char* output_name = "twice";
    const Ort::Value input = lend(ids, {2});
    auto outputs = recorder.Run(Ort::RunOptions(), &input_name, &input, 1, &output_name, 1);
    CHECK(op::all_close(Floats{7, 3}, outputs[0]));
    ids[0] = 1;
    *outputs[0].GetTensorMutableData<float>() = 0;
  }
  CHECK(op::all_close(op::dict(op::kw("ids", Ids{2, 0})), service.call("call0").inputs));
  CHECK(op::all_close(op::dict(op::kw("twice", Floats{7, 3})), service.call("call0").outputs));
}

TEST_CASE("a binding's call is recorded as it is bound at that moment") {
  Service service;
  Ort::Session& session = service.session;
  const op::ServiceRecorder recorder(session, service.folder);
  const auto cpu = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
  Ids ids{0};
  const Ort::Value input = lend(ids, {1});

  op::RecordedBinding binding(session);
  binding.BindInput("ids", input);
  binding.BindOutput("square", cpu);
  recorder.Run(Ort::RunOptions(), binding);

  ids[0] = 1;
  recorder.Run({}, binding);
  {
    // From here on, only the binding keeps this tensor alive.
    const std::int64_t size = 1;
    Ort::Value own = Ort::Value::CreateTensor<std::int64_t>(Ort::AllocatorWithDefaultOptions(), &size, 1);
    *own.GetTensorMutableData<std::int64_t>() = 2;
    binding.BindInput("ids", own);
  }
  recorder.Run({}, binding);
  CHECK(op::all_close(Floats{12.25}, binding.GetOutputValues()[0]));
  binding.ClearBoundInputs();
  CHECK_THROWS_AS(recorder.Run({}, binding), Ort::Exception);
  recorder.flush();

  const Floats squares{2.25, 6.25, 12.25};
  for (std::size_t i = 0; i < squares.size(); ++i) {
    const op::Recording call = service.call("call" + std::to_string(i));
    CHECK(op::all_close(op::dict(op::kw("ids", Ids{static_cast<std::int64_t>(i)})), call.inputs));
    CHECK(op::all_close(op::dict(op::kw("square", Floats{squares[i]})), call.outputs));
  }
  CHECK(service.call("failed0").inputs.size() == 0);
}

TEST_CASE("an input that an output is written over is recorded as it was, or else the failure says so") {
  Ort::Session session = test::session_of(test::model_of(R"(g (float[2] x, int64[1] id) => (float[2] y, float[1] z) {
    y = Add(x, x)
    z = Gather(y, id) })"));
  for (const double share : {1.0, 0.0}) {
    const test::TempFolder folder;
    const op::ServiceRecorder recorder(session, folder.path(), {.share = share});
    Floats x{1, 2};
    Ids id{5};
    const std::array input_names{"x", "id"};
    const std::array output_names{"y", "z"};
    const std::array inputs{lend(x, {2}), lend(id, {1})};
    std::array outputs{lend(x, {2}), Ort::Value(nullptr)};
    CHECK_THROWS_AS(recorder.Run({}, input_names.data(), inputs.data(), 2, output_names.data(), outputs.data(), 2),
                    Ort::Exception);
    recorder.flush();

    REQUIRE(x == Floats{2, 4});
    const op::Recording call = op::load_recording(folder / "failed0.inputs.onnx");
    CHECK(op::all_close(share == 1 ? Floats{1, 2} : x, call.inputs["x"]));
    CHECK(test::contains(call.failure, "over its input 'x'") == (share == 0));
  }
}

TEST_CASE("a call that throws is kept though it is not sampled, and the caller gets the session's exception") {
  Service service;
  const op::ServiceRecorder recorder(service.session, service.folder, {.share = 0});
  std::string thrown;
  try {
    Service::ask(recorder, {1, 7});
  } catch (const Ort::Exception& error) {
    CHECK(error.GetOrtErrorCode() == ORT_INVALID_ARGUMENT);
    thrown = error.what();
  }
  recorder.flush();

  CHECK_CONTAINS(thrown, "idx=7");
  const op::Recording call = service.call("failed0");
  CHECK(call.failure == thrown);
  CHECK(call.outputs.is_none());
  CHECK(op::all_close(op::dict(op::kw("ids", Ids{1, 7})), call.inputs));

  Ids ids{0};
  const Ort::Value input = lend(ids, {1});
  const char* no_name = nullptr;
  const char* output_name = "twice";
  CHECK_THROWS_AS(recorder.Run({}, &no_name, &input, 1, &output_name, 1), Ort::Exception);
}

TEST_CASE("check repeats a recorded failure, and blames no branch for it") {
  Service service;
  const op::ServiceRecorder recorder(service.session, service.folder);
  Service::ask(recorder, {1, 2});
  CHECK_THROWS_AS(Service::ask(recorder, {1, 7}), Ort::Exception);
  recorder.flush();

  const op::CheckReport report = service.check();
  CHECK(report.verdict() == op::Verdict::different);
  CHECK(report.calls.at(0).match());
  CHECK_CONTAINS(report.calls.at(1).error.value().cause, "idx=7");
  CHECK(test::codes_of(report.findings).empty());
  CHECK(test::codes_of(report.warnings) == " recorded-failure");

  const std::string file = test::written(service.home / "model.onnx", service.model);
  const op::ErrorInfo error =
      test::error_of([&] { return op::locate(test::runtime(), file, file, op::load_recordings({service.folder})); });
  CHECK_CONTAINS(error.remedy, "failed0.inputs.onnx threw when it was recorded too");
}

TEST_CASE("a recorded failure that does not come again is no match, and no difference") {
  Service service;
  const op::ServiceRecorder recorder(service.session, service.folder);
  Ort::RunOptions cancelled;
  cancelled.SetTerminate();
  CHECK_THROWS_AS(Service::ask(recorder, {1}, cancelled), Ort::Exception);
  recorder.flush();
  CHECK(service.check().verdict() == op::Verdict::inconclusive);

  Service::ask(recorder, {1});
  recorder.flush();
  const op::CheckReport report = service.check();
  CHECK(report.verdict() == op::Verdict::inconclusive);
  CHECK(report.calls.at(1).verdict() == op::Verdict::inconclusive);
  CHECK(test::codes_of(report.warnings) == " unrepeated-failure");
  CHECK_CONTAINS(op::to_string(report), "terminate flag");
}

TEST_CASE("a call that fetches only some outputs is checked as it is, by either recorder") {
  Service service;
  const op::ServiceRecorder recorder(service.session, service.folder);
  Service::ask(recorder, {0, 1}, {}, {"square"});
  recorder.flush();
  Service::ask(op::record(service.session, service.folder), {2, 1}, {}, {"square", "negative"});
  CHECK(service.call("call0").unfetched_outputs == std::vector<std::string>{"negative", "twice"});
  CHECK(service.call("call1").unfetched_outputs == std::vector<std::string>{"twice"});

  const op::CheckReport report = service.check();
  CHECK_MESSAGE(report.match(), report);
  CHECK_CONTAINS(op::to_string(report), "not fetched, so not compared: negative, twice");

  const std::string good = test::written(service.home / "good.onnx", service.model);
  service.model = test::model_of(test::replaced(lookup, "Mul(found", "Sub(found"));
  const std::string bad = test::written(service.home / "bad.onnx", service.model);
  const std::vector<op::Recording> calls = op::load_recordings({service.folder});
  CHECK(service.check().verdict() == op::Verdict::different);
  CHECK(op::locate(test::runtime(), good, good, calls).match());
  CHECK(op::locate(test::runtime(), good, bad, calls).culprit.value().op == "Sub");
}

TEST_CASE("an output that a recording lacks for another reason still fails") {
  Service service;
  Service::ask(op::record(service.session, service.folder), {0, 1}, {}, {"twice", "square"});
  const op::Recording whole = service.call("call0");
  const auto verdict_with = [&](const op::Value& outputs, std::vector<std::string> unfetched) {
    const op::Recording call{.inputs = whole.inputs, .outputs = outputs, .unfetched_outputs = std::move(unfetched)};
    return op::check(test::runtime(), service.model, {call}).verdict();
  };
  CHECK(verdict_with(whole.outputs, {"negative"}) == op::Verdict::match);
  CHECK(verdict_with(whole.outputs, {}) == op::Verdict::different);
  CHECK(verdict_with(op::dict(op::kw("twice", whole.outputs["twice"])), {"negative"}) == op::Verdict::different);
  CHECK(verdict_with(op::dict(), {"negative", "twice", "square"}) == op::Verdict::inconclusive);
}

}  // namespace service_recorder_test
