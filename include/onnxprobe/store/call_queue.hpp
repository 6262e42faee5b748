#pragma once

// Takes copies of some calls from any number of threads, and saves them on a thread of its own. It knows no engine.
//
// A request never waits for the disk: the lock is held only to count. Bytes are reserved before they are copied, and
// given back after they are freed.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <exception>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <new>
#include <onnxprobe/core.hpp>
#include <onnxprobe/core/floats.hpp>
#include <onnxprobe/store/call_folder.hpp>
#include <onnxprobe/store/service_options.hpp>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace onnxprobe::detail::store {

/// Chooses a share of the numbers 0, 1, 2... Steps of the golden ratio spread them evenly and have no period, so a
/// service whose calls come in a cycle is sampled in every part of it.
class Sampler {
 public:
  explicit Sampler(double share) {
    if (is_nan(share) || share < 0 || share > 1)
      fail("bad_argument", concat("the share of calls to record is ", share), "give a number from 0 to 1");
    bound_ = static_cast<std::uint64_t>(share * static_cast<double>(std::uint64_t{1} << bits));
  }

  [[nodiscard]] bool takes(std::uint64_t number) const { return (number * golden_step) >> (64 - bits) < bound_; }

 private:
  /// Those of a double's significand.
  static constexpr unsigned bits = 53;
  static constexpr std::uint64_t golden_step = 0x9E3779B97F4A7C15;

  std::uint64_t bound_;
};

/// About the memory that a copy of the tree takes.
inline std::size_t bytes_of_copy(const Value& tree) {
  // Its name, its shape and its allocations, so that a flood of tiny tensors is bounded too.
  constexpr std::size_t bytes_of_item = 512;
  std::size_t bytes = bytes_of_item;
  for (const Value& item : tree.items()) bytes += bytes_of_copy(item);
  if (tree.is_none() || is_container(tree)) return bytes;
  const TensorView& view = tree.tensor().view();
  if (view.dtype() != DType::string) return bytes + byte_size(view.dtype(), view.count());
  for (std::int64_t i = 0; i < view.count(); ++i) bytes += sizeof(std::string) + string_at(view, i).size();
  return bytes;
}

/// For two dense tensors. False for anything else.
inline bool share_memory(const Value& one, const Value& other) {
  const auto starts_within = [](const Tensor& inner, const Tensor& outer) {
    const auto offset =
        reinterpret_cast<std::uintptr_t>(inner.view().data()) - reinterpret_cast<std::uintptr_t>(outer.view().data());
    return inner.count() > 0 && outer.dtype() != DType::string && offset < byte_size(outer.dtype(), outer.count());
  };
  return one.is_tensor() && other.is_tensor() &&
         (starts_within(one.tensor(), other.tensor()) || starts_within(other.tensor(), one.tensor()));
}

class CallQueue {
 public:
  /// `output_names` are all that the model has. @throws Error for a wrong option, or a folder that cannot be made.
  CallQueue(const std::filesystem::path& folder, const ServiceRecordOptions& options,
            std::vector<std::string> output_names)
      : sampler_(options.share),
        output_names_(std::move(output_names)),
        samples_{{folder, options.limit}, options.queue_bytes - options.queue_bytes / parts_of_queue},
        failures_{{folder, options.failure_limit, "failed"}, options.queue_bytes} {
    look_at_folder();
    writer_ = std::thread([this] { write_until_closed(); });
  }
  CallQueue(const CallQueue&) = delete;
  CallQueue& operator=(const CallQueue&) = delete;

  /// Saves what is waiting.
  ~CallQueue() {
    {
      const std::lock_guard lock(mutex_);
      is_closed_ = true;
    }
    has_work_.notify_one();
    writer_.join();
  }

  /// Calls `run()`, and throws only what that throws. `inputs()` and `outputs()` give dicts that borrow the call's
  /// tensors, and are called only if it is to be kept. After a throw, the outputs are those that the caller provided.
  template <class Inputs, class Run, class Outputs>
  void watch(const Inputs& inputs, const Run& run, const Outputs& outputs) {
    const bool is_sampled = sampler_.takes(calls_.fetch_add(1, std::memory_order_relaxed));
    Attempt sample;
    // An output may be written over an input, as a cache is, so the inputs are copied first.
    if (is_sampled) sample = start(samples_, inputs);
    try {
      run();
    } catch (const std::exception& error) {
      keep_failure(std::move(sample), inputs, outputs, error.what());
      throw;
    }
    if (is_sampled) finish(std::move(sample), outputs);
  }

  /// Waits for the calls that are in the queue now, and looks at the folder again.
  void flush() {
    std::unique_lock lock(mutex_);
    waiting_.emplace_back();
    const std::size_t position = ++queued_;
    has_work_.notify_one();
    has_written_.wait(lock, [&] { return written_ >= position; });
  }

  [[nodiscard]] RecordCounts counts() const {
    const std::lock_guard lock(mutex_);
    return {calls_, samples_.saved, failures_.saved, over_limit_, queue_full_, unsaved_, last_error_};
  }

 private:
  /// Samples leave one part of the queue free, so that a busy service still has room for a call that throws.
  static constexpr std::size_t parts_of_queue = 4;
  /// Soon enough for someone who empties the folder, and so seldom that listing it costs nothing to speak of.
  static constexpr std::chrono::seconds look_period{5};

  using Counter = std::atomic<std::size_t>;

  /// The calls of one kind.
  struct Lane {
    /// Only the writing thread uses it.
    CallFolder folder;
    /// A call is dropped if the queue would hold more with it.
    std::size_t most_bytes;
    /// The calls that the folder still takes. Only the writing thread changes it.
    std::size_t room = 0;
    /// Those of them that are on their way.
    std::size_t pending = 0;
    /// Whether there is more room than that. It is read without the lock.
    std::atomic<bool> is_open = false;
    /// A call did not fit, and nothing has been written since. It spares a busy service the measuring of each call.
    std::atomic<bool> is_backed_up = false;
    Counter saved = 0;
  };

  /// Holds a place in the folder and its bytes of the queue for as long as it lives.
  struct Call {
    explicit Call(CallQueue& owner) : queue(owner) {}
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call() {
      inputs = outputs = Value();
      if (lane != nullptr) queue.release(*this);
    }

    CallQueue& queue;
    Lane* lane = nullptr;
    std::size_t bytes = 0;
    bool is_saved = false;
    Value inputs;
    Value outputs;
  };

  /// A call on its way to the queue; or else the counter of why it was dropped.
  struct Attempt {
    std::unique_ptr<Call> call = {};
    Counter* loss = nullptr;
  };

  template <class Inputs>
  Attempt start(Lane& lane, const Inputs& inputs) noexcept {
    if (!lane.is_open.load(std::memory_order_relaxed)) return {.loss = &over_limit_};
    if (lane.is_backed_up.load(std::memory_order_relaxed)) return {.loss = &queue_full_};
    try {
      auto call = std::make_unique<Call>(*this);
      if (!take_place(lane, *call)) return {.loss = &over_limit_};
      if (Counter* loss = copy_into(*call, &Call::inputs, inputs())) return {.loss = loss};
      return {std::move(call)};
    } catch (const std::exception& error) {
      return {.loss = note(error)};
    }
  }

  template <class Outputs>
  void finish(Attempt attempt, const Outputs& outputs) noexcept {
    try {
      if (attempt.loss == nullptr) attempt.loss = copy_into(*attempt.call, &Call::outputs, outputs());
      if (attempt.loss == nullptr) push(std::move(attempt.call));
    } catch (const std::exception& error) {
      attempt.loss = note(error);
    }
    if (attempt.loss != nullptr) attempt.loss->fetch_add(1, std::memory_order_relaxed);
  }

  template <class Inputs, class Outputs>
  void keep_failure(Attempt sample, const Inputs& inputs, const Outputs& outputs, const char* message) noexcept {
    const Value before = sample.call ? sample.call->inputs : Value();
    sample = {};
    finish(start(failures_, [&] { return before.is_none() ? inputs() : before; }),
           [&] { return failure_tree(concat(message, before.is_none() ? overwriting_text(inputs(), outputs) : "")); });
  }

  /// For inputs that were copied only after the call.
  template <class Outputs>
  static std::string overwriting_text(const Value& inputs, const Outputs& outputs) {
    Value provided;
    try {
      provided = outputs();
    } catch (const Error&) {
      // They are on a device, and the inputs are not.
      return {};
    }
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (std::ranges::any_of(provided.items(), std::bind_front(share_memory, inputs.items()[i])))
        return concat(" (the call may have written an output over its input ", quoted_name(inputs.key(i).str()), ')');
    }
    return {};
  }

  bool take_place(Lane& lane, Call& call) {
    const std::lock_guard lock(mutex_);
    if (lane.pending >= lane.room) return false;
    lane.is_open = ++lane.pending < lane.room;
    call.lane = &lane;
    return true;
  }

  /// @return Null, or the counter of why the tree was not copied.
  Counter* copy_into(Call& call, Value Call::* side, const Value& tree) {
    const std::size_t bytes = bytes_of_copy(tree);
    if (call.bytes + bytes > call.lane->most_bytes) {
      fail("limit_exceeded",
           concat("the call needs ", call.bytes + bytes, " bytes or more, and the queue has ", call.lane->most_bytes,
                  " for it"),
           "raise queue_bytes");
    }
    {
      const std::lock_guard lock(mutex_);
      if (bytes_ + bytes > call.lane->most_bytes) {
        call.lane->is_backed_up = written_ < queued_;
        return &queue_full_;
      }
      bytes_ += bytes;
      call.bytes += bytes;
    }
    call.*side = tree.clone();
    return nullptr;
  }

  void push(std::unique_ptr<Call> call) {
    {
      const std::lock_guard lock(mutex_);
      waiting_.push_back(std::move(call));
      ++queued_;
    }
    has_work_.notify_one();
  }

  void release(const Call& call) {
    const std::lock_guard lock(mutex_);
    Lane& lane = *call.lane;
    bytes_ -= call.bytes;
    if (call.is_saved) --lane.room;
    lane.is_open = --lane.pending < lane.room;
  }

  void set_room(Lane& lane, std::size_t room) {
    const std::lock_guard lock(mutex_);
    lane.room = room;
    lane.is_open = lane.pending < room;
  }

  /// Keeps the error for `counts`. @return The counter of the calls that errors have cost.
  Counter* note(const std::exception& error) noexcept {
    const std::lock_guard lock(mutex_);
    try {
      if (const auto* own = dynamic_cast<const Error*>(&error)) {
        last_error_ = own->info();
      } else {
        const bool lacks_memory = dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
        last_error_ = ErrorInfo{.code = lacks_memory ? "out_of_memory" : "write_failed", .cause = error.what()};
      }
    } catch (const std::bad_alloc&) {
      last_error_.reset();
    }
    return &unsaved_;
  }

  void look_at_folder() {
    for (Lane* lane : {&samples_, &failures_}) set_room(*lane, lane->folder.room());
    next_look_ = std::chrono::steady_clock::now() + look_period;
  }

  void look_again() noexcept {
    try {
      look_at_folder();
    } catch (const std::exception& error) {
      next_look_ = std::chrono::steady_clock::now() + look_period;
      note(error);
    }
  }

  void write(Call& call) noexcept {
    Lane& lane = *call.lane;
    try {
      std::vector<std::string> unfetched;
      if (&lane == &samples_) unfetched = unfetched_among(output_names_, call.outputs);
      call.is_saved = lane.room > 0 && lane.folder.add(call.inputs, call.outputs, unfetched);
      // Another writer has taken the room.
      if (!call.is_saved) set_room(lane, 0);
      ++(call.is_saved ? lane.saved : over_limit_);
    } catch (const std::exception& error) {
      ++*note(error);
    }
  }

  void write_until_closed() {
    std::unique_lock lock(mutex_);
    while (!is_closed_ || !waiting_.empty()) {
      has_work_.wait_until(lock, next_look_, [&] { return is_closed_ || !waiting_.empty(); });
      const bool has_item = !waiting_.empty();
      std::unique_ptr<Call> call;
      if (has_item) {
        call = std::move(waiting_.front());
        waiting_.pop_front();
      }
      lock.unlock();
      if ((has_item && !call) || std::chrono::steady_clock::now() >= next_look_) look_again();
      if (call) write(*call);
      call.reset();
      lock.lock();
      written_ += has_item ? 1 : 0;
      samples_.is_backed_up = failures_.is_backed_up = false;
      has_written_.notify_all();
    }
  }

  const Sampler sampler_;
  const std::vector<std::string> output_names_;
  Counter calls_ = 0;
  Counter over_limit_ = 0;
  Counter queue_full_ = 0;
  Counter unsaved_ = 0;
  /// Only the writing thread uses it.
  std::chrono::steady_clock::time_point next_look_;

  /// Guards what follows.
  mutable std::mutex mutex_;
  Lane samples_;
  Lane failures_;
  std::size_t bytes_ = 0;
  /// Null stands for a `flush`.
  std::deque<std::unique_ptr<Call>> waiting_;
  /// How many items have entered the queue, and how many of them are done.
  std::size_t queued_ = 0;
  std::size_t written_ = 0;
  std::optional<ErrorInfo> last_error_;
  bool is_closed_ = false;
  std::condition_variable has_work_;
  std::condition_variable has_written_;

  std::thread writer_;
};

}  // namespace onnxprobe::detail::store
