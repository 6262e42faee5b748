#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <onnxprobe/compare/scan/pairing.hpp>
#include <onnxprobe/core/elements.hpp>
#include <onnxprobe/core/floats.hpp>

namespace onnxprobe::detail::compare {

/// The steps from the middle of the unsigned range, where both zeros lie, up to element `i` of a floating run.
inline std::uint64_t float_rank(const Run& run, std::int64_t i) {
  const int bits = facts(run.dtype).bits;
  const std::uint64_t code = bits == 64   ? load_unaligned<std::uint64_t>(run.data, run.at(i))
                             : bits == 32 ? load_unaligned<std::uint32_t>(run.data, run.at(i))
                             : bits == 16 ? load_unaligned<std::uint16_t>(run.data, run.at(i))
                                          : packed_code(run.data, run.at(i), bits);
  const std::uint64_t sign = run.dtype == DType::float8_e8m0fnu ? 0 : std::uint64_t{1} << (bits - 1);
  return (code & sign) != 0 ? sign - (code ^ sign) : sign + code;
}

/// The most steps between two finite elements of two runs of one floating dtype.
ONNXPROBE_DETAIL_NOINLINE inline std::uint64_t max_ulp_distance(const Run& expected, const Run& actual,
                                                                std::int64_t count) {
  std::array<std::array<double, judged_batch>, 2> values{};
  convert_run(expected.data, expected.dtype, expected.offset, expected.stride, count, values[0].data());
  convert_run(actual.data, actual.dtype, actual.offset, actual.stride, count, values[1].data());
  std::uint64_t most = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    const auto at = static_cast<std::size_t>(i);
    if (!is_finite(values[0][at]) || !is_finite(values[1][at])) continue;
    const std::uint64_t one = float_rank(expected, i);
    const std::uint64_t other = float_rank(actual, i);
    most = std::max(most, one > other ? one - other : other - one);
  }
  return most;
}

ONNXPROBE_DETAIL_RARE inline std::uint64_t max_ulp_distance(const Pairing& pairing) {
  std::uint64_t most = 0;
  for (std::int64_t number = 0; number < pairing.tile_count(); ++number) {
    const Tile tile = pairing.tile(number);
    for (std::int64_t done = 0; done < tile.count();) {
      const Pairing::Batch batch = pairing.batch({tile, done, tile.count() - done});
      most = std::max(most, max_ulp_distance(batch.expected, batch.actual, batch.count));
      done += batch.count;
    }
  }
  return most;
}

}  // namespace onnxprobe::detail::compare
