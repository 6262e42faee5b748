// What recording adds to a request, against the same calls of the bare session. The model is one Add, so that the
// difference shows: `extra_ns` is that of one call. The target for a call that is not recorded is 1,000.

#include <onnx/defs/parser.h>

#include <filesystem>
#include <fstream>
#include <onnxprobe/adapters/onnxruntime.hpp>
#include <onnxprobe/platform/files.hpp>
#include <thread>

#include "ratio.hpp"

namespace op = onnxprobe;

namespace {

constexpr std::size_t full = 10'000;

Ort::Session doubler() {
  // Never destroyed, like the adapter's.
  static const auto* const environment = new Ort::Env(ORT_LOGGING_LEVEL_FATAL, "recorder");
  onnx::ModelProto model;
  onnx::OnnxParser::Parse(
      model, R"(<ir_version: 8, opset_import: ["": 17]> g (float[N] x) => (float[N] y) { y = Add(x, x) })");
  const std::string bytes = model.SerializeAsString();
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(1);
  return {*environment, bytes.data(), bytes.size(), options};
}

struct Service {
  explicit Service(std::int64_t floats = 4) : numbers(static_cast<std::size_t>(floats)) {
    input = Ort::Value::CreateTensor(cpu, numbers.data(), numbers.size(), &floats, 1);
  }

  template <class Session>
  void run(Session&& through) const {
    const char* input_name = "x";
    const char* output_name = "y";
    through.Run(options, &input_name, &input, 1, &output_name, 1);
  }

  /// As if an earlier run had filled it. Only the names count.
  void fill_folder() const {
    for (std::size_t number = 0; number < full; ++number) {
      for (const char* role : {".inputs.onnx", ".outputs.onnx"})
        std::ofstream(folder.path() / ("call" + std::to_string(number) + role)).close();
    }
    last_write_time(folder.path(), std::filesystem::file_time_type::clock::now() - std::chrono::minutes(1));
  }

  Ort::Session session = doubler();
  Ort::MemoryInfo cpu = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
  Ort::RunOptions options;
  std::vector<float> numbers;
  Ort::Value input{nullptr};
  op::detail::platform::ScratchFolder folder;
};

/// Each of the threads makes so many calls of one kind, and then of the other.
template <class Bare, class Recorded>
void measure_calls(benchmark::State& state, int calls, std::size_t threads, const Bare& bare,
                   const Recorded& recorded) {
  const auto seconds_of = [&](const auto& call) {
    const auto make_calls = [&] {
      for (int i = 0; i < calls; ++i) call();
    };
    // This thread is one of them: a new one for each kind might run on a core of another speed.
    return bench::seconds([&] {
      std::vector<std::jthread> others(threads - 1);
      for (std::jthread& thread : others) thread = std::jthread(make_calls);
      make_calls();
    });
  };
  double base = 0;
  std::vector<double> extra;
  bench::measure(state, 0, [&] { base = seconds_of(bare); }, [&] { extra.push_back(seconds_of(recorded) - base); });
  state.counters["extra_ns"] = bench::median(extra) / calls * 1e9;
}

void measure_recorder(benchmark::State& state, Service& service, const op::ServiceRecordOptions& options, int calls,
                      std::size_t threads = 1) {
  const op::ServiceRecorder recorder(service.session, service.folder.path(), options);
  measure_calls(state, calls, threads, [&] { service.run(service.session); }, [&] { service.run(recorder); });
  recorder.flush();
  state.counters["recorded"] = static_cast<double>(recorder.counts().recorded);
  state.counters["queue_full"] = static_cast<double>(recorder.counts().queue_full);
}

}  // namespace

int main(int argc, char** argv) {
  constexpr int rounds = 201;
  constexpr int calls = 1000;
  bench::add("not sampled", rounds, [](benchmark::State& state) {
    Service service;
    measure_recorder(state, service, {.share = 0}, calls);
  });
  for (const std::size_t threads : {1U, 2U}) {
    bench::add(threads == 1 ? "full folder" : "full folder, two threads", rounds, [=](benchmark::State& state) {
      Service service;
      service.fill_folder();
      measure_recorder(state, service, {.limit = full}, calls, threads);
    });
  }
  bench::add("full queue", rounds, [](benchmark::State& state) {
    Service service;
    measure_recorder(state, service, {.limit = 100 * full, .queue_bytes = 100'000}, calls);
  });
  bench::add("not sampled, bound anew", rounds, [](benchmark::State& state) {
    Service service;
    const op::ServiceRecorder recorder(service.session, service.folder.path(), {.share = 0});
    Ort::IoBinding bare(service.session);
    op::RecordedBinding recorded(service.session);
    const auto run = [&](auto& through, auto& binding) {
      binding.BindInput("x", service.input);
      binding.BindOutput("y", service.cpu);
      through.Run(service.options, binding);
    };
    measure_calls(state, calls, 1, [&] { run(service.session, bare); }, [&] { run(recorder, recorded); });
  });
  bench::add("full folder, op::record", rounds, [](benchmark::State& state) {
    Service service;
    service.fill_folder();
    measure_calls(
        state, calls, 1, [&] { service.run(service.session); },
        [&] { service.run(op::record(service.session, service.folder.path(), {.limit = full})); });
  });
  bench::add("recorded, 1 MiB in and out", 11, [](benchmark::State& state) {
    Service service(1 << 18);
    measure_recorder(state, service, {}, 5);
  });
  return bench::run(argc, argv);
}
