#pragma once

// ONNX's .pb files: one TensorProto, SequenceProto or OptionalProto. Nothing in such a file says which.

#include <onnxprobe/formats/flat.hpp>
#include <onnxprobe/store/stored_model.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::formats {

struct NamedValue {
  std::string name = {};
  Value value = {};
};

/// Which fields a message has, as far as it can be read.
class FieldCensus {
 public:
  explicit FieldCensus(std::string_view message) {
    try {
      store::wire::for_each_field(message, [&](const store::wire::Field& field) {
        if (field.number < numbers_.size())
          ++(field.type == store::wire::Type::bytes ? messages_ : numbers_)[field.number];
      });
    } catch (const Error&) {
      is_whole_ = false;
    }
  }

  [[nodiscard]] bool is_whole() const { return is_whole_; }
  [[nodiscard]] std::size_t numbers(std::size_t field) const { return numbers_[field]; }
  [[nodiscard]] std::size_t messages(std::size_t field) const { return messages_[field]; }

  /// Field 2 is the element type of all three, and a string in a model. Field 9 is a tensor's raw data.
  [[nodiscard]] bool is_value() const { return numbers(2) > 0 || messages(9) > 0; }
  [[nodiscard]] bool is_model() const { return !is_value() && (messages(2) > 0 || messages(7) > 0); }
  /// Unpacked dims, a name, and the fields of elements that a sequence does not share.
  [[nodiscard]] bool is_tensor() const {
    return numbers(1) + messages(8) + messages(9) + messages(10) + messages(11) + messages(13) > 0;
  }

 private:
  bool is_whole_ = true;
  std::array<std::size_t, 16> numbers_{};
  std::array<std::size_t, 16> messages_{};
};

class PbReader {
 public:
  PbReader(store::SharedBytes contents, const std::filesystem::path& file)
      : contents_(std::move(contents)), external_(store::ExternalData::beside(file)) {}

  /// Without a declared type it goes by content, where an optional cannot be told from a sequence of one item or none.
  NamedValue read(const onnx::TypeProto* declared) {
    if (declared != nullptr && declared->has_tensor_type()) return tensor(contents_.bytes);
    const FieldCensus census(contents_.bytes);
    if (census.is_tensor()) return tensor(contents_.bytes);
    if (declared != nullptr && (declared->has_sequence_type() || declared->has_optional_type())) {
      return container(contents_.bytes, declared->has_optional_type(), 1);
    }
    if (census.messages(1) > 1)
      fail("wrong_format", "the file is a protobuf, but not ONNX's; a TensorFlow graph, perhaps");
    try {
      if (census.messages(tensor_items) == 0) return tensor(contents_.bytes);
    } catch (const Error& error) {
      if (error.info().code == "out_of_memory" || !could_be_container(census)) throw;
    }
    // Only an optional without a value leaves its element type undefined.
    return container(contents_.bytes, element_type() == 0 && census.messages(tensor_items) == 0, 1);
  }

 private:
  // SequenceProto and OptionalProto number their fields alike.
  static constexpr std::uint64_t name_field = 1;
  static constexpr std::uint64_t type_field = 2;
  static constexpr std::uint64_t tensor_items = 3;
  static constexpr std::uint64_t sparse_items = 4;
  static constexpr std::uint64_t sequence_items = 5;
  static constexpr std::uint64_t map_items = 6;
  static constexpr std::uint64_t optional_items = 7;

  [[nodiscard]] std::uint64_t element_type() const {
    std::uint64_t type = 0;
    store::wire::for_each_field(contents_.bytes, [&](const store::wire::Field& field) {
      if (field.is(type_field, store::wire::Type::varint)) type = field.value;
    });
    return type;
  }

  /// The items of element type N lie in field N + 2; a tensor of data type N has its elements elsewhere.
  [[nodiscard]] bool could_be_container(const FieldCensus& census) const {
    const std::uint64_t type = element_type();
    bool is_consistent = census.numbers(type_field) > 0 && type <= optional_items - 2;
    store::wire::for_each_field(contents_.bytes, [&](const store::wire::Field& field) {
      if (field.number > type_field && !field.is(type + 2, store::wire::Type::bytes)) is_consistent = false;
    });
    return is_consistent;
  }

  NamedValue tensor(std::string_view message) {
    const store::TensorFields fields = store::tensor_fields(message);
    return {std::string(fields.name), tensor_from_fields(fields, {message, contents_.owner}, external_)};
  }

  NamedValue container(std::string_view message, bool is_optional, std::size_t depth) {
    store::check_nesting(depth);
    std::vector<Value> items;
    store::wire::for_each_field(message, [&](const store::wire::Field& field) {
      if (field.number == tensor_items) items.push_back(tensor(field.payload).value);
      if (field.number == sequence_items || field.number == optional_items) {
        items.push_back(container(field.payload, field.number == optional_items, depth + 1).value);
      }
      if (field.number == sparse_items || field.number == map_items) {
        fail("wrong_format", "sequences of sparse tensors or of maps are not supported");
      }
    });
    if (is_optional && items.size() > 1) fail("malformed", concat("an optional holds ", items.size(), " values"));
    const std::string name(store::string_field(message, name_field));
    if (is_optional) return {name, items.empty() ? Value() : items.front()};
    return {name, Value::list(std::move(items))};
  }

  store::SharedBytes contents_;
  store::ExternalData external_;
};

inline void write_pb(const std::filesystem::path& file, const Value& tree, bool flush) {
  const auto [name, tensor] = only_tensor(tree, ".pb");
  const std::string head = store::inline_tensor_head(tensor, name, 0);
  store::check_proto_size(head.size() + store::elements_size(tensor));
  store::AtomicFile out(file);
  out.write(head);
  write_elements(out, tensor);
  out.commit(flush);
}

}  // namespace onnxprobe::detail::formats
