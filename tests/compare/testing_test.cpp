#include <onnxprobe/adapters/doctest.hpp>
#include <onnxprobe/testing.hpp>

#include "support/errors.hpp"
#include "support/files.hpp"

namespace op = onnxprobe;

namespace {

/// Sets ONNXPROBE_GOLDEN for a scope.
class GoldenMode {
 public:
  explicit GoldenMode(const std::string& mode) {
    op::detail::platform::set_environment_variable("ONNXPROBE_GOLDEN", mode);
  }
  GoldenMode(const GoldenMode&) = delete;
  GoldenMode& operator=(const GoldenMode&) = delete;
  ~GoldenMode() { op::detail::platform::set_environment_variable("ONNXPROBE_GOLDEN", std::nullopt); }
};

}  // namespace

TEST_CASE("a golden file is recorded, checked and updated only on request") {
  const test::TempFolder folder;
  const std::filesystem::path file = folder / "golden/logits.onnx";
  const std::filesystem::path left_behind = folder / "golden/logits.actual.onnx";
  const std::vector<float> logits{1, 2};
  const std::vector<float> changed{1, 3};
  const auto code_for = [&](const op::Value& value) {
    return test::error_of([&] { op::assert_matches_golden(file, value); }).code;
  };

  CHECK(code_for(logits) == "missing_golden");
  CHECK_FALSE(exists(file));
  {
    const GoldenMode mode("record");
    ONNXPROBE_CHECK_GOLDEN(file, logits, {.atol = 1e-4});
    CHECK_FALSE(exists(left_behind));
    CHECK(code_for(changed) == "mismatch");
  }
  CHECK(op::load<std::vector<float>>(file) == logits);
  CHECK(op::load<std::vector<float>>(left_behind) == changed);
  {
    const GoldenMode mode("update");
    ONNXPROBE_REQUIRE_GOLDEN(file, changed);
  }
  ONNXPROBE_CHECK_CLOSE(op::load(file), changed, {.atol = 0, .rtol = 0});
  const GoldenMode mode("yes");
  CHECK(code_for(changed) == "bad_argument");
}
