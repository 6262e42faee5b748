#include <doctest/doctest.h>

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include "store/protos.hpp"
#include "store/trees.hpp"
#include "support/errors.hpp"

#include <chrono>
#include <csignal>
#include <onnxprobe/store.hpp>
#include <thread>

namespace saving_test {

namespace op = onnxprobe;
namespace fs = std::filesystem;
using Names = std::set<std::string>;

constexpr op::SaveOptions with_data{.external_above = 0};

op::Value filled(float value) { return op::list(std::vector<float>(50000, value), std::vector<float>(50000, value)); }

/// The one value that fills a file made of `filled`.
float filling_of(const op::Value& tree) {
  const std::vector<float> first = test::elements<float>(tree[0]);
  REQUIRE(first == std::vector<float>(50000, first[0]));
  REQUIRE(test::elements<float>(tree[1]) == first);
  return first[0];
}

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

TEST_CASE("a file that cannot be written or read is named, with the system's reason") {
  const test::TempFolder folder;
  const op::ErrorInfo error = test::error_of([&] { op::save(folder / "no/x.onnx", 1); });
  CHECK(error.file == (folder / "no/x.onnx").string());
  CHECK_CONTAINS(error.cause, "No such file or directory");
  CHECK_CONTAINS(test::error_of([&] { op::save(folder.path(), 1); }).cause, "directory");
  CHECK_CONTAINS(test::error_of([&] { return op::load(folder.path()); }).cause, "directory");
  CHECK(test::error_of([&] { return op::load(folder / "x.onnx"); }).code == "not_found");
}

}  // namespace saving_test
