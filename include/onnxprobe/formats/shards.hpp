#pragma once

// A checkpoint in several safetensors files, by its index: JSON whose `weight_map` gives each tensor's file.

#include <filesystem>
#include <map>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/formats/json_tree.hpp>
#include <onnxprobe/formats/safetensors.hpp>
#include <onnxprobe/store/external_data.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::formats {

/// Null if the tree is no index.
inline const Value* weight_map_of(const Value& tree) {
  const Value* map = tree.is_mapping() ? tree.find("weight_map") : nullptr;
  return map != nullptr && map->is_mapping() ? map : nullptr;
}

/// Shards are confined to the index's folder, as external data is to a model's.
inline Value read_shard(const std::filesystem::path& index, std::string_view name) {
  const std::filesystem::path file =
      at_place({}, concat("shard ", quoted_name(name)), [&] { return store::ExternalData::beside(index).find(name); });
  return at_place(utf8_of(index.parent_path() / path_of(name)), {}, [&] {
    const store::SharedBytes contents = store::map_file(file);
    store::refuse_foreign(contents.bytes);
    return read_safetensors(contents);
  });
}

/// A dict of the tensors in the index's order, then of any others that its shards hold. Its `total_size` is not
/// checked, since writers disagree on whether that counts the headers.
inline Value read_shards(const Value& weight_map, const std::filesystem::path& index) {
  std::map<std::string_view, Value> shards;
  std::vector<Entry> entries;
  for (std::size_t i = 0; i < weight_map.size(); ++i) {
    const Key name = weight_map.key(i);
    const Value& location = weight_map.items()[i];
    if (!is_text(&location)) fail("malformed", concat("the index gives no file name for ", quoted_name(name.text())));
    auto [shard, is_new] = shards.try_emplace(text_of(location));
    if (is_new) shard->second = read_shard(index, shard->first);
    const Value* tensor = shard->second.find(name);
    if (tensor == nullptr) {
      fail("missing_data",
           concat("the index puts ", quoted_name(name.text()), " in ", printable(shard->first), ", which lacks it"),
           "download the index and the shards of one revision");
    }
    entries.push_back({name, *tensor});
  }
  for (const auto& [file, shard] : shards) {
    for (std::size_t i = 0; i < shard.size(); ++i) {
      const Value* location = weight_map.find(shard.key(i));
      if (location == nullptr || text_of(*location) != file) entries.push_back({shard.key(i), shard.items()[i]});
    }
  }
  return Value::dict(std::move(entries));
}

}  // namespace onnxprobe::detail::formats
