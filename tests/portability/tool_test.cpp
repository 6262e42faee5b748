// The tool on Windows, with worker.cpp for its engine.

#include <doctest/doctest.h>

#include <chrono>
#include <onnxprobe/formats.hpp>
#include <onnxprobe/platform/system.hpp>

#include "support/errors.hpp"
#include "support/models.hpp"

namespace {

namespace op = onnxprobe;
namespace platform = op::detail::platform;
using op::detail::utf8_of;

std::string built(const char* program) { return utf8_of(platform::executable_path().parent_path() / program); }

struct ToolRun {
  std::string text;
  std::string ending;
};

ToolRun run_tool(std::vector<std::string> words) {
  words.insert(words.begin(), built("onnxprobe/onnxprobe.exe"));
  platform::ChildProcess tool(std::move(words));
  const auto deadline = platform::ChildProcess::Clock::now() + std::chrono::minutes(5);
  std::string text;
  while (const std::optional<std::string> line = tool.read_line(deadline)) text.append(*line).append("\n");
  return {text, tool.stop().text};
}

void check_run(const std::vector<std::string>& words, int status, const std::string& part) {
  const ToolRun run = run_tool(words);
  CHECK_MESSAGE(run.ending == "exited with status " + std::to_string(status), run.text);
  CHECK_CONTAINS(run.text, part);
}

class Folder {
 public:
  Folder() { create_directory(path_); }

  [[nodiscard]] std::string file(const char* name) const { return utf8_of(path_ / name); }

  std::string save(const char* name, const op::Value& tree) const {
    op::save_any(path_ / name, tree);
    return file(name);
  }

  [[nodiscard]] std::string model(const std::string& operation) const {
    return utf8_of(test::written(path_ / (operation + ".onnx"),
                                 test::model_of("g (float[N] x) => (float[N] y) { y = " + operation + "(x) }")));
  }

 private:
  test::TempFolder parent_;
  /// Only ASCII, because GCC 12.2's library makes a path of a plain string byte by byte.
  std::filesystem::path path_ = parent_ / "two words";
};

op::Value named(const char* name, std::vector<float> numbers) { return op::dict(op::kw(name, std::move(numbers))); }

}  // namespace

TEST_CASE("compare gives each verdict its status, across formats") {
  const Folder folder;
  const std::string expected = folder.save("expected.onnx", named("logits", {1, 2, 3}));
  const std::string other = folder.save("other.safetensors", named("logits", {1, 2, 3.5}));
  check_run({"compare", expected, folder.save("same.npz", named("logits", {1, 2, 3}))}, 0, "MATCH");
  check_run({"compare", expected, other}, 1, "1 of 3 elements");
  check_run({"compare", expected, other, "--atol", "0.6"}, 0, "MATCH");
  check_run({"compare", expected, folder.file("missing.onnx")}, 2, folder.file("missing.onnx"));
}

TEST_CASE("a report replaces a text file, but no binary one") {
  const Folder folder;
  const std::string data = folder.save("data.onnx", named("logits", {1}));
  const std::string page = folder.file("page.html");
  for (int time = 0; time < 2; ++time) check_run({"compare", data, data, "--html", page}, 0, "MATCH");
  CHECK_CONTAINS(test::read_file(op::detail::path_of(page)), "MATCH");
  check_run({"compare", data, data, "--html", folder.save("kept.npz", named("logits", {1}))}, 2, "would_lose_data");
}

TEST_CASE("the name of a tensor is shown and typed in any script") {
  const Folder folder;
  const std::string file = folder.save("data.onnx", named("输出", {1, 2, 3}));
  check_run({"show", file}, 0, "输出");
  check_run({"show", file}, 0, "float32[3]");
  check_run({"compare", file, folder.save("other.onnx", named("输出", {1, 2, 4})), "--atol", "输出=2"}, 0, "MATCH");
}

TEST_CASE("check runs small and large calls in a worker, and outlives its crash") {
  const Folder folder;
  create_directory(op::detail::path_of(folder.file("calls")));
  folder.save("calls/call0.inputs.onnx", named("x", {-1, 0, 2}));
  folder.save("calls/call0.outputs.onnx", named("y", {0, 0, 2}));
  // The worker maps a request of this size, and the next request is written over it.
  folder.save("calls/call1.inputs.onnx", named("x", std::vector<float>(200'000, 3)));
  folder.save("calls/call1.outputs.onnx", named("y", std::vector<float>(200'000, 3)));
  folder.save("calls/call2.inputs.onnx", named("x", std::vector<float>(300'000, 4)));
  folder.save("calls/call2.outputs.onnx", named("y", std::vector<float>(300'000, 4)));
  const auto check = [&](const char* operation) -> std::vector<std::string> {
    return {"check", folder.model(operation), folder.file("calls"), "--engine", built("worker.exe"), "--atol", "1e-6"};
  };
  check_run(check("Relu"), 0, "MATCH");
  check_run(check("Neg"), 1, "DIFFERENT");
  check_run(check("Abs"), 1, "the engine exited with status 7");
}

TEST_CASE("the shell gets an exporter's command as it was typed") {
  const ToolRun run = run_tool({"eval", "--case", "AtenRollRelu", "--engine", built("worker.exe"), "--command",
                                R"(mine=echo @unavailable "two  words" are missing)"});
  CHECK_CONTAINS(run.text, R"("two  words" are missing)");
}
