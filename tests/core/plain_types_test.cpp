// Types that are trees without a macro. tests/misuse holds the errors for those that are refused.

#include <doctest/doctest.h>

#include <bit>
#include <map>
#include <memory>
#include <onnxprobe/compare.hpp>
#include <random>
#include <unsupported/Eigen/CXX11/Tensor>
#include <variant>

#if __has_include(<stdfloat>)
#include <stdfloat>
#endif

#include "support/errors.hpp"

namespace plain_types_test {

namespace op = onnxprobe;

enum class Stop : std::int8_t { error = -1, length, end_of_text };

struct Step {
  Eigen::VectorXf logits;
  std::optional<Eigen::MatrixXf> attention;
  Stop stop = Stop::length;
};

template <class Item, int Size>
class Ring {
 public:
  Ring() : items(), head() {}

  std::array<Item, Size> items;
  int head;
};

struct Chosen {
  int kept;
  int dropped;
};

}  // namespace plain_types_test

ONNXPROBE_STRUCT((plain_types_test::Ring<std::int32_t, 2>), items, head);
ONNXPROBE_PARTIAL_STRUCT((plain_types_test::Ring<float, 1>), head);
ONNXPROBE_PARTIAL_STRUCT(plain_types_test::Chosen, kept);

namespace plain_types_test {

using Floats = std::vector<float>;
using Refusal = op::detail::Refusal;

std::string shaped(const op::Value& value) { return op::string_type(value, {.with_shape = true}); }

/// The paths of the leaves that differ.
template <class T>
std::string differences(const T& expected, const T& actual) {
  std::string paths;
  for (const op::LeafReport& leaf : op::compare(expected, actual).leaves) {
    if (!leaf.match()) paths += leaf.path.str() + ';';
  }
  return paths;
}

template <class T>
T round_trip(const T& object) {
  return op::Value(object).as<T>();
}

template <Refusal Why, class... Types>
constexpr bool are_refused = ((op::detail::FirstRefused<op::detail::Use::read, Types>::why == Why) && ...);

template <Refusal Why, class... Types>
constexpr bool are_not_restored = ((op::detail::FirstRefused<op::detail::Use::restore, Types>::why == Why) && ...);

struct Tag {};

struct Tagged : Tag {
  int id;
};

struct Inherits : Tagged {
  int more;
};

template <class First, class Second = int>
struct Two {
  First first;
  Second second;
};

struct Flags {
  unsigned low : 3;
  unsigned high : 3;
};

#pragma pack(push, 1)
struct Packed {
  char kind;
  double score;
};
#pragma pack(pop)

// clang-format off
struct Widest {
  int a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7, d0, d1, d2, d3, d4, d5, d6, d7;
  int e0, e1, e2, e3, e4, e5, e6, e7, f0, f1, f2, f3, f4, f5, f6, f7, g0, g1, g2, g3, g4, g5, g6, g7, h0, h1, h2, h3, h4, h5, h6, h7;
};
struct TooWide {
  int a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3, b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7, d0, d1, d2, d3, d4, d5, d6, d7;
  int e0, e1, e2, e3, e4, e5, e6, e7, f0, f1, f2, f3, f4, f5, f6, f7, g0, g1, g2, g3, g4, g5, g6, g7, h0, h1, h2, h3, h4, h5, h6, h7, i0;
};
// clang-format on

struct Named {
  std::string name;
  int id;

  operator std::string_view() const { return name; }
};

struct Converts {
  int id;

  operator op::Value() const { return "converted"; }
};

union Either {
  int whole;
  float real;
};

struct Opaque;
using Mapped = Eigen::Map<const Eigen::VectorXf>;

static_assert(are_refused<Refusal::uncounted_fields, Inherits, TooWide, Two<int&>, Two<Mapped, float[2]>>);
static_assert(are_refused<Refusal::odd_fields, Flags, Packed, Two<const int&>, std::vector<Two<Flags>>>);
static_assert(are_refused<Refusal::pointer, Two<const float*>, Two<const char*>, Two<const char* [2]>>);
static_assert(are_refused<Refusal::perhaps_array, std::shared_ptr<float>, std::unique_ptr<float, void (*)(float*)>>);
static_assert(are_refused<Refusal::members, Named>);
static_assert(
    are_refused<Refusal::no_tree, Either, Two<Either>, std::unique_ptr<float[]>, std::shared_ptr<void>,
                std::weak_ptr<Step>, std::shared_ptr<Step[]>, std::unique_ptr<Opaque>, std::variant<int, void*>>);
static_assert(!op::Tree<op::Call> && !op::Tree<op::Tolerance> && !op::Tree<op::Leaf> && op::Tree<Two<op::Tensor>>);
static_assert(are_not_restored<Refusal::borrows, Mapped, Two<std::span<float>>, std::span<float>, std::string_view,
                               std::tuple<int&>, std::reference_wrapper<int>, std::map<std::string_view, int>,
                               Eigen::TensorMap<Eigen::Tensor<float, 2>>>);
static_assert(are_not_restored<Refusal::not_constructible, Two<const int>, Two<Mapped>>);

TEST_CASE("an aggregate is a named object, whose paths are the names of its fields") {
  const Step step{Eigen::Vector2f(1, 2), Eigen::Matrix2f::Identity(), Stop::error};
  Step other = step;
  other.logits[1] = 3;
  other.stop = Stop::end_of_text;

  CHECK(shaped(step) == "Step(logits=T1s2, attention=T1s2x2, stop=int)");
  CHECK(differences(step, other) == "logits;stop;");
  CHECK(differences(step, round_trip(step)).empty());
  CHECK(op::all_close(
      step, op::dict(op::kw("logits", Floats{1, 2}), op::kw("attention", *step.attention), op::kw("stop", -1))));
  CHECK(test::error_of([] { return op::dict(op::kw("logits", Floats{})).as<Step>(); }).place == "stop");
}

TEST_CASE("an aggregate may be local, unnamed, a template, empty, or have an empty base") {
  struct Local {
    Tag tag;
    Two<std::string, Tagged> inner;
  };
  const struct {
    bool flag;
  } unnamed{};

  CHECK(shaped(Local{}) == "Local(tag=Tag(), inner=Two(first=str, second=Tagged(id=int)))");
  CHECK(shaped(unnamed) == "struct(flag=bool)");
  CHECK(round_trip(Local{{}, {"a", {{}, 7}}}).inner.second.id == 7);
}

TEST_CASE("each of 64 fields is read under its own name") {
  for (std::size_t i = 0; i < 64; ++i) {
    std::array<int, 64> fields{};
    fields.at(i) = 1;
    const std::string name{static_cast<char>('a' + i / 8), static_cast<char>('0' + i % 8), ';'};
    CHECK(differences(Widest{}, std::bit_cast<Widest>(fields)) == name);
  }
}

TEST_CASE("a change to any byte of an aggregate with C arrays is seen, and restored") {
  struct Arrays {
    std::int16_t grid[2][100];
    char name[6];
    Stop stops[2];
    Two<std::byte[4], std::int32_t> pairs[2];
  };
  static_assert(std::has_unique_object_representations_v<Arrays>);
  using Bytes = std::array<unsigned char, sizeof(Arrays)>;
  std::mt19937 random(1);

  CHECK(shaped(Arrays{}) ==
        "Arrays(grid=#2[T5s100,T5s100], name=str, stops=T3s2, "
        "pairs=#2[Two(first=T2s4, second=int),Two(first=T2s4, second=int)])");
  for (std::size_t i = 0; i < sizeof(Arrays); ++i) {
    Bytes bytes{};
    for (unsigned char& byte : bytes) byte = static_cast<unsigned char>(random() % 3);
    const auto before = std::bit_cast<Arrays>(bytes);
    ++bytes.at(i);
    const auto after = std::bit_cast<Arrays>(bytes);
    CHECK_FALSE(op::all_close(before, after));
    CHECK(std::bit_cast<Bytes>(round_trip(after)) == bytes);
  }
}

TEST_CASE("a C array is not restored from more or fewer elements than it holds") {
  const auto code = []<class Array>(op::detail::TypeList<Array>, const op::Value& first) {
    return test::error_of([&] { return op::dict(op::kw("first", first), op::kw("second", 0)).as<Two<Array>>(); }).code;
  };

  CHECK(code(op::detail::TypeList<float[2]>{}, Floats{1, 2, 3}) == "wrong_shape");
  CHECK(code(op::detail::TypeList<float[2]>{}, op::list(1.0)) == "wrong_length");
  CHECK(code(op::detail::TypeList<char[2]>{}, "abc") == "wrong_length");
}

TEST_CASE("a field needs no default constructor, and is borrowed, taken over or copied as it would be alone") {
  Floats data{1, 2};
  Two<std::optional<Eigen::VectorXf>, Mapped> lent{Eigen::Vector2f(3, 4), Mapped(data.data(), 2)};
  const float* const owned = lent.first->data();
  const op::Value borrowed = lent;
  const op::Value moved = std::move(lent);

  CHECK(borrowed["second"].tensor().data<float>() == data.data());
  CHECK(moved["first"].tensor().data<float>() == owned);
  data[0] = 9;
  CHECK(moved["second"].as<Floats>() == Floats{1, 2});
}

TEST_CASE("what a user says of an aggregate comes first") {
  const op::Value converted = Converts{};

  CHECK(converted.as<std::string>() == "converted");
  CHECK(shaped(Chosen{}) == "Chosen(kept=int)");
}

TEST_CASE("the macros take a template with commas") {
  Ring<std::int32_t, 2> ring;
  ring.items = {4, 5};

  CHECK(shaped(ring) == "Ring(items=T6s2, head=int)");
  CHECK(round_trip(ring).items == std::array{4, 5});
  CHECK(shaped(Ring<float, 1>()) == "Ring(head=int)");
}

TEST_CASE("an enum is its number: alone, in a tensor and as a key") {
  enum Plain { one = 1 };
  enum class Huge : std::uint64_t { last = ~std::uint64_t{0} };
  const std::map<Stop, Plain> by_stop{{Stop::error, one}};

  CHECK(op::all_close(Stop::error, -1));
  CHECK(op::all_close(std::vector{Stop::error, Stop::end_of_text}, std::vector<std::int8_t>{-1, 1}));
  CHECK(op::all_close(by_stop, std::map<int, int>{{-1, 1}}));
  CHECK(round_trip(by_stop) == by_stop);
  CHECK(round_trip(Huge::last) == Huge::last);
  CHECK(op::list(1, -1).as<std::vector<Stop>>() == std::vector{Stop::end_of_text, Stop::error});
  CHECK(test::error_of([] { return op::Value(128).as<Stop>(); }).code == "out_of_range");
}

TEST_CASE("bytes are uint8, whatever the sign of char") {
  const std::vector<std::uint8_t> numbers{0, 255};
  const std::vector bytes{std::byte{0}, std::byte{255}};
  const std::vector chars{'\0', '\xFF'};

  CHECK(op::all_close(numbers, bytes));
  CHECK(op::all_close(numbers, chars));
  CHECK(op::all_close(numbers, std::as_bytes(std::span(numbers))));
  CHECK(op::all_close(op::list(255, 255), op::list(bytes[1], chars[1])));
  CHECK(op::Value(numbers).as<std::vector<std::byte>>() == bytes);
  CHECK(op::Value(numbers).as<std::vector<char>>() == chars);
}

TEST_CASE("a variant is the alternative that it holds, and is restored as that one") {
  using Item = std::variant<std::monostate, float, double, std::int8_t, int, bool, std::string, Eigen::MatrixXf,
                            Eigen::Vector2f, Floats, Eigen::VectorXd, std::map<int, int>, std::map<std::string, int>,
                            Tagged, Two<int>, std::pair<int, int>, std::vector<Floats>>;
  const std::vector<Item> items{{},
                                0.5F,
                                0.1,
                                std::int8_t{1},
                                300,
                                true,
                                std::string("a"),
                                Eigen::MatrixXf(Eigen::MatrixXf::Ones(2, 1)),
                                Eigen::Vector2f(1, 2),
                                Floats{1, 2, 3},
                                Eigen::VectorXd(Eigen::Vector2d(1, 2)),
                                std::map<int, int>{{1, 2}},
                                std::map<std::string, int>{{"id", 2}},
                                Tagged{},
                                Two<int>{},
                                std::pair(1, 2),
                                std::vector<Floats>{{1}, {2}}};
  const std::vector<Item> back = round_trip(items);

  CHECK(op::all_close(items[9], Floats{1, 2, 3}));
  CHECK(differences(items, back).empty());
  for (std::size_t i = 0; i < items.size(); ++i) CHECK(back.at(i).index() == i);
}

TEST_CASE("a variant takes what only converts to an alternative, and refuses the rest") {
  using Item = std::variant<std::string, float, Floats>;

  CHECK(op::Value(2).as<Item>() == Item(2.0F));
  CHECK(op::list(1, 2).as<Item>() == Item(Floats{1, 2}));
  CHECK(test::error_of([] { return op::list(true).as<std::vector<Item>>(); }).place == "[0]");
}

/// The two alternatives give equal trees.
template <class First, class Second>
void check_told_apart(const First& first, const Second& second) {
  using Item = std::variant<First, Second>;
  const Item left(std::in_place_index<0>, first);
  const Item right(std::in_place_index<1>, second);

  REQUIRE(op::all_close(first, second));
  CHECK(differences(left, right) == "[0];[1];");
  CHECK(round_trip(left).index() == 0);
  CHECK(round_trip(right).index() == 1);
  CHECK(test::error_of([&] { return op::dict(op::kw(2, first)).template as<Item>(); }).code == "wrong_kind");
}

TEST_CASE("alternatives that differ only in their type do not match") {
  struct Relu {};
  struct Gelu {};

  check_told_apart(Relu{}, Gelu{});
  check_told_apart(std::make_shared<Relu>(), std::make_shared<Gelu>());
  check_told_apart(Stop::end_of_text, 1);
  check_told_apart(2.0, 2.0);
}

struct Node {
  int id = 0;
  std::shared_ptr<Node> next;
  std::vector<Node> children;
};

TEST_CASE("a smart pointer is what it points to, or None") {
  auto owner = std::make_unique<Floats>(Floats{1, 2});
  const float* const data = owner->data();
  const op::Value taken = std::move(owner);
  const Node list{1, std::make_shared<Node>(Node{2, nullptr, {Node{}}}), {}};

  CHECK(taken.tensor().data<float>() == data);
  CHECK(*taken.as<std::shared_ptr<const Floats>>() == Floats{1, 2});
  CHECK(op::all_close(std::make_unique<int>(3), 3));
  CHECK(op::Value(std::unique_ptr<Step>()).is_none());
  CHECK(op::Value().as<std::unique_ptr<Step>>() == nullptr);
  CHECK(round_trip(list).next->children.at(0).next == nullptr);
  CHECK(op::Value(list)["next"]["id"].as<int>() == 2);
}

TEST_CASE("a cycle of pointers is an error, after which pointers work again") {
  const auto node = std::make_shared<Node>();
  node->next = node;

  CHECK(test::error_of([&] { return op::Value(node); }).code == "limit_exceeded");
  node->next = nullptr;
  CHECK(shaped(node) == "Node(id=int, next=None, children=#0[])");
}

TEST_CASE("a reference_wrapper borrows what it refers to") {
  const Floats data{1, 2};
  const op::Value tree = std::vector{std::cref(data)};

  CHECK(tree[0].tensor().data<float>() == data.data());
  CHECK(op::all_close(std::cref(data), data));
}

/// `bits` are those of -2.5.
template <class Half>
void check_half(op::DType dtype, const std::uint16_t& bits) {
  const std::vector<Half> halves{static_cast<Half>(-2.5F)};

  CHECK(op::all_close(op::TensorView(&bits, dtype, {1}), halves));
  CHECK(op::all_close(op::TensorView(&bits, dtype, {}), halves[0]));
  CHECK(static_cast<float>(round_trip(halves).at(0)) == -2.5F);
  CHECK(static_cast<float>(round_trip(halves[0])) == -2.5F);
}

TEST_CASE("each 16-bit float that the compiler has is known") {
  check_half<Eigen::half>(op::DType::float16, 0xC100);
#ifdef __FLT16_MAX__
  check_half<_Float16>(op::DType::float16, 0xC100);
#endif
#ifdef __STDCPP_FLOAT16_T__
  check_half<std::float16_t>(op::DType::float16, 0xC100);
#endif
#ifdef __STDCPP_BFLOAT16_T__
  check_half<std::bfloat16_t>(op::DType::bfloat16, 0xC020);
#endif
}

TEST_CASE("an indexed view is the elements that it selects") {
  const Eigen::MatrixXf x{{0, 1, 2}, {3, 4, 5}, {6, 7, 8}};
  const auto every_other = Eigen::seq(0, 2, Eigen::fix<2>);
  const auto all = Eigen::seqN(0, 3);

  CHECK(op::all_close(x(std::vector{2, 0}, all), Eigen::MatrixXf{{6, 7, 8}, {0, 1, 2}}));
  CHECK(op::all_close(x(every_other, all), Eigen::MatrixXf{{0, 1, 2}, {6, 7, 8}}));
  CHECK(op::all_close(x(every_other, all).transpose(), Eigen::MatrixXf{{0, 6}, {1, 7}, {2, 8}}));
  CHECK(op::all_close(op::list(x(1, Eigen::seq(2, 0, -2))), op::list(Floats{5, 3})));
  CHECK(op::all_close(op::list(x.col(1)(every_other)), op::list(Floats{1, 7})));
}

TEST_CASE("leading axes of 1 are dropped to restore a matrix, a vector or a Tensor, and no others") {
  const Floats data{0, 1, 2, 3, 4, 5};
  const auto of = [&](const op::Shape& shape) { return op::Value(op::view(data.data(), shape)); };

  CHECK(op::all_close(of({1, 1, 2, 3}).as<Eigen::MatrixXf>(), Eigen::MatrixXf{{0, 1, 2}, {3, 4, 5}}));
  CHECK(op::all_close(of({1, 1, 3}).as<Eigen::MatrixXf>(), Eigen::MatrixXf{{0, 1, 2}}));
  CHECK(op::all_close(of({1, 1, 6}).as<Eigen::VectorXf>(), data));
  CHECK(of({1, 6, 1}).as<Floats>() == data);
  CHECK(of({1, 2, 1, 3}).as<Eigen::Tensor<float, 3>>()(1, 0, 1) == 4);
  for (const op::Shape& shape : {op::Shape{2, 1, 3}, op::Shape{2, 3, 1}, op::Shape{6}, op::Shape{0, 2, 3}}) {
    CHECK(test::error_of([&] { return of(shape).as<Eigen::MatrixXf>(); }).code == "wrong_shape");
  }
  CHECK(test::error_of([&] { return of({1, 2, 3}).as<Floats>(); }).code == "wrong_shape");
}

}  // namespace plain_types_test
