#include <doctest/doctest.h>

#include <onnxprobe/adapters/onnxruntime.hpp>
#include <onnxprobe/graph/mapping/mapping.hpp>
#include <onnxprobe/graph/types.hpp>

namespace {

namespace op = onnxprobe;

/// Runs the model with every value as an output, and holds what was derived without `value_info` against it.
void check_known_values(const std::filesystem::path& file, const op::Value& inputs) {
  onnx::ModelProto model = op::detail::store::read_whole_model(file);
  model.mutable_graph()->clear_value_info();
  model.mutable_graph()->clear_output();
  for (const onnx::NodeProto& node : model.graph().node())
    model.mutable_graph()->add_output()->set_name(node.output(0));
  const op::Value feeds = op::map_inputs(model, inputs).feeds;
  const op::Runtime runtime = op::OnnxRuntime({.optimization = op::OnnxRuntimeOptions::Optimization::none});
  const op::Value values = runtime.load(model).run(feeds);

  const op::detail::graph::KnownValues known(model.graph(), model.ir_version());
  std::map<std::string, std::int64_t> symbols;
  std::size_t with_shape = 0;
  for (const op::Value& tree : {feeds, values}) {
    for (const auto& [path, value] : op::leaves(tree)) {
      const op::ValueInfo& info = known[path.str()];
      const op::Shape& shape = value.tensor().shape();
      CAPTURE(path.str());
      CHECK(info.dtype.value_or(value.tensor().dtype()) == value.tensor().dtype());
      REQUIRE(op::detail::graph::has_shape(info, shape));
      with_shape += info.shape ? 1U : 0U;
      for (std::size_t axis = 0; info.shape && axis < shape.size(); ++axis) {
        const std::string& symbol = (*info.shape)[axis].symbol;
        if (!symbol.empty()) CHECK(symbols.emplace(symbol, shape[axis]).first->second == shape[axis]);
      }
    }
  }
  CHECK(2 * with_shape > values.size());
}

}  // namespace

TEST_CASE("every dtype, size and symbol that is derived for a real export is what ONNX Runtime computes") {
  for (const std::filesystem::path folder :
       {"examples/data/tiny-llm", "tests/data/models/tiny-bert", "tests/data/models/tiny-convnet"}) {
    for (const char* name : {"model.onnx", "model.torchscript.onnx"}) {
      CAPTURE(folder / name);
      check_known_values(folder / name, op::load(folder / "call0.inputs.onnx"));
    }
  }
}
