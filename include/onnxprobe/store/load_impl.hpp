#pragma once

#include <filesystem>
#include <onnxprobe/core.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/store/load.hpp>
#include <onnxprobe/store/tree_reader.hpp>

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE Value load(const std::filesystem::path& file, const LoadOptions& options) {
  return detail::at_place(file.string(), {}, [&] {
    detail::store::StoredModel model = detail::store::index_model(detail::store::map_file(file), file);
    const Value tree = detail::store::read_tree(model);
    return options.copy ? tree.clone() : tree;
  });
}

}  // namespace onnxprobe
