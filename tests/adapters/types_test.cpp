// The tensors of OpenCV, OpenVINO and xtensor, against the real libraries.

#include <doctest/doctest.h>

#include <numeric>
#include <onnxprobe/compare.hpp>
#include <opencv2/core.hpp>
#include <opencv2/dnn.hpp>
#include <openvino/runtime/tensor.hpp>
#include <xtensor/xadapt.hpp>
#include <xtensor/xarray.hpp>
#include <xtensor/xcomplex.hpp>
#include <xtensor/xdynamic_view.hpp>
#include <xtensor/xfixed.hpp>
#include <xtensor/xmanipulation.hpp>
#include <xtensor/xtensor.hpp>
#include <xtensor/xview.hpp>

#include "support/errors.hpp"

namespace types_test {

namespace op = onnxprobe;

template <class T = float>
op::Tensor tensor(std::vector<T> elements, const op::Shape& shape) {
  return {std::move(elements), shape};
}

const void* address(const op::Value& value) { return value.tensor().view().data(); }

TEST_CASE("a 2 by 3 cv::Mat does not match a 3 by 2 one") {
  const cv::Mat_<float> wide = (cv::Mat_<float>(2, 3) << 0, 1, 2, 3, 4, 5);
  const cv::Mat_<float> tall = (cv::Mat_<float>(3, 2) << 0, 1, 2, 3, 4, 5);

  CHECK_FALSE(op::all_close(wide, tall));
  CHECK(op::all_close(tensor({0, 1, 2, 3, 4, 5}, {2, 3}), wide));
  CHECK(op::all_close(tensor({0, 2, 4, 1, 3, 5}, {2, 3}), cv::Mat(tall.t())));
  CHECK(address(wide) == wide.data);
  CHECK(op::Value(cv::Mat()).tensor().shape() == op::Shape{0});
}

TEST_CASE("a region of a cv::Mat is viewed in place, with its channels last") {
  cv::Mat image(4, 5, CV_8UC3);
  std::iota(image.data, image.data + 60, std::uint8_t{0});
  const cv::Mat region = image(cv::Rect(3, 1, 1, 2));

  CHECK(op::all_close(tensor<std::uint8_t>({24, 25, 26, 39, 40, 41}, {2, 1, 3}), region));
  CHECK(op::all_close(region, cv::Mat_<cv::Vec3b>(region)));
  CHECK(address(region) == image.data + 24);
  const op::Value kept = image(cv::Rect(3, 1, 1, 2));
  image.release();
  CHECK(op::all_close(region.clone(), kept));
}

TEST_CASE("each of OpenCV's depths has its dtype") {
  using op::DType;
  for (const auto& [depth, dtype] : {std::pair{CV_8U, DType::uint8},
                                     {CV_8S, DType::int8},
                                     {CV_16U, DType::uint16},
                                     {CV_16S, DType::int16},
                                     {CV_32S, DType::int32},
                                     {CV_32F, DType::float32},
                                     {CV_64F, DType::float64},
                                     {CV_16F, DType::float16}}) {
    cv::Mat converted;
    cv::Mat(2, 2, CV_32FC2, cv::Scalar(3, 100)).convertTo(converted, depth);
    CHECK(op::Value(converted).tensor().dtype() == dtype);
    CHECK(op::all_close(tensor({3, 100, 3, 100}, {2, 1, 2}), converted.col(1), {.check_dtype = false}));
  }
}

TEST_CASE("a blob whose channels OpenCV did not swap is called BGR") {
  cv::Mat image(12, 16, CV_8UC3);
  cv::RNG(1).fill(image, cv::RNG::UNIFORM, 0, 256);
  const cv::Mat expected = cv::dnn::blobFromImage(image, 1.0 / 255, {}, {}, true);
  const op::Report report = op::compare(expected, cv::dnn::blobFromImage(image, 1.0 / 255), {}, {.hints = true});

  CHECK(op::Value(expected).tensor().shape() == op::Shape{1, 3, 12, 16});
  CHECK_CONTAINS(report.leaves.at(0).hints.at(0).message, "BGR");
}

TEST_CASE("an ov::Tensor is viewed in place, and so is a region of it") {
  ov::Tensor whole(ov::element::f32, {3, 4});
  std::iota(whole.data<float>(), whole.data<float>() + 12, 0.0F);
  const ov::Tensor region(whole, {1, 1}, {3, 3});

  CHECK(address(whole) == whole.data());
  CHECK(address(region) == whole.data<float>() + 5);
  CHECK(op::all_close(tensor({5, 6, 9, 10}, {2, 2}), region));
  CHECK(op::all_close(tensor({5, 6}, {1, 2}), ov::Tensor(whole, {1, 1}, {2, 3})));
  CHECK(op::all_close(tensor({1, 5, 9}, {3, 1}), ov::Tensor(whole, {0, 1}, {3, 2})));

  ov::Tensor words(ov::element::string, {2});
  words.data<std::string>()[1] = "b";
  CHECK(op::all_close(std::vector<std::string>{"", "b"}, words));
  std::uint8_t packed = 0x21;
  CHECK(op::all_close(tensor<std::uint8_t>({1, 2}, {2}), ov::Tensor(ov::element::u4, {2}, &packed),
                      {.check_dtype = false}));
  CHECK(test::error_of([] { return op::Value(ov::Tensor(ov::element::u1, {8})); }).code == "bad_dtype");
}

/// Checks an expression against its elements, as xtensor itself indexes them.
template <class Expression>
void check_xtensor(const Expression& expression, bool is_in_place) {
  std::vector<float> elements;
  for (std::size_t row = 0; row < expression.shape()[0]; ++row) {
    for (std::size_t column = 0; column < expression.shape()[1]; ++column) elements.push_back(expression(row, column));
  }
  const op::Value value = expression;
  CHECK(op::all_close(tensor(elements, {expression.shape()[0], expression.shape()[1]}), value, {.atol = 0, .rtol = 0}));
  if constexpr (std::is_lvalue_reference_v<decltype(expression(0, 0))>) {
    if (is_in_place) CHECK(address(value) == &expression(0, 0));
  }
}

TEST_CASE("xtensor's containers and strided views are viewed in place, and its other expressions are computed") {
  const xt::xarray<float> wide{{0, 1, 2}, {3, 4, 5}};
  const xt::xtensor<float, 2> tall{{0, 1}, {2, 3}, {4, 5}};
  const xt::xarray<std::complex<float>> complex = xt::cast<std::complex<float>>(wide) * std::complex<float>(1, 2);
  const std::vector<float> memory{0, 1, 2, 3, 4, 5};

  CHECK_FALSE(op::all_close(wide, tall));
  check_xtensor(wide, true);
  check_xtensor(xt::xtensor<float, 2, xt::layout_type::column_major>(wide), true);
  check_xtensor(xt::xtensor_fixed<float, xt::xshape<3, 2>>(tall), true);
  check_xtensor(xt::adapt(memory, {2, 3}), true);
  check_xtensor(xt::transpose(wide), true);
  check_xtensor(xt::flip(wide, 1), true);
  check_xtensor(xt::view(tall, xt::range(1, 3), xt::all()), true);
  check_xtensor(xt::view(wide, xt::all(), xt::range(2, 0, -1)), true);
  check_xtensor(xt::view(wide, 1, xt::newaxis(), xt::all()), true);
  check_xtensor(xt::reshape_view(wide, {3, 2}), false);
  check_xtensor(xt::reshape_view(xt::transpose(wide), {2, 3}), false);
  check_xtensor(xt::reshape_view(xt::view(wide, xt::all(), xt::range(1, 3)), {1, 4}), false);
  check_xtensor(xt::view(wide, xt::all(), xt::keep(2, 0)), false);
  check_xtensor(xt::dynamic_view(wide, {xt::all(), xt::keep(2, 0)}), false);
  check_xtensor(xt::transpose(wide * 2.0F + 1.0F), false);
  check_xtensor(xt::broadcast(xt::row(wide, 1), {4, 3}), false);
  check_xtensor(xt::imag(complex), false);
}

}  // namespace types_test
