#pragma once

#include <cstdint>
#include <memory>
#include <onnxprobe/core/adapters.hpp>
#include <onnxprobe/core/compiler.hpp>
#include <onnxprobe/core/path.hpp>
#include <onnxprobe/core/tensor.hpp>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe {

struct Entry;

namespace detail::inline core {
struct ValueNode;
struct ValueAccess;
template <class T>
Value to_value(T&& object);
template <class T>
T from_value(const Value& value);
}  // namespace detail::inline core

/// An immutable tree of tensors. Copies are cheap, and any number of threads may read one.
///
/// Made from a C++ object, it borrows from variables, takes over temporaries that own their data, and copies other
/// temporaries, such as blocks and spans. A TensorView is always borrowed; numbers and strings are copied. Asking for
/// what it does not hold throws Error. Include `<onnxprobe/core.hpp>` for the conversions.
class Value {
 public:
  enum class Kind : std::uint8_t { none, boolean, integer, floating, string, tensor, list, tuple, dict, object };

  /// None.
  Value() = default;

  template <class T>
    requires(!std::same_as<std::remove_cvref_t<T>, Value> && Tree<T>)
  Value(T&& object) : Value(detail::to_value(std::forward<T>(object))) {}

  [[nodiscard]] static Value list(std::vector<Value> items);
  [[nodiscard]] static Value tuple(std::vector<Value> items);
  /// Keeps the order of the entries. @throws Error if a key repeats.
  [[nodiscard]] static Value dict(std::vector<Entry> entries);
  /// A dict with a class name, such as DynamicCache.
  [[nodiscard]] static Value object(std::string class_name, std::vector<Entry> fields);

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] bool is_none() const { return kind_ == Kind::none; }
  [[nodiscard]] bool is_tensor() const { return kind_ == Kind::tensor; }
  /// A bool, an int or a float.
  [[nodiscard]] bool is_number() const { return kind_ >= Kind::boolean && kind_ <= Kind::floating; }
  /// A list or a tuple.
  [[nodiscard]] bool is_sequence() const { return kind_ == Kind::list || kind_ == Kind::tuple; }
  /// A dict or a named object.
  [[nodiscard]] bool is_mapping() const { return kind_ == Kind::dict || kind_ == Kind::object; }

  /// The tensor; for a number or a string, a 0-d tensor of bool, int64, float64 or string.
  [[nodiscard]] const Tensor& tensor() const;
  /// The name of a named object; empty for all else.
  [[nodiscard]] std::string_view class_name() const;

  /// The items of a container, in order; none for a leaf.
  [[nodiscard]] std::span<const Value> items() const;
  [[nodiscard]] std::size_t size() const { return items().size(); }
  /// The key of item number `position`: in a list or a tuple, that position.
  [[nodiscard]] Key key(std::size_t position) const;
  /// The item under a key or an index, or null.
  [[nodiscard]] const Value* find(const Key& key) const;
  [[nodiscard]] const Value& operator[](const Key& key) const;
  [[nodiscard]] const Value& at(const Path& path) const;

  /// A copy that owns all its data.
  [[nodiscard]] Value clone() const;

  /// Copies the tree into a C++ object. @throws Error, naming the path, for a wrong structure, dtype or shape.
  template <class T>
  [[nodiscard]] T as() const {
    return detail::from_value<T>(*this);
  }

 private:
  friend struct detail::ValueAccess;

  Kind kind_ = Kind::none;
  std::optional<Tensor> tensor_;
  std::shared_ptr<const detail::ValueNode> node_;
};

/// An item of a dict, or a named argument.
struct Entry {
  Key key;
  Value value;
};

/// Python's name for the kind.
inline std::string to_string(Value::Kind kind) {
  constexpr std::array names{"None", "bool", "int", "float", "str", "tensor", "list", "tuple", "dict", "object"};
  return names[static_cast<std::size_t>(kind)];
}

namespace detail::inline core {

struct ValueNode {
  std::string class_name;
  std::vector<Value> items;
  std::vector<Key> keys;
  /// An open-addressing table of positions plus one, so that wide dicts are searched in constant time.
  std::vector<std::size_t> slots;

  /// The slot that holds `key`, or else the free one where it belongs.
  [[nodiscard]] std::size_t slot_of(const Key& key) const {
    std::size_t slot = KeyHash{}(key) & (slots.size() - 1);
    while (slots[slot] != 0 && keys[slots[slot] - 1] != key) slot = (slot + 1) & (slots.size() - 1);
    return slot;
  }
};

struct ValueAccess {
  /// A leaf. For a number or a string, `tensor` is 0-d, owning, and of the dtype that `Value::tensor` promises.
  static Value leaf(Value::Kind kind, Tensor tensor) {
    Value value;
    value.kind_ = kind;
    value.tensor_ = std::move(tensor);
    return value;
  }

  static Value sequence(Value::Kind kind, std::vector<Value> items);

  static Value mapping(Value::Kind kind, std::string class_name, std::vector<Entry> entries);

  /// A container like `model`, with the same keys and other items.
  static Value with_items(const Value& model, std::vector<Value> items);

 private:
  static Value container(Value::Kind kind, std::shared_ptr<const ValueNode> node) {
    Value value;
    value.kind_ = kind;
    value.node_ = std::move(node);
    return value;
  }
};

inline bool is_container(const Value& value) { return value.is_sequence() || value.is_mapping(); }

/// "a list of 3 items", "a tensor float32[2,3]" or "None", for messages.
inline std::string describe(const Value& value) {
  if (value.is_none()) return "None";
  if (value.is_tensor()) return concat("a tensor ", describe(value.tensor().dtype(), value.tensor().shape()));
  const std::string name = value.class_name().empty() ? to_string(value.kind()) : printable(value.class_name());
  const char* article = value.kind() == Value::Kind::integer ? "an " : "a ";
  return is_container(value) ? concat(article, name, " of ", counted(value.size(), "item")) : concat(article, name);
}

inline Value tensor_value(Tensor tensor) { return ValueAccess::leaf(Value::Kind::tensor, std::move(tensor)); }

[[noreturn]] ONNXPROBE_DETAIL_COLD inline void refuse_key(const Value& value, const Key& key) {
  constexpr std::size_t shown = 8;
  std::string cause = concat(describe(value), " has no item '", printable(key.str()), "'");
  for (std::size_t i = 0; value.is_mapping() && i < std::min(value.size(), shown); ++i) {
    append(cause, i == 0 ? "; it has " : ", ", printable(value.key(i).str()));
  }
  fail("missing_item", cause.append(value.is_mapping() && value.size() > shown ? ", ..." : ""));
}

}  // namespace detail::inline core

inline const Tensor& Value::tensor() const {
  if (!tensor_) detail::fail("wrong_kind", detail::concat("the value is ", detail::describe(*this), ", not a tensor"));
  return *tensor_;
}

inline std::string_view Value::class_name() const { return node_ ? node_->class_name : std::string_view(); }

inline std::span<const Value> Value::items() const { return node_ ? node_->items : std::span<const Value>(); }

inline Key Value::key(std::size_t position) const {
  if (position >= size()) detail::refuse_key(*this, position);
  return is_mapping() ? node_->keys[position] : Key(position);
}

inline const Value* Value::find(const Key& key) const {
  if (!node_) return nullptr;
  if (is_mapping()) {
    const std::size_t found = node_->slots[node_->slot_of(key)];
    return found == 0 ? nullptr : &node_->items[found - 1];
  }
  const auto position = static_cast<std::size_t>(key.number());
  return key.kind() == Key::Kind::integer && position < size() ? &node_->items[position] : nullptr;
}

inline const Value& Value::operator[](const Key& key) const {
  const Value* item = find(key);
  if (item == nullptr) detail::refuse_key(*this, key);
  return *item;
}

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/core/value_impl.hpp>
#endif
