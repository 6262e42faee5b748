#include <doctest/doctest.h>

#include <chrono>
#include <onnxprobe/platform/system.hpp>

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
