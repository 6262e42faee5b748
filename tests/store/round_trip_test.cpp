#include <doctest/doctest.h>

#include <locale>
#include <nlohmann/json.hpp>
#include <onnxprobe/store.hpp>
#include "store/protos.hpp"
#include "store/trees.hpp"
#include "support/errors.hpp"

namespace round_trip_test {

struct Step {
  Eigen::MatrixXf hidden;
  std::vector<std::int64_t> ids;
  std::optional<float> scale;
  std::map<std::string, std::tuple<int, std::string>> notes;
};

}  // namespace round_trip_test

ONNXPROBE_STRUCT(round_trip_test::Step, hidden, ids, scale, notes);

namespace round_trip_test {

namespace op = onnxprobe;
using test::exact;
using Names = std::vector<std::string>;

Names output_names(const op::Value& tree) {
  const onnx::ModelProto model = op::create_onnx_model_from_input_tensors(tree);
  Names names;
  for (const auto& output : model.graph().output()) names.push_back(output.name());
  return names;
}

/// The tree in tests/data/format/version1.onnx.
op::Value frozen_tree() {
  const op::Tensor floats(std::vector<float>{1, 2, 3, 4, 5, 6}, {2, 3});
  static constexpr std::array<std::uint8_t, 2> nibbles{0xF1, 0x07};
  const op::Tensor packed({nibbles.data(), op::DType::int4, {3}});
  const op::Value cache =
      op::Value::object("DynamicCache", {{"key_cache", op::list(floats)}, {"value_cache", op::list()}});
  return op::dict(op::kw("array", floats.with_kind(op::TensorKind::array)), op::kw("int4", packed),
                  op::kw("words", op::Tensor(Names{"a", "é"}, {2})), op::kw("cache", cache),
                  op::kw("plain", op::tuple(true, -3, 0.5, "text", op::none, op::dict())), op::kw(12, 1),
                  op::kw("12", 2), op::kw("a___b", 3), op::kw(op::Key::tuple({"main", 0}), 4),
                  op::kw("point", op::Value::object("Point", {{"x", 1.5}})));
}

TEST_CASE("thousands of random trees come back bit for bit, from files, external data and protos") {
  const test::TempFolder folder;
  test::RandomTrees random(1);
  for (int round = 0; round < 3000; ++round) {
    const op::Value tree = random.tree();
    const std::string expected = exact(tree);
    CAPTURE(round);
    // Some file systems wait for the disk when a file is replaced.
    std::filesystem::remove(folder / "tree.onnx");
    std::filesystem::remove(folder / "tree.onnx.data");
    op::save(folder / "tree.onnx", tree, {.external_above = round % 3 == 0 ? 0U : 1U << 30U});
    REQUIRE(exact(op::load(folder / "tree.onnx")) == expected);
    if (round % 3 == 1)
      REQUIRE(exact(op::create_input_tensors_from_onnx_model(test::parsed_model(folder / "tree.onnx"))) == expected);
    if (round % 3 == 2)
      REQUIRE(exact(op::create_input_tensors_from_onnx_model(op::create_onnx_model_from_input_tensors(tree))) ==
              expected);
  }
}

TEST_CASE("the frozen sample of version 1 is still read, and still what is written") {
  const test::TempFolder folder;
  CHECK(exact(op::load("tests/data/format/version1.onnx")) == exact(frozen_tree()));
  op::save(folder / "again.onnx", frozen_tree());
  CHECK(test::read_file(folder / "again.onnx") == test::read_file("tests/data/format/version1.onnx"));
}

TEST_CASE("a tree that Python wrote is written again as the same graph") {
  for (const auto& fixture : nlohmann::json::parse(test::read_file("tests/data/fixtures/cases.json"))) {
    if (fixture.value("builder", false)) continue;
    const std::string file = "tests/data/fixtures/" + fixture["id"].get<std::string>() + ".onnx";
    CAPTURE(file);
    const onnx::ModelProto ours = op::create_onnx_model_from_input_tensors(op::load(file));
    CHECK(ours.graph().SerializeAsString() == test::parsed_model(file).graph().SerializeAsString());
    CHECK(ours.metadata_props_size() == 0);
  }
}

TEST_CASE("names are spelled as the format says") {
  const std::vector<float> x{1};
  CHECK(output_names(x) == Names{"tensor"});
  CHECK(output_names(op::dict(op::kw("a", op::list(x, 2)))) ==
        Names{"dict._a___list_0___tensor", "dict._a___list_1.___int"});
  CHECK(output_names(op::tuple(op::none, op::list())) == Names{"tuple_0___empty", "tuple_1.___list.___empty"});
  CHECK(output_names(op::dict(op::kw("a_", 1), op::kw("%0", 2))) == Names{"dict_%%0___int", "dict._%0___int"});
}

TEST_CASE("a container whose last item Python dropped does not swallow its siblings") {
  std::vector<onnx::TensorProto> tensors;
  for (const char* name : {"list_0___dict_a___int", "list_1.___dict._b___int"}) {
    tensors.push_back(test::tensor_proto(onnx::TensorProto::INT64, {1}, name));
    tensors.back().add_int64_data(7);
  }
  CHECK(op::string_type(op::create_input_tensors_from_onnx_model(test::model_holding(tensors))) ==
        "#2[dict(a:int),dict(b:int)]");
}

TEST_CASE("a large column-major matrix and a block of it are written in row-major order") {
  const test::TempFolder folder;
  Eigen::MatrixXd x(1100, 501);
  for (Eigen::Index i = 0; i < x.size(); ++i) x.data()[i] = static_cast<double>(i);
  op::save(folder / "x.onnx", op::list(x, x.block(3, 5, 7, 40)));
  const op::Value loaded = op::load(folder / "x.onnx");
  using RowMajor = Eigen::Map<const Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>>;
  CHECK((RowMajor(loaded[0].tensor().data<double>(), 1100, 501) == x));
  CHECK((RowMajor(loaded[1].tensor().data<double>(), 7, 40) == x.block(3, 5, 7, 40)));
}

TEST_CASE("saved tensors are aligned to 64 bytes, whatever precedes them") {
  const test::TempFolder folder;
  std::vector<op::Entry> entries;
  for (std::size_t length = 1; length < 140; ++length)
    entries.push_back({std::string(length, 'k'), std::vector<std::uint8_t>(length)});
  for (const std::size_t limit : {std::size_t{1} << 30U, std::size_t{0}}) {
    op::save(folder / "x.onnx", op::Value::dict(entries), {.external_above = limit});
    for (const op::Leaf& leaf : op::leaves(op::load(folder / "x.onnx"))) {
      REQUIRE(reinterpret_cast<std::uintptr_t>(leaf.value.tensor().view().data()) % 64 == 0);
    }
  }
}

TEST_CASE("large external tensors start on a page") {
  const test::TempFolder folder;
  const std::vector<std::uint8_t> small(100, 1);
  const std::vector<std::uint8_t> large(65'537, 2);
  const op::Value tree = op::list(small, large, small, large);
  op::save(folder / "x.onnx", tree, {.external_above = 0});
  const onnx::ModelProto model = test::parsed_model(folder / "x.onnx");
  std::vector<std::string> offsets;
  for (const onnx::TensorProto& tensor : model.graph().initializer()) {
    for (const auto& entry : tensor.external_data()) {
      if (entry.key() == "offset") offsets.push_back(entry.value());
    }
  }
  CHECK(offsets == std::vector<std::string>{"0", "4096", "69696", "73728"});
  CHECK(exact(op::load(folder / "x.onnx")) == exact(tree));
}

TEST_CASE("equal values give equal bytes, whatever their layout, their padding bits or the locale") {
  struct Grouping : std::numpunct<char> {
    [[nodiscard]] std::string do_grouping() const override { return "\1"; }
  };
  const test::TempFolder first;
  const test::TempFolder second;
  const Eigen::MatrixXf x = Eigen::MatrixXf::Random(40, 30);
  const Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> same = x;
  const std::array<std::uint8_t, 2> bytes{0x03, 0xF3};
  const auto nibble = [&](std::size_t index) { return op::TensorView(&bytes[index], op::DType::uint4, {1}); };
  op::save(first / "x.onnx", op::dict(op::kw(1000, op::list(x, x, nibble(0)))), {.external_above = 0});
  const std::locale previous = std::locale::global(std::locale(std::locale::classic(), new Grouping));
  op::save(second / "x.onnx", op::dict(op::kw(1000, op::list(same, same, nibble(1)))), {.external_above = 0});
  std::locale::global(previous);
  for (const char* name : {"x.onnx", "x.onnx.data"})
    CHECK(test::read_file(first / name) == test::read_file(second / name));
  CHECK(test::read_file(first / "x.onnx.data").size() == 2 * 4800);
}

TEST_CASE("a struct is saved and loaded as itself, and a wrong dtype names the file and the path") {
  const test::TempFolder folder;
  const Step step{Eigen::MatrixXf::Random(2, 3), {4, 5}, std::nullopt, {{"n", {1, "one"}}}};
  op::save(folder / "step.onnx", step);
  const auto loaded = op::load<Step>(folder / "step.onnx");
  CHECK((loaded.hidden == step.hidden && loaded.ids == step.ids && !loaded.scale && loaded.notes == step.notes));

  op::save(folder / "step.onnx", op::dict(op::kw("x", step.ids)));
  const op::ErrorInfo error =
      test::error_of([&] { return op::load<std::map<std::string, Eigen::VectorXf>>(folder / "step.onnx"); });
  CHECK(error.code == "wrong_dtype");
  CHECK(error.place == "x");
  CHECK(error.file == (folder / "step.onnx").string());
}

TEST_CASE("nesting of 256 is stored, and deeper is refused by the writer and the reader") {
  const test::TempFolder folder;
  op::Value tree = 1;
  for (int depth = 0; depth < 256; ++depth) tree = op::list(tree);
  op::save(folder / "deep.onnx", tree);
  CHECK(exact(op::load(folder / "deep.onnx")) == exact(tree));
  CHECK(test::error_of([&] { op::save(folder / "deep.onnx", op::list(tree)); }).code == "limit_exceeded");
  const auto deeper = test::model_holding({test::tensor_proto(1, {0}, "list_0.___" + output_names(tree)[0])});
  CHECK(test::error_of([&] { return op::create_input_tensors_from_onnx_model(deeper); }).code == "limit_exceeded");
}

TEST_CASE("plain types are saved and loaded without a macro") {
  enum class Stop : std::uint8_t { length, end_of_text };
  struct Plain {
    Eigen::VectorXf logits;
    Stop stop;
    std::vector<std::byte> state;
    std::variant<int, std::string> token;
    std::unique_ptr<Plain> next;
  };
  const Plain step{Eigen::Vector2f(1, 2), Stop::end_of_text, {std::byte{255}}, "a", std::make_unique<Plain>()};
  const test::TempFolder folder;
  op::save(folder / "step.onnx", step);
  const auto back = op::load<Plain>(folder / "step.onnx");

  CHECK(op::string_type(op::load(folder / "step.onnx")["next"]) ==
        "Plain(logits=T1r1, stop=int, state=T2r1, token=int, next=None)");
  CHECK(back.logits == step.logits);
  CHECK(back.stop == Stop::end_of_text);
  CHECK(back.state == step.state);
  CHECK(back.token == step.token);
  CHECK(back.next->next == nullptr);
}

}  // namespace round_trip_test
