#include <doctest/doctest.h>

#include <onnxprobe/compare.hpp>
#include <onnxprobe/trace/floor.hpp>
#include <onnxprobe/trace/quantization.hpp>
#include <onnxprobe/trace/tensor_store.hpp>
#include <random>

namespace op = onnxprobe;

namespace {

namespace trace = op::detail::trace;

/// Rows of values, in which each column has its own scale and every element a normal error of a thousandth of that.
class NoisyColumns {
 public:
  NoisyColumns(std::int64_t rows, std::vector<double> scales, unsigned seed)
      : shape_{rows, std::ssize(scales)}, scales_(std::move(scales)), random_(seed) {
    for (std::int64_t i = 0; i < rows * shape_[1]; ++i) exact_.push_back(scale_at(exact_.size()) * normal_(random_));
  }

  std::vector<double> draw() {
    std::vector<double> values = exact_;
    for (std::size_t i = 0; i < values.size(); ++i) values[i] += 1e-3 * scale_at(i) * normal_(random_);
    return values;
  }

  trace::Excess excess(std::vector<double> actual) {
    const op::Tensor exact(exact_, shape_);
    const trace::Noise noise = trace::noise_between(exact, {{draw(), shape_}, {draw(), shape_}, {draw(), shape_}});
    return trace::excess_over(noise, exact, {std::move(actual), shape_});
  }

 private:
  [[nodiscard]] double scale_at(std::size_t position) const { return scales_[position % scales_.size()]; }

  op::Shape shape_;
  std::vector<double> scales_;
  std::vector<double> exact_;
  std::mt19937 random_;
  std::normal_distribution<double> normal_;
};

}  // namespace

TEST_CASE("the floor is the root mean square of the noise, and the error is a multiple of it") {
  const op::Tensor exact(std::vector<double>{10, 10}, {2});
  const trace::Noise noise = trace::noise_between(exact, {{std::vector<double>{10.5, 9.5}, {2}}});
  const trace::Excess excess = trace::excess_over(noise, exact, {std::vector<double>{11, 9}, {2}});
  CHECK(excess.floor == doctest::Approx(0.5));
  CHECK(excess.multiple == doctest::Approx(2));
  CHECK(excess.is_rounding());
  CHECK_FALSE(trace::excess_over(noise, exact, {std::vector<double>{14, 6}, {2}}).is_rounding());
}

TEST_CASE("an error that is drawn like the noise is rounding, whatever the shape and the scales") {
  std::mt19937 random(12);
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::vector<double> scales(1 + random() % 60);
    for (double& scale : scales) scale = std::pow(10.0, static_cast<double>(random() % 7) - 3);
    NoisyColumns columns(4 + static_cast<std::int64_t>(random() % 40), scales, seed);
    const trace::Excess excess = columns.excess(columns.draw());
    CHECK_MESSAGE(excess.is_rounding(), "seed ", seed, ": ", excess.multiple);
  }
}

TEST_CASE("one wrong element among many is not rounding, although the root mean square is") {
  NoisyColumns columns(1000, std::vector<double>(100, 1), 1);
  std::vector<double> actual = columns.draw();
  actual[77777] += 0.1;
  const trace::Excess excess = columns.excess(actual);
  CHECK(excess.overall < 1.2);
  CHECK_FALSE(excess.is_rounding());
  CHECK(excess.worst.at(0).position == 77777);
}

TEST_CASE("a small channel is held to its own floor, and not to that of the large ones beside it") {
  NoisyColumns columns(50, {1000, 1000, 0.01}, 2);
  for (const bool wipes : {false, true}) {
    std::vector<double> actual = columns.draw();
    for (std::size_t i = 2; i < actual.size(); i += 3) actual[i] *= wipes ? 0 : 1.1;
    const trace::Excess excess = columns.excess(actual);
    CHECK(excess.overall < 1.5);
    CHECK_FALSE(excess.is_rounding());
  }
}

TEST_CASE("a mask does not raise the floor of the values beside it") {
  const op::Tensor expected(std::vector<float>{-3e38F, 1, 2}, {3});
  CHECK(trace::excess_over({}, expected, expected).is_rounding());
  CHECK_FALSE(trace::excess_over({}, expected, {std::vector<float>{-3e38F, 1.001F, 2}, {3}}).is_rounding());
}

TEST_CASE("noise is seeded, as large as asked, and spares masks, zeros and the largest float16") {
  const op::Tensor values(std::vector<float>{-10000, 0, 1000, 1000, 1000, 1000}, {6});
  const auto noisy = op::Value(trace::with_noise(values, 0.01, 0, 7)).as<std::vector<float>>();
  CHECK(noisy == op::Value(trace::with_noise(values, 0.01, 0, 7)).as<std::vector<float>>());
  CHECK(noisy[0] == -10000);
  CHECK(noisy[1] == 0);
  CHECK(noisy[2] != noisy[3]);
  CHECK(std::all_of(noisy.begin() + 2, noisy.end(), [](float value) { return std::abs(value - 1000) <= 10; }));
  const op::Tensor top = op::cast({std::vector<float>(50, 65504), {50}}, op::DType::float16);
  CHECK(op::summarize(trace::with_noise(top, 0.01, 0, 7).view()).max == 65504);
}

TEST_CASE("a grid follows ONNX's examples of quantising") {
  // From the specification of QuantizeLinear.
  const op::Tensor codes(std::vector<std::uint8_t>{128, 129, 130, 255, 1, 0}, {6});
  const auto grid =
      trace::Grid::of(codes, op::Tensor(std::vector{2.0F}, {}), op::Tensor(std::vector<std::uint8_t>{128}, {}), 1, 0)
          .value();
  CHECK(op::all_close(codes, grid.quantized({std::vector<float>{0, 2, 3, 1000, -254, -1000}, {6}}, op::DType::uint8)));
  CHECK(op::all_close(std::vector<float>{0, 2, 4, 254, -254, -256}, grid.dequantized(codes)));

  const op::Tensor ones(std::vector<std::int8_t>(8, 1), {2, 4});
  const auto scales = [&](const op::Shape& shape, std::vector<float> numbers, std::int64_t axis, std::int64_t block) {
    const op::Tensor real =
        trace::Grid::of(ones, op::Tensor(std::move(numbers), shape), {}, axis, block).value().dequantized(ones);
    return std::vector<float>(real.data<float>(), real.data<float>() + 8);
  };
  CHECK(scales({2}, {1, 2}, 0, 0) == std::vector<float>{1, 1, 1, 1, 2, 2, 2, 2});
  CHECK(scales({2, 2}, {1, 2, 3, 4}, -1, 2) == std::vector<float>{1, 1, 2, 2, 3, 3, 4, 4});
}

TEST_CASE("a store keeps to its budget, gives back what it put on disk, and reuses what is freed") {
  // One tensor of 80 bytes fits, with room for eight working copies.
  const trace::TensorStore store(750);
  const auto twenty = [](float value) { return op::Tensor(std::vector<float>(20, value), {20}); };
  std::vector<trace::Kept> kept{store.keep(twenty(1)), store.keep(twenty(2)), store.keep(twenty(3))};
  CHECK(store.resident_bytes() == 80);
  kept[1] = {};
  kept[1] = store.keep(twenty(4));
  CHECK(
      op::all_close(op::list(twenty(1), twenty(4), twenty(3)), op::list(kept[0].get(), kept[1].get(), kept[2].get())));
  kept.clear();
  CHECK(store.resident_bytes() == 0);
}
