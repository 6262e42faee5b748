// The recorder for a service, without an engine. A call that starts inside another finds the queue as that one left it,
// so nothing here depends on timing.

#include <doctest/doctest.h>

#include <cmath>
#include <onnxprobe/store.hpp>
#include <onnxprobe/store/call_queue.hpp>
#include <random>
#include <thread>

#include "store/protos.hpp"
#include "support/errors.hpp"

namespace call_queue_test {

namespace op = onnxprobe;
using op::detail::store::CallQueue;
using op::detail::store::Sampler;
using Names = std::set<std::string>;

struct Refusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A call whose input is `bytes` bytes, and whose output is their number.
void call(CallQueue& queue, std::size_t bytes, const std::function<void()>& run = [] {}) {
  const std::vector<std::uint8_t> x(bytes);
  queue.watch([&] { return op::dict(op::kw("x", x)); }, run, [&] { return op::dict(op::kw("y", bytes)); });
}

void failing_call(CallQueue& queue, std::size_t bytes) {
  call(queue, bytes, [] { throw Refusal("refused"); });
}

op::RecordCounts final_counts(CallQueue& queue) {
  queue.flush();
  return queue.counts();
}

TEST_CASE("the sampler takes its share of the calls, and of every place in a cycle") {
  std::mt19937 random(1);
  for (int round = 0; round < 20; ++round) {
    const double share = static_cast<double>(1 + random() % 999) / 1000;
    const std::uint64_t period = round == 0 ? 1 : 1 + random() % 128;
    const std::uint64_t place = random() % period;
    const Sampler sampler(share);
    int taken = 0;
    for (std::uint64_t turn = 0; turn < 10'000; ++turn) taken += sampler.takes(turn * period + place) ? 1 : 0;
    CHECK(std::abs(taken - share * 10'000) < 30);
    CHECK(sampler.takes(0));
    const std::uint64_t any = random();
    CHECK((Sampler(1).takes(any) && !Sampler(0).takes(any) && !Sampler(0).takes(0)));
  }
}

TEST_CASE("a share that is none, or a folder that cannot be made, is refused before the first call") {
  const test::TempFolder folder;
  for (const double share : {-0.1, 1.5, std::nan("")})
    CHECK(test::error_of([&] { return CallQueue(folder.path(), {.share = share}, {}); }).code == "bad_argument");
  test::write_file(folder / "file", "");
  CHECK(test::error_of([&] { return CallQueue(folder / "file", {}, {}); }).file == folder / "file");
}

TEST_CASE("a call that is not sampled, or finds the folder full, is not even looked at") {
  const test::TempFolder folder;
  for (const op::ServiceRecordOptions& options : {op::ServiceRecordOptions{.share = 0}, {.limit = 0}}) {
    CallQueue queue(folder.path(), options, {});
    int looks = 0;
    int runs = 0;
    const auto look = [&] { return op::Value(++looks); };
    queue.watch(look, [&] { ++runs; }, look);
    CHECK(looks == 0);
    CHECK(runs == 1);
  }
}

TEST_CASE("what does not fit beside the calls in the queue is dropped, but a call that throws still has room") {
  const test::TempFolder folder;
  CallQueue queue(folder.path(), {.queue_bytes = 400'000}, {"y"});
  call(queue, 250'000, [&] {
    call(queue, 100'000);
    CHECK_THROWS_AS(failing_call(queue, 100'000), Refusal);
    queue.flush();
  });
  queue.flush();
  call(queue, 290'000);
  const op::RecordCounts counts = final_counts(queue);
  CHECK(counts.calls == 4);
  CHECK(counts.recorded == 2);
  CHECK(counts.failures == 1);
  CHECK(counts.queue_full == 1);
  CHECK(op::load(folder / "call1.outputs.onnx")["y"].as<int>() == 290'000);
}

TEST_CASE("a call that could never fit the queue is counted, with the remedy") {
  const test::TempFolder folder;
  CallQueue queue(folder.path(), {.queue_bytes = 100'000}, {"y"});
  call(queue, 100'000);
  const op::RecordCounts counts = final_counts(queue);
  CHECK(counts.unsaved == 1);
  CHECK(counts.last_error.value().remedy == "raise queue_bytes");
  CHECK(test::names_in(folder).empty());
}

TEST_CASE("neither a folder that cannot be written nor a lack of memory reaches a request") {
  const test::TempFolder folder;
  CallQueue queue(folder / "calls", {}, {"y"});
  std::filesystem::remove(folder / "calls");
  test::write_file(folder / "calls", "");
  call(queue, 1);
  CHECK_THROWS_AS(failing_call(queue, 1), Refusal);
  CHECK(final_counts(queue).last_error.value().file == folder / "calls");

  std::filesystem::remove(folder / "calls");
  queue.flush();
  const auto none_left = []() -> op::Value { throw std::bad_alloc(); };
  queue.watch(none_left, [] {}, none_left);
  queue.watch([] { return op::dict(); }, [] {}, none_left);
  call(queue, 1);
  const op::RecordCounts counts = final_counts(queue);
  CHECK(counts.unsaved == 4);
  CHECK(counts.last_error.value().code == "out_of_memory");
  CHECK(counts.recorded == 1);
}

TEST_CASE("each kind of call has its own limit, which counts earlier runs, and emptying the folder starts again") {
  const test::TempFolder folder;
  const op::ServiceRecordOptions options{.limit = 1, .failure_limit = 1};
  {
    CallQueue earlier(folder.path(), options, {"y"});
    call(earlier, 1);
  }
  CallQueue queue(folder.path(), options, {"y"});
  call(queue, 2);
  CHECK_THROWS_AS(failing_call(queue, 3), Refusal);
  CHECK_THROWS_AS(failing_call(queue, 4), Refusal);
  CHECK(final_counts(queue).over_limit == 2);
  CHECK(test::names_in(folder) ==
        Names{"call0.inputs.onnx", "call0.outputs.onnx", "failed0.inputs.onnx", "failed0.outputs.onnx"});

  std::filesystem::remove_all(folder.path());
  queue.flush();
  call(queue, 5);
  queue.flush();
  CHECK(op::load(folder / "call0.outputs.onnx")["y"].as<int>() == 5);
}

TEST_CASE("under any load, every call is counted once, and two recorders keep to one limit") {
  std::mt19937 random(1);
  for (int round = 0; round < 6; ++round) {
    const test::TempFolder folder;
    const op::ServiceRecordOptions options{
        .limit = random() % 40, .failure_limit = random() % 10, .queue_bytes = 10'000 + random() % 200'000};
    std::array queues{CallQueue(folder.path(), options, {"y"}), CallQueue(folder.path(), options, {"y"})};
    std::vector<std::thread> threads(4);
    std::atomic<int> refusals = 0;
    for (std::size_t started = 0; std::thread & thread : threads) {
      thread = std::thread([&, &queue = queues[started++ % 2]] {
        for (std::size_t i = 1; i <= 50; ++i) {
          try {
            call(queue, 200 * i, [&] {
              if (i % 10 == 0) throw Refusal("refused");
            });
          } catch (const Refusal&) {
            ++refusals;
            queue.flush();
          }
        }
      });
    }
    for (std::thread& thread : threads) thread.join();
    CHECK(refusals == 20);
    std::size_t recorded = 0;
    std::size_t failures = 0;
    for (CallQueue& queue : queues) {
      const op::RecordCounts counts = final_counts(queue);
      CHECK(counts.calls == 100);
      CHECK(counts.recorded + counts.failures + counts.over_limit + counts.queue_full + counts.unsaved == 100);
      recorded += counts.recorded;
      failures += counts.failures;
    }
    CHECK(recorded <= options.limit);
    CHECK(failures <= options.failure_limit);
    CHECK(test::names_in(folder).size() == 2 * (recorded + failures));
    for (std::size_t number = 0; number < recorded; ++number) {
      const std::string stem = "call" + std::to_string(number);
      CHECK(op::load(folder / (stem + ".inputs.onnx"))["x"].tensor().count() ==
            op::load(folder / (stem + ".outputs.onnx"))["y"].as<int>());
    }
  }
}

}  // namespace call_queue_test
