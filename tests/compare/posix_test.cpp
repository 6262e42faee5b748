#include <onnxprobe/adapters/doctest.hpp>

#include "support/errors.hpp"
#include "support/tool.hpp"

namespace op = onnxprobe;

constexpr int failing_line = __LINE__ + 3;

TEST_CASE("a check that fails on purpose" * doctest::skip()) {
  ONNXPROBE_CHECK_CLOSE(op::list(1.0, 2.0), op::list(1.0, 3.0));
}

TEST_CASE("a failing doctest check prints the report at its own line") {
  const std::string self = std::filesystem::read_symlink("/proc/self/exe");
  const test::ToolRun run = test::run_program({self, "--no-skip", "--test-case=a check that fails on purpose"});

  CHECK(run.status == 1);
  CHECK_CONTAINS(run.out, "posix_test.cpp:" + std::to_string(failing_line) + ": ERROR");
  CHECK_CONTAINS(run.out, "DIFFERENT: 1 of 2 leaves");
}
