#include <doctest/doctest.h>

#include <map>
#include <onnxprobe/store/protos.hpp>
#include <onnxprobe/verify.hpp>

#include "support/models.hpp"

TEST_CASE("in a dump, a large external tensor starts on a page, and a small one on 64 bytes") {
  namespace op = onnxprobe;
  struct IdleEngine {
    static op::Value run(const op::Value& feeds) { return feeds; }
    static auto load(const onnx::ModelProto& /*model*/, const std::filesystem::path& /*data_folder*/) { return &run; }
  };
  const test::TempFolder folder;
  const std::vector<std::string> weights{std::string(100, 'a'), std::string(100, 'b'), std::string(65536, 'c')};
  onnx::ModelProto model = test::model_of("g (float[N] x) => (float[N] y) { y = Identity(x) }");
  std::string packed;
  for (const std::string& bytes : weights) {
    onnx::TensorProto& tensor = *model.mutable_graph()->add_initializer();
    tensor.set_name(bytes.substr(0, 1));
    tensor.set_data_type(onnx::TensorProto::UINT8);
    tensor.add_dims(std::ssize(bytes));
    op::detail::store::refer_to_external_data(tensor, "weights", packed.size(), bytes.size());
    packed += bytes;
  }
  test::write_file(folder / "weights", packed);

  const auto scope = op::dump_onnx("m", {.folder = folder / "dump"});
  static_cast<void>(op::Runtime(IdleEngine()).load(test::written(folder / "m.onnx", model)));

  onnx::ModelProto dumped;
  REQUIRE(dumped.ParseFromString(test::read_file(folder / "dump/m_0.onnx")));
  std::map<std::string, std::size_t> offsets;
  for (const onnx::TensorProto& tensor : dumped.graph().initializer()) {
    for (const auto& entry : tensor.external_data()) {
      if (entry.key() == "offset") offsets[tensor.name()] = std::stoul(entry.value());
    }
  }
  CHECK(offsets == std::map<std::string, std::size_t>{{"a", 0}, {"b", 128}, {"c", 4096}});
  const std::string data = test::read_file(folder / "dump/m_0.onnx.data");
  CHECK(data.substr(128, 100) == weights[1]);
  CHECK((data.substr(4096) == weights[2]));
}
