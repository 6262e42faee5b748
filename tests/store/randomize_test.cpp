// What a randomized file gives away, and what stays usable in it.

#include <doctest/doctest.h>

#include <onnxprobe/store.hpp>
#include <set>

#include "store/protos.hpp"
#include "support/errors.hpp"

namespace randomize_test {

namespace op = onnxprobe;
using Integers = std::vector<std::int64_t>;
using Names = std::vector<std::string>;

op::Tensor row(const Integers& numbers) { return {numbers, {1, numbers.size()}}; }

op::Value randomized(const op::Value& tree) {
  return op::create_input_tensors_from_onnx_model(op::create_onnx_model_from_input_tensors(tree, {.randomize = true}));
}

Integers drawn_for(const char* key, const op::Value& tensor) {
  return test::elements<std::int64_t>(randomized(op::dict(op::kw(key, tensor)))[key]);
}

Names kept_in(const op::Value& tree) {
  Names names;
  for (const op::KeptLeaf& leaf : op::randomization_of(tree).kept) names.push_back(leaf.path.str());
  return names;
}

const Integers sentence{101, 2026, 20786, 2003, 4477, 2475, 29999, 102};

TEST_CASE("randomized token ids stay within their range, and none of them is left") {
  for (const Integers& drawn : {drawn_for("input_ids", row(sentence)), drawn_for("input_ids", sentence),
                                test::elements<std::int64_t>(randomized(op::tuple(row(sentence)))[0])}) {
    REQUIRE(drawn.size() == sentence.size());
    for (const std::int64_t id : drawn) CHECK((id >= 101 && id <= 29999 && std::ranges::count(sentence, id) == 0));
  }
}

TEST_CASE("two texts of a similar range are randomized alike, so the file tells nothing of either") {
  CHECK(drawn_for("input_ids", row(sentence)) == drawn_for("input_ids", row({7, 7, 7, 7, 30500, 9, 9, 12})));
  CHECK(drawn_for("input_ids", row({20786})) == drawn_for("input_ids", row({21000})));
}

TEST_CASE("the single token of a decoding step is replaced by a valid one") {
  for (const char* key : {"input_ids", "x"}) {
    const std::int64_t id = drawn_for(key, row({20786})).at(0);
    CHECK((id >= 0 && id < 20786));
  }
  CHECK(randomized(op::dict(op::kw("ids", op::list(20786, 4477))))["ids"][1].as<int>() < 4477);
}

TEST_CASE("the padding of labels stays in place, and no other label is negative") {
  const Integers drawn = drawn_for("labels", row({-100, -100, 900, 40, 77, -100}));
  CHECK(Integers{drawn[0], drawn[1], drawn[5]} == Integers{-100, -100, -100});
  for (const std::int64_t label : {drawn[2], drawn[3], drawn[4]}) CHECK((label >= 40 && label <= 900));
}

TEST_CASE("integers of every width and sign are drawn within their range") {
  const auto check = []<class T>(T low, T high) {
    std::vector<T> numbers(200, static_cast<T>(low + 1));
    numbers[0] = high;
    numbers[1] = low;
    const std::vector<T> drawn = test::elements<T>(randomized(op::Tensor(numbers, {2, 100})));
    CHECK((std::ranges::min(drawn) >= low && std::ranges::max(drawn) <= high));
    CHECK(std::set<T>(drawn.begin(), drawn.end()).size() > 20);
  };
  check(std::uint8_t{3}, std::uint8_t{255});
  check(std::int8_t{-128}, std::int8_t{-60});
  check(std::int16_t{-3000}, std::int16_t{500});
  check(std::numeric_limits<std::int64_t>::min(), std::numeric_limits<std::int64_t>::max());
  check(std::uint64_t{0}, std::numeric_limits<std::uint64_t>::max());

  const std::vector<std::uint8_t> pairs(50, 0x52);
  const op::Summary packed =
      op::summarize(randomized(op::TensorView(pairs.data(), op::DType::uint4, {2, 50})).tensor().view());
  CHECK((packed.min == 2 && packed.max == 5));
}

TEST_CASE("masks, positions, lengths and shapes are kept as they are, by their key or by their values") {
  for (const auto& [key, tensor] :
       std::vector<std::pair<const char*, op::Value>>{{"attention_mask", row({0, 1, 1, 2})},
                                                      {"positionIds", row({1, 1, 0, 1, 2})},
                                                      {"token_type_ids", row({0, 0, 1, 1})},
                                                      {"seq_lens", row({9, 4})},
                                                      {"x", row({1, 1, 1, 0})},
                                                      {"x", row({5, 6, 7})},
                                                      {"x", Integers{1, 3, 224, 224}},
                                                      {"x", Integers{0, 2, 2, 5, 9, 11, 20, 21, 30}}}) {
    CHECK_MESSAGE(drawn_for(key, tensor) == test::elements<std::int64_t>(tensor), key);
    CHECK(kept_in(op::dict(op::kw(key, tensor))) == Names{key});
  }
  const std::vector<float> additive{0, 0, -INFINITY};
  CHECK(test::elements<float>(randomized(additive)) == additive);
}

TEST_CASE("every leaf that stays readable is named") {
  const op::Value tree = op::dict(
      op::kw("input_ids", row(sentence)), op::kw("pixels", std::vector{0.5F, 0.25F, 0.75F}), op::kw("prompt", "hello"),
      op::kw("options", op::list(0.1, 7, true, op::Value())), op::kw("salary", std::vector{52000.0F}),
      op::kw("spectrum", std::vector<std::complex<float>>{{1, 2}}), op::kw("empty", Integers{}));
  CHECK(kept_in(tree) == Names{"prompt", "options[0]", "options[1]", "options[2]", "salary", "spectrum"});
  CHECK(kept_in(op::dict(op::kw("place", std::vector{48.85F, 2.35F}))) == Names{"place"});
  CHECK(randomized(tree)["options"][0].as<double>() == 0.1);
  CHECK_CONTAINS(op::to_string(op::randomization_of(tree)), "replaced: input_ids, pixels\n");
}

TEST_CASE("a builder randomizes ids too") {
  op::MiniOnnxBuilder builder;
  builder.append_output_initializer("ids", sentence, {.randomize = true});
  const op::Value drawn = op::create_input_tensors_from_onnx_model(builder.to_onnx());
  for (const std::int64_t id : test::elements<std::int64_t>(drawn["ids"])) CHECK(std::ranges::count(sentence, id) == 0);
}

}  // namespace randomize_test
