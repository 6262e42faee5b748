#include <doctest/doctest.h>

#include "support/errors.hpp"
#include "support/models.hpp"
#include "support/tool.hpp"

TEST_CASE("show prints a declared dimension of -1 as unknown, and one of 0 as 0") {
  const test::TempFolder folder;
  onnx::ModelProto model = test::model_of("g (float[1,0,N] x) => (float[1,0,N] y) { y = Identity(x) }");
  onnx::TypeProto& type = *model.mutable_graph()->mutable_input(0)->mutable_type();
  type.mutable_tensor_type()->mutable_shape()->mutable_dim(0)->set_dim_value(-1);

  CHECK_CONTAINS(test::run_tool({"show", test::written(folder / "m.onnx", model)}).out, "x  float32[?,0,N]\n");
}
