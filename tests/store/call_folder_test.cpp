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
void record_in_processes(const CallFolder& calls) {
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

}  // namespace call_folder_test
