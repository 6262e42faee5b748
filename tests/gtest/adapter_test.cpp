#include <gtest/gtest-spi.h>

#include <onnxprobe/adapters/gtest.hpp>

TEST(GoogleTestAdapter, PassesWithinTheTolerance) {
  const Eigen::Vector2f expected(1, 2);
  const Eigen::Vector2f actual(1, 2.01F);
  ONNXPROBE_EXPECT_CLOSE(expected, actual, {.atol = 0.1, .rtol = 0});
  ONNXPROBE_ASSERT_CLOSE(expected, expected);
}

TEST(GoogleTestAdapter, ReportsAtTheCallersLine) {
  testing::TestPartResultArray failures;
  int line = 0;
  {
    const testing::ScopedFakeTestPartResultReporter reporter(&failures);
    line = __LINE__ + 1;
    ONNXPROBE_EXPECT_CLOSE(Eigen::Vector2f(1, 2), Eigen::Vector2f(1, 3)) << "step 3";
  }
  ASSERT_EQ(failures.size(), 1);
  const std::string message = failures.GetTestPartResult(0).message();
  EXPECT_EQ(failures.GetTestPartResult(0).line_number(), line);
  EXPECT_NE(message.find("1 of 2 elements differ"), std::string::npos) << message;
  EXPECT_NE(message.find("step 3"), std::string::npos) << message;
}
