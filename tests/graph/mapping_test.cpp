#include <doctest/doctest.h>

#include <algorithm>
#include <onnxprobe/graph/mapping/mapping.hpp>
#include <random>

#include "support/errors.hpp"
#include "support/models.hpp"

namespace {

namespace op = onnxprobe;
using Names = std::vector<std::string>;
using Tags = std::vector<float>;

/// A tensor that can be told from the others by its one element.
op::Value tag(int number) { return Tags{static_cast<float>(number)}; }

onnx::ModelProto model_taking(const Names& names) {
  onnx::ModelProto model = test::model_of("g (float[N] x) => (float[N] y) { y = Neg(x) }");
  const onnx::ValueInfoProto input = model.graph().input(0);
  model.mutable_graph()->clear_input();
  for (const std::string& name : names) (*model.mutable_graph()->add_input() = input).set_name(name);
  return model;
}

Tags tags_fed(const Names& names, const op::Value& inputs, const op::MapOptions& options = {}) {
  const op::Value feeds = op::map_inputs(model_taking(names), inputs, options).feeds;
  Tags tags;
  for (const std::string& name : names) tags.push_back(feeds[name].as<Tags>().at(0));
  return tags;
}

/// In layer i, the key has the tag 2i and the value 2i + 1.
op::Value tagged_cache(int layers, int first = 0) {
  std::vector<op::Value> keys;
  std::vector<op::Value> values;
  for (int i = 0; i < layers; ++i) {
    keys.push_back(tag(first + 2 * i));
    values.push_back(tag(first + 2 * i + 1));
  }
  return op::Value::object("DynamicCache",
                           {{"key_cache", op::Value::list(keys)}, {"value_cache", op::Value::list(values)}});
}

op::Value tagged_layers(int layers, bool named) {
  std::vector<op::Value> items;
  items.reserve(static_cast<std::size_t>(layers));
  for (int i = 0; i < layers; ++i) {
    items.push_back(named ? op::dict(op::kw("keys", tag(2 * i)), op::kw("values", tag(2 * i + 1)))
                          : op::tuple(tag(2 * i), tag(2 * i + 1)));
  }
  return op::Value::list(items);
}

}  // namespace

TEST_CASE("every layout of a cache meets every naming of it, in any order of the model's inputs") {
  const std::vector<std::pair<std::string, std::string>> namings{
      {"past_key_values_#_0", "past_key_values_#_1"},
      {"past_key_values.#.key", "past_key_values.#.value"},
      {"past_key_values_key_cache_#", "past_key_values_value_cache_#"},
      {"past.#.key", "past.#.value"},
      {"past_key_#", "past_value_#"},
      {"k#", "v#"},
      {"layer#KeyIn", "layer#ValueIn"},
      {"cache_k_#", "cache_v_#"},
      {"mem_#_0", "mem_#_1"}};
  std::mt19937 random(5);
  for (const int layers : {2, 3, 12}) {
    for (const auto& naming : namings) {
      std::vector<int> order(static_cast<std::size_t>(2 * layers));
      std::iota(order.begin(), order.end(), 0);
      std::shuffle(order.begin(), order.end(), random);
      Names names{"tokens"};
      Tags expected{99};
      for (const int number : order) {
        std::string name = number % 2 == 0 ? naming.first : naming.second;
        names.push_back(name.replace(name.find('#'), 1, std::to_string(number / 2)));
        expected.push_back(static_cast<float>(number));
      }
      for (const op::Value& cache : {tagged_cache(layers), tagged_layers(layers, false), tagged_layers(layers, true)}) {
        INFO(naming.first, " from ", op::string_type(cache));
        CHECK(tags_fed(names, op::dict(op::kw("past_key_values", cache), op::kw("input_ids", tag(99)))) == expected);
        CHECK(tags_fed(names, op::tuple(tag(99), cache)) == expected);
      }
    }
  }
}

TEST_CASE("an encoder-decoder cache keeps self-attention and cross-attention apart") {
  const Names names{"past.0.decoder.key", "past.0.decoder.value", "past.0.encoder.key", "past.0.encoder.value",
                    "past.1.decoder.key", "past.1.decoder.value", "past.1.encoder.key", "past.1.encoder.value"};
  const op::Value cache =
      op::dict(op::kw("cross_attention_cache", tagged_cache(2, 10)), op::kw("self_attention_cache", tagged_cache(2)));
  CHECK(tags_fed(names, op::dict(op::kw("past_key_values", cache))) == Tags{0, 1, 10, 11, 2, 3, 12, 13});
}

TEST_CASE("indices that put the role before the layer are told by their ranges") {
  CHECK(tags_fed({"past_0_0", "past_0_1", "past_0_2", "past_1_0", "past_1_1", "past_1_2"},
                 op::dict(op::kw("past", tagged_cache(3)))) == Tags{0, 2, 4, 1, 3, 5});
}

TEST_CASE("a cache whose names say nothing goes by order, is marked, and can be turned") {
  const Names names{"past_0", "past_1", "past_2", "past_3"};
  const op::Value inputs = op::dict(op::kw("past", tagged_cache(2)));
  CHECK(tags_fed(names, inputs) == Tags{0, 2, 1, 3});
  CHECK(tags_fed(names, inputs, {.other_cache_order = true}) == Tags{0, 1, 2, 3});
  CHECK(tags_fed(names, op::tuple(tagged_layers(2, false)), {.other_cache_order = true}) == Tags{0, 2, 1, 3});
  for (const op::Link& link : op::map_inputs(model_taking(names), inputs).mapping.links) {
    CHECK(link.by == op::MatchedBy::order);
    CHECK(link.ambiguous);
  }
}

TEST_CASE("words match inputs that are stored in alphabetical order") {
  const op::Value inputs = op::dict(op::kw("attention_mask", tag(1)), op::kw("input_ids", tag(2)),
                                    op::kw("position_ids", tag(3)), op::kw("token_type_ids", tag(4)));
  CHECK(tags_fed({"ids", "mask", "segments", "pos"}, inputs) == Tags{2, 1, 4, 3});
  CHECK(tags_fed({"tokens", "types", "positions", "attnMask"}, inputs) == Tags{2, 4, 3, 1});
  CHECK(tags_fed({"position_ids.1", "input_ids:0", "padding_mask"}, inputs) == Tags{3, 2, 1});
}

TEST_CASE("positional arguments go by position, whatever digits the names hold") {
  CHECK(tags_fed({"input.1", "input.0", "1"}, op::tuple(tag(1), op::none, tag(2), tag(3))) == Tags{1, 2, 3});
}

TEST_CASE("the pair of args and kwargs feeds both ways, under the paths of the file") {
  const op::Value inputs = op::tuple(op::tuple(tag(1)), op::dict(op::kw("y", tag(2)), op::kw("flag", true)));
  const op::Mapping mapping = op::map_inputs(model_taking({"y", "x"}), inputs).mapping;
  CHECK(mapping.links ==
        std::vector<op::Link>{{"y", {{1, "y"}}, op::MatchedBy::name}, {"x", {{0, 0}}, op::MatchedBy::order}});
  CHECK(mapping.unused == std::vector<op::Path>{{{1, "flag"}}});
}

TEST_CASE("a dynamic input leaves a fixed one the only tensor that fits it") {
  const auto model = test::model_of("g (float[N] a, float[2] b) => (float[N] y) { y = Neg(a) }");
  const op::Value feeds = op::map_inputs(model, op::dict(op::kw("p", Tags{1, 2}), op::kw("q", Tags{3}))).feeds;
  CHECK(feeds["a"].as<Tags>() == Tags{3});
  CHECK(feeds["b"].as<Tags>() == Tags{1, 2});
}

TEST_CASE("numbers and tensors take the model's dtype, and a cast is noted") {
  const auto model = test::model_of("g (int32[N] ids, float scale, int64[1] n) => (float y) { y = Neg(scale) }");
  const auto [feeds, mapping] = op::map_inputs(model, op::tuple(std::vector<std::int64_t>{7}, 0.5, 3));
  CHECK(feeds["ids"].tensor().data<std::int32_t>()[0] == 7);
  CHECK(feeds["scale"].tensor().data<float>()[0] == 0.5F);
  CHECK(feeds["n"].tensor().shape() == op::Shape{1});
  CHECK(mapping.links[0].cast_from == op::DType::int64);
  CHECK(test::error_of([&] {
          return op::map_inputs(model, op::tuple(std::vector{std::int64_t{1} << 40}, 0.5, 3));
        }).code == "out_of_range");
}

TEST_CASE("a rule overrides the names, and a wrong rule lists the choices") {
  const op::Value inputs = op::dict(op::kw("a", tag(1)), op::kw("b", op::list(tag(2), tag(3))));
  CHECK(tags_fed({"a", "b_0", "c"}, inputs, {.rules = {{"a", "b[1]"}}}) == Tags{3, 2, 1});
  CHECK(tags_fed({"x"}, inputs, {.rules = {{"x", "b.0"}}}) == Tags{2});
  CHECK(tags_fed({"a"}, inputs, {.rules = {{"", "a"}}}) == Tags{2});
  CHECK_CONTAINS(test::error_of([&] { return tags_fed({"x"}, inputs, {.rules = {{"x", "z"}}}); }).remedy,
                 "a, b[0], b[1]");
  const onnx::ModelProto model = model_taking({"a", "a=b"});
  CHECK(op::parse_map_rule(model, "a=b=c").name == "a=b");
  CHECK_CONTAINS(test::error_of([&] { return op::parse_map_rule(model, "q=a"); }).remedy, "a, a=b, y");
}

TEST_CASE("a rule that leaves out an output keeps the input of that path") {
  const op::Value inputs = op::dict(op::kw("past", op::list(tag(1))), op::kw("spare", tag(2)));
  const op::MapOptions options{.rules = {{"", "past[0]"}}};
  const auto fed = [&](const op::Value& outputs) {
    return tags_fed({"past_0"}, inputs, op::detail::graph::options_for_inputs(options, outputs));
  };
  CHECK(fed(op::dict(op::kw("past", op::list(tag(3))))) == Tags{1});
  CHECK(fed(op::dict(op::kw("logits", tag(3)))) == Tags{2});
}

TEST_CASE("an input that is left over is an error that lists the candidates") {
  const op::ErrorInfo error =
      test::error_of([] { return tags_fed({"x", "mask"}, op::dict(op::kw("x", tag(1)), op::kw("mode", "fast"))); });
  CHECK(error.place == "mask");
  CHECK_CONTAINS(error.cause, "the candidates left are mode");
}

TEST_CASE("outputs map by their own shapes, a list to a sequence, and what is left is listed") {
  const op::Value outputs =
      op::dict(op::kw("s", op::list(tag(1), tag(2))), op::kw("wide", Tags{1, 2}), op::kw("narrow", tag(3)));
  const op::Mapping mapping = op::map_outputs(
      outputs, op::dict(op::kw("p", tag(3)), op::kw("q", op::list(tag(1), tag(2))), op::kw("r", op::none)));
  REQUIRE(mapping.links.size() == 2);
  CHECK(mapping.links[0].path.str() == "q");
  CHECK(mapping.links[1].name == "narrow");
  CHECK(mapping.unmatched == Names{"wide"});
  CHECK(mapping.unused.empty());
}

TEST_CASE("a tuple of two lists is the keys and the values") {
  const op::Value inputs = op::tuple(tag(9), op::list(tag(0), tag(2)), op::list(tag(1), tag(3)));
  CHECK(tags_fed({"x", "key_0", "value_0", "key_1", "value_1"}, inputs) == Tags{9, 0, 1, 2, 3});
}

TEST_CASE("names that say key and value are never turned") {
  CHECK(tags_fed({"past.0.key", "past.0.value", "past.1.key", "past.1.value"}, op::tuple(tagged_layers(2, false)),
                 {.other_cache_order = true}) == Tags{0, 1, 2, 3});
}
