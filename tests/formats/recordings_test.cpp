#include <doctest/doctest.h>

#include <onnxprobe/formats.hpp>
#include "store/protos.hpp"
#include "store/trees.hpp"
#include "support/errors.hpp"
#include "support/tool.hpp"

namespace recordings_test {

namespace op = onnxprobe;
namespace fs = std::filesystem;
using Strings = std::vector<std::string>;

const std::vector<float> x{1};

Strings paths_of(const op::Value& tree) {
  Strings paths;
  for (const op::Leaf& leaf : op::leaves(tree)) paths.push_back(leaf.path.str());
  return paths;
}

TEST_CASE("a bare tensor meets the only tensor of the other file, under that one's path") {
  const test::TempFolder folder;
  op::save_any(folder / "bare.npy", std::vector<float>{2});
  op::save_any(folder / "one.onnx", op::dict(op::kw("out", op::list(x))));
  op::save_any(folder / "two.onnx", op::list(x, x));
  const auto [expected, actual] = op::load_pair(folder / "one.onnx", folder / "bare.npy");
  CHECK(test::elements<float>(expected["out"][0]) == x);
  CHECK(test::elements<float>(actual["out"][0]) == std::vector<float>{2});
  CHECK(paths_of(op::load_pair(folder / "bare.npy", folder / "one.onnx").first) == Strings{"out[0]"});
  CHECK(op::load_pair(folder / "bare.npy", folder / "two.onnx").first.is_tensor());
}

TEST_CASE("a flat file meets a nested one by dotted path, and what either lacks stays lacking") {
  const test::TempFolder folder;
  op::save_any(folder / "nested.onnx",
               op::dict(op::kw("past", op::list(x, x, x)), op::kw("a.b", x), op::kw("mask", op::none)));
  op::save_any(folder / "flat.npz",
               op::dict(op::kw("extra", x), op::kw("past.2", x), op::kw("past.0", x), op::kw("a.b", x)));
  const auto [nested, flat] = op::load_pair(folder / "nested.onnx", folder / "flat.npz");
  CHECK(paths_of(nested) == Strings{"past[0]", "past[1]", "past[2]", "a.b", "mask"});
  CHECK(paths_of(flat) == Strings{"past[0]", "past[2]", "a.b", "extra"});
  CHECK(paths_of(op::load_pair(folder / "flat.npz", folder / "nested.onnx").first) == paths_of(flat));
}

TEST_CASE("two models meet by the names of their weights, and two without any are not compared") {
  const fs::path model = "tests/data/models/tiny-convnet/model.onnx";
  CHECK(op::load_pair(model, model).second["head.bias"].tensor().shape() == op::Shape{10});
  const test::TempFolder folder;
  onnx::ModelProto bare = test::model_holding({});
  bare.mutable_graph()->add_input()->set_name("x");
  test::written(folder / "m.onnx", bare);
  CHECK(test::error_of([&] { return op::load_pair(folder / "m.onnx", folder / "m.onnx"); }).code ==
        "nothing_to_compare");
}

TEST_CASE("a folder stands for the recordings directly in it, in natural order") {
  const test::TempFolder folder;
  for (const char* name :
       {"call10.inputs.npz", "call2.inputs.onnx", "call2.inputs.onnx.data", "call2.outputs.onnx", "._call2.inputs.onnx",
        "call03.inputs.NPY", "sub/a.inputs.onnx", "test_data_set_10/x", "test_data_set_9/x"}) {
    test::written(folder / name, "");
  }
  Strings names;
  for (const fs::path& path : op::find_recordings({folder.path()})) names.push_back(path.filename());
  CHECK(names ==
        Strings{"call2.inputs.onnx", "call03.inputs.NPY", "call10.inputs.npz", "test_data_set_9", "test_data_set_10"});
  CHECK(op::find_recordings({folder / "test_data_set_9/"}).size() == 1);
  fs::create_directory(folder / "empty");
  CHECK(test::error_of([&] { return op::find_recordings({folder / "empty"}); }).code == "no_recording");
  CHECK(test::error_of([&] { return op::find_recordings({folder / "absent"}); }).code == "not_found");
}

TEST_CASE("a recording's outputs may have another format, but must be there") {
  const test::TempFolder folder;
  op::save_any(folder / "a.b.inputs.npz", op::dict(op::kw("x", x)));
  CHECK_CONTAINS(test::error_of([&] { return op::load_recordings({folder.path()}); }).cause,
                 "a.b.outputs.npz, is missing");
  op::save_any(folder / "a.b.outputs.onnx", op::tuple(x));
  const op::Recording recording = op::load_recordings({folder.path()}).at(0);
  CHECK(recording.name == (folder / "a.b.inputs.npz").string());
  CHECK(op::string_type(op::list(recording.inputs, recording.outputs)) == "#2[dict(x:A1r1),(T1r1,)]");
}

TEST_CASE("a test_data_set folder is positional, and the model says what each file is") {
  const test::TempFolder folder;
  const fs::path set = folder / "test_data_set_0";
  const auto copy = [&](const char* sample, const char* name) {
    test::written(set / name, test::read_file(fs::path("tests/data/format") / sample));
  };
  copy("optional.pb", "input_0.pb");
  copy("optional_sequence.pb", "input_1.pb");
  copy("absent.pb", "input_2.pb");
  copy("optional.pb", "output_0.pb");
  onnx::ModelProto model = test::model_holding({test::tensor_proto(1, {0})});
  model.mutable_graph()->add_input()->set_name("w");
  for (int i = 0; i < 3; ++i) model.mutable_graph()->add_input()->mutable_type()->mutable_optional_type();
  model.mutable_graph()->mutable_output(0)->mutable_type()->mutable_sequence_type();
  const op::Recording recording = op::load_recording(set, &model);
  CHECK(op::string_type(recording.inputs) == "(A5r2,#2[A5r2,A5r2],None)");
  CHECK(op::string_type(recording.outputs) == "(#1[A5r2],)");
  fs::remove(set / "input_1.pb");
  CHECK_CONTAINS(test::error_of([&] { return op::load_inputs(set); }).cause, "input_1.pb is missing");
}

TEST_CASE("numbered files that carry the model's names in another order go by name") {
  const test::TempFolder folder;
  const fs::path set = folder / "test_data_set_0";
  test::written(set / "input_0.pb", test::tensor_proto(1, {0}, "b"));
  test::written(set / "input_1.pb", test::tensor_proto(7, {0}, "a"));
  onnx::ModelProto model;
  for (const char* name : {"a", "b"}) model.mutable_graph()->add_input()->set_name(name);
  CHECK(op::string_type(op::load_inputs(set, &model)) == "dict(b:A1r1,a:A7r1)");
  CHECK(op::string_type(op::load_inputs(set)) == "(A1r1,A7r1)");
}

Strings file_names(const std::vector<fs::path>& paths) {
  Strings names;
  for (const fs::path& path : paths) names.push_back(path.filename());
  return names;
}

TEST_CASE("names that are nearly right are used where their meaning is plain, and are strays otherwise") {
  const test::TempFolder folder;
  const Strings inputs{"B.INPUTS.NPZ", "a.inputs (1).npz", "a.inputs.npz", "c.input.npz"};
  const Strings outputs{"B.OUTPUTS.NPZ", "a.outputs (1).npz", "a.outputs.npy", "c.Output.npz"};
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    op::save_any(folder / inputs[i], x);
    op::save_any(folder / outputs[i], std::vector<float>(i + 1));
  }
  const Strings strays{"a.inputs (2).npz", "a.inputs.json", "a.inputs.npz.bak", "d.outputs.npz",      "e.inputs.pt",
                       "f.in.npz",         "g_inputs.npz",  "input_0.pb",       "test_data_set_0 (1)"};
  for (const std::string& name : strays) test::written(folder / (name.starts_with("test") ? name + "/x" : name), "");
  for (const char* name :
       {"a.activations.onnx", "a.steps.onnx", "a.inputs.onnx.data", "model.onnx", "input_ids.npy", "inputs/x"}) {
    test::written(folder / name, "");
  }

  CHECK(file_names(op::find_recordings({folder.path()})) == inputs);
  CHECK(file_names(op::find_stray_files({folder.path()})) == strays);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    CHECK(op::leaves(op::load_recording(folder / inputs[i]).outputs).at(0).value.tensor().count() == i + 1);
  }
  const test::ToolRun run = test::run_tool({"shapes", folder.path()});
  CHECK(run.status == 0);
  for (const std::string& name : strays) CHECK_CONTAINS(run.err, name);
}

TEST_CASE("a test_data_set folder has strays too, and a folder of strays alone names them") {
  const test::TempFolder folder;
  for (const char* name : {"input_0.pb", "Input_1.NPY", "output_0.pb", "output_0 (1).pb", "output_0.npy"}) {
    test::written(folder / "test_data_set_0" / name, "");
  }
  CHECK(file_names(op::find_stray_files({folder.path()})) == Strings{"output_0 (1).pb", "output_0.npy"});
  test::written(folder / "other/call0.outputs.onnx", "");
  CHECK_CONTAINS(test::error_of([&] { return op::find_recordings({folder / "other"}); }).cause, "call0.outputs.onnx");
}

}  // namespace recordings_test
