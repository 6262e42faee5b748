#include <doctest/doctest.h>

#include <onnxprobe/eval.hpp>
#include <onnxprobe/graph/value_info.hpp>
#include <set>

#include "support/errors.hpp"

namespace op = onnxprobe;

namespace {

const std::vector<op::eval::Case>& all_cases() {
  static const std::vector<op::eval::Case> cases = op::eval::discover();
  return cases;
}

std::string selected(const std::vector<std::string>& wanted) {
  return op::detail::join(op::eval::select_cases(all_cases(), wanted), " ", [](const auto& one) { return one.name; });
}

op::Value eager_result(const std::string& name, std::size_t set) {
  const op::eval::Case one = op::eval::select_cases(all_cases(), {name}).front();
  return one.eager(one.input_sets.at(set));
}

TEST_CASE("discover gives 46 described cases, each with a second input set") {
  CHECK(all_cases().size() == 46);
  for (const op::eval::Case& one : all_cases()) {
    CAPTURE(one.name);
    CHECK_FALSE(one.description.empty());
    CHECK_FALSE(one.feature.empty());
    CHECK_FALSE(one.dynamic.empty());
    CHECK(one.input_sets.size() >= 2);
  }
}

TEST_CASE("inputs come from SplitMix64, so they are the same everywhere") {
  // Its first output for the seed 0 is 0xE220A8397B1DCDAF.
  const op::eval::Case one = op::eval::select_cases(all_cases(), {"ControlFlowCond"}).front();
  CHECK(*one.input_sets[0][0].tensor().data<float>() == 0xE220A8p-24F);
}

TEST_CASE("eager results agree with answers worked out by hand") {
  using Floats = std::vector<float>;
  CHECK(op::all_close(Floats{12, 15, 18}, eager_result("ControlFlowScan", 0)));
  CHECK(op::all_close(Floats{224, 640, 1296, -8}, eager_result("ControlFlowScan2Carried", 0)[1]));
  CHECK(op::all_close(Floats{-0.01F, 0.02F}, eager_result("ControlFlowCondNestedModule", 0)));
  CHECK(op::all_close(Floats{-5000, 7000}, eager_result("ControlFlowCondNestedModule", 1)));
  CHECK(op::all_close(Floats{-45, -41}, eager_result("ControlFlowCondNestedModule", 2)));
  CHECK(op::string_type(eager_result("ControlFlowCondNonZero", 0), {.with_shape = true}) == "(T7s2x12,T7s8,T7s8)");
  CHECK(op::string_type(eager_result("SignatureInt2", 1), {.with_shape = true}) == "T1s8x8");
}

TEST_CASE("a dynamic reference graph frees the declared axes and no others, and a static one none") {
  for (const op::eval::Case& one : all_cases()) {
    for (const bool dynamic : {false, true}) {
      CAPTURE(one.name);
      std::set<std::pair<std::string, int>> declared;
      std::set<std::pair<std::string, int>> found;
      for (const auto& axis : dynamic ? one.dynamic : std::vector<op::eval::DynamicAxis>())
        declared.emplace(axis.input, axis.axis);
      for (const op::ValueInfo& input :
           op::detail::graph::declared_inputs(op::eval::reference_exporter().run(one, dynamic).model->graph())) {
        if (input.kind == op::ValueInfo::Kind::sequence)
          std::erase_if(declared, [&](const auto& axis) { return axis.first.starts_with(input.name); });
        if (input.kind == op::ValueInfo::Kind::sequence || input.is_optional) continue;
        for (std::size_t axis = 0; axis < input.shape->size(); ++axis) {
          if (!(*input.shape)[axis].size) found.emplace(input.name, static_cast<int>(axis));
        }
      }
      CHECK(found == declared);
    }
  }
}

TEST_CASE("cases are chosen by name, list or regular expression") {
  CHECK(selected({"InplaceAdd"}) == "InplaceAdd");
  CHECK(selected({"TypeBFloat16, AtenRollPos", "AtenRollPos"}) == "AtenRollPos TypeBFloat16");
  CHECK(selected({"AtenRoll*"}) == "AtenRollPos AtenRollRelu");
  CHECK(selected({".*Int[0-9]{1,2}$"}) == "SignatureInt1 SignatureInt2");
}

TEST_CASE("an unknown name is an error that suggests the nearest") {
  CHECK(test::error_of([] { return selected({"AtenRollPos", "atenrolrelu"}); }).remedy == "did you mean AtenRollRelu?");
  CHECK(test::error_of([] { return selected({"Roll.*"}); }).code == "unknown_name");
  CHECK(test::error_of([] { return selected({"*Scan*"}); }).code == "bad_pattern");
  CHECK(test::error_of([] { return op::eval::find_exporters({"export_strict"}); }).remedy ==
        "did you mean export-strict?");
}

TEST_CASE("shards hold every case once") {
  std::multiset<std::string> names;
  for (std::size_t index = 1; index <= 4; ++index) {
    for (const op::eval::Case& one : op::eval::shard(all_cases(), index, 4)) names.insert(one.name);
  }
  CHECK(names.size() == 46);
  CHECK(std::set(names.begin(), names.end()).size() == 46);
  CHECK(test::error_of([] { return op::eval::shard(all_cases(), 0, 4); }).code == "bad_argument");
  CHECK(test::error_of([] { return op::eval::shard(all_cases(), 5, 4); }).code == "bad_argument");
}

}  // namespace
