#pragma once

#include <cstddef>
#include <functional>
#include <onnxprobe/core/value.hpp>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe {

/// One call of a model: what went in, and what came out.
struct Recording {
  std::string name = {};
  /// A dict is named arguments, a tuple or list is positional ones, and the pair (args, kwargs) is both.
  Value inputs = {};
  Value outputs = {};
  /// The submodules that the Python recorder found in training mode.
  std::vector<std::string> training_modules = {};
  /// The positions, among the model's outputs, of raw dumps whose shapes only a run can tell. They are held as vectors.
  std::vector<std::size_t> unshaped_outputs = {};
  /// The model's outputs that the call did not ask for. They are not compared.
  std::vector<std::string> unfetched_outputs = {};
  /// What the call threw, if it did. Its outputs are then None.
  std::string failure = {};
};

/// Calls that are loaded when they are needed, so that only one is in memory at a time.
class LazyRecordings {
 public:
  /// `load(i)` gives call number `i`, counting from 0. It may be asked for one call several times.
  explicit LazyRecordings(std::size_t count, std::function<Recording(std::size_t)> load)
      : count_(count), load_(std::move(load)) {}

  [[nodiscard]] std::size_t size() const { return count_; }
  [[nodiscard]] Recording operator[](std::size_t index) const { return load_(index); }

 private:
  std::size_t count_;
  std::function<Recording(std::size_t)> load_;
};

namespace detail::store {

/// Borrows the vector.
inline LazyRecordings recordings_in(const std::vector<Recording>& calls) {
  return LazyRecordings(calls.size(), [&calls](std::size_t index) { return calls[index]; });
}

}  // namespace detail::store

}  // namespace onnxprobe
