#pragma once

#include <filesystem>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/formats/any.hpp>
#include <onnxprobe/formats/data_file.hpp>
#include <onnxprobe/formats/pair.hpp>
#include <optional>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

namespace onnxprobe::detail::formats {

/// `tree` with `bare` in place of its only tensor or number; `bare` itself if there are several, or none.
inline Value in_place_of_only_tensor(const Value& bare, const Value& tree) {
  std::size_t replaced = 0;
  const auto replace = [&](const auto& self, const Value& item) -> Value {
    if (item.is_tensor() || item.is_number()) return ++replaced, bare;
    if (!is_container(item)) return item;
    std::vector<Value> items;
    for (const Value& inner : item.items()) items.push_back(self(self, inner));
    return ValueAccess::with_items(item, std::move(items));
  };
  const Value wrapped = replace(replace, tree);
  return replaced == 1 ? wrapped : bare;
}

/// Gives a flat dict the structure of a nested tree. Lists become dicts by index, which can lack any item.
class DottedNames {
 public:
  /// @return The flat side and the nested one. Names that the tree lacks stay at the root.
  static std::pair<Value, Value> line_up(const Value& flat, const Value& nested) {
    DottedNames names(flat);
    Path root;
    auto [from_flat, from_nested] = names.entries_of(nested, root);
    for (std::size_t i = 0; i < flat.size(); ++i) {
      if (!names.used_.contains(&flat.items()[i])) from_flat.push_back({flat.key(i), flat.items()[i]});
    }
    return {Value::dict(std::move(from_flat)), Value::dict(std::move(from_nested))};
  }

 private:
  explicit DottedNames(const Value& flat) : flat_(flat) {}

  std::pair<std::vector<Entry>, std::vector<Entry>> entries_of(const Value& container, Path& path) {
    std::vector<Entry> from_flat;
    std::vector<Entry> from_nested;
    for (std::size_t i = 0; i < container.size(); ++i) {
      const Key key = container.key(i);
      Value item = container.items()[i];
      path.keys.push_back(key);
      if (const Value* match = flat_.find(path.dotted()); match != nullptr && used_.insert(match).second) {
        from_flat.push_back({key, *match});
      } else if (item.size() > 0) {
        auto [inner_flat, inner_nested] = entries_of(item, path);
        from_flat.push_back({key, Value::dict(std::move(inner_flat))});
        item = Value::dict(std::move(inner_nested));
      }
      from_nested.push_back({key, std::move(item)});
      path.keys.pop_back();
    }
    return {std::move(from_flat), std::move(from_nested)};
  }

  const Value& flat_;
  std::unordered_set<const Value*> used_;
};

/// If `side` is a raw dump, gives it a value: of the `given` type, which the `other` side's only tensor completes.
inline void type_dump(DataFile& side, const DataFile& other, const std::optional<RawType>& given) {
  if (side.format != FileFormat::raw) return;
  std::vector<Leaf> tensors = leaves(other.value);
  std::erase_if(tensors, [](const Leaf& leaf) { return !leaf.value.is_tensor() && !leaf.value.is_number(); });
  const bool has_twin = tensors.size() == 1 && other.format != FileFormat::raw;
  if (given && (given->dims || !has_twin)) {
    side.value = read_raw(side.dump, *given, "the type given");
  } else if (has_twin) {
    const Tensor& twin = tensors.front().value.tensor();
    side.value = read_raw(side.dump, RawType::of(given ? given->dtype : twin.dtype(), twin.shape()),
                          given ? "the dtype given with the other file's shape" : "the other file's tensor");
  } else {
    refuse_raw(side.dump.bytes.size(),
               other.format == FileFormat::raw
                   ? "so is the other file"
                   : concat("the other file holds ", counted(tensors.size(), "tensor"), ", not one"));
  }
}

inline std::pair<DataFile, DataFile> read_both(const std::filesystem::path& expected,
                                               const std::filesystem::path& actual, std::string_view raw_type) {
  const auto given = raw_type.empty() ? std::nullopt : std::optional(parse_raw_type(raw_type));
  DataFile first = read_file_or_dump(expected, nullptr, given.has_value());
  DataFile second = read_file_or_dump(actual, nullptr, given.has_value());
  if (given && first.format != FileFormat::raw && second.format != FileFormat::raw) refuse_needless_type();
  at_place(utf8_of(expected), {}, [&] { type_dump(first, second, given); });
  at_place(utf8_of(actual), {}, [&] { type_dump(second, first, given); });
  return {std::move(first), std::move(second)};
}

}  // namespace onnxprobe::detail::formats

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE std::pair<Value, Value> load_pair(const std::filesystem::path& expected,
                                                          const std::filesystem::path& actual,
                                                          std::string_view raw_type) {
  const auto [first, second] = detail::formats::read_both(expected, actual, raw_type);
  if (first.model && second.model && first.value.size() + second.value.size() == 0) {
    throw Error({.code = "nothing_to_compare",
                 .file = detail::utf8_of(expected),
                 .cause = "neither model has weights (initializers), so there is nothing to compare",
                 .remedy = "compare what they compute, with `locate`"});
  }
  const bool first_is_bare = !detail::is_container(first.value);
  const bool second_is_bare = !detail::is_container(second.value);
  if (first_is_bare && !second_is_bare)
    return {detail::formats::in_place_of_only_tensor(first.value, second.value), second.value};
  if (second_is_bare && !first_is_bare)
    return {first.value, detail::formats::in_place_of_only_tensor(second.value, first.value)};
  if (first.is_flat() == second.is_flat()) return {first.value, second.value};
  if (first.is_flat()) return detail::formats::DottedNames::line_up(first.value, second.value);
  auto [flat, nested] = detail::formats::DottedNames::line_up(second.value, first.value);
  return {std::move(nested), std::move(flat)};
}

}  // namespace onnxprobe
