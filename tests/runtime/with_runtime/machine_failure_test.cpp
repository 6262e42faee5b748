// A full disk or a lack of memory ends the job, and is never the model's fault.

#include <onnxprobe/store.hpp>

#include "support/running.hpp"
#include "support/tool.hpp"

namespace machine_failure_test {

TEST_CASE("an engine's own words for a full disk or a lack of memory give an error, and no verdict") {
  struct Failing {
    std::string words;

    [[nodiscard]] auto load(const onnx::ModelProto& /*model*/, const std::filesystem::path& /*folder*/) const {
      return [*this](const op::Value& /*feeds*/) -> op::Value { throw std::runtime_error(words); };
    }
  };
  const onnx::ModelProto model = test::model_of("g (float[1] x) => (float[1] y) { y = Neg(x) }");
  const std::vector<op::Recording> calls{{"call", std::vector{1.0F}, std::vector{-1.0F}}};
  const auto checked = [&](std::string words) { return op::check(Failing{std::move(words)}, model, calls); };
  CHECK(test::error_of([&] { return checked(std::generic_category().message(ENOSPC)); }).code == "write_failed");
  CHECK(test::error_of([&] { return checked("CUDA failure 2: out of memory"); }).code == "out_of_memory");
  CHECK(checked("the sizes disagree").calls.at(0).error.value().code == "run_failed");
}

TEST_CASE("a temporary folder that takes no request or no reply is named, with status 2") {
  const test::TempFolder folder;
  const std::filesystem::path temporary = folder / "temporary";
  create_directory(temporary);
  const std::string model =
      test::written(folder / "model.onnx",
                    test::model_of("g (float[n] x) => (float[m] y) <int64[1] times = {1000}> { y = Tile(x, times) }"));
  // Under a limit of 64 KiB, 100 floats fit but their output does not, and 20000 do not fit at all.
  for (const std::size_t count : {100U, 20000U}) {
    op::save(folder / "call.inputs.onnx", op::tuple(std::vector<float>(count)));
    op::save(folder / "call.outputs.onnx", std::vector<float>(1));
    const test::ToolRun run =
        test::run_program({"env", "TMPDIR=" + temporary.string(), "sh", "-c", R"(ulimit -f 128; exec "$0" "$@")",
                           test::tool_path(), "check", model, folder / "call.inputs.onnx", "--json"});
    CHECK(run.status == 2);
    CHECK(run.json()["error"]["code"] == "write_failed");
    CHECK(run.json()["error"]["file"] == temporary.string());
    CHECK(std::filesystem::is_empty(temporary));
  }
}

}  // namespace machine_failure_test
