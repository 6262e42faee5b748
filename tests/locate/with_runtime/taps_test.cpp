// Ports in plain loops, against a model that has the same weights.

#include <cmath>
#include <onnxprobe/adapters/doctest.hpp>
#include <set>

#include "support/running.hpp"
#include "support/tool.hpp"

namespace {

/// A normalisation, a layer with a GELU, and a layer with a residual.
class LoopPort {
 public:
  static constexpr std::size_t rows = 5;
  using Floats = std::vector<float>;

  explicit LoopPort(unsigned seed = 1, std::size_t columns = 24)
      : width(columns), x_(drawn(rows * width, seed, 1)), bias_(drawn(width, seed + 1, 0.05F)) {
    const float scale = 1 / std::sqrt(static_cast<float>(width));
    up_ = drawn(width * width, seed + 2, scale);
    down_ = drawn(width * width, seed + 3, scale);
    onnx::ModelProto model = test::model_of(
        R"(g (float[1,N,W] x) => (float[1,N,W] y) <float root = {1.4142135}, float one = {1}, float half = {0.5}> {
      normed = LayerNormalization<epsilon = 0.00001>(x, gain)  product = MatMul(normed, up)
      scaled = Div(product, root)  step = Erf(scaled)  raised = Add(step, one)  twice = Mul(product, raised)
      hidden = Mul(twice, half)  flat = Flatten<axis = 2>(hidden)  branch = Gemm(flat, down, bias)  y = Add(x, branch) })");
    const auto add = [&](const char* name, const Floats& values, const op::Shape& shape) {
      onnx::TensorProto& weight = *model.mutable_graph()->add_initializer();
      weight = op::detail::store::tensor_to_proto(op::Tensor(values, shape));
      weight.set_name(name);
    };
    add("gain", Floats(width, 1), {width});
    add("bias", bias_, {width});
    add("up", up_, {width, width});
    add("down", down_, {width, width});
    file = test::written(folder / "model.onnx", model);
    call = {.inputs = op::dict(op::kw("x", op::Tensor(x_, {1, rows, width})))};
  }

  /// The tensors of all rows, by name, in order.
  [[nodiscard]] std::vector<std::pair<std::string, Floats>> run() const {
    Floats normed = x_;
    for (std::size_t first = 0; first < normed.size(); first += width) {
      const std::span<float> row(&normed[first], width);
      const float mean = std::accumulate(row.begin(), row.end(), 0.0F) / static_cast<float>(width);
      for (float& value : row) value -= mean;
      const float variance = std::inner_product(row.begin(), row.end(), row.begin(), 0.0F) / static_cast<float>(width);
      for (float& value : row) value /= std::sqrt(variance + epsilon);
    }
    Floats hidden = product(normed, up_, false);
    for (float& v : hidden)
      v *= (1 + (by_tanh ? std::tanh(0.7978846F * (v + 0.044715F * v * v * v)) : std::erf(v / std::sqrt(2.0F)))) / 2;
    const Floats unbiased = product(hidden, down_, transposes);
    Floats branch = unbiased;
    Floats y = x_;
    for (std::size_t i = 0; i < y.size(); ++i) y[i] += branch[i] += bias_[i % width];
    return {{"normed", normed}, {"hidden", hidden}, {"unbiased", unbiased}, {"branch", branch}, {"out", y}};
  }

  [[nodiscard]] op::Taps taps(const std::set<std::string>& names, op::DType dtype = op::DType::float32) const {
    op::Taps made;
    for (const auto& [name, values] : run()) {
      if (names.contains(name)) made(name, op::cast(op::Tensor(values, {rows, width}), dtype));
    }
    return made;
  }

  [[nodiscard]] op::LocateReport locate(const op::Taps& tapped, const op::LocateOptions& options = {}) const {
    return op::locate(test::runtime(), file, tapped, call, options);
  }

  const std::size_t width;
  float epsilon = 1e-5F;
  bool by_tanh = false;
  bool transposes = false;
  test::TempFolder folder;
  std::filesystem::path file;
  op::Recording call;

 private:
  static Floats drawn(std::size_t count, unsigned seed, float scale) {
    auto values = test::random_tensor({count}, seed).as<Floats>();
    for (float& value : values) value *= scale;
    return values;
  }

  [[nodiscard]] Floats product(const Floats& left, const Floats& weight, bool is_transposed) const {
    Floats result(left.size());
    for (std::size_t i = 0; i < result.size(); ++i) {
      const std::size_t column = i % width;
      for (std::size_t k = 0; k < width; ++k)
        result[i] += left[i - column + k] * weight[is_transposed ? column * width + k : k * width + column];
    }
    return result;
  }

  Floats x_, bias_, up_, down_;
};

std::string first_wrong_tap(const op::LocateReport& report) {
  return report.wrong_tap ? report.taps[*report.wrong_tap].name : "none";
}

bool behaves_as_if(const op::LocateReport& report, const std::string& words) {
  INFO(op::to_string(report));
  REQUIRE(report.causes.size() == 1);
  return report.proven && test::contains(report.causes[0], words);
}

}  // namespace

TEST_CASE("a correct port matches, whichever taps it has, in any layout and dtype") {
  std::mt19937 random(3);
  for (unsigned round = 0; round < 12; ++round) {
    // A plain loop over 700 terms rounds much further than the engine's kernel.
    const LoopPort port(round * 10, round == 0 ? 700 : 8 + random() % 40);
    const op::DType dtype = std::array{op::DType::float32, op::DType::float16, op::DType::float64}[round % 3];
    op::Taps taps;
    for (const auto& [name, values] : port.run()) {
      const auto width = static_cast<std::int64_t>(port.width);
      const std::array<op::TensorView, 3> layouts{op::view(values.data(), {values.size()}),
                                                  op::view(values.data(), {LoopPort::rows, width}),
                                                  op::view(values.data(), {width, LoopPort::rows}, {1, width})};
      if (name == "out" || random() % 2 == 0) taps(name, op::cast(op::Tensor(layouts[random() % 3]), dtype));
    }
    const op::LocateReport report = port.locate(taps);
    INFO(op::to_string(report));
    CHECK(report.match());
    CHECK(report.warnings.empty());
    CHECK(test::contains(op::to_string(report), "rounding of float16") == (dtype == op::DType::float16));
  }
}

TEST_CASE("the usual slips are named, at the first tap that shows them") {
  LoopPort port;
  const std::set<std::string> all{"normed", "hidden", "branch", "out"};
  SUBCASE("an epsilon") {
    port.epsilon = 3e-4F;
    CHECK(first_wrong_tap(port.locate(port.taps(all))) == "normed");
    CHECK(behaves_as_if(port.locate(port.taps({"out"})), "'make_normed' were 0.0003, not 1e-05"));
  }
  SUBCASE("the other GELU") {
    port.by_tanh = true;
    const op::LocateReport report = port.locate(port.taps(all));
    CHECK(first_wrong_tap(report) == "hidden");
    CHECK(report.taps.at(report.last_right_tap.value()).name == "normed");
    CHECK(report.nodes.size() == 6);
    CHECK(report.culprit.value().op == "Erf");
    CHECK(behaves_as_if(report, "tanh approximation, not of its exact form"));
    CHECK(test::contains(report.source, "taps_test.cpp:"));
  }
  SUBCASE("a transposed weight, whose result is near no tensor") {
    port.transposes = true;
    const op::LocateReport report = port.locate(port.taps(all));
    CHECK(first_wrong_tap(report) == "branch");
    CHECK(behaves_as_if(report, "the weight of Gemm 'make_branch' were transposed"));
  }
}

TEST_CASE("a fault shows at its tap even where the output hides it") {
  LoopPort port;
  port.by_tanh = true;
  op::Taps taps = port.taps({"hidden"});
  taps("out", port.taps({"out"}, op::DType::bfloat16).all()[0].tensor);
  const op::LocateReport report = port.locate(taps);
  CHECK(report.taps[1].status == op::TapStatus::right);
  CHECK(first_wrong_tap(report) == "hidden");
}

TEST_CASE("a tap that the reference has no tensor for is no fault, however near to one it is") {
  LoopPort port;
  const op::LocateReport report = port.locate(port.taps({"hidden", "unbiased", "out"}));
  CHECK(report.match());
  CHECK(report.taps[1].status == op::TapStatus::unmatched);
  CHECK(test::contains(op::to_string(report), "unmatched   'unbiased'"));

  op::Taps taps;
  taps("scratch", test::random_tensor({LoopPort::rows, port.width}, 99));
  port.epsilon = 1e-3F;
  taps("out", port.run().back().second);
  CHECK(first_wrong_tap(port.locate(taps)) == "out");
}

TEST_CASE("a port may take one row at a time") {
  const LoopPort right;
  LoopPort wrong;
  wrong.by_tanh = true;
  for (const std::size_t first_wrong_row : {LoopPort::rows, std::size_t{3}}) {
    op::Taps taps;
    for (std::size_t row = 0; row < LoopPort::rows; ++row) {
      for (const auto& [name, values] : (row < first_wrong_row ? right : wrong).run())
        taps(name, std::span(values).subspan(row * right.width, right.width));
    }
    const op::LocateReport report = right.locate(taps);
    CHECK(report.match() == (first_wrong_row == LoopPort::rows));
    if (report.match()) continue;
    CHECK(first_wrong_tap(report) == "hidden#3");
    CHECK(report.first_wrong.value().reference_name == "hidden[:,3]");
    CHECK(behaves_as_if(report, "tanh"));
  }
}

TEST_CASE("taps that could not have shown a fault are no match") {
  const LoopPort port;
  const auto undecided = [&](const op::Taps& taps) {
    const op::LocateReport report = port.locate(taps);
    CHECK(report.verdict() == op::Verdict::inconclusive);
    return test::codes_of(report.warnings);
  };
  CHECK(undecided(op::Taps::of(port.call.inputs)) == " nothing-compared");
  // The residual may have been forgotten.
  CHECK(undecided(port.taps({"hidden", "branch"})) == " untapped-steps");
  op::Taps trailing = port.taps({"normed"});
  trailing("other size", test::random_tensor({7}));
  CHECK(undecided(trailing) == " unmatched-tap untapped-steps");
  op::Taps named_as_output;
  named_as_output("y", port.run()[0].second);
  CHECK(undecided(named_as_output) == " untapped-steps");

  const op::LocateReport begun = port.locate(port.taps({"normed"}));
  CHECK(begun.match());
  CHECK(test::contains(op::to_string(begun), "they end before the reference does"));
}

TEST_CASE("an output that is zeros, NaN, or reshaped where it should be transposed is wrong") {
  const LoopPort port;
  const std::vector<float> right = port.run().back().second;
  const auto width = static_cast<std::int64_t>(port.width);
  const op::Tensor turned = op::Tensor(op::view(right.data(), {width, LoopPort::rows}, {1, width})).clone();
  std::vector<float> one_nan = right;
  one_nan[17] = std::nanf("");
  for (const op::Value& output : {op::Value(std::vector<float>(right.size())), op::Value(one_nan),
                                  op::Value(op::view(turned.data<float>(), {LoopPort::rows, width}))}) {
    op::Taps taps = port.taps({"hidden"});
    taps("out", output);
    CHECK(first_wrong_tap(port.locate(taps)) == "out");
  }
}

TEST_CASE("a tolerance judges taps in the floor's place") {
  LoopPort port;
  port.by_tanh = true;
  const op::Taps taps = port.taps({"normed", "hidden", "out"});
  CHECK(port.locate(taps, {.tolerance = {.atol = 0.01}}).match());
  CHECK(first_wrong_tap(port.locate(
            taps, {.compare = {.per_leaf = {{.pattern = "hidden", .atol = 0.01}}}, .auto_tolerance = true})) == "out");
  const op::LocateOptions mistyped{.compare = {.per_leaf = {{.pattern = "hiden", .atol = 1}}}};
  CHECK(test::error_of([&] { static_cast<void>(port.locate(taps, mistyped)); }).code == "unmatched_pattern");
}

TEST_CASE("one assertion and the tool report the first wrong tap") {
  LoopPort port;
  ONNXPROBE_CHECK_TAPS(test::runtime(), port.file, port.taps({"out"}), port.call);
  port.epsilon = 1e-3F;
  const op::Taps taps = port.taps({"normed", "out"});
  const op::ErrorInfo failure =
      test::error_of([&] { op::assert_taps_match(test::runtime(), port.file, taps, port.call); });
  CHECK(failure.code == "mismatch");
  CHECK(test::contains(failure.cause, "'normed', at " + taps.all()[0].source));

  taps.save(port.folder / "taps.onnx");
  op::save(port.folder / "in.onnx", port.call.inputs);
  const test::ToolRun run = test::run_tool({"locate", port.file, port.folder / "taps.onnx", "--inputs",
                                            port.folder / "in.onnx", "--json", "--html", port.folder / "page.html"});
  CHECK(run.status == 1);
  CHECK(run.json()["tap"]["name"] == "normed");
  CHECK(run.json()["tap"]["source"] == taps.all()[0].source);
  CHECK(run.json()["region"].size() == 1);
  CHECK(test::contains(test::read_file(port.folder / "page.html"), "were 0.001"));
  CHECK(test::contains(test::run_tool({"locate", port.file, port.folder / "taps.onnx"}).err, "--inputs names none"));
}
