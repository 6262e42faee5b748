#pragma once

// The tensors that a model which was written by hand computes on its way, for `locate` to hold to a reference.

#include <cstddef>
#include <filesystem>
#include <map>
#include <onnxprobe/core.hpp>
#include <source_location>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace onnxprobe {

/// One tensor of a port.
struct Tap {
  std::string name;
  /// "file:LINE" of the statement that took it; empty if that is not known.
  std::string source;
  Tensor tensor;
};

/// Copies of a port's tensors, in the order in which they were made. It is not for several threads at once.
class Taps {
 public:
  /// Beyond `memory` bytes, the copies wait in temporary files.
  explicit Taps(std::size_t memory = std::size_t{256} << 20U) : memory_(memory) {}

  /// Borrows the leaves of a tree, such as the one that `save` wrote.
  [[nodiscard]] static Taps of(const Value& tree);

  /// Copies a tensor, or each tensor of a tree, and notes the caller's line. A name that repeats is numbered: "x",
  /// "x#1", "x#2". @throws Error if the value holds no tensor, or a temporary file cannot be written.
  void operator()(std::string_view name, const Value& value,
                  const std::source_location& caller = std::source_location::current());

  [[nodiscard]] std::span<const Tap> all() const { return taps_; }

  /// Writes them as a dict, whose last item "(sources)" holds their lines.
  void save(const std::filesystem::path& file) const;

 private:
  void add(const std::string& name, std::string source, Tensor tensor);
  void spill();

  std::vector<Tap> taps_;
  /// For each name that is taken, its latest number.
  std::map<std::string, std::size_t> numbers_;
  std::size_t memory_;
  /// The taps before this one take no memory of ours.
  std::size_t first_in_memory_ = 0;
  std::size_t bytes_in_memory_ = 0;
};

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/store/taps_impl.hpp>
#endif
