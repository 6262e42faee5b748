#pragma once

#include <filesystem>
#include <onnxprobe/core.hpp>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/store/load.hpp>
#include <onnxprobe/store/tree_reader.hpp>

namespace onnxprobe {
namespace detail::store {

ONNXPROBE_DETAIL_DEFINE Value load_in_place(const std::filesystem::path& file, std::size_t size, bool copies) {
  // Below this, mapping and unmapping cost more than a copy.
  constexpr std::size_t smallest_mapped = std::size_t{1} << 18U;
  const platform::OpenFile opened = platform::OpenFile::for_reading(file);
  if (opened.size().value_or(0) < size) refuse_truncated("it is shorter than its writer said");
  SharedBytes contents;
  if (copies || size < smallest_mapped) {
    const auto memory = std::make_shared<const NewTensor>(allocate_tensor(DType::uint8, {size}));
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
