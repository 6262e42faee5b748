// Writers that share nothing but a folder, as two processes or two shared libraries do.

#include <doctest/doctest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <onnxprobe/store.hpp>
#include <onnxprobe/store/call_folder.hpp>

#include "store/protos.hpp"
#include "support/errors.hpp"

namespace call_folder_test {

namespace op = onnxprobe;
using op::detail::store::CallFolder;
using Names = std::set<std::string>;

/// Four processes add 25 calls each. The inputs are the numbers 0 to 99, and the outputs their negatives.
void record_in_processes(CallFolder calls) {
  std::vector<pid_t> children;
  for (int writer = 0; writer < 4; ++writer) {
    children.push_back(fork());
    if (children.back() != 0) continue;
    try {
      for (int number = 25 * writer; number < 25 * (writer + 1); ++number) calls.add(number, -number);
    } catch (const op::Error&) {
      std::_Exit(1);
    }
    std::_Exit(0);
  }
  for (const pid_t child : children) {
    int status = -1;
    waitpid(child, &status, 0);
    CHECK(status == 0);
  }
}

TEST_CASE("processes that record into one folder lose no call, and mix up none") {
  const test::TempFolder folder;
  record_in_processes(CallFolder(folder.path(), {}));
  REQUIRE(test::names_in(folder).size() == 200);
  std::set<int> seen;
  for (int call = 0; call < 100; ++call) {
    const std::string stem = "call" + std::to_string(call);
    const int input = op::load<int>(folder / (stem + ".inputs.onnx"));
    CHECK(op::load<int>(folder / (stem + ".outputs.onnx")) == -input);
    seen.insert(input);
  }
  CHECK(seen.size() == 100);
}

TEST_CASE("processes that record into one folder share its limit") {
  const test::TempFolder folder;
  record_in_processes(CallFolder(folder.path(), 7));
  CHECK(test::names_in(folder).size() == 14);
}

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

TEST_CASE("a folder is listed again only if it has changed, or may have") {
  const test::TempFolder folder;
  std::size_t listings = 0;
  const auto count = [&] {
    return op::detail::store::FolderCounts::all().of(folder.path(), "call", [&] { return ++listings; });
  };
  const auto now = std::filesystem::file_time_type::clock::now();
  last_write_time(folder.path(), now + std::chrono::hours(1));
  CHECK(count() == 1);
  CHECK(count() == 2);
  last_write_time(folder.path(), now - std::chrono::hours(1));
  CHECK(count() == 3);
  CHECK(count() == 3);
  test::write_file(folder / "call0.inputs.onnx", "");
  CHECK(count() == 4);
}

}  // namespace call_folder_test
