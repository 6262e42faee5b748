#include <doctest/doctest.h>

#include <cstdlib>
#include <onnxprobe/compare.hpp>

namespace op = onnxprobe;

// The sanitizers bring their own operator new.
#ifndef ONNXPROBE_SANITIZED

namespace {
thread_local std::size_t allocated_bytes = 0;
}  // namespace

[[gnu::noinline]] void* operator new(std::size_t size) {
  allocated_bytes += size;
  if (void* memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}

[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }

TEST_CASE("a small all_close allocates nothing, whatever the layout") {
  const Eigen::MatrixXf columns = Eigen::MatrixXf::Ones(4, 4);
  const Eigen::Matrix<float, 4, 4, Eigen::RowMajor> rows = columns;
  const std::size_t before = allocated_bytes;
  const bool match = op::all_close(columns, columns) && op::all_close(columns, rows, {.atol = 1e-3});
  const std::size_t after = allocated_bytes;

  CHECK(match);
  CHECK(after == before);
}

TEST_CASE("a large comparison with every option takes under 16 MiB") {
  const Eigen::ArrayXf data = Eigen::ArrayXf::Random(5000);
  const op::TensorView expected = op::view(data.data(), {2000, 2000}, {1, 1});
  const op::TensorView actual = op::view(data.data() + 1000, {2000, 2000}, {1, 1});
  const std::size_t before = allocated_bytes;
  const op::Report report =
      op::compare(expected, actual, {}, {.hints = true, .histogram = true, .error_quantiles = {0.5}});
  const std::size_t after = allocated_bytes;

  CHECK(report.leaves[0].error_quantiles[0].error > 0);
  CHECK(after - before < 16U << 20U);
}

#endif
