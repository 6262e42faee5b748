// Types that are recognised by their members. tests/adapters holds the real libraries, and tests/misuse what is
// refused.

#include <doctest/doctest.h>

#include <array>
#include <onnxprobe/compare.hpp>
#include <vector>

#include "support/errors.hpp"

namespace libraries_test {

namespace op = onnxprobe;

/// The least that is shaped like std::mdspan.
struct Grid {
  const float* elements;
  std::array<int, 2> sizes;
  std::array<int, 2> steps;

  static constexpr std::size_t rank() { return 2; }
  [[nodiscard]] int extent(std::size_t axis) const { return sizes.at(axis); }
  [[nodiscard]] int stride(std::size_t axis) const { return steps.at(axis); }
  [[nodiscard]] const float* data_handle() const { return elements; }
};

struct ComputedGrid : Grid {
  using reference = float;
};

struct TiledGrid : Grid {
  static constexpr bool is_always_strided() { return false; }
};

struct GridOfEveryOther : Grid {
  struct Accessor {
    static const float& access(const float* elements, std::size_t offset) { return elements[2 * offset]; }
  };
  static Accessor accessor() { return {}; }
};

static_assert(op::detail::LibraryTensor<Grid>);
static_assert(op::detail::FirstRefused<op::detail::Use::read, ComputedGrid>::why != op::detail::Refusal::none);
static_assert(op::detail::FirstRefused<op::detail::Use::read, TiledGrid>::why != op::detail::Refusal::none);

/// Its items are its rows, so reading it as a range loses nothing.
struct Table : std::vector<std::vector<float>> {
  [[nodiscard]] std::size_t rows() const { return size(); }
};

struct AdaptedGrid : Grid {};

}  // namespace libraries_test

template <>
struct onnxprobe::TensorAdapter<libraries_test::AdaptedGrid> {
  static TensorView view(const libraries_test::AdaptedGrid& grid) { return onnxprobe::view(grid.elements, {6}); }
};

namespace libraries_test {

constexpr std::array<float, 12> numbers{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};

TEST_CASE("a type that is shaped like std::mdspan is viewed with its shape and strides") {
  const Grid by_columns{numbers.data(), {2, 3}, {1, 2}};

  CHECK(op::Value(by_columns).tensor().view().data() == numbers.data());
  CHECK(op::all_close(op::Tensor(std::vector<float>{0, 2, 4, 1, 3, 5}, {2, 3}), by_columns));
  CHECK_FALSE(op::all_close(Grid{numbers.data(), {2, 3}, {3, 1}}, Grid{numbers.data(), {3, 2}, {2, 1}}));
  CHECK_CONTAINS(test::error_of([&] { return op::Value(GridOfEveryOther{by_columns}); }).remedy, "TensorAdapter");
}

TEST_CASE("a user's adapter comes first, and a range of rows is still a list") {
  CHECK(op::Value(AdaptedGrid{{numbers.data(), {2, 3}, {3, 1}}}).tensor().shape() == op::Shape{6});
  CHECK(op::string_type(op::Value(Table{{{1, 2, 3}, {4, 5, 6}}})) ==
        op::string_type(op::list(std::vector<float>(3), std::vector<float>(3))));
}

}  // namespace libraries_test
