#include <doctest/doctest.h>
#include <sys/stat.h>

#include <onnxprobe/formats.hpp>
#include "store/protos.hpp"
#include "store/trees.hpp"
#include "support/errors.hpp"

namespace formats_test {

namespace op = onnxprobe;
namespace fs = std::filesystem;
using test::elements;
using Strings = std::vector<std::string>;

const fs::path samples = "tests/data/format";
const std::vector<std::int16_t> table{0, 1, 2, 3, 4, 5};

std::string type_of(const op::Value& tree) { return op::string_type(tree, {.with_shape = true}); }

TEST_CASE("NumPy's files are read in every version, order and byte order") {
  CHECK(type_of(op::load_any(samples / "version3.npy")) == "A5s2x3");
  CHECK(elements<std::int16_t>(op::load_any(samples / "version3.npy")) == table);
  CHECK(elements<std::complex<float>>(op::load_any(samples / "complex_big_endian.npy"))[0] ==
        std::complex<float>(1, -2));
  CHECK(elements<std::string>(op::load_any(samples / "unicode_fortran.npy")) == Strings{"a", "é", "", "😀b"});
  CHECK(elements<std::string>(op::load_any(samples / "bytes.npy")) == Strings{"ab", ""});
  CHECK(type_of(op::load_any(samples / "stored.npz")) == "dict(table:A5s2x3,words:A8s1)");
  const op::Value deflated = op::load_any(samples / "deflated.npz");
  CHECK(elements<float>(deflated["zeros"]) == std::vector<float>(300000));
  CHECK(elements<std::int16_t>(deflated["table"]) == table);
}

TEST_CASE("a .npy file is written as NumPy writes it") {
  const test::TempFolder folder;
  op::save_any(folder / "table.npy", op::view(table.data(), {2, 3}));
  CHECK(test::read_file(folder / "table.npy") == test::read_file(samples / "table.npy"));
}

TEST_CASE("an archive of more members than plain ZIP can count is written and read") {
  const test::TempFolder folder;
  op::save_any(folder / "many.npz", op::Value::list(std::vector<op::Value>(65600, 7)));
  const op::Value loaded = op::load_any(folder / "many.npz");
  CHECK(loaded.size() == 65600);
  CHECK(loaded["65599"].tensor().data<std::int64_t>()[0] == 7);
}

TEST_CASE("sequences and optionals are read by content") {
  CHECK(type_of(op::load_any(samples / "table.pb")) == "A5s2x3");
  CHECK(type_of(op::load_any(samples / "sequence.pb")) == "#2[A5s2x3,A5s3]");
  CHECK(type_of(op::load_any(samples / "nested_sequence.pb")) == "#2[#1[A5s2x3],#2[A5s2x3,A5s2x3]]");
  CHECK(type_of(op::load_any(samples / "empty_sequence.pb")) == "#0[]");
  CHECK(type_of(op::load_any(samples / "optional.pb")) == "#1[A5s2x3]");
  CHECK(type_of(op::load_any(samples / "absent.pb")) == "None");
}

TEST_CASE("a tensor with packed dims and unpacked floats, as other writers make it, is a tensor") {
  const test::TempFolder folder;
  const std::string bytes("\x0A\x01\x02\x10\x01\x25\0\0\x80\x3F\x25\0\0\0\x40", 15);
  CHECK(elements<float>(op::load_any(test::written(folder / "x.pb", bytes))) == std::vector<float>{1, 2});
}

TEST_CASE("every dtype and layout round-trips through each format that has it, and is refused by the others") {
  const test::TempFolder folder;
  const std::map<std::string, std::set<int>> lacking{{"x.npy", {16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26}},
                                                     {"x.npz", {16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26}},
                                                     {"x.safetensors", {8, 15, 21, 22, 25, 26}},
                                                     {"x.pb", {}}};
  test::RandomTrees random(3);
  for (int round = 0; round < 520; ++round) {
    const int number = 1 + round % 26;
    const op::Tensor tensor = random.tensor(static_cast<op::DType>(number));
    for (const auto& format : lacking) {
      const fs::path file = folder / format.first;
      CAPTURE(file);
      if (format.second.contains(number) ||
          (number == 23 && format.first == "x.safetensors" && tensor.count() % 2 == 1)) {
        REQUIRE(test::error_of([&] { op::save_any(file, tensor); }).code == "would_lose_data");
      } else {
        op::save_any(file, tensor);
        REQUIRE(test::exact(op::leaves(op::load_any(file)).at(0).value.tensor()) == test::exact(tensor));
      }
    }
  }
}

TEST_CASE("flat formats name leaves by dotted path, in the tree's order") {
  const test::TempFolder folder;
  const std::vector<std::uint8_t> odd{1, 2, 3};
  for (const char* name : {"x.npz", "x.safetensors"}) {
    op::save_any(folder / name, op::dict(op::kw("z\"é", odd), op::kw("a/b", op::list(table, 0.5))), {.flush = true});
    const op::Value loaded = op::load_any(folder / name);
    CHECK(type_of(loaded) == "dict(z\"é:A2s3,a/b.0:A5s6,a/b.1:A11s)");
    CHECK(loaded["a/b.1"].tensor().data<double>() == loaded["a/b.1"].tensor().view().data());
    op::save_any(folder / name, op::dict());
    CHECK(type_of(op::load_any(folder / name)) == "{}");
  }
}

TEST_CASE("a save that would lose something is refused with the reason, and leaves the previous file") {
  const test::TempFolder folder;
  const auto cause = [&](const char* name, const op::Value& tree) {
    const op::ErrorInfo error = test::error_of([&] { op::save_any(test::written(folder / name, "before"), tree); });
    CHECK(test::read_file(folder / name) == "before");
    return error.place + ": " + error.cause;
  };
  CHECK_CONTAINS(cause("x.npz", op::dict(op::kw("mask", op::none))), "mask: .npz cannot hold None");
  CHECK_CONTAINS(cause("x.safetensors", op::list(1, op::list())), "[1]: .safetensors cannot hold an empty list");
  CHECK_CONTAINS(cause("x.npz", op::dict(op::kw("a.0", 1), op::kw("a", op::list(2)))), "a.0: two leaves");
  CHECK_CONTAINS(cause("x.npy", op::list(1, 2)), "there are 2 leaves");
  CHECK_CONTAINS(cause("x.npy", std::string("a\0", 2)), "ends in NUL");
  CHECK_CONTAINS(cause("x.safetensors", op::dict(op::kw("\xFF", 1))), "not UTF-8");
  CHECK_CONTAINS(cause("x.safetensors", op::dict(op::kw("__metadata__", 1))), "reserves");
  CHECK_CONTAINS(cause("x.txt", 1), "no format");
}

TEST_CASE("an archive does not replace a pipe") {
  const test::TempFolder folder;
  REQUIRE(mkfifo((folder / "x.npz").c_str(), 0600) == 0);
  CHECK_CONTAINS(test::error_of([&] { op::save_any(folder / "x.npz", table); }).cause, "regular file");
  CHECK(fs::is_fifo(folder / "x.npz"));
}

TEST_CASE("formats are told by content, whatever the name") {
  const test::TempFolder folder;
  for (const char* written : {"x.NPY", "x.npz", "x.SafeTensors", "x.pb", "x.onnx"}) {
    op::save_any(folder / written, table);
    for (const char* renamed : {"y", "y.npy", "y.npz", "y.safetensors", "y.pb", "y.onnx"}) {
      const op::Value loaded = op::load_any(test::written(folder / renamed, test::read_file(folder / written)));
      CHECK(elements<std::int16_t>(op::leaves(loaded).at(0).value) == table);
    }
  }
}

TEST_CASE("a model's weights include sparse ones and those of subgraphs") {
  const test::TempFolder folder;
  onnx::TensorProto weight = test::tensor_proto(onnx::TensorProto::FLOAT, {1});
  weight.add_float_data(5);
  onnx::ModelProto model = test::model_holding({weight});
  *model.mutable_graph()->add_node()->add_attribute()->mutable_g()->add_initializer() = weight;
  onnx::SparseTensorProto& sparse = *model.mutable_graph()->add_sparse_initializer();
  *sparse.mutable_values() = weight;
  sparse.mutable_values()->set_name("s");
  *sparse.mutable_indices() = test::tensor_proto(onnx::TensorProto::INT64, {1, 2});
  for (const int index : {1, 0}) sparse.mutable_indices()->add_int64_data(index);
  for (const int dim : {2, 2}) sparse.add_dims(dim);
  const op::Value weights = op::load_any(test::written(folder / "m.onnx", model));
  CHECK(type_of(weights) == "dict(w:A1s1,s:A1s2x2,w#1:A1s1)");
  CHECK(elements<float>(weights["s"]) == std::vector<float>{0, 0, 5, 0});
}

}  // namespace formats_test
