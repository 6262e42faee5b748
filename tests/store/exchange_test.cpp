// Files that go between two systems. scripts/test-portability.sh runs each case on both, in the folder that
// ONNXPROBE_EXCHANGE names.

#include <doctest/doctest.h>

#include <onnxprobe/store.hpp>

#include "store/filled.hpp"
#include "store/trees.hpp"

namespace exchange_test {

namespace op = onnxprobe;

/// Calls `visit(file, tree, options)` for trees that are the same on every system.
template <class Visit>
void for_each_file(const Visit& visit) {
  const std::optional<std::string> named = op::detail::platform::environment_variable("ONNXPROBE_EXCHANGE");
  REQUIRE(named);
  const std::filesystem::path folder = op::detail::path_of(*named);
  for (unsigned seed = 0; seed < 200; ++seed) {
    visit(folder / (std::to_string(seed) + ".onnx"), test::RandomTrees(seed).tree(), op::SaveOptions{});
  }
  visit(folder / u8"模型 é🙂.onnx", test::filled(1), test::with_data);
}

TEST_CASE("exchange: write" * doctest::skip()) {
  for_each_file(
      [](const auto& file, const op::Value& tree, const op::SaveOptions& options) { op::save(file, tree, options); });
}

TEST_CASE("exchange: read" * doctest::skip()) {
  for_each_file([](const auto& file, const op::Value& tree, const op::SaveOptions& /*options*/) {
    CHECK(test::exact(op::load(file)) == test::exact(tree));
  });
}

}  // namespace exchange_test
