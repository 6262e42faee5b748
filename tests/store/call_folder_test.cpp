// Writers that share nothing but a folder, as two processes or two shared libraries do.

#include <doctest/doctest.h>

#include <onnxprobe/store.hpp>
#include <onnxprobe/store/call_folder.hpp>

#include "store/protos.hpp"
#include "support/errors.hpp"

namespace call_folder_test {

namespace op = onnxprobe;
using op::detail::store::CallFolder;
using Names = std::set<std::string>;

TEST_CASE("a number that a call of another format or an unfinished one has is not used again") {
  const test::TempFolder folder;
  test::write_file(folder / "call0.inputs.npz", "real");
  test::write_file(folder / "call1.outputs.onnx", "");
  CallFolder(folder.path(), {}).add(1, 2);
  CHECK(test::names_in(folder) ==
        Names{"call0.inputs.npz", "call1.outputs.onnx", "call2.inputs.onnx", "call2.outputs.onnx"});
}

TEST_CASE("a call whose inputs cannot be saved gives its number back") {
  const test::TempFolder folder;
  op::Value too_deep = 1;
  for (int depth = 0; depth < 300; ++depth) too_deep = op::Value::list(std::vector<op::Value>(1, too_deep));
  CHECK(test::error_of([&] { CallFolder(folder.path(), {}).add(too_deep, 2); }).code == "limit_exceeded");
  CHECK(test::names_in(folder).empty());
}

TEST_CASE("a writer counts the calls that another has added since its own last one") {
  const test::TempFolder folder;
  CallFolder one(folder.path(), 3);
  CallFolder other(folder.path(), 3);
  CHECK(one.add(0, 0));
  CHECK(other.add(1, 1));
  CHECK(one.add(2, 2));
  CHECK_FALSE(other.add(3, 3));
  CHECK(test::names_in(folder).size() == 6);
}

TEST_CASE("a writer starts again in a folder that was removed") {
  const test::TempFolder folder;
  CallFolder calls(folder.path(), 1);
  CHECK(calls.add(1, 1));
  std::filesystem::remove_all(folder.path());
  CHECK(calls.add(2, 2));
  CHECK(op::load<int>(folder / "call0.inputs.onnx") == 2);
}

}  // namespace call_folder_test
