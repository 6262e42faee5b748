#include <doctest/doctest.h>

#include <onnxprobe/compare.hpp>
#include <random>

#include "support/errors.hpp"

namespace hints_test {

namespace op = onnxprobe;
using Index = std::array<std::int64_t, 4>;

Eigen::ArrayXf noise(Eigen::Index count, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  std::normal_distribution<float> normal;
  return Eigen::ArrayXf::NullaryExpr(count, [&] { return normal(random); });
}

std::string hints(const op::Value& expected, const op::Value& actual) {
  std::string text;
  const op::Report report = op::compare(expected, actual, {}, {.hints = true});
  for (const op::Hint& hint : report.leaves[0].hints) {
    text += hint.code + ": " + hint.message + "\n";
  }
  return text;
}

/// A tensor of up to four axes, with `element(index)` at each index.
template <class Element>
op::Tensor tabulated(const op::Shape& shape, const Element& element) {
  std::vector<float> elements(static_cast<std::size_t>(op::detail::checked_count(shape)));
  for (std::size_t position = 0; position < elements.size(); ++position) {
    Index index{};
    auto rest = static_cast<std::int64_t>(position);
    for (std::size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) index[axis] = rest % shape[axis];
    elements[position] = static_cast<float>(element(index));
  }
  return {std::move(elements), shape};
}

/// A number from 0 to 255 that looks random.
float pixel(const Index& index, std::uint64_t seed = 0) {
  for (const std::int64_t part : index) {
    seed = (seed + static_cast<std::uint64_t>(part) + 1) * 0x9E3779B97F4A7C15U;
    seed ^= seed >> 29U;
  }
  return static_cast<float>(seed % 256);
}

/// ImageNet's, as torchvision publishes them.
constexpr std::array means{0.485F, 0.456F, 0.406F};
constexpr std::array deviations{0.229F, 0.224F, 0.225F};
const op::Shape image_shape{1, 3, 12, 16};

float normalised(float value, std::int64_t channel) {
  return (value / 255 - means.at(static_cast<std::size_t>(channel))) / deviations.at(static_cast<std::size_t>(channel));
}

op::Tensor good_image() {
  return tabulated(image_shape, [](Index at) { return normalised(pixel(at), at[1]); });
}

TEST_CASE("a transposed or permuted tensor is recognised, whether or not its shape tells") {
  const Eigen::ArrayXf data = noise(120, 1);
  const op::TensorView matrix = op::view(data.data(), {10, 12});
  const op::TensorView nchw = op::view(data.data(), {2, 3, 4, 5});
  const op::Value nhwc = op::Value(op::view(data.data(), {2, 4, 5, 3}, {60, 5, 1, 20})).clone();

  CHECK(hints(matrix, op::view(data.data(), {12, 10}, {1, 12})) == "transposed: actual is expected transposed\n");
  CHECK(hints(op::view(data.data(), {9, 9}), op::view(data.data(), {9, 9}, {1, 9})) ==
        "transposed: actual is expected transposed\n");
  CHECK_CONTAINS(hints(matrix, Eigen::Map<const Eigen::MatrixXf>(data.data(), 10, 12)), "transposed");
  CHECK_CONTAINS(hints(nchw, nhwc), "(NCHW to NHWC)");
  CHECK_CONTAINS(hints(nhwc, nchw), "(NHWC to NCHW)");
  CHECK_CONTAINS(hints(nchw, op::view(nhwc.tensor().data<float>(), {2, 3, 4, 5})), "(NCHW to NHWC)");
}

TEST_CASE("a constant factor, a constant offset and zeros are recognised") {
  const Eigen::ArrayXf data = noise(100, 2);

  CHECK(hints(data, data / 255) ==
        "scaled: actual is expected times 0.0039216, that is, divided by 255: the pixels are divided by 255 once too "
        "often\n");
  CHECK(hints(data, -data) == "scaled: actual is expected times -1\n");
  CHECK(hints(data, data - 0.5F) == "offset: actual is expected minus 0.5\n");
  CHECK_CONTAINS(hints(data, data * 0), "zeros");
}

TEST_CASE("mismatches at some indices of one axis are pointed out") {
  const Eigen::ArrayXf data = noise(3L * 7 * 16, 3);
  const auto spoiled = [&](const auto& is_wrong) {
    Eigen::ArrayXf copy = data;
    for (Eigen::Index i = 0; i < copy.size(); ++i)
      copy[i] += is_wrong(i / 112, i / 16 % 7) ? data[copy.size() - 1 - i] : 0;
    return hints(op::view(data.data(), {3, 7, 16}), op::view(copy.data(), {3, 7, 16}));
  };

  CHECK(spoiled([](auto, auto token) { return token == 6; }) ==
        "slice: every mismatch is at index 6 (the last) of axis 1\n");
  CHECK(spoiled([](auto, auto token) { return token >= 4; }) ==
        "slice: every mismatch is at indices 4 to 6 (the end) of axis 1\n");
  CHECK(spoiled([](auto, auto token) { return token % 5 == 0; }) ==
        "slice: every mismatch is at indices 0, 5 of axis 1\n");
  CHECK(spoiled([](auto row, auto) { return row == 1; }) == "slice: every mismatch is at index 1 of axis 0\n");
}

TEST_CASE("plain noise gives no hint") {
  std::mt19937_64 random(4);
  int failures = 0;
  for (int round = 0; round < 600; ++round) {
    const op::Shape shape{1 + random() % 4, 1 + random() % 12, 2 + random() % 24};
    const Eigen::ArrayXf expected = noise(shape[0] * shape[1] * shape[2], random());
    const std::array sizes{7e-6F, 1e-5F, 1e-4F, 0.1F, 10.0F};
    const Eigen::ArrayXf actual = expected + sizes[random() % sizes.size()] * noise(expected.size(), random());
    failures += op::all_close(expected, actual) ? 0 : 1;
    CHECK(hints(op::view(expected.data(), shape), op::view(actual.data(), shape)).empty());
  }
  CHECK(failures > 500);
}

TEST_CASE("a wrong normalisation is given channel by channel") {
  const auto hints_for = [](const auto& element) { return hints(good_image(), tabulated(image_shape, element)); };
  const auto mean = [](Index at) { return means.at(static_cast<std::size_t>(at[1])); };
  const auto deviation = [](Index at) { return deviations.at(static_cast<std::size_t>(at[1])); };

  CHECK(hints_for([&](Index at) { return pixel(at) / 255 - mean(at); }) ==
        "affine: actual is expected times [0.229, 0.224, 0.225] along axis 1: the division by each channel's deviation "
        "is missing, or the deviations differ\n");
  CHECK(hints_for([&](Index at) { return pixel(at) / 255 / deviation(at); }) ==
        "affine: actual is expected plus [2.118, 2.036, 1.804] along axis 1: another mean is subtracted, or none\n");
  CHECK_CONTAINS(hints_for([](Index at) { return pixel(at) / 255; }),
                 "times [0.229, 0.224, 0.225] plus [0.485, 0.456, 0.406] along axis 1: the normalisation is missing");
  CHECK_CONTAINS(hints_for([](Index at) { return normalised(255 * pixel(at), at[1]); }), "not divided by 255");
}

TEST_CASE("BGR and flips are recognised, also under a normalisation") {
  const auto hints_for = [](const auto& element) { return hints(good_image(), tabulated(image_shape, element)); };

  const std::string swapped_after =
      hints_for([](Index at) { return normalised(pixel({0, 2 - at[1], at[2], at[3]}), 2 - at[1]); });
  CHECK(swapped_after ==
        "reversed: actual is expected with axis 1 reversed: BGR for RGB, or the reverse; OpenCV reads images as BGR\n");
  const std::string swapped_before =
      hints_for([](Index at) { return normalised(pixel({0, 2 - at[1], at[2], at[3]}), at[1]); });
  CHECK_CONTAINS(swapped_before, "axis 1 reversed, and then times [0.9825, 1, 1.018]");
  CHECK_CONTAINS(swapped_before, "BGR for RGB");
  CHECK_CONTAINS(hints_for([](Index at) { return normalised(pixel({0, at[1], 11 - at[2], at[3]}), at[1]); }),
                 "upside down");
  CHECK_CONTAINS(hints_for([](Index at) { return normalised(pixel({0, at[1], at[2], 15 - at[3]}), at[1]); }),
                 "from left to right");
}

TEST_CASE("an image as OpenCV reads it gets a hint for its values, and one for its shape") {
  const std::string found =
      hints(good_image(), tabulated({12, 16, 3}, [](Index at) { return pixel({0, 2 - at[2], at[0], at[1]}); }));

  CHECK_CONTAINS(found, "BGR for RGB");
  CHECK_CONTAINS(found, "(NCHW to NHWC): the batch axis is missing");
}

TEST_CASE("tokens that are shifted, dropped or without their batch axis are recognised") {
  using Ids = std::vector<std::int64_t>;
  const Ids ids{101, 7592, 1010, 2026, 3899, 2003, 10140, 102};
  const op::TensorView expected = op::view(ids.data(), {1, 8});

  CHECK(hints(expected, op::Tensor(Ids{7592, 1010, 2026, 3899, 2003, 10140, 102, 0}, {1, 8})) ==
        "shifted: actual is expected shifted by 1 towards the start of axis 1, and new elements come last: a start "
        "token is missing, or an index is off\n");
  CHECK(hints(expected, op::view(ids.data() + 1, {1, 7})) ==
        "part: actual is expected[:, 1:8]: actual lacks the first position, such as a start token\n");
  CHECK_CONTAINS(hints(op::view(ids.data() + 1, {1, 7}), expected), "expected is actual[:, 1:8]");
  CHECK(hints(expected, ids) ==
        "reshaped: actual has the same elements in the same order, in another shape: the batch axis is missing\n");
}

TEST_CASE("a random mistake gets its hint, and none once a single element does not fit") {
  std::mt19937_64 random(5);
  for (int round = 0; round < 250; ++round) {
    const op::Shape shape{4 + random() % 4, 4 + random() % 5, 4 + random() % 9};
    const std::size_t axis = random() % 3;
    const std::uint64_t seed = random();
    const std::array codes{"reversed", "affine", "shifted", "part", "reshaped"};
    const std::string code = codes.at(static_cast<std::size_t>(round) % codes.size());
    op::Shape mistaken_shape = shape;
    if (code == "part") mistaken_shape[axis] -= 2;
    if (code == "reshaped") mistaken_shape.push_back(1);
    const auto mistaken = [&](Index at) {
      const auto place = static_cast<float>(at.at(axis));
      if (code == "reversed") at.at(axis) = shape[axis] - 1 - at.at(axis);
      if (code == "shifted") at.at(axis) = (at.at(axis) + 1) % shape[axis];
      if (code == "part") at.at(axis) += 1;
      return code == "affine" ? pixel(at, seed) * (2 + place) - 7 * place : pixel(at, seed);
    };
    const Index spoiled{1, 1, 1, 0};
    const op::Tensor expected = tabulated(shape, [&](Index at) { return pixel(at, seed); });
    CAPTURE(round);

    CHECK(hints(expected, tabulated(mistaken_shape, mistaken)).starts_with(code + ": "));
    const op::Tensor nearly =
        tabulated(mistaken_shape, [&](Index at) { return mistaken(at) + (at == spoiled ? 0.5F : 0); });
    CHECK_FALSE(test::contains(hints(expected, nearly), code + ": "));
  }
}

TEST_CASE("unrelated tensors of different shapes give no hint") {
  std::mt19937_64 random(6);
  for (int round = 0; round < 300; ++round) {
    const auto unrelated = [&] {
      return tabulated({1 + random() % 3, 1 + random() % 6, 2 + random() % 6},
                       [seed = random()](Index at) { return pixel(at, seed); });
    };
    CHECK(hints(unrelated(), unrelated()).empty());
  }
}

}  // namespace hints_test
