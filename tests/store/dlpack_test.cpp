#include <doctest/doctest.h>

#include <onnxprobe/adapters/dlpack.hpp>
#include "store/protos.hpp"
#include "store/trees.hpp"
#include "support/errors.hpp"

namespace dlpack_test {

namespace op = onnxprobe;

TEST_CASE("a DLPack tensor is viewed in place, with its offset and strides") {
  std::array<float, 7> data{9, 1, 2, 3, 4, 5, 6};
  std::array<std::int64_t, 2> shape{3, 2};
  std::array<std::int64_t, 2> strides{1, 3};
  DLTensor tensor{data.data(), {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape.data(), strides.data(), 4};
  CHECK(op::Value(tensor).tensor().view().data() == &data[1]);
  CHECK(test::elements<float>(tensor) == std::vector<float>{1, 4, 2, 5, 3, 6});
  tensor.strides = nullptr;
  CHECK(test::elements<float>(tensor) == std::vector<float>{1, 2, 3, 4, 5, 6});
  tensor.dtype.lanes = 4;
  CHECK(test::error_of([&] { return op::Value(tensor); }).code == "bad_dtype");
  tensor.device.device_type = kDLCUDA;
  CHECK(test::error_of([&] { return op::Value(tensor); }).code == "wrong_device");
}

TEST_CASE("every dtype but strings is exported and taken back without a copy") {
  test::RandomTrees random(2);
  for (int number = 1; number <= 26; ++number) {
    const op::Tensor tensor = random.tensor(static_cast<op::DType>(number));
    if (tensor.dtype() == op::DType::string) {
      CHECK(test::error_of([&] { return op::to_dlpack(tensor); }).code == "bad_dtype");
      continue;
    }
    const op::Tensor back = op::from_dlpack(op::to_dlpack(tensor).release());
    CHECK(back.view().data() == tensor.view().data());
    CHECK(test::exact(back) == test::exact(tensor));
  }
}

TEST_CASE("an exported tensor keeps its data alive until its deleter runs") {
  auto data = std::make_shared<Eigen::bfloat16>(1.5F);
  const std::weak_ptr<Eigen::bfloat16> watched = data;
  auto exported = op::to_dlpack(op::Tensor(op::view(data.get(), {}), data));
  data.reset();
  CHECK(exported->dl_tensor.dtype.code == kDLBfloat);
  CHECK(exported->dl_tensor.dtype.bits == 16);
  std::optional<op::Tensor> taken = op::from_dlpack(exported.release());
  CHECK_FALSE(watched.expired());
  taken.reset();
  CHECK(watched.expired());
}

}  // namespace dlpack_test
