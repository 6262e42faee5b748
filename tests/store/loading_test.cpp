#include <doctest/doctest.h>

#include <onnxprobe/store.hpp>
#include <onnxprobe/store/model_file.hpp>
#include "store/protos.hpp"
#include "store/trees.hpp"
#include "support/errors.hpp"

namespace loading_test {

namespace op = onnxprobe;
namespace fs = std::filesystem;
using Proto = onnx::TensorProto;

using test::external_model;
using test::one_and_two;

TEST_CASE("typed fields give the elements that ONNX means") {
  const test::TempFolder folder;
  std::vector tensors{test::tensor_proto(Proto::COMPLEX64, {1}, "c"), test::tensor_proto(Proto::FLOAT16, {1}, "h"),
                      test::tensor_proto(Proto::INT8, {2}, "i"),      test::tensor_proto(Proto::UINT32, {1}, "u"),
                      test::tensor_proto(22, {3}, "nibbles"),         test::tensor_proto(Proto::DOUBLE, {}, "d")};
  for (const float part : {1.0F, -2.0F}) tensors[0].add_float_data(part);
  tensors[1].add_int32_data(0xC100);
  for (const int number : {-128, 5}) tensors[2].add_int32_data(number);
  tensors[3].add_uint64_data(4000000000U);
  for (const int pair : {0xF1, 0x07}) tensors[4].add_int32_data(pair);
  tensors[5].add_double_data(0.25);
  const onnx::ModelProto model = test::model_holding(tensors);
  for (const op::Value& read :
       {op::load(test::written(folder / "m.onnx", model)), op::create_input_tensors_from_onnx_model(model)}) {
    CHECK(read["c"].tensor().data<std::complex<float>>()[0] == std::complex<float>(1, -2));
    CHECK(static_cast<float>(read["h"].tensor().data<Eigen::half>()[0]) == -2.5F);
    CHECK(test::elements<std::int8_t>(read["i"]) == std::vector<std::int8_t>{-128, 5});
    CHECK(read["u"].tensor().data<std::uint32_t>()[0] == 4000000000U);
    CHECK(test::elements<int>(op::cast(read["nibbles"].tensor(), op::DType::int32)) == std::vector{1, -1, 7});
    CHECK(read["d"].tensor().data<double>()[0] == 0.25);
  }
}

TEST_CASE("misaligned data is viewed in place, and copied only for data()") {
  const test::TempFolder folder;
  test::written(folder / "w.bin", "x" + one_and_two);
  const op::Tensor tensor =
      op::load(test::written(folder / "m.onnx", external_model({{"location", "w.bin"}, {"offset", "1"}})))["w"]
          .tensor();
  CHECK(reinterpret_cast<std::uintptr_t>(tensor.view().data()) % 4 == 1);
  CHECK(reinterpret_cast<std::uintptr_t>(tensor.data<float>()) % 4 == 0);
  CHECK(tensor.data<float>()[1] == 2);
}

TEST_CASE("external data must lie in the model's folder, and be whole") {
  const test::TempFolder folder;
  test::written(folder / "outside.bin", one_and_two);
  test::written(folder / "in/sub/w.bin", one_and_two);
  test::written(folder / "in/pointer.bin", "version https://git-lfs.github.com/spec/v1\n");
  const auto load = [&](const std::map<std::string, std::string>& place) {
    return op::load(test::written(folder / "in/m.onnx", external_model(place)));
  };
  const auto code = [&](const std::map<std::string, std::string>& place) {
    return test::error_of([&] { return load(place); }).code;
  };
  CHECK(test::elements<float>(load({{"location", "./sub/w.bin"}})["w"]) == std::vector<float>{1, 2});
  CHECK(code({{"location", "sub/../../outside.bin"}}) == "outside_folder");
  CHECK(code({{"location", (folder / "outside.bin").string()}}) == "outside_folder");
  CHECK(code({{"location", "/outside.bin"}}) == "outside_folder");
  CHECK(code({{"location", "absent.bin"}}) == "missing_data");
  CHECK(code({{"location", "sub"}}) == "missing_data");
  CHECK(code({{"location", "pointer.bin"}}) == "lfs_pointer");
  CHECK(code({{"location", "sub/w.bin"}, {"offset", "1"}}) == "truncated");
  CHECK(code({{"location", "sub/w.bin"}, {"offset", "18446744073709551615"}}) == "truncated");
  CHECK(code({{"location", "sub/w.bin"}, {"offset", "-4"}}) == "malformed");
  CHECK(code({{"location", "sub/w.bin"}, {"length", "4"}}) == "size_mismatch");
  CHECK(test::error_of([] {
          return op::create_input_tensors_from_onnx_model(external_model({{"location", "w"}}));
        }).code == "missing_data");
}

TEST_CASE("a file that is cut anywhere is an error, never a smaller tree") {
  const test::TempFolder folder;
  for (const char* file : {"tests/data/format/version1.onnx", "tests/data/fixtures/scalars.onnx"}) {
    const std::string whole = test::read_file(file);
    for (std::size_t size = 1; size < whole.size(); ++size) {
      const auto cut = test::written(folder / "cut.onnx", whole.substr(0, size));
      CHECK_CONTAINS(test::error_of([&] { return op::load(cut); }).cause, "truncated");
    }
  }
}

TEST_CASE("a later version of the format, an ordinary model and a damaged key are refused") {
  const auto code = [](const onnx::ModelProto& model) {
    return test::error_of([&] { return op::create_input_tensors_from_onnx_model(model); }).code;
  };
  onnx::ModelProto model = op::create_onnx_model_from_input_tensors(op::dict(op::kw("12", 1)));
  CHECK(model.metadata_props(1).key() == "onnxprobe.key:dict._12");
  CHECK(model.metadata_props(1).value() == "s2:12");
  model.mutable_metadata_props(1)->set_value("s9:12");
  CHECK(code(model) == "malformed");
  model.mutable_metadata_props(0)->set_value("2");
  CHECK(code(model) == "newer_version");
  CHECK(test::error_of([] { return op::load("tests/data/models/tiny-bert/model.onnx"); }).code == "ordinary_model");
}

TEST_CASE("a model's structure is read without its large tensors, which can still be had") {
  const test::TempFolder folder;
  Proto large = test::tensor_proto(Proto::FLOAT, {10000});
  for (int i = 0; i < 10000; ++i) large.add_float_data(static_cast<float>(i));
  large.set_data_location(Proto::DEFAULT);
  Proto raw = test::tensor_proto(Proto::UINT8, {20000}, "raw");
  raw.set_raw_data(std::string(20000, 'r'));
  onnx::ModelProto model = test::model_holding({large, test::tensor_proto(Proto::FLOAT, {0}, "small")});
  onnx::AttributeProto& constant =
      *model.mutable_graph()->add_node()->add_attribute()->mutable_g()->add_node()->add_attribute();
  constant.set_name("value");
  *constant.mutable_t() = raw;

  op::detail::store::ModelFile read = op::detail::store::read_model_file(test::written(folder / "m.onnx", model));
  CHECK(read.proto.ByteSizeLong() < 400);
  CHECK(read.tensor(read.proto.graph().initializer(0)).data<float>()[9999] == 9999);
  const onnx::ModelProto whole = op::detail::store::read_whole_model(folder / "m.onnx");
  CHECK(whole.graph().node(0).SerializeAsString() == model.graph().node(0).SerializeAsString());
  CHECK(whole.graph().initializer(0).raw_data().substr(4, 8) == one_and_two);
}

}  // namespace loading_test
