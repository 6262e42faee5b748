#include "mixed.hpp"

#include <doctest/doctest.h>

#include <random>

#include "support/oracle.hpp"

TEST_CASE("files built for different processors keep their own kernels, and give the oracle's verdicts") {
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  std::vector<float> expected(10'001);
  std::vector<float> actual;
  actual.reserve(expected.size());
  for (float& value : expected) actual.push_back((value = normal(random)) * 1.001F);

  for (const double rtol : {0.0009, 0.001, 0.0011}) {
    const std::int64_t wanted =
        test::oracle({expected.begin(), expected.end()}, {actual.begin(), actual.end()}, false, 1e-7, rtol, true)
            .mismatches;
    const Judgement plain = judge_on_x86_64(expected, actual, rtol);
    const Judgement wide = judge_on_x86_64_v3(expected, actual, rtol);
    CHECK(plain.kernel != wide.kernel);
    for (const Judgement& judgement : {plain, wide}) {
      CHECK(judgement.mismatches == wanted);
      CHECK(judgement.close == (wanted == 0));
    }
  }
}
