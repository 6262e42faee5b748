// Decoding, against a decoder that is worked out in plain C++.

#include <onnxprobe/formats.hpp>
#include <onnxprobe/render.hpp>

#include "support/tool.hpp"
#include "toy.hpp"

namespace test::toy {

TEST_CASE("a cache, a recurrent state and no cache all give the tokens that plain C++ does") {
  Shelf shelf;
  const std::array models{shelf(with_cache()), shelf(without_cache()), shelf(recurrent())};
  std::mt19937 random(5);
  for (std::size_t round = 0; round < 6; ++round) {
    Tokens start(1 + random() % 5);
    for (std::int64_t& token : start) token = static_cast<std::int64_t>(random() % vocabulary);
    const auto report = op::decode(runtime(), models[round % 3], models[round / 2], prompt(start), {.steps = 10});
    CHECK_MESSAGE(report.match(), report);
    CHECK_FALSE(report.first_different_token());
    CHECK(report.sequences.at(0).prompt == start);
    CHECK(report.sequences[0].reference == Maths().greedy(start, 10));
    CHECK(report.sequences[0].candidate == Maths().greedy(start, 10));
  }
}

TEST_CASE("a faulty decoder goes on with its own text, is measured on the reference's, and its node is named") {
  Shelf shelf;
  const Tokens start{3, 1, 4};
  const Maths faulty{.gain = 1.03125};
  const auto report = op::decode(runtime(), shelf(with_cache()), shelf(with_gain(with_cache(), "1.03125")),
                                 prompt(start), {.steps = 20});
  const Tokens right = Maths().greedy(start, 20);
  const Tokens wrong = faulty.greedy(start, 20);
  const auto first = static_cast<std::size_t>(std::ranges::mismatch(right, wrong).in1 - right.begin());
  REQUIRE((first > 0 && first < 18));
  const op::DecodedSequence& sequence = report.sequences.at(0);
  CHECK(sequence.reference == right);
  CHECK(sequence.candidate == wrong);
  CHECK(report.first_different_token() == first);
  Tokens text = start;
  for (std::size_t i = 0; i < right.size(); text.push_back(right[i++])) {
    Logits expected = Maths().logits(text);
    CHECK(sequence.steps.at(i).kl.value_or(-1) == doctest::Approx(kl(expected, faulty.logits(text))).epsilon(1e-3));
    CHECK(sequence.steps[i].same_top1 == (faulty.greedy(text, 1)[0] == right[i]));
    std::ranges::sort(expected);
    CHECK(sequence.steps[i].margin == doctest::Approx(expected[7] - expected[6]).epsilon(1e-3));
  }
  CHECK(report.verdict() == op::Verdict::different);
  CHECK(report.wrong.value().step == 0);
  CHECK(report.located.value().culprit.value().name == "make_scaled");
  CHECK_FALSE(contains(op::to_string(report), "near tie"));
}

TEST_CASE("a wrong cache shows in the next step's logits, and is blamed on the step that wrote it") {
  Shelf shelf;
  const auto report = op::decode(runtime(), shelf(with_cache()),
                                 shelf(replaced(with_cache(), "Identity(keys)", "Tanh(keys)")), prompt({3, 1}));
  CHECK(report.wrong.value().step == 1);
  CHECK(report.wrong->call == "step 0");
  CHECK(report.located.value().culprit.value().name == "make_present_key");
}

TEST_CASE("a small fault that begins late is found at its step, although the tokens stay the same") {
  Shelf shelf;
  const std::string late = replaced(with_cache(), "column = Unsqueeze(places, two)", R"(
      limit = Constant<value = float {10.99}>()
      capped = Min(places, limit)
      column = Unsqueeze(capped, two))");
  const auto report = op::decode(runtime(), shelf(with_cache()), shelf(late), prompt({3, 1}), {.steps = 11});
  CHECK_FALSE(report.first_different_token());
  CHECK(report.wrong.value().step == 10);
}

TEST_CASE("a near tie changes the text and not the verdict, unless that is strict") {
  Shelf shelf;
  const auto ending_with = [&](const std::string& bias) {
    return shelf(replaced(with_cache(), "logits = Mul(wave, three)",
                          "bias = Constant<value = float[8] {" + bias + R"(, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0}>()
        level = ReduceMax<axes = [2]>(wave)
        logits = Add(level, bias))"));
  };
  auto report =
      op::decode(runtime(), ending_with("2.0000005, 2.0"), ending_with("2.0, 2.0000005"), prompt({3, 1}), {.steps = 3});
  CHECK_MESSAGE(report.match(), report);
  CHECK(report.sequences.at(0).reference == Tokens{0, 0, 0});
  CHECK(report.sequences[0].candidate == Tokens{1, 1, 1});
  CHECK_CONTAINS(op::to_string(report), "a near tie");
  report.strict = true;
  CHECK_FALSE(report.match());
}

TEST_CASE("rounding that a chaotic state blows up is no fault, and no match either") {
  Shelf shelf;
  const auto chaotic = [&](const std::string& turn) {
    return shelf(replaced(recurrent(), "new_state = Identity(sum)",
                          turn + "\n swing = Sin(turn)\n new_state = Mul(swing, three)"));
  };
  const auto report =
      op::decode(runtime(), chaotic("turn = Mul(sum, three)"),
                 chaotic("small = Mul(sum, tenth)\n triple = Mul(small, three)\n turn = Div(triple, tenth)"),
                 prompt({3}), {.steps = 14});
  CHECK_MESSAGE(report.verdict() == op::Verdict::inconclusive, report);
  CHECK_CONTAINS(codes_of(report.warnings), "build-up");
}

TEST_CASE("gates hold over all steps together, and a tolerance at each") {
  Shelf shelf;
  const auto decoded = [&, right = shelf(with_cache()),
                        wrong = shelf(with_gain(with_cache(), "1.0009765625"))](const op::Tolerance& tolerance) {
    return op::decode(runtime(), right, wrong, prompt({3, 1, 4}), {.steps = 12, .tolerance = tolerance});
  };
  Tokens text{3, 1, 4};
  double mean = 0;
  double worst = 0;
  for (const std::int64_t token : Maths().greedy(text, 12)) {
    const double nats = kl(Maths().logits(text), Maths{.gain = 1.0009765625}.logits(text));
    mean += nats / 12;
    worst = std::max(worst, nats);
    text.push_back(token);
  }
  REQUIRE(worst > 1.5 * mean);
  CHECK(decoded({.max_kl = 1.1 * mean}).match());
  CHECK(decoded({.max_kl = 0.9 * mean}).verdict() == op::Verdict::different);
  CHECK(decoded({.atol = 1e-3, .max_kl = 1.1 * mean}).verdict() == op::Verdict::different);
  CHECK(decoded({.atol = 0.1}).match());
}

TEST_CASE("logits that prove nothing are inconclusive") {
  Shelf shelf;
  const auto loose = op::decode(runtime(), shelf(with_cache()), shelf(with_gain(with_cache(), "2.0")), prompt({3, 1}),
                                {.tolerance = {.atol = 100}});
  CHECK(loose.verdict() == op::Verdict::inconclusive);
  const auto nans = shelf(replaced(with_cache(), "wave = Sin(scaled)", "wave = Asin(scaled)"));
  CHECK(op::decode(runtime(), nans, nans, prompt({0})).verdict() == op::Verdict::inconclusive);
}

TEST_CASE("rows that are padded on the left decode as they do alone, and end at their own stop token") {
  Shelf shelf;
  const auto right = shelf(with_cache());
  const auto padded = [](const Tokens& mask) {
    return std::vector<op::Recording>{
        {"rows", op::dict(op::kw("input_ids", ids({3, 1, 4, 0, 0, 5}, 2)), op::kw("attention_mask", ids(mask, 2)))}};
  };
  const auto until_stop = [](Tokens tokens) {
    if (const auto stop = std::ranges::find(tokens, 2); stop != tokens.end()) tokens.erase(stop + 1, tokens.end());
    return tokens;
  };
  const auto report =
      op::decode(runtime(), right, shelf(with_gain(with_cache(), "1.03125")), padded({1, 1, 1, 0, 0, 1}),
                 {.steps = 20, .stop_tokens = {2}, .tolerance = {.max_kl = 10}});
  for (const auto& [row, start] : {std::pair(0U, Tokens{3, 1, 4}), std::pair(1U, Tokens{5})}) {
    CHECK(report.sequences.at(row).reference == until_stop(Maths().greedy(start, 20)));
    CHECK(report.sequences[row].candidate == until_stop(Maths{.gain = 1.03125}.greedy(start, 20)));
  }
  CHECK_CONTAINS(error_of([&] { return op::decode(runtime(), right, right, padded({1, 1, 1, 1, 1, 0})); }).cause,
                 "row 1 of the prompt ends with padding");
}

TEST_CASE("an encoder feeds a merged decoder, and is blamed for its own fault") {
  Shelf shelf;
  const auto decoder = shelf(merged());
  const std::vector<op::Recording> sound{
      {"sound", op::dict(op::kw("input_features", op::Tensor(std::vector(24, 0.5F), {1, 3, 8})),
                         op::kw("decoder_input_ids", ids({6, 2})))}};
  op::DecodeOptions options{.steps = 8, .encoder = shelf(encoder)};
  const auto same = op::decode(runtime(), decoder, decoder, sound, options);
  CHECK_MESSAGE(same.match(), same);
  CHECK(same.sequences.at(0).candidate == Maths{.offset = 0.75}.greedy({6, 2}, 8));

  options.reference_encoder = std::exchange(options.encoder, shelf(replaced(encoder, "Relu", "Sqrt")));
  const auto other = op::decode(runtime(), decoder, decoder, sound, options);
  CHECK(other.sequences.at(0).candidate == Maths{.offset = 1.5}.greedy({6, 2}, 8));
  CHECK(other.wrong.value().model == options.encoder);
  CHECK(other.located.value().culprit.value().name == "make_last_hidden_state");
}

TEST_CASE("a recording may hold several generations, and tokens that were not the best") {
  Shelf shelf;
  const auto model = shelf(with_cache());
  const Tokens greedy = Maths().greedy({3, 1}, 6);
  std::vector<op::Recording> calls = recorded(joined({3, 1}, {greedy.begin(), greedy.end() - 1}), 2);
  std::ranges::copy(recorded({7, 7, 7, 7, 7}, 1), std::back_inserter(calls));
  const auto report = op::decode(runtime(), calls, model);
  CHECK_MESSAGE(report.match(), report);
  REQUIRE(report.sequences.size() == 2);
  CHECK(report.sequences[0].candidate == greedy);
  CHECK(report.sequences[1].candidate == joined({7, 7, 7, 7}, Maths().greedy({7, 7, 7, 7, 7}, 1)));
  CHECK_CONTAINS(report.notes.at(0), "passed over its best token");

  const auto faulty = op::decode(runtime(), calls, shelf(replaced(with_cache(), "Identity(keys)", "Tanh(keys)")));
  CHECK(faulty.wrong.value().step == 1);
  CHECK(faulty.wrong->call == "call0");

  calls.erase(calls.begin() + 2);
  CHECK(error_of([&] { return op::decode(runtime(), calls, model); }).code == "not_a_generation");
}

TEST_CASE("a candidate that stops running is a difference, and a model that is no decoder an error") {
  Shelf shelf;
  const auto right = shelf(with_cache());
  const auto short_table = shelf(replaced(with_cache(), "places = Cast<to = 1>(position_ids)", R"(
      known = Constant<value = float[4] {0.0, 1.0, 2.0, 3.0}>()
      places = Gather(known, position_ids))"));
  const auto report = op::decode(runtime(), right, short_table, prompt({3, 1}), {.steps = 6});
  CHECK(report.wrong.value().step == 3);
  CHECK(report.sequences.at(0).reference == Maths().greedy({3, 1}, 6));
  CHECK(report.sequences[0].candidate == Maths().greedy({3, 1}, 3));
  CHECK_CONTAINS(error_of([&] { return op::decode(runtime(), short_table, right, prompt({3, 1})); }).cause,
                 "the reference fails at step 3");
  CHECK(error_of([&] { return op::decode(runtime(), right, shelf(encoder), prompt({3})); }).code == "not_a_decoder");
  const auto forgetful = shelf(replaced(with_cache(), ", float[batch, total, 8] present_key", ""));
  CHECK_CONTAINS(error_of([&] { return op::decode(runtime(), right, forgetful, prompt({3})); }).cause,
                 "no output goes on from the input 'past_key'");
}

TEST_CASE("the tool decodes, and writes JSON and a page with a point for each step") {
  Shelf shelf;
  const std::string right = shelf(with_cache());
  const std::string inputs = shelf.folder / "prompt.npz";
  const std::string page = shelf.folder / "report.html";
  op::save_any(inputs, prompt({3, 1, 4})[0].inputs);
  const ToolRun run = run_tool({"decode", right, shelf(with_gain(with_cache(), "1.03125")), "--inputs", inputs,
                                "--steps", "20", "--json", "--html", page});
  CHECK(run.status == 1);
  CHECK(run.json()["sequences"][0]["candidate"] == Maths{.gain = 1.03125}.greedy({3, 1, 4}, 20));
  CHECK(run.json()["culprit"]["name"] == "make_scaled");
  CHECK_CONTAINS(read_file(page), "<title>step 19, token ");
  CHECK(run_tool({"decode", right, right, "--inputs", inputs, "--json"}).json()["first_different_token"].is_null());
  CHECK_CONTAINS(run_tool({"decode", right, right}).err, "needs a prompt");
  CHECK(run_tool({"decode", right, right, "--inputs", inputs, "--stop", "end"}).status == 2);
}

}  // namespace test::toy
