#pragma once

#include <bit>
#include <memory>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/core/value.hpp>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe {

namespace detail::inline core {

ONNXPROBE_DETAIL_DEFINE Value ValueAccess::sequence(Value::Kind kind, std::vector<Value> items) {
  auto node = std::make_shared<ValueNode>();
  node->items = std::move(items);
  return container(kind, std::move(node));
}

ONNXPROBE_DETAIL_DEFINE Value ValueAccess::mapping(Value::Kind kind, std::string class_name,
                                                   std::vector<Entry> entries) {
  auto node = std::make_shared<ValueNode>();
  node->class_name = std::move(class_name);
  node->slots.resize(std::bit_ceil(2 * entries.size() + 1));
  node->keys.reserve(entries.size());
  node->items.reserve(entries.size());
  for (Entry& entry : entries) {
    std::size_t& slot = node->slots[node->slot_of(entry.key)];
    if (slot != 0) fail("duplicate_key", concat("the key '", printable(entry.key.str()), "' appears twice"));
    node->keys.push_back(std::move(entry.key));
    node->items.push_back(std::move(entry.value));
    slot = node->keys.size();
  }
  return container(kind, std::move(node));
}

ONNXPROBE_DETAIL_DEFINE Value ValueAccess::with_items(const Value& model, std::vector<Value> items) {
  const ValueNode& node = *model.node_;
  return container(model.kind_,
                   std::make_shared<ValueNode>(ValueNode{node.class_name, std::move(items), node.keys, node.slots}));
}

}  // namespace detail::inline core

ONNXPROBE_DETAIL_DEFINE Value Value::list(std::vector<Value> items) {
  return detail::ValueAccess::sequence(Kind::list, std::move(items));
}

ONNXPROBE_DETAIL_DEFINE Value Value::tuple(std::vector<Value> items) {
  return detail::ValueAccess::sequence(Kind::tuple, std::move(items));
}

ONNXPROBE_DETAIL_DEFINE Value Value::dict(std::vector<Entry> entries) {
  return detail::ValueAccess::mapping(Kind::dict, {}, std::move(entries));
}

ONNXPROBE_DETAIL_DEFINE Value Value::object(std::string class_name, std::vector<Entry> fields) {
  if (class_name.empty()) detail::fail("bad_argument", "a named object needs a class name", "use Value::dict");
  return detail::ValueAccess::mapping(Kind::object, std::move(class_name), std::move(fields));
}

ONNXPROBE_DETAIL_DEFINE const Value& Value::at(const Path& path) const {
  const Value* item = this;
  for (const Key& step : path.keys) {
    // The path's text is made only for an error.
    const Value* next = item->find(step);
    item = next != nullptr ? next : detail::at_place({}, detail::place_text(path), [&] { return &(*item)[step]; });
  }
  return *item;
}

ONNXPROBE_DETAIL_DEFINE Value Value::clone() const {
  if (is_tensor()) return detail::ValueAccess::leaf(kind_, tensor().clone());
  if (!node_) return *this;
  std::vector<Value> copies;
  copies.reserve(size());
  for (const Value& item : items()) copies.push_back(item.clone());
  return detail::ValueAccess::with_items(*this, std::move(copies));
}

}  // namespace onnxprobe
