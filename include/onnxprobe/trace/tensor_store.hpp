#pragma once

// Holds the tensors of all experiments within one budget of memory. What does not fit waits in a temporary file.

#include <array>
#include <cstddef>
#include <fstream>
#include <map>
#include <memory>
#include <onnxprobe/core.hpp>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/platform/system.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe::detail::trace {

inline constexpr std::size_t default_memory = std::size_t{2} << 30U;

/// The bytes that are in use, and the file for the rest.
class Pool {
 public:
  explicit Pool(std::size_t budget) : budget_(budget) {}

  /// Counts the bytes, if they fit with room to spare for an experiment on them.
  bool admit(std::size_t bytes) {
    // An experiment holds a node's inputs and results, from both models and in two precisions.
    constexpr std::size_t working_copies = 8;
    const bool fits = bytes <= (budget_ - resident_) / (1 + working_copies);
    resident_ += fits ? bytes : 0;
    return fits;
  }

  void release(std::size_t bytes) { resident_ -= bytes; }

  /// @return Where the bytes lie in the file.
  std::streamoff write(const void* data, std::size_t bytes) {
    // The folder goes at once, so that nothing is left behind however the process ends.
    if (!file_.is_open()) {
      const platform::ScratchFolder folder;
      file_.open(folder.path() / "tensors", std::ios::in | std::ios::out | std::ios::trunc | std::ios::binary);
      require(file_.is_open());
      mappable_.emplace(platform::OpenFile::for_reading(folder.path() / "tensors"));
    }
    constexpr auto unit = static_cast<std::streamoff>(platform::OpenFile::mapping_unit);
    if (bytes >= smallest_mapped) end_ = (end_ + unit - 1) / unit * unit;
    const auto gap = gaps_.find(bytes);
    const std::streamoff offset = gap != gaps_.end() ? gaps_.extract(gap).mapped()
                                                     : std::exchange(end_, end_ + static_cast<std::streamoff>(bytes));
    require(
        file_.seekp(offset).write(static_cast<const char*>(data), static_cast<std::streamsize>(bytes)).flush().good());
    note_traffic(bytes);
    return offset;
  }

  /// `owner` keeps the bytes from being erased.
  Tensor read(std::streamoff offset, const Tensor& like, std::shared_ptr<const void> owner) {
    const std::size_t bytes = byte_size(like.dtype(), like.count());
    if (bytes >= smallest_mapped) {
      const auto mapping = std::make_shared<std::array<std::shared_ptr<const void>, 2>>(
          std::array{mappable_->map(bytes, static_cast<std::uint64_t>(offset)), std::move(owner)});
      return Tensor({mapping->front().get(), like.dtype(), like.shape()}, mapping);
    }
    const NewTensor copy = allocate_tensor(like.dtype(), like.shape());
    require(file_.seekg(offset).read(copy.as<char>(), static_cast<std::streamsize>(bytes)).good());
    return copy.tensor;
  }

  void erase(std::streamoff offset, std::size_t bytes) { gaps_.emplace(bytes, offset); }

  [[nodiscard]] std::size_t resident() const { return resident_; }

 private:
  /// Below this, mapping and unmapping cost more than a copy.
  static constexpr std::size_t smallest_mapped = std::size_t{1} << 18U;

  static void require(bool succeeded) {
    if (succeeded) return;
    throw Error({.code = "write_failed",
                 .file = utf8_of(platform::temporary_folder()),
                 .cause = "the temporary file for intermediate tensors cannot be written or read",
                 .remedy = "make room in the folder for temporary files (TMPDIR), or raise --memory"});
  }

  /// Small objects settle in the holes that passing tensors leave, so the heap would grow by each of them.
  void note_traffic(std::size_t bytes) {
    constexpr std::size_t between_returns = std::size_t{256} << 20U;
    traffic_ += bytes;
    if (traffic_ < between_returns) return;
    traffic_ = 0;
    platform::return_free_memory();
  }

  std::size_t traffic_ = 0;
  std::size_t budget_;
  std::size_t resident_ = 0;
  std::fstream file_;
  std::optional<platform::OpenFile> mappable_;
  std::streamoff end_ = 0;
  /// Free stretches of the file, by size. A model's tensors come in few sizes.
  std::multimap<std::size_t, std::streamoff> gaps_;
};

/// A value in a TensorStore, or nothing. Copies share it, and the last one frees its room.
class Kept {
 public:
  Kept() = default;

  /// For what is in memory anyway, such as an input or a mapped weight.
  static Kept borrowed(Value value) {
    Kept kept;
    kept.slot_ = std::make_shared<Slot>();
    kept.slot_->value = std::move(value);
    return kept;
  }

  explicit operator bool() const { return slot_ != nullptr; }
  friend bool operator==(const Kept&, const Kept&) = default;

  [[nodiscard]] bool is_tensor() const { return slot_ && slot_->value.is_tensor(); }
  [[nodiscard]] bool is_float() const { return is_tensor() && is_floating(dtype()); }
  [[nodiscard]] DType dtype() const { return slot_->value.tensor().dtype(); }
  [[nodiscard]] const Shape& shape() const { return slot_->value.tensor().shape(); }
  /// 0 for all but a tensor.
  [[nodiscard]] std::int64_t count() const { return is_tensor() ? slot_->value.tensor().count() : 0; }

  [[nodiscard]] Value get() const {
    return slot_->offset ? Value(slot_->pool->read(*slot_->offset, slot_->value.tensor(), slot_)) : slot_->value;
  }

  [[nodiscard]] Tensor tensor() const { return get().tensor(); }

 private:
  friend class TensorStore;

  struct Slot {
    Slot() = default;
    Slot(const Slot&) = delete;
    Slot& operator=(const Slot&) = delete;
    ~Slot() {
      if (pool) offset ? pool->erase(*offset, bytes) : pool->release(bytes);
    }

    /// Of a tensor in the file, only the dtype and the shape.
    Value value;
    std::shared_ptr<Pool> pool;
    std::size_t bytes = 0;
    std::optional<std::streamoff> offset;
  };

  std::shared_ptr<Slot> slot_;
};

/// The values of one run, by their names.
using NamedTrace = std::map<std::string, Kept>;

/// Copies share the budget. Not for several threads at once.
class TensorStore {
 public:
  explicit TensorStore(std::size_t budget = default_memory) : pool_(std::make_shared<Pool>(budget)) {}

  /// Keeps a copy, since an engine's result may hold on to all the memory of its session. Only tensors of numbers count
  /// against the budget.
  [[nodiscard]] Kept keep(const Value& value) const {
    Kept kept = Kept::borrowed(value);
    if (kept.count() == 0 || kept.dtype() == DType::string) return Kept::borrowed(value.clone());
    Kept::Slot& slot = *kept.slot_;
    slot.bytes = byte_size(kept.dtype(), kept.count());
    if (pool_->admit(slot.bytes)) {
      slot.value = value.clone();
    } else {
      const Tensor dense = reshaped(value.tensor(), kept.shape());
      slot.offset = pool_->write(dense.view().data(), slot.bytes);
      slot.value = Tensor({nullptr, dense.dtype(), dense.shape()});
    }
    slot.pool = pool_;
    return kept;
  }

  [[nodiscard]] std::size_t resident_bytes() const { return pool_->resident(); }

 private:
  std::shared_ptr<Pool> pool_;
};

/// A flat dict, such as the feeds or the outputs of a call, in a store.
class KeptDict {
 public:
  KeptDict() = default;
  KeptDict(const TensorStore& store, const Value& dict) {
    for (std::size_t i = 0; i < dict.size(); ++i) items_.emplace_back(dict.key(i), store.keep(dict.items()[i]));
  }

  [[nodiscard]] Value get() const {
    std::vector<Entry> entries;
    entries.reserve(items_.size());
    for (const auto& [key, item] : items_) entries.push_back({key, item.get()});
    return Value::dict(std::move(entries));
  }

 private:
  std::vector<std::pair<Key, Kept>> items_;
};

}  // namespace onnxprobe::detail::trace
