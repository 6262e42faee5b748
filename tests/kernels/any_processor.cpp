// Runs each kind of kernel of the compiled library, on a processor that may be emulated. Its argument names the kernels
// that must be chosen there: "avx2" or "plain". It does without doctest, whose main is built for this processor.

#include <cstdio>
#include <onnxprobe/compare.hpp>
#include <string_view>

#include "kernels_table.hpp"

namespace op = onnxprobe;
namespace inner = op::detail::compare;

namespace {

int failures = 0;

void expect(bool holds, const char* what, op::DType dtype) {
  if (holds) return;
  std::printf("wrong: %s, for %s\n", what, std::string(op::to_string(dtype)).c_str());
  ++failures;
}

/// Half of the errors are 0, a quarter are 1, and a quarter are 2.
template <class T>
void compare_as() {
  constexpr int rows = 68;
  constexpr int columns = 50;
  std::vector<T> expected;
  std::vector<T> by_rows;
  std::vector<T> by_columns(std::size_t{rows} * columns);
  for (int i = 0; i < rows * columns; ++i) {
    expected.push_back(static_cast<T>(static_cast<float>(i % 7)));
    by_rows.push_back(static_cast<T>(static_cast<float>(i % 7 + std::max(i % 4 - 1, 0))));
    by_columns[static_cast<std::size_t>(i % columns) * rows + static_cast<std::size_t>(i / columns)] = by_rows.back();
  }
  const op::TensorView wanted = op::view(expected.data(), {rows, columns});
  const op::DType dtype = wanted.dtype();
  for (const op::TensorView& actual :
       {op::view(by_rows.data(), {rows, columns}), op::view(by_columns.data(), {rows, columns}, {1, rows})}) {
    const op::LeafReport leaf =
        op::compare(wanted, actual, {.atol = 1, .rtol = 0}, {.hints = true, .error_quantiles = {0.7, 0.9}}).leaves[0];
    expect(leaf.mismatches == rows * columns / 4 && leaf.max_abs == 2, "the statistics", dtype);
    expect(leaf.error_quantiles[0].error == 1 && leaf.error_quantiles[1].error == 2, "the quantiles", dtype);
    expect(op::all_close(wanted, actual, {.atol = 2}) && !op::all_close(wanted, actual), "the verdict", dtype);
    // No two logits move apart by more than 2.
    expect(op::all_close(wanted, actual, {.atol = 2, .max_kl = 2}), "a gate that passes", dtype);
    expect(!op::all_close(wanted, actual, {.max_kl = 0.01}), "a gate that fails", dtype);
  }
}

template <class... T>
void compare_as_each() {
  (compare_as<T>(), ...);
}

}  // namespace

int main(int argc, char** argv) {
  const bool wants_avx2 = argc > 1 && std::string_view(argv[1]) == "avx2";
  constexpr op::DType float32 = op::DType::float32;
  const inner::KernelTable* avx2 = inner::avx2_kernels();
  expect((avx2 != nullptr) == wants_avx2, "the processor's features", float32);
  if (avx2 != nullptr) {
    const inner::Kernels chosen = inner::choose_kernels<inner::every_dtype, inner::Work::statistics>(float32, float32);
    expect(chosen.scan == avx2->for_statistics(float32, float32).scan, "the choice of kernels", float32);
  }
  compare_as_each<float, double, Eigen::half, Eigen::bfloat16, std::int8_t, std::uint16_t, std::int32_t, std::int64_t,
                  std::complex<float>>();
  const Eigen::Vector3f masked(1, -HUGE_VALF, NAN);
  expect(op::all_close(masked, masked) && !op::compare(masked, -masked).match(), "NaN and infinity", float32);
  return failures == 0 ? 0 : 1;
}
