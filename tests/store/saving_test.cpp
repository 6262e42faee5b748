#include <doctest/doctest.h>

#include <onnxprobe/store.hpp>

#include "store/filled.hpp"
#include "store/protos.hpp"
#include "support/errors.hpp"

namespace saving_test {

namespace op = onnxprobe;
namespace fs = std::filesystem;
using Names = std::set<std::string>;
using test::filled;
using test::filling_of;
using test::with_data;

TEST_CASE("new data takes a new name, and only the old data is removed") {
  const test::TempFolder folder;
  op::save(folder / "x.onnx", filled(1), with_data);
  op::save(folder / "x.onnx", filled(2), {.flush = true, .external_above = 0});
  CHECK(test::names_in(folder) == Names{"x.onnx", "x.onnx.1.data"});
  op::save(folder / "x.onnx", filled(3));
  CHECK(test::names_in(folder) == Names{"x.onnx"});
}

TEST_CASE("a renamed file keeps its data when its old name, or its new one, is saved to") {
  const test::TempFolder folder;
  op::save(folder / "x.onnx", filled(1), with_data);
  fs::rename(folder / "x.onnx", folder / "kept.onnx");
  fs::copy(folder / "kept.onnx", folder / "copy.onnx");
  op::save(folder / "x.onnx", filled(2), with_data);
  op::save(folder / "copy.onnx", filled(3));
  CHECK(filling_of(op::load(folder / "kept.onnx")) == 1);
  CHECK(filling_of(op::load(folder / "x.onnx")) == 2);
}

TEST_CASE("tensors stay valid when their file is saved over, even by themselves") {
  for (const op::SaveOptions& options : {op::SaveOptions{}, with_data}) {
    const test::TempFolder folder;
    op::save(folder / "x.onnx", filled(1), options);
    const op::Value mapped = op::load(folder / "x.onnx");
    op::save(folder / "x.onnx", mapped, options);
    CHECK(filling_of(op::load(folder / "x.onnx")) == 1);
    op::save(folder / "x.onnx", filled(2), options);
    CHECK(filling_of(mapped) == 1);
  }
}

TEST_CASE("once the tensors of a replaced file are gone, so is that file") {
  const test::TempFolder folder;
  op::save(folder / "x.onnx", filled(1), with_data);
  {
    const op::Value first = op::load(folder / "x.onnx");
    op::save(folder / "x.onnx", filled(2));
    const op::Value second = op::load(folder / "x.onnx");
    op::save(folder / "x.onnx", filled(3), with_data);
    CHECK(filling_of(first) + filling_of(second) == 3);
  }
  CHECK(test::names_in(folder) == Names{"x.onnx", "x.onnx.data"});
  CHECK(filling_of(op::load(folder / "x.onnx")) == 3);
}

TEST_CASE("a name in any script is kept, and is UTF-8 in the file and in errors") {
  const test::TempFolder folder;
  const std::filesystem::path file = folder / u8"模型 é🙂.onnx";
  CHECK(test::error_of([&] { return op::load(file); }).file.ends_with("模型 é🙂.onnx"));
  op::save(file, filled(1), with_data);

  CHECK(exists(folder / u8"模型 é🙂.onnx.data"));
  CHECK_CONTAINS(test::read_file(file), "模型 é🙂.onnx.data");
  CHECK(filling_of(op::load(file)) == 1);
}

TEST_CASE("a copied value does not depend on its file") {
  const test::TempFolder folder;
  op::save(folder / "x.onnx", filled(1));
  const op::Value copied = op::load(folder / "x.onnx", {.copy = true});
  fs::resize_file(folder / "x.onnx", 0);
  CHECK(filling_of(copied) == 1);
}

TEST_CASE("a single tensor over 2 GiB moves to external data by itself") {
  const test::TempFolder folder;
  constexpr std::size_t count = (std::size_t{1} << 29U) + 16;
  // Untouched pages take no memory.
  const std::unique_ptr<float, decltype(&std::free)> zeros(static_cast<float*>(std::calloc(count, 4)), std::free);
  zeros.get()[count - 1] = 7;
  op::save(folder / "big.onnx", op::list(op::view(zeros.get(), {count}), std::vector<float>(16, 8)));
  CHECK(test::parsed_model(folder / "big.onnx").graph().initializer(0).data_location() == onnx::TensorProto::EXTERNAL);
  const op::Value loaded = op::load(folder / "big.onnx");
  CHECK(loaded[0].tensor().data<float>()[count - 1] == 7);
  CHECK(loaded[1].tensor().data<float>()[15] == 8);
}

TEST_CASE("a file that cannot be written or read is named, with the system's reason") {
  const test::TempFolder folder;
#ifdef _WIN32
  constexpr int missing_folder = ERROR_PATH_NOT_FOUND;
#else
  constexpr int missing_folder = ENOENT;
#endif
  const op::ErrorInfo error = test::error_of([&] { op::save(folder / "no/x.onnx", 1); });
  CHECK(error.file == (folder / "no/x.onnx").string());
  CHECK(error.code == "not_found");
  CHECK_CONTAINS(error.cause, std::error_code(missing_folder, std::system_category()).message());
  CHECK_CONTAINS(test::error_of([&] { op::save(folder.path(), 1); }).cause, "directory");
  CHECK_CONTAINS(test::error_of([&] { return op::load(folder.path()); }).cause, "directory");
  CHECK(test::error_of([&] { return op::load(folder / "x.onnx"); }).code == "not_found");
}

}  // namespace saving_test
