#include <doctest/doctest.h>

#include <nlohmann/json.hpp>
#include <onnxprobe/formats.hpp>
#include "store/protos.hpp"
#include "store/trees.hpp"
#include "support/errors.hpp"

namespace bad_files_test {

namespace op = onnxprobe;

/// "code: cause" of reading these bytes under this name.
std::string refusal(const char* name, const std::string& bytes) {
  const test::TempFolder folder;
  const op::ErrorInfo error = test::error_of([&] { return op::load_any(test::written(folder / name, bytes)); });
  CHECK(error.file == (folder / name).string());
  return error.code + ": " + error.cause;
}

std::string little_endian(std::uint64_t number, std::size_t size) {
  std::string bytes;
  for (; bytes.size() < size; number >>= 8U) bytes.push_back(static_cast<char>(number));
  return bytes;
}

std::string npy(const std::string& descr, const std::string& shape, std::size_t data_size) {
  const std::string text = "{'descr':'" + descr + "','fortran_order':False,'shape':(" + shape + ")}";
  return "\x93NUMPY" + little_endian(1, 2) + little_endian(text.size(), 2) + text + std::string(data_size, '\0');
}

std::string safetensors(const std::string& header, std::size_t data_size) {
  return little_endian(header.size(), 8) + header + std::string(data_size, '\0');
}

std::string entry(const std::string& name, const std::string& shape, const std::string& offsets) {
  return '"' + name + R"(":{"dtype":"U8","shape":[)" + shape + R"(],"data_offsets":[)" + offsets + "]}";
}

TEST_CASE("each sample of a bad file is refused in words that name its cause") {
  for (const auto& sample : nlohmann::json::parse(test::read_file("tests/data/bad/cases.json"))) {
    const op::ErrorInfo error =
        test::error_of([&] { return op::load_any("tests/data/bad/" + sample["file"].get<std::string>()); });
    const std::string cause = op::detail::ascii_lowercase(error.cause);
    const auto keywords = sample["keywords"].get<std::vector<std::string>>();
    CHECK_MESSAGE(
        std::any_of(keywords.begin(), keywords.end(), [&](const auto& word) { return test::contains(cause, word); }),
        cause);
  }
}

TEST_CASE("what a failed download leaves is recognised under every extension") {
  for (const char* name : {"x.onnx", "x.pb", "x.npy", "x.npz", "x.safetensors"}) {
    CHECK_CONTAINS(refusal(name, ""), "empty");
    CHECK_CONTAINS(refusal(name, "version https://git-lfs.github.com/spec/v1\noid sha256:0\n"), "Git LFS");
    CHECK_CONTAINS(refusal(name, "\n\n<!DOCTYPE html><html>"), "HTML");
    CHECK_CONTAINS(refusal(name, R"({"error":"Entry not found"})"), "text");
    CHECK_CONTAINS(refusal(name, std::string(4096, '\0')), "zero");
    CHECK_CONTAINS(refusal(name, test::read_file("tests/data/bad/b05.onnx")), "PyTorch checkpoint");
    CHECK_CONTAINS(refusal(name, "\x80\x04\x95 pickled"), "pickle");
  }
}

TEST_CASE("a file of any format that is cut is called truncated") {
  const test::TempFolder folder;
  for (const char* name : {"x.npy", "x.npz", "x.safetensors", "x.pb"}) {
    op::save_any(folder / name, op::dict(op::kw("w", std::vector<float>{1, 2, 3})));
    const std::string whole = test::read_file(folder / name);
    for (std::size_t size = 8; size < whole.size(); ++size) {
      CAPTURE(name);
      CAPTURE(size);
      CHECK_CONTAINS(refusal(name, whole.substr(0, size)), "truncated");
    }
  }
}

TEST_CASE("a .npy header is checked before anything is allocated") {
  std::string rank_65;
  for (int i = 0; i < 65; ++i) rank_65 += "1,";
  CHECK_CONTAINS(refusal("x.npy", npy("<f4", "1000000,1000000", 8)), "needs 4000000000000 bytes");
  CHECK_CONTAINS(refusal("x.npy", npy("<f4", "4294967296,4294967296", 0)), "overflows");
  CHECK_CONTAINS(refusal("x.npy", npy("<f4", "99999999999999999999,", 0)), "overflows");
  CHECK_CONTAINS(refusal("x.npy", npy("<f4", "-1,", 4)), "negative");
  CHECK_CONTAINS(refusal("x.npy", npy("<f4", "1,", 8)), "trailing");
  CHECK_CONTAINS(refusal("x.npy", npy("<f4", rank_65, 4)), "rank 64");
  CHECK_CONTAINS(refusal("x.npy", npy("<U0", "1000000000000,", 0)), "limit");
  CHECK_CONTAINS(refusal("x.npy", npy("<M8[ns]", "1,", 8)), "unsupported");
  CHECK_CONTAINS(refusal("x.npy", npy("<f4", "1 1", 4)), "corrupt");
  CHECK_CONTAINS(refusal("x.npy", "\x93NUMPY" + little_endian(2, 2) + little_endian(200'000'000, 4)), "100 MB");
}

TEST_CASE("an archive with a wrong CRC or impossible sizes is refused") {
  std::string stored = test::read_file("tests/data/format/stored.npz");
  stored[stored.find("\x93NUMPY") + 130] ^= 1;
  CHECK_CONTAINS(refusal("x.npz", stored), "CRC");
  std::string deflated = test::read_file("tests/data/format/deflated.npz");
  const std::size_t inflated_size = deflated.find("PK\1\2") + 24;
  CHECK_CONTAINS(refusal("x.npz", deflated.replace(inflated_size, 4, little_endian(4'000'000'000, 4))),
                 "sizes disagree");
  CHECK_CONTAINS(refusal("x.npz", deflated.replace(inflated_size, 4, little_endian(1'100'000, 4))),
                 "needs 1200000 bytes");
}

TEST_CASE("a safetensors header must account for every byte once") {
  const auto file = [](const std::string& entries, std::size_t size) {
    return refusal("x.safetensors", safetensors('{' + entries + '}', size));
  };
  CHECK_CONTAINS(file(entry("a", "2", "0,2") + ',' + entry("b", "2", "1,3"), 3), "overlap");
  CHECK_CONTAINS(file(entry("a", "2", "1,3"), 3), "gap");
  CHECK_CONTAINS(file(entry("a", "2", "0,2"), 3), "trailing");
  CHECK_CONTAINS(file(entry("a", "2", "2,0"), 2), "reversed");
  CHECK_CONTAINS(file(entry("a", "1", "0,1") + ',' + entry("a", "1", "1,2"), 2), "twice");
  CHECK_CONTAINS(file(entry("a", "4294967296,4294967296", "0,0"), 0), "overflows");
  CHECK_CONTAINS(file(entry("a", "1.5", "0,1"), 1), "wrong type");
  CHECK_CONTAINS(file(R"("a":{"dtype":"U8"})", 0), "lacks");
  CHECK_CONTAINS(file(R"("a":{)", 0), "JSON");
  CHECK_CONTAINS(file(R"("__metadata__":)" + std::string(100000, '['), 0), "nesting");
  CHECK_CONTAINS(refusal("x.safetensors", little_endian(std::uint64_t{1} << 60U, 8) + "{}"), "100 MB");
}

TEST_CASE("typed fields that disagree with the dims are refused") {
  onnx::TensorProto tensor = test::tensor_proto(onnx::TensorProto::INT64, {std::int64_t{1} << 40U});
  tensor.add_int64_data(1);
  CHECK_CONTAINS(refusal("x.pb", tensor.SerializeAsString()), "int64_data is 1");
  tensor.add_dims(std::int64_t{1} << 40U);
  CHECK_CONTAINS(refusal("x.pb", tensor.SerializeAsString()), "overflows");
}

}  // namespace bad_files_test
