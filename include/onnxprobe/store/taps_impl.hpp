#pragma once

#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/platform/system.hpp>
#include <onnxprobe/store/load.hpp>
#include <onnxprobe/store/save.hpp>
#include <onnxprobe/store/taps.hpp>
#include <utility>

namespace onnxprobe {
namespace detail::store {

inline constexpr const char* sources_key = "(sources)";

}  // namespace detail::store

ONNXPROBE_DETAIL_DEFINE Taps Taps::of(const Value& tree) {
  const Value* sources = tree.is_mapping() ? tree.find(detail::store::sources_key) : nullptr;
  Taps taps;
  for (const auto& [path, value] : leaves(tree)) {
    const std::string name = path.keys.empty() ? "tap" : path.dotted();
    if (value.is_none() || detail::is_container(value) || name == detail::store::sources_key) continue;
    taps.add(name, {}, value.tensor());
  }
  taps.first_in_memory_ = taps.taps_.size();
  if (sources == nullptr) return taps;
  if (!sources->is_tensor() || sources->tensor().dtype() != DType::string ||
      std::cmp_not_equal(sources->tensor().count(), taps.taps_.size())) {
    detail::fail("bad_argument",
                 detail::concat("'", detail::store::sources_key, "' is ", detail::describe(*sources),
                                ", not a string for each of ", detail::counted(taps.taps_.size(), "tap")),
                 "remove that item, or save the taps again");
  }
  for (std::int64_t i = 0; Tap & tap : taps.taps_) tap.source = detail::string_at(sources->tensor().view(), i++);
  return taps;
}

ONNXPROBE_DETAIL_DEFINE void Taps::operator()(std::string_view name, const Value& value,
                                              const std::source_location& caller) {
  const std::size_t before = taps_.size();
  for (const auto& [path, leaf] : leaves(value)) {
    if (leaf.is_none() || detail::is_container(leaf)) continue;
    add(path.keys.empty() ? std::string(name) : detail::concat(name, '.', path.dotted()),
        detail::concat(caller.file_name(), ':', caller.line()), leaf.tensor().clone());
    if (leaf.tensor().dtype() != DType::string)
      bytes_in_memory_ += detail::byte_size(leaf.tensor().dtype(), leaf.tensor().count());
  }
  if (taps_.size() == before) {
    detail::fail("wrong_kind", detail::concat("the tap ", detail::quoted_name(name), " is ", detail::describe(value),
                                              ", which holds no tensor"));
  }
  if (bytes_in_memory_ > memory_) spill();
}

ONNXPROBE_DETAIL_DEFINE void Taps::save(const std::filesystem::path& file) const {
  std::vector<Entry> entries;
  std::vector<std::string> sources;
  for (const Tap& tap : taps_) {
    entries.push_back({tap.name, tap.tensor});
    sources.push_back(tap.source);
  }
  entries.push_back({detail::store::sources_key, Tensor(std::move(sources), {taps_.size()})});
  onnxprobe::save(file, Value::dict(std::move(entries)));
}

ONNXPROBE_DETAIL_DEFINE void Taps::add(const std::string& name, std::string source, Tensor tensor) {
  std::string free = name;
  while (free == detail::store::sources_key || !numbers_.emplace(free, 0).second)
    free = detail::concat(name, '#', ++numbers_[name]);
  taps_.push_back({std::move(free), std::move(source), std::move(tensor)});
}

/// The file goes at once, and its mapping keeps the tensors. So nothing is left behind, however the program ends.
ONNXPROBE_DETAIL_DEFINE void Taps::spill() {
  const std::span<Tap> waiting = std::span(taps_).subspan(first_in_memory_);
  std::vector<Value> tensors;
  for (const Tap& tap : waiting) tensors.emplace_back(tap.tensor);
  const detail::platform::ScratchFolder folder;
  onnxprobe::save(folder.path() / "taps.onnx", Value::tuple(std::move(tensors)));
  const Value mapped = load(folder.path() / "taps.onnx");
  for (std::size_t i = 0; i < waiting.size(); ++i) waiting[i].tensor = mapped.items()[i].tensor();
  first_in_memory_ = taps_.size();
  bytes_in_memory_ = 0;
}

}  // namespace onnxprobe
