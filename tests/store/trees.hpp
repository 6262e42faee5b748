#pragma once

// Random trees, and an exact text of a tree that shares no code with the writer.

#include <cstring>
#include <onnxprobe/core.hpp>
#include <random>
#include <set>
#include <string>
#include <vector>

namespace test {

namespace op = onnxprobe;

inline std::string exact_key(const op::Key& key) {
  std::string text = std::to_string(static_cast<int>(key.kind())) + "<" + key.text() + std::to_string(key.number());
  for (const op::Key& item : key.items()) text += exact_key(item);
  return text + ">";
}

/// Every bit of every element, found by walking the strides.
inline std::string exact_elements(const op::TensorView& tensor) {
  const std::int64_t bits = op::detail::facts(tensor.dtype()).bits;
  const auto* bytes = static_cast<const unsigned char*>(tensor.data());
  std::string text;
  for (std::int64_t position = 0; position < tensor.count(); ++position) {
    std::int64_t offset = 0;
    std::int64_t rest = position;
    for (std::size_t axis = tensor.rank(); axis-- > 0; rest /= tensor.shape()[axis]) {
      offset += rest % tensor.shape()[axis] * tensor.strides()[axis];
    }
    if (tensor.dtype() == op::DType::string) {
      text += static_cast<const std::string*>(tensor.data())[offset];
    } else if (bits < 8) {
      text += std::to_string(bytes[offset * bits / 8] >> (offset * bits % 8) & ((1 << bits) - 1));
    } else {
      for (std::int64_t i = 0; i < bits / 8; ++i) text += std::to_string(bytes[offset * bits / 8 + i]) + '.';
    }
    text += ' ';
  }
  return text;
}

inline std::string exact(const op::Tensor& tensor) {
  return to_string(tensor.dtype()) + to_string(tensor.shape()) + exact_elements(tensor.view());
}

/// Equal for two trees only if their structure, keys, class names, kinds, dtypes, shapes and bits are.
inline std::string exact(const op::Value& tree) {
  std::string text = to_string(tree.kind()) + std::string(tree.class_name()) + "(";
  if (tree.is_tensor()) text += tree.tensor().kind() == op::TensorKind::array ? "A" : "T";
  if (!tree.is_none() && !tree.is_sequence() && !tree.is_mapping()) text += exact(tree.tensor());
  for (std::size_t i = 0; i < tree.size(); ++i) text += exact_key(tree.key(i)) + exact(tree.items()[i]);
  return text + ")";
}

template <class T>
std::vector<T> elements(const op::Value& leaf) {
  const op::Tensor dense = leaf.tensor().clone();
  return {dense.data<T>(), dense.data<T>() + dense.count()};
}

class RandomTrees {
 public:
  explicit RandomTrees(unsigned seed) : engine_(seed) {}

  std::size_t below(std::size_t bound) { return engine_() % bound; }

  /// Made of the pieces that the format gives a meaning.
  std::string text() {
    static const std::vector<std::string> pieces{"a",  "_", "__", "___", ".", "0", "12",   "-",     "True", "((",
                                                 "))", ",", "%",  "%1",  ":", "é", "list", "empty", " ",    "s1:"};
    std::string made;
    for (std::size_t count = below(4); count > 0; --count) made += pieces[below(pieces.size())];
    return made;
  }

  op::Key key(int depth = 2) {
    const std::size_t choice = below(depth > 0 ? 8 : 7);
    if (choice < 5) return text();
    if (choice == 5) return static_cast<int>(below(15)) - 2;
    if (choice == 6) return below(2) == 0;
    std::vector<op::Key> items;
    for (std::size_t count = below(3); count > 0; --count) items.push_back(key(depth - 1));
    return op::Key::tuple(items);
  }

  /// Any bits, in row-major or column-major order.
  op::Tensor tensor(op::DType dtype) {
    op::Shape shape;
    for (std::size_t rank = below(4); rank > 0; --rank) shape.push_back(static_cast<std::int64_t>(below(4)));
    const auto made =
        op::detail::allocate_tensor(dtype, shape, below(2) == 0 ? op::TensorKind::array : op::TensorKind::tensor);
    if (dtype == op::DType::string) {
      for (std::int64_t i = 0; i < made.tensor.count(); ++i) made.as<std::string>()[i] = text();
    } else {
      for (std::size_t i = 0; i < op::detail::byte_size(dtype, made.tensor.count()); ++i) {
        made.as<unsigned char>()[i] = static_cast<unsigned char>(below(dtype == op::DType::boolean ? 2 : 256));
      }
    }
    return op::detail::alias(made.tensor, {made.data, dtype, shape, op::detail::dense_strides(shape, below(2) == 0)});
  }

  op::Value tree(int depth = 3) {
    switch (below(depth > 0 ? 14 : 8)) {
      case 0:
        return {};
      case 1:
        return below(2) == 0;
      case 2:
        return static_cast<std::int64_t>(engine_());
      case 3:
        return static_cast<double>(engine_()) / 7;
      case 4:
        return text();
      case 8:
        return op::Value::list(items(depth));
      case 9:
        return op::Value::tuple(items(depth));
      case 10:
      case 11:
        return op::Value::dict(entries(depth));
      case 12:
        return op::Value::object(below(2) == 0 ? "DynamicCache" : "str" + text(), entries(depth));
      case 13:
        return op::Value::object("DynamicCache", {{"key_cache", op::Value::list(items(depth))},
                                                  {"value_cache", op::Value::list(items(depth))}});
      default:
        return tensor(static_cast<op::DType>(1 + below(26)));
    }
  }

 private:
  std::vector<op::Value> items(int depth) {
    std::vector<op::Value> made;
    for (std::size_t count = below(4); count > 0; --count) made.push_back(tree(depth - 1));
    return made;
  }

  std::vector<op::Entry> entries(int depth) {
    std::vector<op::Entry> made;
    std::set<std::string> used;
    for (std::size_t count = below(5); count > 0; --count) {
      const op::Key next = key();
      if (used.insert(exact_key(next)).second) made.push_back({next, tree(depth - 1)});
    }
    return made;
  }

  std::mt19937_64 engine_;
};

}  // namespace test
