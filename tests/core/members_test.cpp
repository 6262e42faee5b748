// Every member of a type is read, or the type is refused. tests/misuse holds the errors.

#include <doctest/doctest.h>

#include <deque>
#include <map>
#include <memory>
#include <onnxprobe/compare.hpp>
#include <ranges>
#include <set>
#include <unordered_map>
#include <unsupported/Eigen/CXX11/Tensor>
#include <valarray>

namespace members_test {

namespace op = onnxprobe;

struct Tag {
  char bytes[8];
};

struct Timed {
  int token;
  double seconds;
};

struct Empty {};

struct Base : Empty {
  int first = 0;
};

struct Derived : Base {
  int second = 0;
  int third = 0;
};

struct Built {
  explicit Built(int start) : id(start) {}
  virtual ~Built() = default;

  int id;
  alignas(32) float weights[3] = {};
};

}  // namespace members_test

ONNXPROBE_STRUCT(members_test::Tag, bytes);
ONNXPROBE_PARTIAL_STRUCT(members_test::Timed, token);
ONNXPROBE_STRUCT(members_test::Derived, third, first, second);
ONNXPROBE_STRUCT(members_test::Built, weights, id);

namespace members_test {

template <class... Types>
constexpr bool are_refused = ((op::detail::rule_of<Types> == op::detail::Rule::unread_members) && ...);

template <class... Types>
constexpr bool are_read = ((op::Tree<Types> && !are_refused<Types>) && ...);

template <class Items>
struct Rated : Items {
  int rate;
};

template <class Items>
struct Renamed : Items {};

template <class Items, class... Extras>
class Wrapper {
 public:
  [[nodiscard]] auto begin() const { return std::get<0>(members_).begin(); }
  [[nodiscard]] auto end() const { return std::get<0>(members_).end(); }

 private:
  std::tuple<Items, Extras...> members_;
};

template <class... Extras>
struct Container : Wrapper<std::vector<float>, Extras...> {
  using value_type = float;
  Container();
};

struct Picture {
  const float* pixels;
  int across;
  int down;

  [[nodiscard]] const float* begin() const;
  [[nodiscard]] const float* end() const;
};

struct Samples {
  float values[16];

  [[nodiscard]] const float* begin() const;
  [[nodiscard]] const float* end() const;
};

struct Run {
  const float* first;
  std::size_t length;

  [[nodiscard]] const float* begin() const;
  [[nodiscard]] const float* end() const;
};

struct SmallVector : std::vector<float> {
  static constexpr std::size_t static_capacity = 4;
  float room[static_capacity];
};

using Floats = std::vector<float>;
using Cube = Eigen::Tensor<float, 3>;

static_assert(are_refused<Rated<Floats>, Rated<std::array<float, 3>>, Rated<std::span<float>>, Rated<std::deque<int>>,
                          Rated<std::map<int, float>>, Rated<std::vector<Floats>>>);
static_assert(are_refused<Rated<std::string>, Rated<Eigen::VectorXf>, Rated<Cube>>);
static_assert(
    are_refused<Wrapper<Floats, int>, Wrapper<std::span<float>, int>, Container<int>, Picture, Rated<Samples>>);

static_assert(are_read<Renamed<Floats>, Renamed<std::string>, Renamed<Eigen::VectorXf>, Renamed<Cube>,
                       Renamed<std::array<float, 3>>, Wrapper<Floats>, Container<>, Samples, Run, SmallVector>);
static_assert(are_read<std::array<float, 9>, std::array<Floats, 2>, float[3], std::valarray<float>, std::set<int>,
                       std::deque<int>, std::unordered_map<int, int>, std::initializer_list<float>, op::Shape,
                       std::ranges::take_view<std::ranges::owning_view<Floats>>>);

TEST_CASE("an array of characters is read whole, but for the zeros at its end") {
  // As NumPy reads b"ab\0cd\0\0\0" with the dtype S8.
  CHECK(op::Value(Tag{"ab\0cd"})["bytes"].as<std::string>() == std::string("ab\0cd", 5));
  CHECK_FALSE(op::all_close(Tag{"ab\0cd"}, Tag{"ab\0ce"}));
  CHECK(op::all_close(Tag{"ab"}, op::dict(op::kw("bytes", std::string("ab")))));
  CHECK(op::Value(Tag{{'a', 'b', 'c', 'd', 'e', 'f', 'g', 'h'}})["bytes"].as<std::string>() == "abcdefgh");
  CHECK(op::Value("").as<std::string>().empty());
}

TEST_CASE("a struct's fields may be inherited and in any order, and only a partial struct leaves some out") {
  CHECK(op::string_type(Derived{}) == "Derived(third=int, first=int, second=int)");
  CHECK(op::string_type(Built(1)) == "Built(weights=T1r1, id=int)");
  CHECK(op::all_close(Timed{7, 0.1}, Timed{7, 0.2}));
  CHECK_FALSE(op::all_close(Timed{7, 0.1}, Timed{8, 0.1}));
}

TEST_CASE("a view of a range that has further members is its elements") {
  const Rated<Floats> audio{{1, 2}, 8000};

  CHECK(op::all_close(std::views::all(audio), Floats{1, 2}));
}

}  // namespace members_test
