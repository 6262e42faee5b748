// No command writes over a real recording.

#include <onnxprobe/store.hpp>

#include "support/running.hpp"
#include "support/tool.hpp"

namespace kept_files_test {

using Words = std::vector<std::string>;

std::map<std::filesystem::path, std::string> contents_of(const std::filesystem::path& folder) {
  std::map<std::filesystem::path, std::string> contents;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) contents[entry.path()] = test::read_file(entry.path());
  }
  return contents;
}

struct Project {
  test::TempFolder folder;
  std::string model = model_with("model.onnx", "Softmax<axis = 0>");
  std::string inputs = folder / "call0.inputs.onnx";
  std::string outputs = folder / "call0.outputs.onnx";

  [[nodiscard]] std::string model_with(const char* file, const std::string& op) const {
    return test::written(folder / file, test::model_of("g (float[n,4] x) => (float[n,4] y) { y = " + op + "(x) }"));
  }

  void record() const {
    op::save(inputs, op::dict(op::kw("x", test::random_tensor({2, 4}))));
    op::save(outputs, test::random_tensor({2, 4}, 2));
  }

  void check_refused(const Words& words, const char* code) const {
    const auto before = contents_of(folder.path());
    const test::ToolRun run = test::run_tool(words);
    CHECK(run.status == 2);
    CHECK_CONTAINS(run.err, code);
    CHECK((contents_of(folder.path()) == before));
  }
};

TEST_CASE("inputs refuses a folder that holds any part of a recording, and writes nothing") {
  for (const char* held : {"call0.inputs.onnx", "call0.outputs.npz", "call9.inputs.safetensors", "Photo.INPUTS.npy",
                           "test_data_set_0/input_0.pb"}) {
    const Project project;
    const std::filesystem::path file = project.folder / held;
    create_directories(file.parent_path());
    test::write_file(file, "real");
    project.check_refused({"inputs", project.model, "-o", project.folder.path()}, "folder_in_use");
  }
  const Project project;
  CHECK(test::run_tool({"inputs", project.model, "-o", project.folder.path()}).status == 0);
}

TEST_CASE("run and convert replace no part of a recording without --force") {
  const Project project;
  project.record();
  project.check_refused({"run", project.model, project.inputs, "-o", project.outputs}, "part of a recording");
  project.check_refused({"run", project.model, "-o", project.inputs}, "part of a recording");
  project.check_refused({"convert", project.inputs, project.outputs}, "part of a recording");
  CHECK(test::run_tool({"run", project.model, project.inputs, "-o", project.outputs, "--force"}).status == 0);
  for (int time = 0; time < 2; ++time)
    CHECK(test::run_tool({"run", project.model, project.inputs, "-o", project.folder / "my.outputs.onnx"}).status == 0);
}

TEST_CASE("no file is randomized in place") {
  const Project project;
  project.record();
  project.check_refused({"convert", project.inputs, project.inputs, "--randomize", "--force"}, "would_lose_data");
}

TEST_CASE("audit keeps its evidence beside a recording of the same name") {
  const Project project;
  test::write_file(project.folder / "batch.inputs.onnx", "real");
  CHECK(test::run_tool({"audit", project.model, "--keep", project.folder.path()}).status == 1);
  CHECK(test::read_file(project.folder / "batch.inputs.onnx") == "real");
  CHECK(exists(project.folder / "batch-2.inputs.onnx"));
}

TEST_CASE("a reproducer does not replace the reproducer that is being read") {
  const Project project;
  project.record();
  const std::string bug = project.folder / "bug";
  const std::string other = project.model_with("other.onnx", "Tanh");
  REQUIRE(test::run_tool({"locate", project.model, other, "--inputs", project.inputs, "--repro", bug}).status == 1);
  project.check_refused({"locate", bug + "/model.onnx", project.model, "--inputs", bug, "--repro", bug}, "being read");
}

}  // namespace kept_files_test
