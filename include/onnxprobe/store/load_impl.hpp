#pragma once

#include <filesystem>
#include <onnxprobe/core.hpp>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/platform/environment.hpp>
#include <onnxprobe/store/load.hpp>
#include <onnxprobe/store/tree_reader.hpp>

namespace onnxprobe {
namespace detail::store {

ONNXPROBE_DETAIL_DEFINE Value load_in_place(const std::filesystem::path& file, std::size_t size,
                                            MessageBuffer* buffer) {
  // Below this, mapping and unmapping cost more than a copy.
  constexpr std::size_t smallest_mapped = std::size_t{1} << 18U;
  const platform::OpenFile opened = platform::OpenFile::for_reading(file);
  if (opened.size().value_or(0) < size) refuse_truncated("it is shorter than its writer said");
  SharedBytes contents;
  if (buffer != nullptr || size < smallest_mapped) {
    MessageBuffer small;
    MessageBuffer& memory = size < smallest_mapped ? small : *buffer;
    // A message that is kept must not hold on to far more than it needs.
    const auto room = static_cast<std::size_t>(memory.use_count() == 1 ? memory->tensor.count() : 0);
    if (room < size || room > 2 * size) memory.reset();
    if (!memory) {
      memory = std::make_shared<const NewTensor>(allocate_tensor(DType::uint8, {size}));
      platform::prefer_large_pages(memory->data, size);
    }
    contents = {{memory->as<char>(), opened.read(memory->as<char>(), size)}, memory};
  } else {
    const std::shared_ptr<const void> mapping = opened.map(size);
    contents = {{static_cast<const char*>(mapping.get()), size}, mapping};
  }
  StoredModel model = index_model(contents, file);
  return read_tree(model);
}

}  // namespace detail::store

ONNXPROBE_DETAIL_DEFINE Value load(const std::filesystem::path& file, const LoadOptions& options) {
  return detail::at_place(detail::utf8_of(file), {}, [&] {
    detail::store::StoredModel model = detail::store::index_model(detail::store::map_file(file), file);
    const Value tree = detail::store::read_tree(model);
    return options.copy ? tree.clone() : tree;
  });
}

}  // namespace onnxprobe
