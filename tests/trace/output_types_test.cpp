#include <doctest/doctest.h>

#include <onnxprobe/graph/apply.hpp>
#include <onnxprobe/graph/value_info.hpp>

TEST_CASE("the declared dtype and rank of every output is that in ONNX's node tests") {
  namespace detail = onnxprobe::detail;
  const std::filesystem::path root =
      detail::platform::environment_variable("ONNX_NODE_TESTS").value_or("/usr/share/libonnx-testdata/data/node");
  if (!std::filesystem::exists(root)) {
    MESSAGE("skipped: install libonnx-testdata, or set ONNX_NODE_TESTS");
    return;
  }
  int certain = 0;
  for (const auto& entry : std::filesystem::directory_iterator(root)) {
    const onnx::ModelProto whole = detail::store::read_whole_model(entry.path() / "model.onnx");
    onnx::ModelProto model = whole;
    for (onnx::ValueInfoProto& output : *model.mutable_graph()->mutable_output()) output.clear_type();
    if (!detail::graph::declare_output_types(model, [](const std::string&) { return nullptr; })) continue;
    ++certain;
    for (int i = 0; i < model.graph().output_size(); ++i) {
      const onnxprobe::ValueInfo expected = detail::graph::value_info(whole.graph().output(i));
      const onnxprobe::ValueInfo actual = detail::graph::value_info(model.graph().output(i));
      INFO(entry.path().filename().string(), ": ", detail::graph::type_text(actual), " for ",
           detail::graph::type_text(expected));
      CHECK((actual.kind == expected.kind && actual.dtype == expected.dtype));
      if (expected.shape && actual.shape) CHECK(actual.shape->size() == expected.shape->size());
    }
  }
  CHECK(certain > 850);
}
