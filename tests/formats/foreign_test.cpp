// Files of other tools: Polygraphy's JSON, sharded checkpoints, raw dumps, and those that are only named.

#include <doctest/doctest.h>

#include <onnxprobe/formats.hpp>
#include <random>

#include "store/protos.hpp"
#include "store/trees.hpp"
#include "support/errors.hpp"
#include "support/models.hpp"
#include "support/tool.hpp"

namespace foreign_test {

namespace op = onnxprobe;
namespace fs = std::filesystem;
using Floats = std::vector<float>;

const fs::path samples = "tests/data/foreign";

template <class T>
fs::path dumped(const fs::path& file, const std::vector<T>& elements) {
  return test::written(file,
                       std::string_view(reinterpret_cast<const char*>(elements.data()), elements.size() * sizeof(T)));
}

std::string type_of(const op::Value& tree) { return op::string_type(tree, {.with_shape = true}); }

op::ErrorInfo refusal_of(const fs::path& file) {
  return test::error_of([&] { return op::load_any(file); });
}

TEST_CASE("Polygraphy's inputs and outputs are a dict for a call, a list for several, and a dict by runner") {
  CHECK(test::elements<float>(op::load_any(samples / "one.inputs.json")["x"]) == Floats{10, 11, 12});
  CHECK(test::elements<float>(op::load_any(samples / "one.outputs.json")["y"]) == Floats{-10, -11, -12});
  CHECK(type_of(op::load_any(samples / "three.inputs.json")) == "#3[dict(x:A1s1x3),dict(x:A1s2x3),dict(x:A1s3x3)]");
  CHECK(test::elements<float>(op::load_any(samples / "three.outputs.json#1")["y"]) ==
        Floats{-20, -21, -22, -23, -24, -25});
  CHECK(type_of(op::load_any(samples / "runners.json")) == "dict(first:dict(y:A1s1x3),second:dict(y:A1s1x3))");
  CHECK_CONTAINS(refusal_of(samples / "three.inputs.json#3").cause, "holds 3 calls");
}

TEST_CASE("each call in Polygraphy's JSON is a recording") {
  const std::vector<op::Recording> recordings = op::load_recordings({samples});
  REQUIRE(recordings.size() == 4);
  CHECK(recordings[0].name == (samples / "one.inputs.json").string());
  CHECK(recordings[3].name == (samples / "three.inputs.json#2").string());
  CHECK(test::elements<float>(recordings[3].inputs["x"]).back() == 38);
  CHECK(test::elements<float>(recordings[3].outputs["y"]).back() == -38);
  CHECK_CONTAINS(test::error_of([] { return op::load_inputs(samples / "three.inputs.json"); }).remedy,
                 "three.inputs.json#0");
}

TEST_CASE("Polygraphy's outputs must be one runner's, for as many calls as the inputs") {
  const test::TempFolder folder;
  const auto refusal = [&](const char* inputs, const char* outputs) {
    test::written(folder / "inputs.json", test::read_file(samples / inputs));
    test::written(folder / "outputs.json", test::read_file(samples / outputs));
    return test::error_of([&] { return op::load_recordings({folder / "inputs.json"}); }).cause;
  };
  CHECK_CONTAINS(refusal("one.inputs.json", "three.outputs.json"), "holds 3 calls, but its inputs file holds 1");
  CHECK_CONTAINS(refusal("three.inputs.json", "one.outputs.json"), "holds 1 call, but its inputs file holds 3");
  CHECK_CONTAINS(refusal("one.inputs.json", "runners.json"), "several runners: first, second");
}

TEST_CASE("JSON that cannot be used is refused with its place and cause") {
  const test::TempFolder folder;
  const auto refusal = [&](const std::string& text) { return refusal_of(test::written(folder / "x.json", text)); };
  const std::string whole = test::read_file(samples / "one.inputs.json");
  for (std::size_t size = 1; size < whole.size(); ++size) CHECK(refusal(whole.substr(0, size)).code == "truncated");
  const op::ErrorInfo damaged = refusal(std::string(whole).replace(whole.find("k05V"), 1, "*"));
  CHECK(damaged.place == "[0].x");
  CHECK_CONTAINS(damaged.cause, "base64");
  CHECK_CONTAINS(refusal(R"({"x": [[1, 2]]})").cause, "neither Polygraphy's");
  CHECK_CONTAINS(refusal(R"({"x": 1,,})").cause, "byte 9");
  CHECK(refusal(std::string(100000, '[')).code == "limit_exceeded");
  CHECK(refusal_of(samples / "torch.json").code == "pickle");
}

TEST_CASE("a sharded checkpoint is read by its index, and nothing in its shards is lost") {
  const op::Value weights = op::load_any(samples / "model.safetensors.index.json");
  CHECK(type_of(weights) == "dict(c:A1s1,b:A1s2,a:A7s1)");
  CHECK(test::elements<float>(weights["b"]) == Floats{1, 2});

  const test::TempFolder folder;
  test::written(folder / "in/2.safetensors", test::read_file(samples / "model-00002-of-00002.safetensors"));
  const auto index = [&](const std::string& map) {
    return test::written(folder / "in/index.json", R"({"weight_map":{)" + map + "}}");
  };
  CHECK(type_of(op::load_any(index(R"("c":"2.safetensors")"))) == "dict(c:A1s1,a:A7s1)");
  CHECK_CONTAINS(refusal_of(index(R"("b":"2.safetensors")")).cause, "puts 'b' in 2.safetensors, which lacks it");
  CHECK_CONTAINS(refusal_of(index(R"("b":"1.safetensors")")).cause, "1.safetensors is missing");
  CHECK(refusal_of(index(R"("c":"../2.safetensors")")).code == "outside_folder");
}

TEST_CASE("a raw dump takes a type that is given only if its size fits") {
  const test::TempFolder folder;
  const fs::path file = dumped(folder / "x.dat", Floats{1, 2, 3, 4, 5, 6});
  CHECK(test::elements<float>(op::load_raw(file, "float32[2,3]")) == Floats{1, 2, 3, 4, 5, 6});
  CHECK(op::load_raw(file, "Float32[-1, 2]").shape() == op::Shape{3, 2});
  CHECK(op::load_raw(file, "int16").shape() == op::Shape{12});
  CHECK(op::load_raw(file, "int4[?x8]").shape() == op::Shape{6, 8});
  const auto refusal = [&](const char* type) { return test::error_of([&] { return op::load_raw(file, type); }); };
  CHECK_CONTAINS(refusal("float32[2,4]").cause, "has 24 bytes, but the type given, float32[2,4], needs 32");
  CHECK_CONTAINS(refusal("float32[-1,4]").cause, "a multiple of 16");
  for (const char* type : {"", "f32[6]", "float32[6", "float32[-1,-1]", "float32[-2]", "float32[a]"}) {
    CHECK(refusal(type).code == "bad_argument");
  }
  CHECK(test::error_of([] { return op::load_raw("tests/data/format/table.npy", "uint8"); }).code == "bad_argument");
}

TEST_CASE("a raw dump takes the type of what it is compared with, whatever its first bytes are") {
  const test::TempFolder folder;
  // These start as a pickle, safetensors, gzip, a file of zeros, JSON and a protobuf do.
  std::vector<std::vector<std::int64_t>> starts{{640, 1}, {101, 123}, {0x8B1F, 1}, {0, 0}, {'[', ']'}, {0x0110, 0}};
  std::mt19937_64 random(3);
  for (int i = 0; i < 200; ++i) starts.push_back({static_cast<std::int64_t>(random()), 1});
  for (const std::vector<std::int64_t>& ids : starts) {
    op::save_any(folder / "ids.npz", op::dict(op::kw("ids", op::Tensor(ids, {1, 2}))));
    const op::Value dump = op::load_pair(folder / "ids.npz", dumped(folder / "ids.bin", ids)).second;
    CHECK(type_of(dump) == "dict(ids:A7s1x2)");
    CHECK(test::elements<std::int64_t>(dump["ids"]) == ids);
  }
  CHECK(type_of(op::load_pair(dumped(folder / "ids.RAW", Floats{1, 2}), folder / "ids.npz", "float32").first) ==
        "dict(ids:A1s1x2)");
  CHECK(test::error_of([&] { return op::load_pair(folder / "ids.npz", folder / "ids.RAW"); }).code == "size_mismatch");
  CHECK(test::error_of([&] { return op::load_pair(folder / "ids.bin", folder / "ids.bin"); }).code == "raw_dump");
}

TEST_CASE("a file named .bin that has a format keeps it") {
  const test::TempFolder folder;
  for (const char* name : {"table.npy", "table.pb"}) {
    const fs::path file = test::written(folder / "x.bin", test::read_file(fs::path("tests/data/format") / name));
    CHECK(op::load_any(file).tensor().shape() == op::Shape{2, 3});
  }
  CHECK(refusal_of(test::written(folder / "pytorch_model.bin", test::read_file("tests/data/bad/b05.onnx"))).code ==
        "pickle");
}

TEST_CASE("raw dumps in a recording take their types from the model, and from each other") {
  const test::TempFolder folder;
  const fs::path set = folder / "test_data_set_0";
  const onnx::ModelProto model =
      test::model_of("g (int32[n,2] a, float[n,m] b) => (float[n,m] y, float[p,q] z) { y = Neg(b) z = Neg(b) }");
  dumped(set / "input_0.bin", std::vector<std::int32_t>{1, 2, 3, 4});
  for (const char* name : {"input_1.raw", "output_0.bin", "output_1.bin"}) dumped(set / name, Floats{1, 2, 3, 4, 5, 6});
  const op::Recording recording = op::load_recording(set, &model);
  CHECK(type_of(recording.inputs) == "(A6s2x2,A1s2x3)");
  CHECK(type_of(recording.outputs) == "(A1s2x3,A1s6)");
  CHECK_CONTAINS(test::error_of([&] { return op::load_inputs(set / "input_0.bin", &model); }).cause,
                 "the model has 2 inputs");

  const onnx::ModelProto open = test::model_of("g (float[n,m] x) => (float[n,m] y) { y = Neg(x) }");
  CHECK_CONTAINS(test::error_of([&] { return op::load_inputs(set / "input_1.raw", &open); }).cause,
                 "leaves the shape open");
  op::save_any(folder / "a.inputs.npy", op::Tensor(Floats(6), {3, 2}));
  dumped(folder / "a.outputs.bin", Floats(6));
  CHECK(type_of(op::load_recording(folder / "a.inputs.npy", &open).outputs) == "A1s3x2");
}

TEST_CASE("the commands take a raw dump's type from --raw") {
  const test::TempFolder folder;
  const std::string dump = dumped(folder / "x.bin", Floats{1, 2, 3, 4, 5, 6});
  CHECK_CONTAINS(test::run_tool({"show", dump}).err, "a raw dump of 24 bytes");
  CHECK(test::run_tool({"show", dump, "--raw", "float32[2,3]", "--json"}).json()["leaves"][0]["sum"] == 21);
  CHECK(test::run_tool({"convert", dump, folder / "x.npy", "--raw", "float32[2,3]"}).status == 0);
  CHECK(test::run_tool({"compare", dump, folder / "x.npy"}).status == 0);
  CHECK(test::run_tool({"compare", dump, dump, "--raw", "float32"}).status == 0);
#ifdef ONNXPROBE_WITH_ONNXRUNTIME
  CHECK(test::run_tool({"run", samples / "neg.onnx", dump, "-o", folder / "y.npy"}).status == 0);
  CHECK(test::elements<float>(op::load_any(folder / "y.npy")) == Floats{-1, -2, -3, -4, -5, -6});
  CHECK(test::run_tool({"check", samples / "neg.onnx", samples, "--json"}).json()["match"] == true);
#endif
}

TEST_CASE("a valid file that is not read is named as what it is") {
  const auto model_refusal = [](const char* name) {
    return test::error_of([&] { return op::load_structure(samples / name); });
  };
  CHECK_CONTAINS(model_refusal("neg.ort").cause, "ORT format");
  CHECK_CONTAINS(refusal_of(samples / "neg.ort").cause, "ORT format");
  for (const auto& [name, format] :
       {std::pair{"neg.onnxtxt", "onnxtxt"}, {"neg.txtpb", "textproto"}, {"neg.json", "json"}}) {
    CHECK_CONTAINS(model_refusal(name).remedy, std::string("format='") + format);
    CHECK_CONTAINS(refusal_of(samples / name).remedy, std::string("format='") + format);
  }
  CHECK(refusal_of(samples / "none.npz").place == "mask.npy");
  CHECK_CONTAINS(refusal_of(samples / "none.npz").cause, "it is None");
}

}  // namespace foreign_test
