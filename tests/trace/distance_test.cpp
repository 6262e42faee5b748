#include <doctest/doctest.h>

#include <limits>
#include <onnxprobe/trace/distance.hpp>

namespace op = onnxprobe;

namespace {

double error_between(const std::vector<float>& expected, const std::vector<float>& actual) {
  const op::TensorView wanted = op::view(expected.data(), {expected.size()});
  return op::detail::trace::relative_error(wanted, op::view(actual.data(), {actual.size()}),
                                           op::detail::trace::fingerprint_of(wanted).magnitude);
}

}  // namespace

TEST_CASE("the error is relative to the tensor's own scale") {
  // The mean magnitude is 2, so the elements' errors are 0 and 1 / (3 + 2).
  CHECK(error_between({1, -3}, {1, -4}) == doctest::Approx(0.2 / std::sqrt(2)));
  CHECK(error_between({1e-20F, -3e-20F}, {1e-20F, -4e-20F}) == doctest::Approx(0.2 / std::sqrt(2)));
}

TEST_CASE("one wrong element among many is not averaged away") {
  std::vector<float> actual(100000, 1);
  actual[77777] = 2;
  CHECK(error_between(std::vector<float>(100000, 1), actual) == doctest::Approx(0.05));
}

TEST_CASE("every way to write a mask is the same, but a small number is no mask") {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  CHECK(error_between({0, -3.4e38F, -3.4e38F, -3.4e38F}, {0, -65504, -10000, -infinity}) == 0);
  CHECK(error_between({-3.4e38F}, {-10}) == 1);
  CHECK(error_between({1e5F}, {infinity}) == 1);
}
