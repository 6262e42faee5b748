#pragma once

#include <algorithm>
#include <filesystem>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/graph/functions.hpp>
#include <onnxprobe/graph/reorder.hpp>
#include <onnxprobe/store/model_file.hpp>
#include <onnxprobe/store/onnx.hpp>
#include <string_view>
#include <vector>

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE bool reorder_functions_in_proto(onnx::ModelProto& model) {
  const std::vector<int> order = detail::graph::function_order(model.functions());
  if (std::is_sorted(order.begin(), order.end())) return false;
  detail::graph::Functions ordered;
  for (const int position : order) ordered.Add()->Swap(model.mutable_functions(position));
  model.mutable_functions()->Swap(&ordered);
  return true;
}

ONNXPROBE_DETAIL_DEFINE bool reorder_functions_in_proto(const std::filesystem::path& file) {
  const detail::store::SharedBytes contents = detail::store::map_file(file);
  const detail::store::ModelFile model = detail::store::parse_model_file(contents, file);
  const std::vector<int> order = detail::at_place(
      detail::utf8_of(file), {}, [&] { return detail::graph::function_order(model.proto.functions()); });
  if (std::is_sorted(order.begin(), order.end())) return false;

  const auto is_function = [](const detail::store::wire::Field& field) {
    return field.number == onnx::ModelProto::kFunctionsFieldNumber && field.type == detail::store::wire::Type::bytes;
  };
  std::vector<std::string_view> functions;
  detail::store::wire::for_each_field(contents.bytes, [&](const detail::store::wire::Field& field) {
    if (is_function(field)) functions.push_back(field.whole);
  });
  detail::store::AtomicFile out(file);
  auto next = order.begin();
  detail::store::wire::for_each_field(contents.bytes, [&](const detail::store::wire::Field& field) {
    out.write(is_function(field) ? functions[static_cast<std::size_t>(*next++)] : field.whole);
  });
  out.commit();
  return true;
}

}  // namespace onnxprobe
