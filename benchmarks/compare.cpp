// Comparing 64 Mi pairs on one core, as a multiple of the time to read two float32 buffers of that count.

#include <map>
#include <onnxprobe/compare.hpp>
#include <random>
#include <stdexcept>

#include "ratio.hpp"

namespace op = onnxprobe;

namespace {

constexpr Eigen::Index side = 8192;
constexpr Eigen::Index count = side * side;
constexpr int rounds = 21;

/// The target for this build; 0 where there is none. The compiled library has the native targets, whatever its flags.
constexpr double limit([[maybe_unused]] double native, [[maybe_unused]] double plain) {
#if defined(EIGEN_VECTORIZE_AVX2) || defined(ONNXPROBE_DETAIL_PREBUILT)
  return native;
#else
  return plain;
#endif
}

/// Normal numbers. The period is prime, so that blocks differ.
Eigen::ArrayXf normal(unsigned seed) {
  std::mt19937 random(seed);
  std::normal_distribution<float> distribution;
  const Eigen::ArrayXf period = Eigen::ArrayXf::NullaryExpr(1'000'003, [&] { return distribution(random); });
  Eigen::ArrayXf all(count);
  for (Eigen::Index at = 0; at < count; at += period.size()) {
    all.segment(at, std::min(period.size(), count - at)) = period.head(std::min(period.size(), count - at));
  }
  return all;
}

struct Data {
  Eigen::ArrayXf expected = normal(1);
  /// Rounding noise, within the default tolerance.
  Eigen::ArrayXf actual = expected + 1e-6F * normal(2);
};

const Data& data() {
  static const Data shared;
  return shared;
}

void require(bool outcome) {
  if (!outcome) throw std::logic_error("a benchmark got the wrong verdict");
}

template <class Work>
void against_reading(benchmark::State& state, double target, const Work& work) {
  const auto read = [] {
    float sum = (data().expected + data().actual).sum();
    benchmark::DoNotOptimize(sum);
  };
  read();
  bench::measure(state, target, read, work);
}

void passing(benchmark::State& state, double target, const op::Value& expected, const op::Value& actual,
             const op::Tolerance& tolerance = {}, const op::CompareOptions& options = {}) {
  against_reading(state, target, [&] { require(op::compare(expected, actual, tolerance, options).match()); });
}

template <class T>
void add_dtype(const char* name, double target, float scale, const op::Tolerance& tolerance = {}) {
  bench::add(name, rounds, [=](benchmark::State& state) {
    const auto converted = [&](const Eigen::ArrayXf& floats) {
      return op::Value(
          (floats * scale).cast<std::conditional_t<std::is_integral_v<T>, std::int64_t, T>>().template cast<T>());
    };
    const op::Value expected = converted(data().expected);
    passing(state, target, expected, std::is_integral_v<T> ? expected.clone() : converted(data().actual), tolerance);
  });
}

/// Equal integers take a short cut, which these do not.
template <class T>
void add_unequal_integers(const char* name, double target, float scale) {
  bench::add(name, rounds, [=](benchmark::State& state) {
    const Eigen::ArrayX<T> expected = (data().expected * scale).cast<T>();
    const Eigen::ArrayX<T> actual = expected + 1;
    passing(state, target, expected, actual, {.atol = 1});
  });
}

template <class T>
void add_against_float32(const char* name) {
  bench::add(name, rounds, [](benchmark::State& state) {
    passing(state, limit(1.5, 0), data().expected, data().actual.cast<T>(), {.check_dtype = false});
  });
}

void add_dtypes() {
  add_dtype<Eigen::half>("compare/float16", 1.5, 1);
  add_dtype<Eigen::bfloat16>("compare/bfloat16", limit(1.5, 0), 1);
  add_against_float32<Eigen::half>("compare/float32_against_float16");
  add_against_float32<Eigen::bfloat16>("compare/float32_against_bfloat16");
  add_dtype<bool>("compare/bool", limit(1.5, 0), 1);
  add_dtype<std::int8_t>("compare/int8", limit(1.5, 0), 20);
  add_dtype<std::int16_t>("compare/int16", limit(1.5, 0), 5e3F);
  add_dtype<std::int32_t>("compare/int32", limit(1.5, 0), 3e8F);
  add_dtype<std::uint32_t>("compare/uint32", limit(1.5, 0), 3e8F);
  add_dtype<std::int64_t>("compare/int64", limit(3, 0), 1e18F);
  add_unequal_integers<std::int32_t>("compare/int32_unequal", limit(1.5, 0), 3e8F);
  add_unequal_integers<std::int64_t>("compare/int64_unequal", limit(3, 0), 1e18F);
  add_dtype<double>("compare/float64", limit(3, 0), 1);
  bench::add("compare/float8", rounds, [](benchmark::State& state) {
    const Eigen::ArrayX<std::int8_t> codes = (data().expected * 20).cast<std::int8_t>().abs();
    const op::Value expected = op::TensorView(codes.data(), op::DType::float8_e4m3fn, {count});
    passing(state, limit(3, 0), expected, expected.clone());
  });
}

/// `actual`, with 1 added to one element in `rarity`.
Eigen::ArrayXf with_outliers(unsigned rarity) {
  std::minstd_rand random(3);
  return data().actual.unaryExpr([&](float value) { return random() % rarity == 0 ? value + 1 : value; });
}

void add_transposed(const char* name, Eigen::Index rows, Eigen::Index columns, bool column_major_is_expected) {
  bench::add(name, rounds, [=](benchmark::State& state) {
    const op::Value by_rows = op::view(data().expected.data(), {rows, columns});
    const op::Value by_columns =
        Eigen::MatrixXf(data().actual.head(rows * columns).reshaped<Eigen::RowMajor>(rows, columns));
    passing(state, limit(2.75, 3.5), column_major_is_expected ? by_columns : by_rows,
            column_major_is_expected ? by_rows : by_columns);
  });
}

void add_float32() {
  bench::add("all_close/float32", rounds, [](benchmark::State& state) {
    against_reading(state, 1.1, [] { require(op::all_close(data().expected, data().actual)); });
  });
  bench::add("compare/float32", rounds,
             [](benchmark::State& state) { passing(state, limit(1.25, 1.6), data().expected, data().actual); });
  bench::add("compare/float32_needing_atol_and_rtol", rounds, [](benchmark::State& state) {
    passing(state, limit(1.25, 1.6), data().expected, data().actual * (1 + 8e-6F));
  });
  bench::add("all_close/quantile_with_outliers", rounds, [](benchmark::State& state) {
    const Eigen::ArrayXf actual = with_outliers(200);
    against_reading(state, limit(1.25, 1.6),
                    [&] { require(op::all_close(data().expected, actual, {.quantile = 0.99})); });
  });
  bench::add("compare/masked_logits", rounds, [](benchmark::State& state) {
    Eigen::ArrayXf expected = data().expected;
    Eigen::ArrayXf actual = data().actual;
    std::minstd_rand random(4);
    for (Eigen::Index i = 0; i < count; ++i) {
      const auto third = random() % 3;
      if (third == 0) actual[i] += 1;
      if (third == 1) expected[i] = actual[i] = -HUGE_VALF;
    }
    against_reading(state, limit(2.5, 3.2), [&] { require(!op::compare(expected, actual).match()); });
  });
  add_transposed("compare/row_major_against_column_major/8192x8192", side, side, false);
  add_transposed("compare/row_major_against_column_major/7680x8704", 7680, 8704, false);
  add_transposed("compare/column_major_against_row_major/8192x8192", side, side, true);
  add_transposed("compare/column_major_against_row_major/7680x8704", 7680, 8704, true);
  add_transposed("compare/row_major_against_column_major/8191x8193", side - 1, side + 1, false);
  for (const double share : {0.5, 0.99}) {
    bench::add(share == 0.5 ? "compare/with_median_error" : "compare/with_error_quantile_0.99", rounds,
               [share](benchmark::State& state) {
                 passing(state, limit(1.6, 3), data().expected, data().actual, {}, {.error_quantiles = {share}});
               });
  }
  // Rounding errors take few values, so most that are near the median are only counted. These must be kept.
  bench::add("compare/with_median_of_distinct_errors", rounds, [](benchmark::State& state) {
    passing(state, limit(1.6, 0), data().expected, data().expected + 0.01F * normal(2), {.atol = 1},
            {.error_quantiles = {0.5}});
  });
  bench::add("compare/float32_on_all_cores", rounds,
             [](benchmark::State& state) { passing(state, 0, data().expected, data().actual, {}, {.threads = 0}); });
}

void add_gates() {
  const auto add = [](const char* name, double target, const op::Tolerance& gates) {
    bench::add(name, rounds, [=](benchmark::State& state) {
      constexpr Eigen::Index length = 32000;
      const op::Shape shape{count / length, length};
      const Eigen::ArrayXf actual = data().expected + 0.01F * normal(2);
      passing(state, limit(target, 0), op::view(data().expected.data(), shape), op::view(actual.data(), shape), gates);
    });
  };
  add("gates/snr_cosine_top1", 1.5, {.min_snr = 30, .min_cosine = 0.999, .min_top1 = 0.5});
  add("gates/with_kl", 4, {.min_snr = 30, .min_cosine = 0.999, .min_top1 = 0.5, .max_kl = 0.01});
}

void sixteen_elements(benchmark::State& state) {
  Eigen::MatrixXf expected = Eigen::MatrixXf::Random(4, 4);
  Eigen::MatrixXf actual = expected.array() + 1e-6F;
  for ([[maybe_unused]] const auto round : state) {
    benchmark::ClobberMemory();
    require(op::all_close(expected, actual));
  }
}

/// Against 100 comparisons of a tree with a hundredth of the leaves; 1 is linear.
void many_leaves(benchmark::State& state) {
  const auto tree = [](int leaves) {
    std::map<std::string, Eigen::VectorXf> items;
    for (int i = 0; i < leaves; ++i) items["layer." + std::to_string(i)] = Eigen::VectorXf::Ones(16);
    return op::Value(std::move(items));
  };
  const std::array trees{tree(1'000), tree(1'000), tree(100'000), tree(100'000)};
  const auto small = [&] {
    std::vector<op::Report> reports;
    for (int i = 0; i < 100; ++i) require(reports.emplace_back(op::compare(trees[0], trees[1])).match());
  };
  bench::measure(state, 0, small, [&] { require(op::compare(trees[2], trees[3]).match()); });
}

}  // namespace

int main(int argc, char** argv) {
  add_float32();
  add_dtypes();
  add_gates();
  benchmark::RegisterBenchmark("all_close/16_elements", sixteen_elements);
  bench::add("compare/100000_leaves", 5, many_leaves);
  return bench::run(argc, argv);
}
