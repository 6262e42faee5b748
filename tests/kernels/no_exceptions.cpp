// Compiled with -fno-exceptions. no_exceptions.sh names a mistake for it to make.

#include <map>
#include <onnxprobe/compare.hpp>
#include <string_view>

namespace op = onnxprobe;

int main(int argc, char** argv) {
  const std::string_view mistake = argc > 1 ? argv[1] : "";
  // Enough for two threads.
  const std::vector<float> expected(1'100'000, 1);
  std::vector<float> actual = expected;
  actual.back() = 2;
  const op::Value tree = std::map<std::string, std::vector<float>>{{"logits", {1, 2}}};

  if (mistake == "tolerance") return op::all_close(expected, actual, {.atol = -1}) ? 0 : 1;
  if (mistake == "mismatch") op::assert_all_close(expected, actual, {}, "the logits");
  if (mistake == "key") return tree["logit"].is_none() ? 0 : 1;
  if (mistake == "kind") return tree.as<std::vector<std::vector<float>>>().empty() ? 0 : 1;
  const bool works = op::compare(expected, actual, {}, {.threads = 2}).leaves[0].mismatches == 1 &&
                     op::all_close(expected, actual, {.min_snr = 30}) && op::all_close(tree, tree);
  return works ? 0 : 1;
}
