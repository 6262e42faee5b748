#pragma once

// Trees for the formats that only hold named tensors. A leaf's name is its dotted path.

#include <onnxprobe/core/utf8.hpp>
#include <onnxprobe/core/walk.hpp>
#include <onnxprobe/store/plan.hpp>
#include <string>
#include <unordered_set>
#include <vector>

namespace onnxprobe::detail::formats {

[[noreturn]] ONNXPROBE_DETAIL_COLD inline void refuse_loss(const std::string& place, const std::string& why) {
  throw Error({.code = "would_lose_data",
               .place = printable(place),
               .cause = concat(why, ", so something would be lost"),
               .remedy = "save it as .onnx, which holds any tree"});
}

inline void collect_flat(const Value& tree, Path& path, std::string_view format,
                         std::vector<store::NamedTensor>& found) {
  store::check_nesting(path.keys.size());
  if (tree.is_none()) refuse_loss(place_text(path), concat(format, " cannot hold None"));
  if (!is_container(tree)) return found.push_back({path.dotted(), tree.tensor()});
  if (tree.size() == 0 && !(path.keys.empty() && tree.is_mapping())) {
    refuse_loss(place_text(path), concat(format, " cannot hold an empty ", to_string(tree.kind())));
  }
  for (std::size_t i = 0; i < tree.size(); ++i) {
    path.keys.push_back(tree.key(i));
    collect_flat(tree.items()[i], path, format, found);
    path.keys.pop_back();
  }
}

/// The tensors under distinct Unicode names; a bare one is named as numpy.savez would.
inline std::vector<store::NamedTensor> flat_tensors(const Value& tree, std::string_view format) {
  std::vector<store::NamedTensor> found;
  Path root;
  collect_flat(tree, root, format, found);
  if (!is_container(tree)) found.front().name = "arr_0";
  std::unordered_set<std::string_view> seen;
  for (const store::NamedTensor& named : found) {
    if (!seen.insert(named.name).second) refuse_loss(named.name, concat("two leaves have this one name in ", format));
    if (!code_points(named.name) || named.name.find('\0') != std::string::npos) {
      refuse_loss(named.name, concat(format, " cannot hold a name that has a NUL or is not UTF-8"));
    }
  }
  return found;
}

/// The only tensor of a tree. A bare one has no name.
inline store::NamedTensor only_tensor(const Value& tree, std::string_view format) {
  std::vector<store::NamedTensor> found;
  Path root;
  collect_flat(tree, root, format, found);
  if (found.size() != 1)
    refuse_loss({}, concat(format, " holds a single tensor, but there are ", found.size(), " leaves"));
  return found.front();
}

}  // namespace onnxprobe::detail::formats
