#pragma once

// What a tree or a file holds, as data and as text.

#include <cstdint>
#include <onnxprobe/core/summary.hpp>
#include <onnxprobe/core/text_options.hpp>
#include <onnxprobe/core/value.hpp>
#include <onnxprobe/store/declared_dim.hpp>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

namespace onnxprobe {

/// The interface of an ordinary model.
struct ModelOutline {
  /// An input or an output.
  struct Port {
    std::string name = {};
    /// A dtype's name, or such as "sequence(float32)".
    std::string type = {};
    /// Absent when not even the rank is declared.
    std::optional<std::vector<DeclaredDim>> shape = {};
  };

  struct Opset {
    std::string domain = {};
    std::int64_t version = 0;
  };

  struct Operator {
    /// Empty for the default domain.
    std::string domain = {};
    std::string name = {};
    std::size_t count = 0;
  };

  std::string producer = {};
  std::int64_t ir_version = 0;
  std::vector<Opset> opsets = {};
  std::size_t nodes = 0;          ///< In the main graph.
  std::vector<Port> inputs = {};  ///< Those without an initializer.
  std::vector<Port> outputs = {};
  /// The commonest first. The nodes of subgraphs count too, and those of each local function once.
  std::vector<Operator> operators = {};
};

/// The leaves of a tree and their statistics. It holds no view.
struct Inventory {
  struct Item {
    Path path = {};
    Value::Kind kind = Value::Kind::none;
    /// The next three say nothing for None.
    DType dtype = DType::float32;
    Shape shape = {};
    Summary summary = {};
    /// The exact value of a leaf that has one element.
    std::string value = {};
  };

  /// `string_type` with shapes.
  std::string type = {};
  std::vector<Item> leaves = {};
  /// For an ordinary model, whose weights are the leaves.
  std::optional<ModelOutline> model = {};
};

/// Reads every element once.
[[nodiscard]] Inventory inventory(const Value& tree);

/// The structure, then a line for each leaf.
std::string to_string(const Inventory& found);

/// The same in brief: at most `max_leaves` leaves, and as many more that hold a NaN or an infinity. Of a model's
/// weights these are the largest, and a long list of its inputs or outputs is cut too.
std::string to_string(const Inventory& found, const TextOptions& options);

inline std::ostream& operator<<(std::ostream& stream, const Inventory& found) { return stream << to_string(found); }

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/store/inventory_impl.hpp>
#endif
