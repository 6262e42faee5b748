// What only Windows has: its ways of holding files, its paths, and its processes.

#include <doctest/doctest.h>

#include <chrono>
#include <iostream>
#include <onnxprobe/store.hpp>

#include "store/filled.hpp"
#include "store/protos.hpp"
#include "support/errors.hpp"

namespace windows_test {

namespace op = onnxprobe;
namespace platform = op::detail::platform;
using Names = std::set<std::string>;
using platform::ChildProcess;
using test::filled;
using test::filling_of;

/// Starts tests/portability/child.cpp.
ChildProcess child(std::vector<std::string> words) {
  words.insert(words.begin(), op::detail::utf8_of(platform::executable_path().parent_path() / "child.exe"));
  return ChildProcess(std::move(words));
}

std::optional<std::string> next_line(ChildProcess& process) {
  return process.read_line(ChildProcess::Clock::now() + std::chrono::minutes(1));
}

TEST_CASE("this system does not replace a mapped file, which the other tests rely on") {
  const test::TempFolder folder;
  op::save(folder / "x.onnx", filled(1));
  op::save(folder / "y.onnx", filled(2));
  const op::Value mapped = op::load(folder / "x.onnx");
  CHECK(::MoveFileExW((folder / "y.onnx").c_str(), (folder / "x.onnx").c_str(), MOVEFILE_REPLACE_EXISTING) == 0);
}

TEST_CASE("a file that another program holds, or that is read-only, stays as it was") {
  const test::TempFolder folder;
  const std::filesystem::path file = folder / "x.onnx";
  op::save(file, filled(1));
  const auto try_saving = [&] {
    CHECK(test::error_of([&] { op::save(file, filled(2), test::with_data); }).code == "io_error");
    CHECK(filling_of(op::load(file)) == 1);
    CHECK(test::names_in(folder) == Names{"x.onnx"});
  };
  {
    const platform::windows::OwnedHandle held(
        ::CreateFileW(file.c_str(), GENERIC_READ, FILE_SHARE_READ, nullptr, OPEN_EXISTING, 0, nullptr));
    try_saving();
  }
  ::SetFileAttributesW(file.c_str(), FILE_ATTRIBUTE_READONLY);
  try_saving();
  ::SetFileAttributesW(file.c_str(), FILE_ATTRIBUTE_NORMAL);
}

TEST_CASE("no way of spelling a path leads external data out of the model's folder") {
  const test::TempFolder folder;
  test::written(folder / "outside.bin", test::one_and_two);
  const auto code = [&](const std::string& location) {
    return test::error_of([&] {
             return op::load(test::written(folder / "in/m.onnx", test::external_model({{"location", location}})));
           })
        .code;
  };
  for (const char* location : {R"(..\outside.bin)", R"(\outside.bin)", "C:outside.bin", R"(\\?\C:\outside.bin)"}) {
    CHECK_MESSAGE(code(location) == "outside_folder", location);
  }
  CHECK(code("caf\xE9.bin") == "malformed");
}

TEST_CASE("a large decoded tensor lies in a scratch file, and the environment holds any text") {
  const auto paged = op::detail::store::allocate_pageable(op::DType::float32, {1 << 20});
  paged.as<float>()[(1 << 20) - 1] = 7;
  MEMORY_BASIC_INFORMATION memory{};
  ::VirtualQuery(paged.data, &memory, sizeof memory);
  CHECK(memory.Type == MEM_MAPPED);
  CHECK(paged.tensor.data<float>()[(1 << 20) - 1] == 7);

  platform::set_environment_variable("ONNXPROBE_TEST", "模型🙂");
  CHECK(platform::environment_variable("ONNXPROBE_TEST") == "模型🙂");
  platform::set_environment_variable("ONNXPROBE_TEST", std::nullopt);
  CHECK_FALSE(platform::environment_variable("ONNXPROBE_TEST"));
}

TEST_CASE("a child gets each argument as it was given") {
  const std::vector<std::string> words{"arguments", "",           "two words",   R"(a"b)",
                                       R"(end\)",   R"(\\"\ \\)", "%PATH% & ^|", "模型🙂"};
  ChildProcess process = child(words);
  for (const std::string& word : words) CHECK(next_line(process) == "<" + word + ">");
  // `stop` would kill a child that a busy machine keeps from leaving in time.
  CHECK_FALSE(next_line(process));
  CHECK(process.stop().succeeded);

  CHECK(test::error_of([] { return ChildProcess({"no such program"}).stop(); }).code == "spawn_failed");
  CHECK_CONTAINS(test::error_of([] { return ChildProcess({"run.BAT. ", "&"}).stop(); }).cause, "batch file");
}

TEST_CASE("a child answers line by line, and its ending says whether it succeeded") {
  const auto ending_with = [](const char* status) {
    ChildProcess process = child({"answer", status});
    process.send("hello\n");
    CHECK(next_line(process) == "hello");
    CHECK(next_line(process) == "rest");
    CHECK_FALSE(next_line(process));
    process.send("no one reads this\n");
    return process.stop();
  };
  CHECK(ending_with("0").succeeded);
  CHECK(ending_with("3").text == "exited with status 3");
  CHECK(ending_with("0xC0000005").text == "was ended by exception 0xc0000005");
}

TEST_CASE("a child that hangs is killed, with the program that it started") {
  ChildProcess process = child({"start"});
  const auto id = static_cast<DWORD>(std::stoul(next_line(process).value()));
  const platform::windows::OwnedHandle grandchild(::OpenProcess(SYNCHRONIZE, FALSE, id));
  CHECK_FALSE(process.read_line(ChildProcess::Clock::now() + std::chrono::milliseconds(50)));
  CHECK(::WaitForSingleObject(grandchild.get(), 0) == WAIT_TIMEOUT);

  CHECK(process.stop().was_killed);
  CHECK(::WaitForSingleObject(grandchild.get(), 60000) == WAIT_OBJECT_0);
}

TEST_CASE("a process killed at any moment of saving leaves one whole version") {
  const test::TempFolder folder;
  op::save(folder / "x.onnx", filled(1), test::with_data);
  platform::set_environment_variable("ONNXPROBE_TEST", op::detail::utf8_of(folder / "x.onnx"));
  for (DWORD round = 0; round < 10; ++round) {
    ChildProcess saver({op::detail::utf8_of(platform::executable_path()), "--no-skip", "--test-case=save for ever"});
    while (next_line(saver).value() != "saving") {
    }
    ::Sleep(1 + 3 * round);
    saver.kill();
    CHECK(saver.stop().was_killed);
    const float found = filling_of(op::load(folder / "x.onnx"));
    CHECK((found == 1 || found == 2));
  }
  platform::set_environment_variable("ONNXPROBE_TEST", std::nullopt);
}

TEST_CASE("save for ever" * doctest::skip()) {
  const std::filesystem::path file = op::detail::path_of(platform::environment_variable("ONNXPROBE_TEST").value());
  const std::array versions{filled(1), filled(2)};
  std::cout << "saving" << std::endl;
  for (std::size_t i = 0;; ++i) op::save(file, versions[i % 2], i % 3 == 2 ? op::SaveOptions{} : test::with_data);
}

}  // namespace windows_test
