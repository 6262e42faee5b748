#pragma once

// The safetensors format: the length of a JSON header, that header, then the tensors, which are viewed in place.

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <onnxprobe/formats/flat.hpp>
#include <onnxprobe/store/tensor_reader.hpp>
#include <onnxprobe/store/tensor_writer.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::formats {

/// By ONNX's number, from 1; empty where the format has no such dtype.
inline constexpr std::array<std::string_view, dtype_facts.size()> safetensors_dtypes{
    "F32", "U8", "I8",   "U16",     "I16",         "I32",     "I64",         "", "BOOL", "F16", "F64",     "U32", "U64",
    "C64", "",   "BF16", "F8_E4M3", "F8_E4M3FNUZ", "F8_E5M2", "F8_E5M2FNUZ", "", "",     "F4",  "F8_E8M0", "",    ""};

inline constexpr std::string_view safetensors_metadata = "__metadata__";

struct SafetensorsEntry {
  std::string name = {};
  std::string dtype = {};
  std::optional<Shape> shape = {};
  Shape offsets = {};
};

/// Collects the entries in their order. A JSON document would sort them, or else take quadratic time.
class SafetensorsHeader final : public nlohmann::json_sax<nlohmann::json> {
 public:
  static std::vector<SafetensorsEntry> parse(std::string_view text) {
    SafetensorsHeader header;
    nlohmann::json::sax_parse(text, &header);
    return std::move(header.entries_);
  }

  bool start_object(std::size_t /*size*/) override { return enter(depth_ <= 1); }
  bool start_array(std::size_t /*size*/) override {
    if (depth_ == 2 && is_in("shape")) entries_.back().shape.emplace();
    return enter(depth_ == 2 && !is_in("dtype"));
  }
  bool end_object() override { return --depth_, true; }
  bool end_array() override { return --depth_, true; }

  bool key(std::string& text) override {
    if (depth_ == 1) is_metadata_ = text == safetensors_metadata;
    if (depth_ == 1 && !is_metadata_) entries_.push_back({.name = text});
    if (depth_ <= 2) field_ = depth_ == 2 ? text : "";
    return true;
  }

  bool string(std::string& text) override {
    if (depth_ != 2 || !is_in("dtype")) return require(false);
    entries_.back().dtype = text;
    return true;
  }

  bool number_integer(std::int64_t number) override {
    if (depth_ != 3 || is_ignored()) return require(false);
    store::push_checked_dim(is_in("shape") ? *entries_.back().shape : entries_.back().offsets, number);
    return true;
  }

  bool number_unsigned(std::uint64_t number) override {
    return std::in_range<std::int64_t>(number) ? number_integer(static_cast<std::int64_t>(number)) : require(false);
  }
  bool number_float(double /*number*/, const std::string& /*text*/) override { return require(false); }
  bool null() override { return require(false); }
  bool boolean(bool /*flag*/) override { return require(false); }
  bool binary(binary_t& /*bytes*/) override { return require(false); }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    fail("malformed", concat("the safetensors header is corrupt: its JSON is invalid at byte ", position));
  }

 private:
  [[nodiscard]] bool is_in(std::string_view field) const { return !is_metadata_ && field_ == field; }

  [[nodiscard]] bool is_ignored() const {
    return is_metadata_ || (depth_ >= 2 && !is_in("dtype") && !is_in("shape") && !is_in("data_offsets"));
  }

  [[nodiscard]] bool require(bool is_expected) const {
    if (is_expected || is_ignored()) return true;
    throw Error({.code = "malformed",
                 .place = entries_.empty() ? "" : store::tensor_place(entries_.back().name),
                 .cause = depth_ < 2
                              ? "the safetensors header is not a JSON object of objects"
                              : concat("the header's ", field_, " has the wrong type, or a number that overflows")});
  }

  bool enter(bool is_expected) {
    const bool is_fine = require(is_expected);
    store::check_nesting(++depth_);
    return is_fine;
  }

  std::vector<SafetensorsEntry> entries_;
  std::size_t depth_ = 0;
  bool is_metadata_ = false;
  std::string field_;
};

inline Tensor read_safetensors_entry(const SafetensorsEntry& entry, const store::SharedBytes& data) {
  if (entry.dtype.empty() || !entry.shape || entry.offsets.size() != 2) {
    fail("malformed", "the header's entry lacks its dtype, its shape or its two data_offsets");
  }
  const auto* known = std::find(safetensors_dtypes.begin(), safetensors_dtypes.end(), entry.dtype);
  if (known == safetensors_dtypes.end())
    fail("bad_dtype", concat("the dtype '", printable(entry.dtype), "' is unknown or unsupported"));
  const DType dtype = store::checked_dtype(known - safetensors_dtypes.begin() + 1);
  const std::string range = concat("the range of data_offsets ", to_string(entry.offsets));
  if (entry.offsets[0] < 0 || entry.offsets[1] < entry.offsets[0])
    fail("malformed", concat(range, " is negative or reversed"));
  const auto size = static_cast<std::size_t>(entry.offsets[1] - entry.offsets[0]);
  store::check_data_size(dtype, *entry.shape, range, size);
  if (std::cmp_greater(entry.offsets[1], data.bytes.size())) {
    store::refuse_truncated(
        concat(range, " runs past the end of the data, whose size is ", data.bytes.size(), " bytes"));
  }
  return array_over(data.part(static_cast<std::size_t>(entry.offsets[0]), size), dtype, *entry.shape);
}

/// The format leaves no byte to two tensors, or to none.
inline void check_safetensors_coverage(std::vector<SafetensorsEntry> entries, std::size_t size) {
  std::sort(entries.begin(), entries.end(), [](const SafetensorsEntry& left, const SafetensorsEntry& right) {
    return std::pair(left.offsets[0], left.offsets[1]) < std::pair(right.offsets[0], right.offsets[1]);
  });
  std::int64_t end = 0;
  for (const SafetensorsEntry& entry : entries) {
    if (entry.offsets[0] != end) {
      fail("size_mismatch",
           concat("the data_offsets of ", store::tensor_place(entry.name),
                  entry.offsets[0] < end ? " overlap" : " leave a gap after", " the bytes that end at ", end));
    }
    end = entry.offsets[1];
  }
  if (std::cmp_less(end, size)) {
    fail("size_mismatch", concat("sizes disagree: the data_offsets end at ", end,
                                 ", but with extra trailing bytes the data has ", size));
  }
}

inline Value read_safetensors(const store::SharedBytes& file) {
  if (file.bytes.size() < 8) store::refuse_truncated("it ends inside the length of the safetensors header");
  const auto size = load_unaligned<std::uint64_t>(file.bytes.data());
  if (size > store::max_header_bytes && file.bytes.substr(8, 1) != "{") {
    fail("wrong_format", "not a safetensors file: it does not start with the length of a JSON header");
  }
  store::check_header_size(size);
  if (size > file.bytes.size() - 8)
    store::refuse_truncated(concat("its JSON header of ", size, " bytes runs past the end"));
  std::vector<SafetensorsEntry> header = SafetensorsHeader::parse(file.bytes.substr(8, size));
  const store::SharedBytes data = file.part(8 + size);
  std::vector<Entry> entries;
  entries.reserve(header.size());
  for (const SafetensorsEntry& entry : header) {
    entries.push_back({entry.name, at_place({}, store::tensor_place(entry.name),
                                            [&] { return read_safetensors_entry(entry, data); })});
  }
  check_safetensors_coverage(std::move(header), data.bytes.size());
  return Value::dict(std::move(entries));
}

inline std::string safetensors_entry_text(const store::NamedTensor& named, std::size_t offset) {
  const Tensor& tensor = named.tensor;
  const std::string_view dtype = safetensors_dtypes[static_cast<std::size_t>(tensor.dtype()) - 1];
  if (dtype.empty()) refuse_loss(named.name, concat(".safetensors has no dtype ", to_string(tensor.dtype())));
  if (is_packed(tensor.dtype()) && tensor.count() % 2 != 0)
    refuse_loss(named.name, ".safetensors cannot hold half a byte");
  if (named.name == safetensors_metadata) refuse_loss(named.name, ".safetensors reserves this name");
  return concat(nlohmann::json(named.name).dump(), R"(:{"dtype":")", dtype, R"(","shape":)", to_string(tensor.shape()),
                R"(,"data_offsets":[)", offset, ',', offset + store::elements_size(tensor), "]}");
}

/// The header keeps the tree's order. The data starts with the widest dtypes, which aligns all without gaps.
inline void write_safetensors(const std::filesystem::path& file, const Value& tree, bool flush) {
  const std::vector<store::NamedTensor> tensors = flat_tensors(tree, ".safetensors");
  std::vector<std::size_t> order;
  for (const int bits : {64, 32, 16, 8, 0}) {
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      if (std::min(facts(tensors[i].tensor.dtype()).bits, 64) / 8 * 8 == bits) order.push_back(i);
    }
  }
  std::vector<std::string> entries(tensors.size());
  std::size_t offset = 0;
  for (const std::size_t i : order) {
    entries[i] = safetensors_entry_text(tensors[i], offset);
    offset += store::elements_size(tensors[i].tensor);
  }
  std::string header = concat('{', join(entries, ","), '}');
  header.append(store::padding_after(8 + header.size()), ' ');
  store::check_header_size(header.size());
  const auto size = std::bit_cast<std::array<char, 8>>(std::uint64_t{header.size()});
  store::AtomicFile out(file);
  out.write({size.data(), size.size()});
  out.write(header);
  for (const std::size_t i : order) write_elements(out, tensors[i].tensor);
  out.commit(flush);
}

}  // namespace onnxprobe::detail::formats
