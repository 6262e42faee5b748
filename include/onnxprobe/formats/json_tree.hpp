#pragma once

// JSON as a tree. A JSON document would sort an object's keys, or else take quadratic time to keep their order.

#include <nlohmann/json.hpp>
#include <onnxprobe/core/to_value.hpp>
#include <onnxprobe/store/foreign.hpp>
#include <onnxprobe/store/limits.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace onnxprobe::detail::formats {

/// Whether the bytes are text that opens an object or an array.
inline bool starts_like_json(std::string_view bytes) {
  const std::size_t first = bytes.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  return first != std::string_view::npos && (bytes[first] == '{' || bytes[first] == '[') && store::is_plain_text(bytes);
}

inline bool is_text(const Value* value) { return value != nullptr && value->kind() == Value::Kind::string; }

/// Valid as long as the value is.
inline std::string_view text_of(const Value& text) { return string_at(text.tensor().view(), 0); }

/// Objects become dicts, arrays lists and strings strings. No reader needs the other scalars, so they become None.
class JsonTree final : public nlohmann::json_sax<nlohmann::json> {
 public:
  /// Gives what takes an object's place, as soon as that is complete.
  using Decoder = Value (*)(const Value& object);

  static Value parse(std::string_view text, Decoder decode) {
    JsonTree tree(text.size(), decode);
    nlohmann::json::sax_parse(text, &tree);
    return tree.root_;
  }

  bool start_object(std::size_t /*size*/) override { return open(true); }
  bool start_array(std::size_t /*size*/) override { return open(false); }

  bool end_object() override {
    std::vector<Entry> entries = close();
    try {
      return add(decode_(Value::dict(std::move(entries))));
    } catch (const Error& error) {
      rethrow_at(error, {}, place());
    }
  }

  bool end_array() override {
    std::vector<Value> items;
    for (Entry& entry : close()) items.push_back(std::move(entry.value));
    return add(Value::list(std::move(items)));
  }

  bool key(std::string& text) override { return open_.back().key = text, true; }
  bool string(std::string& text) override { return add(std::move(text)); }
  bool number_integer(std::int64_t /*number*/) override { return add({}); }
  bool number_unsigned(std::uint64_t /*number*/) override { return add({}); }
  bool number_float(double /*number*/, const std::string& /*text*/) override { return add({}); }
  bool null() override { return add({}); }
  bool boolean(bool /*flag*/) override { return add({}); }
  bool binary(binary_t& /*bytes*/) override { return add({}); }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    if (position > size_) store::refuse_truncated("its JSON text ends inside a value");
    fail("malformed", concat("the file is text that is not valid JSON, from byte ", position, " on"));
  }

 private:
  struct Container {
    bool is_object;
    std::string key = {};
    std::vector<Entry> entries = {};
  };

  JsonTree(std::size_t size, Decoder decode) : size_(size), decode_(decode) {}

  bool open(bool is_object) {
    store::check_nesting(open_.size());
    open_.push_back({is_object});
    return true;
  }

  std::vector<Entry> close() {
    std::vector<Entry> entries = std::move(open_.back().entries);
    open_.pop_back();
    return entries;
  }

  bool add(Value value) {
    if (open_.empty()) return root_ = std::move(value), true;
    open_.back().entries.push_back({open_.back().key, std::move(value)});
    return true;
  }

  /// Of the value that comes next.
  [[nodiscard]] std::string place() const {
    Path path;
    for (const Container& around : open_)
      path.keys.push_back(around.is_object ? Key(around.key) : Key(around.entries.size()));
    return printable(path.str());
  }

  std::size_t size_;
  Decoder decode_;
  std::vector<Container> open_;
  Value root_;
};

}  // namespace onnxprobe::detail::formats
