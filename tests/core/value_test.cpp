#include <doctest/doctest.h>

#include <array>
#include <filesystem>
#include <list>
#include <map>
#include <onnxprobe/core.hpp>
#include <set>
#include <thread>
#include <unsupported/Eigen/CXX11/Tensor>

#include "support/errors.hpp"

namespace op = onnxprobe;

namespace shop {

struct Image {
  std::vector<std::uint8_t> pixels;
  std::size_t height = 0;
  std::size_t width = 0;
};

struct Order {
  Eigen::VectorXf prices;
  std::optional<std::string> note;
  std::vector<Image> photos;
  int quantity = 0;
};

}  // namespace shop

template <>
struct onnxprobe::TensorAdapter<shop::Image> {
  static TensorView view(const shop::Image& image) { return {std::span{image.pixels}, {image.height, image.width}}; }

  static shop::Image from(const Tensor& tensor) {
    const auto* pixels = tensor.data<std::uint8_t>();
    return {{pixels, pixels + tensor.count()},
            static_cast<std::size_t>(tensor.shape()[0]),
            static_cast<std::size_t>(tensor.shape()[1])};
  }
};

ONNXPROBE_STRUCT(shop::Order, prices, note, photos, quantity);

static_assert(op::TensorLike<shop::Image> && !op::TensorLike<void*>);
static_assert(op::Tree<std::map<std::string, std::vector<Eigen::MatrixXf>>>);
static_assert(!op::Tree<std::filesystem::path> && !op::Tree<std::vector<void*>> && !op::Tree<float*>);

namespace {

std::string shaped(const op::Value& value) { return op::string_type(value, {.with_shape = true}); }

std::vector<double> elements(const op::Value& value) {
  const op::Tensor doubles = op::cast(value.tensor(), op::DType::float64).clone();
  return {doubles.data<double>(), doubles.data<double>() + doubles.count()};
}

}  // namespace

TEST_CASE("Eigen matrices are borrowed, and they and their blocks are read in row-major order") {
  Eigen::MatrixXf x(2, 3);
  x << 1, 2, 3, 4, 5, 6;
  const Eigen::Matrix<float, 2, 3, Eigen::RowMajor> rows = x;

  CHECK(op::Value(x).tensor().view().data() == x.data());
  CHECK(op::Value(rows).tensor().data<float>() == rows.data());
  CHECK(elements(x) == std::vector<double>{1, 2, 3, 4, 5, 6});
  CHECK(elements(x.transpose()) == std::vector<double>{1, 4, 2, 5, 3, 6});
  CHECK(elements(x.array().block(0, 1, 2, 2)) == std::vector<double>{2, 3, 5, 6});
  CHECK(elements(x.row(1)) == std::vector<double>{4, 5, 6});
  CHECK(elements(x.diagonal()) == std::vector<double>{1, 5});
  CHECK(shaped(op::tuple(x.row(1), x.topRows(1))) == "(T1s3,T1s1x3)");
}

TEST_CASE("Eigen Tensors keep their indices in both storage orders") {
  Eigen::Tensor<std::int32_t, 3> columns(2, 1, 2);
  Eigen::Tensor<std::int32_t, 3, Eigen::RowMajor> rows(2, 1, 2);
  columns.setValues({{{1, 2}}, {{3, 4}}});
  rows.setValues({{{1, 2}}, {{3, 4}}});

  CHECK(op::Value(columns).tensor().view().data() == columns.data());
  CHECK(elements(columns) == std::vector<double>{1, 2, 3, 4});
  CHECK(elements(rows) == std::vector<double>{1, 2, 3, 4});
  CHECK(elements(columns + columns) == std::vector<double>{2, 4, 6, 8});
  CHECK(shaped(Eigen::TensorMap<Eigen::Tensor<const std::int32_t, 2>>(rows.data(), 4, 1)) == "T6s4x1");
  CHECK(op::Value(rows).as<Eigen::Tensor<std::int32_t, 3>>()(0, 0, 1) == 2);
}

TEST_CASE("a value takes over temporaries without a copy, and evaluates expressions") {
  std::vector<Eigen::VectorXd> owners{Eigen::Vector2d(1, 2)};
  const double* data = owners[0].data();
  const op::Value moved = std::move(owners);
  Eigen::Vector2d source(3, 4);
  const op::Value doubled = source * 2;
  source.setZero();

  CHECK(moved[0].tensor().data<double>() == data);
  CHECK(elements(moved[0]) == std::vector<double>{1, 2});
  CHECK(elements(doubled) == std::vector<double>{6, 8});
}

TEST_CASE("a clone no longer follows its source") {
  std::vector<float> source{1, 2};
  const op::Value borrowed = op::dict(op::kw("x", source));
  const op::Value owned = borrowed.clone();
  source[0] = 9;

  CHECK(elements(borrowed["x"]) == std::vector<double>{9, 2});
  CHECK(elements(owned["x"]) == std::vector<double>{1, 2});
}

TEST_CASE("standard containers follow the first rule that fits") {
  CHECK(shaped(std::vector<bool>{true, false}) == "T9s2");
  CHECK(shaped(std::array<std::int64_t, 3>{}) == "T7s3");
  CHECK(shaped(std::vector<std::string>{"a"}) == "T8s1");
  CHECK(shaped(std::list<int>{1, 2}) == "#2[int,int]");
  CHECK(shaped(std::pair(std::optional<float>(), "text")) == "(None,str)");
  CHECK(shaped(std::map<int, double>{{3, 1.5}}) == "{3:float}");
  CHECK(shaped(std::map<std::tuple<std::string, int>, bool>{{{"a", 1}, true}}) == "dict(('a', 1):bool)");
  CHECK(shaped(std::numeric_limits<std::uint64_t>::max()) == "T13s");
  CHECK(shaped(op::list(op::list(), op::tuple(), op::dict(), op::tuple(op::none))) == "#4[#0[],(),{},(None,)]");
}

TEST_CASE("string_type prints ranks, ranges and long lists as onnx-diagnostic does") {
  const std::vector<float> x{1, 2.5F, std::nanf("")};
  const op::Tensor ids(std::vector<std::int64_t>{3, 4}, {1, 2}, op::TensorKind::array);

  CHECK(op::string_type(op::dict(op::kw("x", x), op::kw("ids", ids))) == "dict(x:T1r1,ids:A7r2)");
  CHECK(op::string_type(op::tuple(x, ids, 2, 0.5), {.with_shape = true, .with_min_max = true}) ==
        "(T1s3[1.0,2.5:A1.75N1nans],A7s1x2[3,4:A3.5],int=2,float=0.5)");
  CHECK(op::string_type(std::list<int>(25)) == "#25[int,...]");
}

TEST_CASE("a struct named in one line goes to a value and back") {
  const shop::Order order{Eigen::Vector2f(1, 2), std::nullopt, {{{1, 2, 3, 4, 5, 6}, 2, 3}}, 7};
  const op::Value value = order;
  const auto back = value.as<shop::Order>();

  CHECK(shaped(value) == "Order(prices=T1s2, note=None, photos=#1[T2s2x3], quantity=int)");
  CHECK(back.prices == order.prices);
  CHECK_FALSE(back.note.has_value());
  CHECK(back.photos.at(0).pixels == order.photos[0].pixels);
  CHECK(back.quantity == 7);
}

TEST_CASE("containers are restored, and a vector from any of its three shapes") {
  using Nested =
      std::map<std::pair<int, std::string>, std::tuple<std::vector<bool>, std::optional<double>, std::string>>;
  const Nested nested{{{1, "a"}, {{true, false}, 2.5, "text"}}};
  CHECK(op::Value(nested).as<Nested>() == nested);
  CHECK(op::list(1, 2).as<std::vector<int>>() == std::vector{1, 2});

  const std::array<float, 3> data{1, 2, 3};
  for (const op::Shape& shape : {op::Shape{3}, op::Shape{3, 1}, op::Shape{1, 3}}) {
    CHECK(op::Value(op::view(data.data(), shape)).as<Eigen::Vector3f>() == Eigen::Vector3f(1, 2, 3));
  }
}

TEST_CASE("a wrong dtype, shape, range or field is an error that names the path") {
  using Matrices = std::map<std::string, std::vector<Eigen::Matrix2f>>;
  const auto restoring = [](const op::Value& item) {
    return test::error_of([&] { return op::dict(op::kw("past", op::list(item))).as<Matrices>(); });
  };

  CHECK(restoring(Eigen::Matrix2d::Zero()).code == "wrong_dtype");
  CHECK(restoring(Eigen::Matrix3f::Zero()).code == "wrong_shape");
  CHECK(restoring(op::none).place == "past[0]");
  CHECK(test::error_of([] { return op::Value(300).as<std::uint8_t>(); }).code == "out_of_range");
  CHECK(test::error_of([] { return op::dict().as<shop::Order>(); }).place == "prices");
}

TEST_CASE("a number is restored only as a type that can hold it") {
  using Limits = std::numeric_limits<float>;
  const auto as_float = [](const op::Value& number) { return test::error_of([&] { return number.as<float>(); }).code; };
  // Half a step beyond the largest float32 is the least number that rounds to infinity.
  const double overflowing = double{Limits::max()} + 0x1p103;

  CHECK(as_float(1e300) == "out_of_range");
  CHECK(as_float(-overflowing) == "out_of_range");
  CHECK(as_float(1e-300) == "out_of_range");
  CHECK(as_float(16'777'217) == "out_of_range");
  CHECK(test::error_of([] { return op::Value((1LL << 53) + 1).as<double>(); }).code == "out_of_range");
  CHECK(test::error_of([] { return op::list(1.0, 1e300).as<std::vector<float>>(); }).place == "[1]");

  CHECK(op::Value(0.1).as<float>() == 0.1F);
  CHECK(op::Value(0).as<float>() == 0);
  CHECK(op::Value(std::nextafter(overflowing, 0)).as<float>() == Limits::max());
  CHECK(op::Value(1e-45).as<float>() == Limits::denorm_min());
  CHECK(op::Value(-HUGE_VAL).as<float>() == -Limits::infinity());
  CHECK(std::isnan(op::Value(std::nan("")).as<float>()));
  CHECK(op::Value(std::numeric_limits<std::int64_t>::min()).as<float>() == -0x1p63F);
}

TEST_CASE("a list is not restored as a set that would drop some of its items") {
  CHECK(op::list(2, 1).as<std::set<int>>() == std::set{1, 2});
  CHECK(test::error_of([] { return op::list(1, 1).as<std::set<int>>(); }).code == "wrong_length");
}

TEST_CASE("data refuses a wrong dtype and a strided view, and aligns once for all threads") {
  const Eigen::MatrixXf x = Eigen::MatrixXf::Zero(2, 3);
  CHECK(test::error_of([&] { return op::Value(x).tensor().data<double>(); }).code == "wrong_dtype");
  CHECK(test::error_of([&] { return op::Value(x).tensor().data<float>(); }).code == "not_contiguous");

  alignas(4) const std::array<std::uint8_t, 5> bytes{0, 0, 0, 0xC0, 0x3F};
  const op::Tensor misaligned(op::TensorView(&bytes[1], op::DType::float32, {1}));
  const float* theirs = nullptr;
  std::thread other([&] { theirs = misaligned.data<float>(); });
  const auto* ours = misaligned.data<float>();
  other.join();
  CHECK(ours == theirs);
  CHECK(*ours == 1.5F);
}

TEST_CASE("keys of different kinds are different keys, and none may repeat") {
  const op::Value value = op::dict(op::kw("1", 10), op::kw(1, 20), op::kw(true, 30));

  CHECK(value["1"].as<int>() == 10);
  CHECK(value[1].as<int>() == 20);
  CHECK(value[true].as<int>() == 30);
  CHECK_CONTAINS(test::error_of([&] { return value["x"]; }).cause, "no item 'x'; it has 1, 1, True");
  CHECK(test::error_of([] { return op::dict(op::kw("a", 1), op::kw("a", 2)); }).code == "duplicate_key");
}

TEST_CASE("leaves come depth first, with their paths") {
  const op::Value tree = op::dict(op::kw("cache", op::dict(op::kw("keys", op::list(1, op::none)))), op::kw("s", "x"));
  const auto found = op::leaves(tree);

  REQUIRE(found.size() == 3);
  CHECK(found[1].path.str() == "cache.keys[1]");
  CHECK(found[1].path.dotted() == "cache.keys.1");
  CHECK(tree.at(found[2].path).as<std::string>() == "x");
}

TEST_CASE("a call splits positional from named arguments") {
  const op::Call call = op::call(1, op::kw("y", 2.0));

  CHECK(op::string_type(call.args) == "(int,)");
  CHECK(op::string_type(call.kwargs) == "dict(y:float)");
  CHECK(test::error_of([] { return op::call(op::kw("y", 1), 2); }).code == "bad_call");
}

TEST_CASE("impossible shapes are refused") {
  const float* data = nullptr;
  CHECK_CONTAINS(test::error_of([&] { return op::view(data, {2, -1}); }).cause, "negative");
  CHECK_CONTAINS(test::error_of([&] { return op::view(data, {1LL << 40, 1LL << 40}); }).cause, "overflows");
  CHECK_CONTAINS(test::error_of([&] { return op::view(data, std::vector<int>(65, 1)); }).cause, "rank 64");
  CHECK(test::error_of([] { return op::Tensor(std::vector<float>(5), {2, 3}); }).code == "size_mismatch");
}

TEST_CASE("cast rounds once, and refuses what an integer cannot hold") {
  // Through float32 this would first become the tie 1 + 2^-11, and then round down to 1.
  const op::Tensor above_tie(std::vector{1 + 0x1p-11 + 0x1p-40}, {1});
  CHECK(elements(op::cast(above_tie, op::DType::float16)) == std::vector{1 + 0x1p-10});

  const op::Tensor big(std::vector<std::int64_t>{1, 1LL << 31}, {2});
  CHECK(test::error_of([&] { return op::cast(big, op::DType::int32); }).code == "out_of_range");
  CHECK(op::cast(big, op::DType::uint32).data<std::uint32_t>()[1] == 1U << 31U);
}

TEST_CASE("a summary survives cancellation and overflow") {
  const std::vector cancelling{1e30, 1.0, -1e30};
  const std::vector huge{1.5e308, 1.5e308};

  CHECK(op::summarize(op::view(cancelling.data(), {3})).sum == 1);
  CHECK(op::summarize(op::view(huge.data(), {2})).mean == 1.5e308);
  CHECK(op::summarize(op::view(huge.data(), {0})).sum == 0);
}
