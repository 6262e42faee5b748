#include <doctest/doctest.h>

#include <onnxprobe/store.hpp>

#include "support/errors.hpp"
#include "support/tool.hpp"

namespace op = onnxprobe;

namespace {

/// Two files that differ by 0.5 in `logits`, and not in `ids`.
class ComparedFiles {
 public:
  ComparedFiles() {
    op::save(folder_ / "e.onnx", op::dict(op::kw("logits", std::vector{1.0F, 2.0F}), op::kw("ids", std::vector{7})));
    op::save(folder_ / "a.onnx", op::dict(op::kw("logits", std::vector{1.0F, 2.5F}), op::kw("ids", std::vector{7})));
  }

  [[nodiscard]] test::ToolRun compare(std::vector<std::string> flags) const {
    flags.insert(flags.begin(), "compare");
    flags.insert(flags.end(), {folder_ / "e.onnx", folder_ / "a.onnx"});
    return test::run_tool(flags);
  }

 private:
  test::TempFolder folder_;
};

}  // namespace

TEST_CASE("the tool gives the computed answer on every hard comparison") {
  const std::string folder = "tests/data/compare/";
  for (const auto& known : nlohmann::json::parse(test::read_file(folder + "cases.json"))) {
    INFO(known["id"].get<std::string>(), ": ", known["why"].get<std::string>());
    std::vector<std::string> words{"compare", folder + known["expected"].get<std::string>(),
                                   folder + known["actual"].get<std::string>(), "--json"};
    for (const std::string name : {"atol", "rtol", "quantile"}) {
      if (!known[name].is_null()) words.insert(words.end(), {"--" + name, known[name].dump()});
    }
    if (known["equal_nan"] == false) words.emplace_back("--no-equal-nan");
    const test::ToolRun run = test::run_tool(words);
    REQUIRE(run.status == (known["match"] == true ? 0 : 1));
    const nlohmann::json report = run.json();
    std::int64_t mismatches = 0;
    double max_abs = 0;
    for (const auto& leaf : report["leaves"]) {
      mismatches += leaf["mismatches"].get<std::int64_t>();
      if (leaf["max_abs"].is_number()) max_abs = std::max(max_abs, leaf["max_abs"].get<double>());
    }
    if (!known["mismatches"].is_null()) CHECK(mismatches == known["mismatches"]);
    if (!known["max_abs"].is_null()) CHECK(max_abs == known["max_abs"]);
  }
}

TEST_CASE("tolerances are read in every usual spelling, for all leaves or for some") {
  const ComparedFiles files;

  CHECK(files.compare({}).status == 1);
  for (const char* typed : {"5e-1", "0.5", "5E-01", ".5", "+0.5", " 0.5 ", "logits=0.5", "log*=0.5"}) {
    CHECK_MESSAGE(files.compare({"--atol", typed}).status == 0, typed);
  }
  CHECK(files.compare({"--atol", "1", "--atol", "logits=0"}).status == 1);
  CHECK(files.compare({"--quantile", "logits=0.5", "--json"}).json()["leaves"][0]["mismatches"] == 1);
}

TEST_CASE("a mistyped tolerance exits 2 and names the cause") {
  const ComparedFiles files;
  const auto complaint = [&](const std::string& flag, const std::string& value) {
    const test::ToolRun run = files.compare({flag + "=" + value});
    CHECK(run.status == 2);
    CHECK(run.out.empty());
    return run.err;
  };

  CHECK_CONTAINS(complaint("--atol", "0,001"), "not a comma");
  CHECK_CONTAINS(complaint("--quantile", "99"), "for 99 percent, give 0.99");
  CHECK_CONTAINS(complaint("--rtol", "-1"), "must be 0 or more");
  CHECK_CONTAINS(complaint("--rtol", "nan"), "must be 0 or more");
  CHECK_CONTAINS(complaint("--atol", "logit=1"), "'logit' matches no leaf");
  CHECK_CONTAINS(complaint("--threads", "two"), "not a whole number");
}

TEST_CASE("the tool prints its version and examples, and no colour into a pipe") {
  CHECK(test::run_tool({"--version"}).out == "onnxprobe " + std::string(op::version) + "\n");
  CHECK_CONTAINS(test::run_tool({"compare", "--help"}).out, "Examples:\n  onnxprobe compare");
  CHECK(test::run_tool({}).status == 2);
  CHECK(test::run_tool({"comprae"}).status == 2);
  CHECK_FALSE(test::contains(ComparedFiles().compare({}).out, "\x1b"));
}
