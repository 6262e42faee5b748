#include <doctest/doctest.h>

#include <onnxprobe/compare.hpp>
#include <onnxprobe/formats.hpp>
#include <random>

#include "support/errors.hpp"
#include "support/files.hpp"

namespace op = onnxprobe;

namespace {

std::string names_of_taps(const op::Taps& taps) {
  std::string names;
  for (const op::Tap& tap : taps.all()) names += " " + tap.name;
  return names;
}

}  // namespace

TEST_CASE("a tap is a copy with the caller's line, and a repeated name is numbered") {
  op::Taps taps;
  std::vector<float> buffer{1, 2};
  const int line = __LINE__ + 1;
  taps("x", buffer);
  buffer[0] = 7;
  taps("x#1", buffer);
  taps("x", buffer);
  taps("(sources)", 1);
  taps("pair", op::dict(op::kw("key", buffer), op::kw("mask", op::none)));
  CHECK(names_of_taps(taps) == " x x#1 x#2 (sources)#1 pair.key");
  CHECK(taps.all()[0].source == std::string(__FILE__) + ":" + std::to_string(line));
  CHECK(op::all_close(std::vector<float>{1, 2}, taps.all()[0].tensor));
  CHECK(test::error_of([&] { taps("nothing", op::none); }).code == "wrong_kind");
}

TEST_CASE("taps keep their values, order and lines through any budget of memory, and through a file") {
  std::mt19937 random(5);
  const test::TempFolder folder;
  for (const std::size_t memory : {0U, 300U, 100000U}) {
    op::Taps taps(memory);
    std::vector<std::vector<float>> given;
    for (int i = 0; i < 40; ++i) {
      std::vector<float>& values = given.emplace_back(random() % 50);
      for (float& value : values) value = static_cast<float>(random() % 1000);
      taps(i % 2 == 0 ? "z" : "a.b", values);
    }
    taps.save(folder / "taps.onnx");
    const op::Taps loaded = op::load_taps(folder / "taps.onnx");
    CHECK(names_of_taps(loaded) == names_of_taps(taps));
    REQUIRE(loaded.all().size() == given.size());
    for (std::size_t i = 0; i < given.size(); ++i) {
      CHECK(op::Value(loaded.all()[i].tensor).as<std::vector<float>>() == given[i]);
      CHECK(loaded.all()[i].source == taps.all()[i].source);
    }
  }
}

TEST_CASE("a folder of .npy files is read in the order of their numbers, or refused") {
  const test::TempFolder folder;
  const auto cause = [&] { return test::error_of([&] { static_cast<void>(op::load_taps(folder.path())); }).cause; };
  CHECK(test::contains(cause(), "no .npy file"));
  for (const char* name : {"10_out.npy", "9 norm.npy", "007-x.npy"}) op::save_any(folder / name, std::vector{1.0F});
  test::write_file(folder / "log.txt", "");
  CHECK(names_of_taps(op::load_taps(folder.path())) == " 007-x 9 norm 10_out");
  op::save_any(folder / "7_y.npy", std::vector{1.0F});
  CHECK(test::contains(cause(), "have one number"));
  std::filesystem::rename(folder / "7_y.npy", folder / "y.npy");
  CHECK(test::contains(cause(), "'y.npy' does not begin with a number"));
}

TEST_CASE("lines that do not fit their taps are refused") {
  const op::Value tree = op::dict(op::kw("x", 1.0), op::kw("(sources)", op::Tensor(std::vector<std::string>(2), {2})));
  CHECK(test::error_of([&] { static_cast<void>(op::Taps::of(tree)); }).code == "bad_argument");
}
