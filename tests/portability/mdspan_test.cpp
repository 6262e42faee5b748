// The real std::mdspan, which libc++ has.

#include <doctest/doctest.h>

#include <mdspan>
#include <onnxprobe/compare.hpp>

namespace op = onnxprobe;

TEST_CASE("a std::mdspan is viewed in place, in each standard layout") {
  std::vector<float> numbers{0, 1, 2, 3, 4, 5};
  using Sizes = std::dextents<int, 2>;
  const std::mdspan by_rows(numbers.data(), 2, 3);
  const std::mdspan<const float, std::extents<int, 2, 3>, std::layout_left> by_columns(numbers.data());
  const std::mdspan every_other(numbers.data() + 1, std::layout_stride::mapping(Sizes(1, 3), std::array{6, 2}));

  CHECK(op::Value(by_rows).tensor().view().data() == numbers.data());
  CHECK(op::all_close(op::Tensor(numbers, {2, 3}), by_rows));
  CHECK(op::all_close(op::Tensor(std::vector<float>{0, 2, 4, 1, 3, 5}, {2, 3}), by_columns));
  CHECK(op::all_close(op::Tensor(std::vector<float>{1, 3, 5}, {1, 3}), every_other));
  CHECK_FALSE(op::all_close(by_rows, std::mdspan(numbers.data(), 3, 2)));
  CHECK(op::all_close(4.0, std::mdspan<float, std::extents<int>>(numbers.data() + 4)));
  CHECK(op::Value(std::mdspan(numbers.data(), 0, 3)).tensor().shape() == op::Shape{0, 3});
}
