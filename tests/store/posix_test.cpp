// Signals, pipes, permissions, symbolic links and child processes.

#include <doctest/doctest.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <onnxprobe/store.hpp>
#include <onnxprobe/store/call_folder.hpp>
#include <thread>

#include "store/filled.hpp"
#include "store/protos.hpp"
#include "support/errors.hpp"

namespace posix_test {

namespace op = onnxprobe;
namespace fs = std::filesystem;
using Names = std::set<std::string>;
using op::detail::store::CallFolder;
using test::external_model;
using test::filled;
using test::filling_of;
using test::one_and_two;
using test::with_data;

/// Runs `work` in a child process, which exits with 2 if it throws an Error.
template <class Work>
pid_t start_child(const Work& work) {
  const pid_t child = fork();
  REQUIRE(child >= 0);
  if (child != 0) return child;
  try {
    work();
  } catch (const op::Error&) {
    _exit(2);
  }
  _exit(0);
}

int status_of(pid_t child) {
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  return status;
}

TEST_CASE("a save that runs out of room, or is killed in the middle, leaves the previous file and its data") {
  for (const op::SaveOptions& options : {op::SaveOptions{}, with_data}) {
    for (const bool is_killed : {false, true}) {
      const test::TempFolder folder;
      op::save(folder / "x.onnx", filled(1), with_data);
      const int status = status_of(start_child([&] {
        const rlimit room{250000, 250000};
        setrlimit(RLIMIT_FSIZE, &room);
        std::signal(SIGXFSZ, is_killed ? +[](int) { std::raise(SIGKILL); } : SIG_IGN);
        op::save(folder / "x.onnx", filled(2), options);
      }));
      CHECK((is_killed ? WIFSIGNALED(status) : WEXITSTATUS(status) == 2));
      CHECK(filling_of(op::load(folder / "x.onnx")) == 1);
      if (!is_killed) CHECK(test::names_in(folder) == Names{"x.onnx", "x.onnx.data"});
    }
  }
}

TEST_CASE("a process killed at any moment leaves one whole version") {
  const test::TempFolder folder;
  const std::array versions{filled(1), filled(2)};
  op::save(folder / "x.onnx", versions[0], with_data);
  for (int round = 0; round < 30; ++round) {
    const pid_t child = start_child([&] {
      for (std::size_t i = 0; i < 100000; ++i)
        op::save(folder / "x.onnx", versions[i % 2], i % 3 == 2 ? op::SaveOptions{} : with_data);
    });
    std::this_thread::sleep_for(std::chrono::microseconds(1000 + 370 * round));
    kill(child, SIGKILL);
    CHECK(WIFSIGNALED(status_of(child)));
    const float found = filling_of(op::load(folder / "x.onnx"));
    CHECK((found == 1 || found == 2));
  }
}

TEST_CASE("saving keeps a file's permissions, and writes through a symbolic link") {
  const test::TempFolder folder;
  constexpr fs::perms private_file = fs::perms::owner_read | fs::perms::owner_write;
  op::save(folder / "x.onnx", filled(1));
  fs::permissions(folder / "x.onnx", private_file);
  fs::create_symlink("x.onnx", folder / "link.onnx");
  op::save(folder / "link.onnx", filled(2), with_data);
  CHECK(fs::is_symlink(folder / "link.onnx"));
  CHECK(fs::status(folder / "x.onnx").permissions() == private_file);
  CHECK(fs::status(folder / "x.onnx.data").permissions() == private_file);
  CHECK(filling_of(op::load(folder / "link.onnx")) == 2);
}

TEST_CASE("a pipe is written and read, not replaced") {
  const test::TempFolder folder;
  REQUIRE(mkfifo((folder / "pipe").c_str(), 0600) == 0);
  const pid_t child = start_child([&] { op::save(folder / "pipe", filled(4)); });
  CHECK(filling_of(op::load(folder / "pipe")) == 4);
  CHECK(status_of(child) == 0);
  CHECK_CONTAINS(test::error_of([&] { op::save(folder / "pipe", filled(4), with_data); }).cause, "regular file");
  CHECK(fs::is_fifo(folder / "pipe"));
}

TEST_CASE("a Hugging Face cache loads, where the model and its data are both links into one folder") {
  const test::TempFolder folder;
  test::written(folder / "blobs/aa", external_model({{"location", "model.onnx_data"}}));
  test::written(folder / "blobs/bb", one_and_two);
  fs::create_directories(folder / "snapshots/main/onnx");
  fs::create_symlink("../../../blobs/aa", folder / "snapshots/main/onnx/model.onnx");
  fs::create_symlink("../../../blobs/bb", folder / "snapshots/main/onnx/model.onnx_data");
  CHECK(test::elements<float>(op::load(folder / "snapshots/main/onnx/model.onnx")["w"]) == std::vector<float>{1, 2});
}

TEST_CASE("a symbolic link does not lead external data out of the model's folder") {
  const test::TempFolder folder;
  test::written(folder / "outside.bin", one_and_two);
  const fs::path model = test::written(folder / "in/m.onnx", external_model({{"location", "link.bin"}}));
  fs::create_symlink("../outside.bin", folder / "in/link.bin");
  CHECK(test::error_of([&] { return op::load(model); }).code == "outside_folder");
}

TEST_CASE("a name that is not UTF-8 is kept byte for byte") {
  const test::TempFolder folder;
  op::save(folder / "caf\xE9.onnx", filled(1), with_data);
  CHECK(test::names_in(folder) == Names{"caf\xE9.onnx", "caf\xE9.onnx.data"});
  CHECK(filling_of(op::load(folder / "caf\xE9.onnx")) == 1);
}

TEST_CASE("a child process answers line by line, and its ending says whether it succeeded") {
  using onnxprobe::detail::platform::ChildProcess;
  const auto ending_after = [](const std::string& last_command) {
    ChildProcess child({"sh", "-c", "read word; printf '%s\\r\\n' \"$word\"; printf rest >&2; " + last_command});
    child.send("hello\n");
    const auto deadline = ChildProcess::Clock::now() + std::chrono::minutes(1);
    CHECK(child.read_line(deadline) == "hello");
    CHECK(child.read_line(deadline) == "rest");
    CHECK_FALSE(child.read_line(deadline).has_value());
    return child.stop();
  };

  CHECK(ending_after("exit 0").succeeded);
  const auto failed = ending_after("exit 3");
  CHECK_FALSE(failed.succeeded);
  CHECK(failed.text == "exited with status 3");
  const auto killed = ending_after("kill -9 $$");
  CHECK_FALSE(killed.succeeded);
  CHECK(killed.text == "was killed by signal 9");
}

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

// MinGW's library cannot set the time of a folder.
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

}  // namespace posix_test
