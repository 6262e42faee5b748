#include <doctest/doctest.h>

#include <onnxprobe/adapters/onnxruntime.hpp>
#include <onnxprobe/store.hpp>

#include "store/trees.hpp"
#include "support/files.hpp"

namespace runtime_test {

namespace op = onnxprobe;

TEST_CASE("ONNX Runtime gives back what was saved, from the file or from external data") {
  const test::TempFolder folder;
  const op::Runtime runtime = op::OnnxRuntime();
  std::vector<float> x(100);
  for (std::size_t i = 0; i < x.size(); ++i) x[i] = static_cast<float>(i);
  for (const std::size_t limit : {std::size_t{1} << 30U, std::size_t{0}}) {
    op::save(folder / "x.onnx", op::dict(op::kw("a_", x), op::kw("b", op::list(op::none, "text", x))),
             {.external_above = limit});
    const op::Value outputs = runtime.load(folder / "x.onnx").run(op::dict());
    CHECK(test::elements<float>(outputs["dict_%0___tensor"]) == x);
    CHECK(test::elements<std::string>(outputs["dict._b___list_1___array"])[0] == "text");
    CHECK(test::elements<float>(outputs["dict._b___list_2.___tensor"]) == x);
  }
}

TEST_CASE("ONNX Runtime runs the builder's random nodes, sequences and dicts") {
  const std::vector<double> x{2, 3, 4};
  op::MiniOnnxBuilder builder;
  builder.append_output_initializer("w", x, {.randomize = true});
  builder.append_output_sequence("s", op::list(x, x));
  builder.append_output_dict("d", op::dict(op::kw("a", x)));
  const op::Value outputs = op::Runtime(op::OnnxRuntime()).load(builder.to_onnx()).run(op::dict());
  const op::Summary drawn = op::summarize(outputs["w"].tensor().view());
  CHECK((outputs["w"].tensor().shape() == op::Shape{3} && drawn.min >= 2 && drawn.max <= 4));
  CHECK(test::elements<double>(outputs["s"][1]) == x);
  CHECK(test::elements<std::string>(outputs["d___keys"])[0] == "a");
}

}  // namespace runtime_test
