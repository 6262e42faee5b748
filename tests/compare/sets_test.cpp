#include <numeric>
#include <onnxprobe/compare.hpp>
#include <random>

#include "support/errors.hpp"

namespace op = onnxprobe;

namespace {

struct Detection {
  std::array<float, 4> box;
  float score;
  std::int64_t label;
};

op::Value detections_of(const std::vector<Detection>& items, op::Shape leading = {}) {
  std::vector<float> boxes;
  std::vector<float> scores;
  std::vector<std::int64_t> labels;
  for (const Detection& item : items) {
    boxes.insert(boxes.end(), item.box.begin(), item.box.end());
    scores.push_back(item.score);
    labels.push_back(item.label);
  }
  leading.push_back(std::ssize(items) / op::detail::checked_count(leading));
  op::Shape wide = leading;
  wide.push_back(4);
  return op::Value::dict({{"boxes", op::Tensor(boxes, wide)},
                          {"scores", op::Tensor(scores, leading)},
                          {"labels", op::Tensor(labels, leading)}});
}

const std::vector<Detection> four_found{{{10, 20, 50, 80}, 0.75F, 1},
                                        {{200, 30, 260, 90}, 0.5F, 2},
                                        {{5, 150, 45, 300}, 0.25F, 1},
                                        {{400, 410, 480, 470}, 0.125F, 7}};

op::CompareOptions as_set(double share = 1) { return {.sets = {op::ItemSet({"boxes", "scores", "labels"}, share)}}; }

op::Report compare_detections(const std::vector<Detection>& actual, double share = 1,
                              const op::Tolerance& tolerance = {}) {
  const op::Report report = op::compare(detections_of(four_found), detections_of(actual), tolerance, as_set(share));
  CHECK(op::all_close(detections_of(four_found), detections_of(actual), tolerance, as_set(share)) == report.match());
  return report;
}

using Point = std::array<float, 2>;

/// The most pairs of points within 1 of each other, by trying every way.
std::int64_t most_pairs(std::span<const Point> left, const std::vector<Point>& right, unsigned taken = 0) {
  if (left.empty()) return 0;
  std::int64_t most = most_pairs(left.subspan(1), right, taken);
  for (std::size_t i = 0; i < right.size(); ++i) {
    if ((taken >> i & 1U) == 0 && std::abs(left[0][0] - right[i][0]) <= 1 && std::abs(left[0][1] - right[i][1]) <= 1)
      most = std::max(most, 1 + most_pairs(left.subspan(1), right, taken | 1U << i));
  }
  return most;
}

op::TensorView view_of_points(const std::vector<Point>& points) {
  return {points.data(), op::DType::float32, {std::ssize(points), 2}};
}

}  // namespace

TEST_CASE("the items of a set match in any order, and their leaves compare the pairs") {
  std::vector<Detection> shuffled{four_found[2], four_found[0], four_found[3], four_found[1]};
  shuffled[0].score += 0.0078125F;
  const op::Report report = compare_detections(shuffled, 1, {.atol = 0.01});
  CHECK(report.match());
  REQUIRE(report.leaves.size() == 4);
  CHECK(report.leaves[0].set->matched == 4);
  CHECK(report.leaves[2].max_abs == 0.0078125);
  CHECK_FALSE(op::all_close(detections_of(four_found), detections_of(shuffled), {.atol = 0.01}));
}

TEST_CASE("a set's report lists what is missing, extra and changed") {
  std::vector<Detection> actual{four_found[1], {{90, 90, 120, 130}, 0.875F, 4}, four_found[0], four_found[2]};
  actual[0].label = 3;
  const std::string text = op::to_string(compare_detections(actual));
  CHECK_CONTAINS(text, "2 of 4 items along axis 0 pair; 1 missing, 1 extra, 1 changed");
  CHECK_CONTAINS(text, "changed [1]: labels 2 became 3\n");
  CHECK_CONTAINS(text, "missing [3]: boxes (400, 410, 480, 470); scores 0.125; labels 7\n");
  CHECK_CONTAINS(text, "extra [1]: boxes (90, 90, 120, 130); scores 0.875; labels 4\n");
}

TEST_CASE("the share that must pair is of the larger side, and each item pairs once") {
  const std::vector<Detection> fewer(four_found.begin(), four_found.end() - 1);
  CHECK_FALSE(compare_detections(fewer).match());
  CHECK(compare_detections(fewer, 0.75).match());
  CHECK_FALSE(compare_detections(fewer, 0.76).match());
  CHECK_FALSE(compare_detections({}, 0.01).match());
  std::vector<Detection> twice = four_found;
  twice.insert(twice.end(), four_found.begin(), four_found.end());
  CHECK(compare_detections(twice, 0.5).match());
  CHECK_FALSE(compare_detections(twice, 0.51).match());
}

TEST_CASE("a score stays with its box, and a tolerance for pixels excuses no label") {
  std::vector<Detection> parted = four_found;
  std::swap(parted[0].score, parted[1].score);
  CHECK_FALSE(compare_detections(parted).match());
  std::vector<Detection> relabelled = four_found;
  ++relabelled[0].label;
  CHECK_FALSE(compare_detections(relabelled, 1, {.atol = 2}).match());
  op::CompareOptions named = as_set();
  named.per_leaf = {{.pattern = "labels", .atol = 1}};
  CHECK(op::all_close(detections_of(four_found), detections_of(relabelled), {}, named));
}

TEST_CASE("each image of a batch has a set of its own") {
  const auto matches = [](const std::vector<Detection>& actual) {
    return op::all_close(detections_of(four_found, {2}), detections_of(actual, {2}), {}, as_set());
  };
  CHECK(matches({four_found[1], four_found[0], four_found[3], four_found[2]}));
  CHECK_FALSE(matches({four_found[2], four_found[3], four_found[0], four_found[1]}));
  CHECK(op::all_close(detections_of(four_found, {1}), detections_of({four_found[3], four_found[0], four_found[1]}, {1}),
                      {}, as_set(0.75)));
}

TEST_CASE("the coordinates of a single box are not taken for a set") {
  const op::CompareOptions options{.sets = {op::ItemSet({"*"})}};
  CHECK_FALSE(op::all_close(Eigen::Matrix<float, 1, 4>(1, 2, 3, 4).reshaped(1, 4).eval(),
                            Eigen::Matrix<float, 1, 4>(2, 1, 3, 4).reshaped(1, 4).eval(), {}, options));
  CHECK(op::all_close(std::vector<float>{1, 2, NAN}, std::vector<float>{NAN, 2, 1}, {}, options));
}

TEST_CASE("one leaf whose first axis may be a batch needs its axis named") {
  const op::Tensor poses(std::vector<float>{1, 2, 3, 4}, {2, 2, 1});
  const op::Tensor mirrored(std::vector<float>{2, 1, 4, 3}, {2, 2, 1});
  op::ItemSet set({"*"});
  CHECK(test::error_of([&] { return op::all_close(poses, mirrored, {}, {.sets = {set}}); }).code == "bad_set");
  set.axis = 0;
  CHECK_FALSE(op::all_close(poses, mirrored, {}, {.sets = {set}}));
}

TEST_CASE("pixels do not hide a score that is packed beside them") {
  const op::Tensor packed(std::vector{500.0F, 0.9F, 300.0F, 0.8F}, {2, 2});
  const op::Tensor unsure(std::vector{500.0F, 0.1F, 300.0F, 0.2F}, {2, 2});
  CHECK_FALSE(op::all_close(packed, unsure, {.min_snr = 30}, {.sets = {op::ItemSet({"*"})}}));
}

TEST_CASE("gates judge the pairs of a set") {
  std::vector<Detection> noisy(four_found.rbegin(), four_found.rend());
  for (Detection& item : noisy) item.score *= 1.01F;
  CHECK(compare_detections(noisy, 1, {.min_snr = 39}).match());
  CHECK_FALSE(compare_detections(noisy, 1, {.min_snr = 41}).match());
}

TEST_CASE("a set pairs as many items as any pairing can") {
  for (unsigned seed = 0; seed < 400; ++seed) {
    std::mt19937 random(seed);
    const auto points = [&] {
      std::vector<Point> made(1 + random() % 7);
      for (Point& point : made) point = {static_cast<float>(random() % 9) / 2, static_cast<float>(random() % 5) / 2};
      return made;
    };
    const std::vector<Point> left = points();
    const std::vector<Point> right = points();
    const op::Report report = op::compare(view_of_points(left), view_of_points(right), {.atol = 1, .rtol = 0},
                                          {.sets = {op::ItemSet({"*"})}});
    CAPTURE(seed);
    CHECK(report.leaves[0].set->matched == most_pairs(left, right));
    CHECK(report.leaves[1].match());
  }
}

TEST_CASE("leaves that cannot be a set are refused, or fail if they are the actual ones") {
  const op::Value tree = detections_of(four_found);
  const auto error_with = [&](const op::Value& expected, const op::ItemSet& set) {
    return test::error_of([&] { return op::compare(expected, expected, {}, {.sets = {set}}); });
  };
  CHECK(error_with(tree, op::ItemSet({"boxes", "score"})).code == "unmatched_pattern");
  CHECK(error_with(tree, op::ItemSet({"boxes"}, 95)).code == "bad_set");
  const op::Value uneven =
      op::Value::dict({{"boxes", tree["boxes"]}, {"scores", std::vector<float>{1}}, {"labels", tree["labels"]}});
  CHECK_CONTAINS(error_with(uneven, op::ItemSet({"*"})).cause, "scores, which is float32[1]");
  CHECK_CONTAINS(op::to_string(op::compare(tree, uneven, {}, as_set(0.1))),
                 "the actual scores is [1], which does not fit");
}

TEST_CASE("rows that look reordered get a hint, and other wrong rows do not") {
  const auto hint_for = [](const std::vector<Detection>& actual) {
    const op::LeafReport boxes =
        op::compare(detections_of(four_found), detections_of(actual), {}, {.hints = true}).leaves[0];
    return boxes.hints.empty() ? std::string() : boxes.hints[0].code;
  };
  CHECK(hint_for({four_found[1], four_found[0], four_found[3], four_found[2]}) == "reordered");
  CHECK(hint_for({four_found[1], four_found[0], {{1, 2, 3, 4}, 0, 0}, four_found[3], four_found[2]}) == "reordered");
  CHECK(hint_for({{{1, 9, 3, 4}, 0, 0}, {{7, 2, 8, 5}, 0, 0}, four_found[2], four_found[3]}) != "reordered");
}
