#pragma once

// Shapes in terms of a few free symbols, as data and as text.

#include <algorithm>
#include <cstdint>
#include <onnxprobe/core.hpp>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

namespace onnxprobe {

/// A size that varies freely.
struct Symbol {
  std::string name = {};
  /// One for each call; empty where the call has no tensor with this size.
  std::vector<std::optional<std::int64_t>> values = {};
  std::int64_t min = 0;
  std::int64_t max = 0;
};

/// The size of one axis: `factor * (the sum or the product of some symbols) + offset`.
struct Dimension {
  /// Positions in `SymbolicShapes::symbols`. Without any, the size is fixed at `offset`.
  std::vector<std::size_t> symbols = {};
  bool is_product = false;
  std::int64_t factor = 1;
  std::int64_t offset = 0;

  [[nodiscard]] bool is_static() const { return symbols.empty(); }
  /// Whether it is one symbol and nothing else.
  [[nodiscard]] bool is_free() const { return symbols.size() == 1 && factor == 1 && offset == 0; }
};

/// A tensor, or a number, whose rank is 0.
struct SymbolicTensor {
  Path path = {};
  /// The name of the exported model's input or output; made from the path, unless a model lends it.
  std::string name = {};
  DType dtype = DType::float32;
  std::vector<Dimension> dims = {};
  /// The shape in the first call that has this tensor.
  Shape example = {};
};

/// What `guess_symbolic_shapes` finds: the shape of each tensor, in terms of a few symbols.
struct SymbolicShapes {
  std::size_t calls = 0;
  std::vector<SymbolicTensor> inputs = {};
  std::vector<SymbolicTensor> outputs = {};
  /// Those of the inputs, then any that only outputs have.
  std::vector<Symbol> symbols = {};
  /// The arguments' structure, with each tensor's position in `inputs` in its place, and None for other leaves.
  Call structure = {};
  /// Relations that fit but are not proven, each with the call that would settle it.
  std::vector<std::string> open_questions = {};
  std::vector<std::string> warnings = {};

  /// "8", "s0", "s1+s2", "2*s0" or "s0-1".
  [[nodiscard]] std::string expression(const Dimension& dim) const;
};

namespace detail::shapes {

/// The size of an axis when symbol `i` is `value_of(i)`.
template <class ValueOf>
std::int64_t size_at(const Dimension& dim, const ValueOf& value_of) {
  if (dim.is_static()) return dim.offset;
  std::int64_t size = dim.is_product ? 1 : 0;
  for (const std::size_t symbol : dim.symbols)
    size = dim.is_product ? size * value_of(symbol) : size + value_of(symbol);
  return dim.factor * size + dim.offset;
}

inline bool has_dynamic_axis(const SymbolicTensor& tensor) {
  return std::any_of(tensor.dims.begin(), tensor.dims.end(), [](const Dimension& dim) { return !dim.is_static(); });
}

std::string observed_text(const Symbol& symbol);

}  // namespace detail::shapes

/// The report that `onnxprobe shapes` prints.
std::string to_string(const SymbolicShapes& shapes);

inline std::ostream& operator<<(std::ostream& out, const SymbolicShapes& shapes) { return out << to_string(shapes); }

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/shapes/symbolic_impl.hpp>
#endif
