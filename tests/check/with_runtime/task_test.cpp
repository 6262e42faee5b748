#include <onnxprobe/check/intervals.hpp>
#include <onnxprobe/render.hpp>

#include "support/running.hpp"
#include "support/tool.hpp"

namespace {

const std::string passes_on = "g (float[N,2] x) => (float[N,2] y) { y = Identity(x) }";

/// In the first `wrong` of them, the recording has the other class.
std::vector<op::Recording> classified_samples(int count, int wrong) {
  std::vector<op::Recording> calls;
  calls.reserve(static_cast<std::size_t>(count));
  for (int i = 0; i < count; ++i) {
    const float recorded = i < wrong ? 1.02F + 0.01F * static_cast<float>(i) : 0.98F;
    calls.push_back({"sample" + std::to_string(i), op::Tensor(std::vector{1.0F, 0.99F}, {1, 2}),
                     op::Tensor(std::vector{1.0F, recorded}, {1, 2})});
  }
  return calls;
}

op::CheckReport check_pooled(const std::vector<op::Recording>& calls, const op::Tolerance& gates) {
  return op::check(test::runtime(), test::model_of(passes_on), calls, {.tolerance = gates, .pool = true});
}

/// The cache is x in steps of `step`.
std::string with_quantised_cache(const std::string& step) {
  return "g (float[N,8] x) => (float[N,8] logits, float[N,8] cache) <float step = {" + step +
         "}, int8 zero = {0}> { logits = Identity(x) codes = QuantizeLinear(x, step, zero) cache = "
         "DequantizeLinear(codes, step, zero) }";
}

/// Keeps the boxes whose score, the square of `x`, is above 0.25.
const std::string detector =
    R"(g (float[N] x, float[N,2] all) => (float[K,2] boxes, float[K] scores) <float least = {0.25}> {
  squares = Mul(x, x) kept = Greater(squares, least) boxes = Compress<axis = 0>(all, kept) scores = Compress<axis = 0>(squares, kept) })";

op::CheckReport check_detector(float last_x, const std::vector<float>& scores, const op::Tolerance& tolerance) {
  const std::vector<float> all{10, 20, 30, 45, 70, 5, 90, 60};
  // The recording has the boxes in another order.
  std::vector<float> boxes{70, 5, 10, 20, 30, 45, 90, 60};
  boxes.resize(2 * scores.size());
  const op::Recording call{
      "call", op::Value::dict({{"x", std::vector{0.9F, 0.8F, 0.7F, last_x}}, {"all", op::Tensor(all, {4, 2})}}),
      op::Value::dict({{"boxes", op::Tensor(boxes, {std::ssize(scores), 2})}, {"scores", scores}})};
  return op::check(test::runtime(), test::model_of(detector), {call},
                   {.tolerance = tolerance, .compare = {.sets = {op::ItemSet({"boxes", "scores"})}}});
}

}  // namespace

TEST_CASE("pooled gates hold over all calls, and name the worst") {
  const std::vector<op::Recording> calls = classified_samples(40, 2);
  CHECK_FALSE(op::check(test::runtime(), test::model_of(passes_on), calls, {.tolerance = {.min_top1 = 0.95}}).match());
  const op::CheckReport report = check_pooled(calls, {.min_top1 = 0.95});
  CHECK(report.match());
  REQUIRE(report.pooled.size() == 1);
  CHECK(report.pooled[0].quality.top1 == doctest::Approx(0.95));
  CHECK(report.pooled[0].worst[0].call == 1);
  CHECK(report.pooled[0].worst[1].call == 0);
  // Wilson's interval for 38 of 40 at t = 2.0227, from SciPy.
  CHECK(report.pooled[0].top1_interval->low == doctest::Approx(0.8298).epsilon(0.001));
  CHECK(report.pooled[0].top1_interval->high == doctest::Approx(0.9867).epsilon(0.001));
  CHECK_CONTAINS(op::to_string(report), "MATCH: the gates hold over 40 calls");
  CHECK_CONTAINS(op::to_string(check_pooled(calls, {.min_top1 = 0.96})),
                 "DIFFERENT: 1 output too far off over 40 calls");
}

TEST_CASE("pooling excuses no NaN and no tolerance, and needs a gate") {
  std::vector<op::Recording> calls = classified_samples(40, 1);
  CHECK_FALSE(check_pooled(calls, {.atol = 0.02, .min_top1 = 0.9}).match());
  CHECK(check_pooled(calls, {.atol = 0.04, .min_top1 = 0.9}).match());
  CHECK(test::error_of([&] { return check_pooled(calls, {.atol = 1}); }).code == "bad_argument");
  calls[7].inputs = op::Tensor(std::vector{1.0F, NAN}, {1, 2});
  const op::CheckReport report = check_pooled(calls, {.min_top1 = 0.5});
  CHECK_FALSE(report.match());
  CHECK_FALSE(report.calls[7].match());
}

TEST_CASE("95% intervals cover the truth about that often, although the rows of a call are alike") {
  constexpr int rounds = 400;
  int shares = 0;
  int means = 0;
  for (unsigned seed = 0; seed < rounds; ++seed) {
    std::mt19937 random(seed);
    std::vector<op::detail::check::Ratio> agreements;
    std::vector<op::detail::check::Ratio> divergences;
    for (int call = 0; call < 60; ++call) {
      const auto rows = static_cast<double>(5 + random() % 20);
      agreements.push_back({random() % 5 == 0 ? rows / 2 : rows, rows});
      divergences.push_back({-rows * std::log((static_cast<double>(random()) + 1) / 0x1p32), rows});
    }
    const auto covers = [](const std::optional<op::Interval>& interval, double truth) {
      return interval->low <= truth && truth <= interval->high ? 1 : 0;
    };
    shares += covers(op::detail::check::interval_of_share(agreements), 0.9);
    means += covers(op::detail::check::interval_of_ratio(divergences), 1);
  }
  for (const int covered : {shares, means}) {
    CHECK(covered >= 0.91 * rounds);
    CHECK(covered <= 0.99 * rounds);
  }
}

TEST_CASE("beside a gate, a quantised model's other outputs fail only if they are no nearer than zeros") {
  const op::Value x = test::random_tensor({4, 8});
  const std::vector<op::Recording> calls{{"call", x, op::Value::dict({{"logits", x}, {"cache", x}})}};
  for (const bool pool : {false, true}) {
    const op::CheckOptions options{.compare = {.per_leaf = {{.pattern = "logits", .max_kl = 0.01}}}, .pool = pool};
    CHECK(op::check(test::runtime(), test::model_of(with_quantised_cache("0.05")), calls, options).match());
    const op::CheckReport zeros =
        op::check(test::runtime(), test::model_of(with_quantised_cache("50.0")), calls, options);
    CHECK_FALSE(zeros.match());
    CHECK_CONTAINS(op::to_string(zeros), "no nearer to the reference than zeros");
  }
}

TEST_CASE("an output without a gate that is far off is named") {
  const op::Value x = test::random_tensor({4, 8});
  const op::CheckReport report = op::check(test::runtime(), test::model_of(with_quantised_cache("3.0")),
                                           {{"call", x, op::Value::dict({{"logits", x}, {"cache", x}})}},
                                           {.compare = {.per_leaf = {{.pattern = "logits", .max_kl = 0.01}}}});
  CHECK(test::codes_of(report.warnings) == " ungated-output");
}

TEST_CASE("one loud call does not carry the pooled SNR") {
  const auto row = [](float value) { return op::Tensor(std::vector{value, 2 * value}, {1, 2}); };
  const op::Recording lost{"lost", row(0), row(1)};
  CHECK_FALSE(check_pooled({{"loud", row(1e4F), row(1e4F)}, lost, lost}, {.min_snr = 40}).match());
}

TEST_CASE("labels pool under a gate on top-1") {
  std::vector<op::Recording> calls = classified_samples(20, 1);
  for (op::Recording& call : calls)
    call.outputs =
        op::Value::dict({{"y", call.outputs}, {"label", std::vector<std::int64_t>{call.name == "sample0" ? 1 : 0}}});
  const onnx::ModelProto model = test::model_of(
      "g (float[N,2] x) => (float[N,2] y, int64[N] label) { y = Identity(x) label = ArgMax<axis = 1, keepdims = 0>(x) "
      "}");
  const auto outputs_that_fail = [&](double gate) {
    const op::CheckReport report =
        op::check(test::runtime(), model, calls, {.tolerance = {.min_top1 = gate}, .pool = true});
    CHECK(report.calls[0].match());
    return std::ranges::count(report.pooled, false, &op::PooledOutput::match);
  };
  CHECK(outputs_that_fail(0.95) == 0);
  CHECK(outputs_that_fail(0.96) == 2);
}

TEST_CASE("the floor judges the pairs of a set") {
  CHECK(check_detector(0.1F, {0.49F, 0.81F, 0.64F}, {}).match());
  CHECK_FALSE(check_detector(0.1F, {0.49F, 0.8101F, 0.64F}, {}).match());
}

TEST_CASE("an item within rounding of a threshold is a tie, and one further off is missing or extra") {
  const std::vector<float> three{0.49F, 0.81F, 0.64F};
  for (const op::Tolerance& tolerance : {op::Tolerance(), op::Tolerance{.atol = 1e-3}}) {
    const op::CheckReport missing = check_detector(0.5F, {0.49F, 0.81F, 0.64F, 0.25000003F}, tolerance);
    CHECK(missing.match());
    CHECK(test::codes_of(missing.warnings) == " tie");
    CHECK(check_detector(0.50000006F, three, tolerance).match());
    CHECK_FALSE(check_detector(0.4999F, {0.49F, 0.81F, 0.64F, 0.2501F}, tolerance).match());
    CHECK_CONTAINS(op::to_string(check_detector(0.5001F, three, tolerance)), "0 missing, 1 extra");
    // A tie excuses no fault in its item, or beside it.
    CHECK_FALSE(check_detector(0.5F, {0.49F, 0.81F, 0.64F, 0.26F}, tolerance).match());
    CHECK_FALSE(check_detector(0.50000006F, {0.49F, 0.83F, 0.64F}, tolerance).match());
  }
}
