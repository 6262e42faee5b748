#pragma once

#include <concepts>
#include <cstdint>
#include <onnxprobe/core/dtype.hpp>
#include <onnxprobe/core/error.hpp>
#include <onnxprobe/core/text.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace onnxprobe {

/// A dict's key or a list's index: a string, an integer, a bool or a tuple of keys. Keys of two kinds always differ.
class Key {
 public:
  enum class Kind : std::uint8_t { string, integer, boolean, tuple };

  Key(std::string text) : kind_(Kind::string), text_(std::move(text)) {}
  Key(std::string_view text) : Key(std::string(text)) {}
  Key(const char* text) : Key(std::string(text)) {}

  template <detail::PlainInteger Integer>
  Key(Integer number) : kind_(Kind::integer), number_(static_cast<std::int64_t>(number)) {
    if (!std::in_range<std::int64_t>(number)) {
      detail::fail("bad_key", detail::concat("the key ", number, " does not fit a signed 64-bit integer"));
    }
  }

  template <std::same_as<bool> Bool>
  Key(Bool flag) : kind_(Kind::boolean), number_(flag ? 1 : 0) {}

  static Key tuple(std::vector<Key> items) {
    Key key(0);
    key.kind_ = Kind::tuple;
    key.items_ = std::move(items);
    return key;
  }

  [[nodiscard]] Kind kind() const { return kind_; }
  /// A string key's text; empty for other kinds.
  [[nodiscard]] const std::string& text() const { return text_; }
  /// An integer key's value, or a bool's 0 or 1.
  [[nodiscard]] std::int64_t number() const { return number_; }
  /// A tuple key's items.
  [[nodiscard]] const std::vector<Key>& items() const { return items_; }

  /// The key as Python's `str` prints it.
  [[nodiscard]] ONNXPROBE_DETAIL_NOINLINE std::string str() const {
    if (kind_ == Kind::string) return text_;
    if (kind_ == Kind::integer) return detail::concat(number_);
    if (kind_ == Kind::boolean) return number_ != 0 ? "True" : "False";
    return tuple_text();
  }

  friend bool operator==(const Key& left, const Key& right) {
    return left.kind_ == right.kind_ && left.number_ == right.number_ && left.text_ == right.text_ &&
           left.items_ == right.items_;
  }

 private:
  [[nodiscard]] ONNXPROBE_DETAIL_RARE std::string tuple_text() const {
    std::string text = "(";
    for (const Key& item : items_) {
      const char* quote = item.kind_ == Kind::string ? "'" : "";
      detail::append(text, text.size() > 1 ? ", " : "", quote, item.str(), quote);
    }
    return text.append(items_.size() == 1 ? ",)" : ")");
  }

  Kind kind_;
  std::int64_t number_ = 0;
  std::string text_;
  std::vector<Key> items_;
};

/// The keys and indices that lead from the root of a tree to one of its items.
struct Path {
  std::vector<Key> keys = {};

  /// "cache.keys[3]"; empty for the root.
  [[nodiscard]] std::string str() const {
    std::string text;
    for (const Key& key : keys) {
      if (key.kind() == Key::Kind::string) {
        detail::append(text, &key == keys.data() ? "" : ".", key.text());
      } else {
        detail::append(text, '[', key.str(), ']');
      }
    }
    return text;
  }

  /// "cache.keys.3", the item's name in a flat format.
  [[nodiscard]] std::string dotted() const {
    return detail::join(keys, ".", [](const Key& key) { return key.str(); });
  }

  friend Path operator/(Path path, Key key) {
    path.keys.push_back(std::move(key));
    return path;
  }

  friend bool operator==(const Path&, const Path&) = default;
};

namespace detail::inline core {

/// A path for a message: printable, bounded and never empty.
inline std::string place_text(const Path& path) { return path.keys.empty() ? "(root)" : printable(path.str()); }

struct KeyHash {
  std::size_t operator()(const Key& key) const {
    constexpr std::size_t golden = 0x9E3779B97F4A7C15U;
    std::size_t hash = std::hash<std::string>{}(key.text()) + static_cast<std::size_t>(key.number()) * golden;
    for (const Key& item : key.items()) hash = hash * golden + (*this)(item);
    return hash ^ (hash >> 32U);
  }
};

}  // namespace detail::inline core
}  // namespace onnxprobe
