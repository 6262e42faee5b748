#include <doctest/doctest.h>

#include <limits>
#include <onnxprobe/render.hpp>

#include "support/errors.hpp"

namespace op = onnxprobe;

namespace {

using op::eval::Outcome;

op::eval::Evaluation sample_results() {
  return {{{"A", "x", false, Outcome::passed, "", "", 0.0, 1, 0.5},
           {"A", "x", true, Outcome::wrong, "diff.1", "=1+1, \"a\"\n<b>|", std::numeric_limits<double>::infinity()},
           {"B_", "x", false, Outcome::no_kernel, "ort-init", "'quoted'"},
           {"B_", "x", true, Outcome::no_kernel, "ort-init", "none"}},
          {{"x", true, "v1"}, {"y", false, "install it"}}};
}

TEST_CASE("the matrix shows both modes, silent failures and unavailable exporters, which get no column") {
  const std::string text = to_string(sample_results());
  CHECK(
      text.starts_with("case         x\n"
                       "A            ok / WRONG\n"
                       "B_           no kernel\n"
                       "passed of 2  1 / 0\n"));
  CHECK_CONTAINS(text, "Silent failures\n  A, x, dynamic: diff.1: ");
  CHECK_CONTAINS(text, "y is unavailable: install it");
}

TEST_CASE("messages stay text in CSV and Markdown") {
  CHECK_CONTAINS(op::to_csv(sample_results()), "A,x,true,0,wrong,1,diff.1,\"'=1+1, \"\"a\"\"\n<b>|\",inf,0,0\n");
  CHECK_CONTAINS(op::to_markdown(sample_results()),
                 "| case | x |\n|---|---|\n| A | ok / WRONG |\n| B_ | no kernel |\n");
  CHECK_CONTAINS(op::to_markdown(sample_results()), R"("a"\\x0a\<b\>\|)");
}

TEST_CASE("JSON and CSV read back as what was written") {
  const op::eval::Evaluation results = sample_results();
  CHECK(op::to_json(op::eval::parse_evaluation(op::to_json(results))) == op::to_json(results));
  CHECK(op::to_json(op::eval::Evaluation{op::eval::parse_evaluation(op::to_csv(results)).records, results.exporters}) ==
        op::to_json(results));
  CHECK(op::eval::parse_evaluation("\xEF\xBB\xBFsuccess,dynamic,exporter,case\r\n1,TRUE,x,A\r\n")
            .find("A", "x", true)
            ->success());
}

TEST_CASE("a CSV that went through a spreadsheet still reads") {
  const auto results = op::eval::parse_evaluation("Case; Exporter;Dynamic;Success;max_abs\n;;;;\n A ;x;0;1;0,5\n \n");
  REQUIRE(results.size() == 1);
  CHECK(results.find("A", "x", false)->max_abs == 0.5);
}

TEST_CASE("a CSV may have a title, a sep= line, a repeated heading, and flags written as floats") {
  for (const char* text : {"sep=;\ncase;exporter;dynamic;success\nA;x;0,0;1,0\nB;x;1;0\n",
                           "Results, 5\" of them\n,,,\n\"case\",exporter,dynamic,success\nA,x,False,1.0\nB,x,1.0,0.0\n",
                           "case,exporter,dynamic,success\nA,x,0,1\ncase,exporter,dynamic,success\nB,x,1,0\n"}) {
    CAPTURE(text);
    const op::eval::Evaluation results = op::eval::parse_evaluation(text);
    REQUIRE(results.size() == 2);
    CHECK(results.find("A", "x", false)->success());
    CHECK_FALSE(results.find("B", "x", true)->success());
  }
}

TEST_CASE("results that contradict themselves are refused, since one row could hide a regression") {
  const auto refusal = [](const char* text) {
    return test::error_of([&] { return op::eval::parse_evaluation(text); });
  };
  const op::ErrorInfo error = refusal("case,exporter,dynamic,success\nA,x,0,0\nA,x,1,1\nA,x,false,1\n");
  CHECK(error.place == "row 3");
  CHECK_CONTAINS(error.cause, "as failed in row 1, and here as passed");
  CHECK_CONTAINS(refusal("case,exporter,dynamic,success,Success\nA,x,0,1,0\n").cause, "'success' twice");
  CHECK_CONTAINS(refusal("case,exporter,dynamic,success\nA,x,0,0.5\n").cause, "'success' is '0.5'");
  CHECK(
      op::eval::parse_evaluation("case,exporter,dynamic,success\nA,x,0,1\nA,x,0,1\n").find("A", "x", false)->success());
}

TEST_CASE("results that cannot be read are refused, with the row") {
  for (const char* text : {"", "case\n", "{", "{\"results\": 1}", "{\"results\": [1]}", "a,b\n1\n", "a\n\"open"}) {
    CAPTURE(text);
    CHECK(test::error_of([&] { return op::eval::parse_evaluation(text); }).code == "bad_results");
  }
  CHECK(test::error_of([] {
          return op::eval::parse_evaluation("case,exporter,dynamic,success\nA,x,0,1\nA,x,1,yes");
        }).place == "row 2");
}

TEST_CASE("a regression is a pass that is lost, or a failure that turns silent") {
  const auto regressed = [](Outcome before, Outcome now) {
    return !op::eval::regressions({{{"A", "x", false, before}}},
                                  {{{"A", "x", false, now}, {"New", "x", false, Outcome::failed}}})
                .empty();
  };
  CHECK(regressed(Outcome::passed, Outcome::failed));
  CHECK(regressed(Outcome::passed, Outcome::no_kernel));
  CHECK(regressed(Outcome::failed, Outcome::wrong));
  CHECK_FALSE(regressed(Outcome::passed, Outcome::passed));
  CHECK_FALSE(regressed(Outcome::wrong, Outcome::wrong));
  CHECK_FALSE(regressed(Outcome::wrong, Outcome::failed));
  CHECK_FALSE(regressed(Outcome::failed, Outcome::passed));
  CHECK(test::error_of([] { return op::eval::regressions(sample_results(), {{{"A", "other"}}}); }).code ==
        "bad_baseline");
}

TEST_CASE("shards merge in order, unless they overlap or come from different versions") {
  const op::eval::Evaluation later{{{"C", "x"}}, {{"x", true, "v1"}}};
  const op::eval::Evaluation whole = op::eval::merge({later, sample_results()});
  CHECK(whole.size() == 5);
  CHECK(whole[4].case_name == "C");
  CHECK(whole.exporters.size() == 2);
  CHECK_CONTAINS(test::error_of([&] { return op::eval::merge({later, later}); }).cause, "twice");
  CHECK_CONTAINS(test::error_of([&] { return op::eval::merge({later, {{}, {{"x", true, "v2"}}}}); }).cause, "v2");
}

}  // namespace
