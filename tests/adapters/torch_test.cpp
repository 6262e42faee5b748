// at::Tensor, against the real library. It is a program of its own, since libtorch brings its own protobuf.

#include <ATen/core/Tensor.h>
#include <ATen/ops/arange.h>

// c10 has a macro of this name too.
#undef CHECK
#include <doctest/doctest.h>

#include <onnxprobe/compare.hpp>

#include "support/errors.hpp"

namespace op = onnxprobe;

TEST_CASE("an at::Tensor is viewed in place, with its offset and strides") {
  const at::Tensor wide = at::arange(6, at::kFloat).reshape({2, 3});
  const at::Tensor part = wide.t().slice(0, 1);

  CHECK_FALSE(op::all_close(wide, wide.reshape({3, 2})));
  CHECK(op::all_close(op::Tensor(std::vector<float>{1, 4, 2, 5}, {2, 2}), part));
  CHECK(op::Value(part).tensor().view().data() == wide.const_data_ptr<float>() + 1);
  CHECK(op::all_close(op::Tensor(std::vector<float>{3, 3, 3}, {3}), wide[1][0].expand({3})));
  CHECK(op::all_close(op::list(4.0, op::view(wide.const_data_ptr<float>(), {0, 3})),
                      std::vector{wide[1][1], wide.slice(0, 2)}));
}

TEST_CASE("each of PyTorch's dtypes is read as PyTorch writes it") {
  using op::DType;
  const at::Tensor powers = at::arange(4, at::kFloat).exp2();
  for (const auto& [type, dtype] : {std::pair{at::kHalf, DType::float16},
                                    {at::kBFloat16, DType::bfloat16},
                                    {at::kDouble, DType::float64},
                                    {at::kChar, DType::int8},
                                    {at::kShort, DType::int16},
                                    {at::kInt, DType::int32},
                                    {at::kLong, DType::int64},
                                    {at::kByte, DType::uint8},
                                    {at::kUInt16, DType::uint16},
                                    {at::kUInt32, DType::uint32},
                                    {at::kUInt64, DType::uint64},
                                    {at::kComplexFloat, DType::complex64},
                                    {at::kComplexDouble, DType::complex128},
                                    {at::kFloat8_e4m3fn, DType::float8_e4m3fn},
                                    {at::kFloat8_e4m3fnuz, DType::float8_e4m3fnuz},
                                    {at::kFloat8_e5m2, DType::float8_e5m2},
                                    {at::kFloat8_e5m2fnuz, DType::float8_e5m2fnuz},
                                    {at::kFloat8_e8m0fnu, DType::float8_e8m0fnu}}) {
    const op::Value converted = powers.to(type);
    CHECK(converted.tensor().dtype() == dtype);
    CHECK(op::all_close(std::vector<float>{1, 2, 4, 8}, converted, {.atol = 0, .rtol = 0, .check_dtype = false}));
  }
  CHECK(op::all_close(std::vector<bool>{false, false, true, true}, powers.gt(2)));
}

TEST_CASE("an at::Tensor whose memory does not hold its elements is refused") {
  const at::Tensor numbers = at::arange(4, at::kFloat);
  const auto error_for = [](const at::Tensor& tensor) { return test::error_of([&] { return op::Value(tensor); }); };

  CHECK_CONTAINS(error_for(numbers.to(at::kComplexFloat).conj()).remedy, "resolve_conj");
  CHECK_CONTAINS(error_for(numbers._neg_view()).remedy, "resolve_neg");
  CHECK_CONTAINS(error_for(numbers.to_sparse()).remedy, "dense");
  CHECK_CONTAINS(error_for({}).cause, "undefined");
  CHECK(error_for(numbers.to(at::kMeta)).code == "wrong_device");
}
