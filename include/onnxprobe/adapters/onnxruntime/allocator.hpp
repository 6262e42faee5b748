#pragma once

// The memory that the sessions of a worker share.

#include <onnxruntime_cxx_api.h>
#include <algorithm>
#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <new>
#include <onnxprobe/platform/environment.hpp>

namespace onnxprobe::detail::adapters {

/// Keeps large blocks for the next run, since fresh pages cost more than most nodes. ONNX Runtime's arena would keep
/// them beside those of the next size too; here they make room for it.
class RecyclingAllocator : public OrtAllocator {
 public:
  RecyclingAllocator() : OrtAllocator{} {
    // The version that has only these three functions.
    version = 17;
    Alloc = [](OrtAllocator* self, std::size_t size) { return static_cast<RecyclingAllocator*>(self)->allocate(size); };
    Free = [](OrtAllocator* self, void* data) { static_cast<RecyclingAllocator*>(self)->release(data); };
    Info = [](const OrtAllocator* self) -> const OrtMemoryInfo* {
      return static_cast<const RecyclingAllocator*>(self)->info_;
    };
  }

 private:
  /// It lies just before the data.
  struct Block {
    void* start;
    std::size_t size;
  };

  static constexpr std::size_t alignment = 64;
  /// The C library recycles smaller blocks by itself.
  static constexpr std::size_t smallest_kept = std::size_t{1} << 20U;
  /// What is freed beyond this, such as the weights of a large model, goes back to the system.
  static constexpr std::size_t most_kept = std::size_t{3} << 28U;

  static Block& block_of(void* data) { return static_cast<Block*>(data)[-1]; }

  /// @throws std::bad_alloc, as ONNX Runtime's own allocators do.
  void* allocate(std::size_t size) {
    if (void* kept = size >= smallest_kept ? take_or_make_room(size) : nullptr) return kept;
    // Some kernels read a little past the end.
    std::size_t room = std::max(size, size + 3 * alignment);
    void* const start = ::operator new(room);
    platform::prefer_large_pages(start, room);
    void* data = static_cast<Block*>(start) + 1;
    std::align(alignment, size, data, room);
    block_of(data) = {start, size};
    return data;
  }

  void* take_or_make_room(std::size_t size) {
    const std::lock_guard lock(mutex_);
    const auto take = [&](auto block) {
      kept_bytes_ -= block->first;
      return kept_.extract(block).mapped();
    };
    const auto fitting = kept_.lower_bound(size);
    if (fitting != kept_.end() && fitting->first - size <= size / 4) return take(fitting);
    for (const std::size_t before = kept_bytes_; !kept_.empty() && before - kept_bytes_ < size;)
      ::operator delete(block_of(take(kept_.begin())).start);
    return nullptr;
  }

  void release(void* data) {
    if (data == nullptr) return;
    const Block block = block_of(data);
    const std::lock_guard lock(mutex_);
    if (block.size < smallest_kept || kept_bytes_ + block.size > most_kept) return ::operator delete(block.start);
    kept_.emplace(block.size, data);
    kept_bytes_ += block.size;
  }

  Ort::MemoryInfo info_ = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
  std::mutex mutex_;
  std::multimap<std::size_t, void*> kept_;
  std::size_t kept_bytes_ = 0;
};

}  // namespace onnxprobe::detail::adapters
