// The library at a glance: the calls that it was designed around, word for word.

#include <iostream>
#include <onnxprobe/eval.hpp>
#include <onnxprobe/onnxprobe.hpp>

#include "api.hpp"

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-result"
#pragma GCC diagnostic ignored "-Wunused-value"
#pragma GCC diagnostic ignored "-Wunused-variable"

namespace api {

inline void overview(float* pointer, const std::vector<std::int64_t>& ids, const Eigen::MatrixXf& x2,
                     const Eigen::MatrixXf& y2, const op::Value& expected, const op::Value& actual,
                     const onnx::ModelProto& model1, const op::Value& feeds, const onnx::ModelProto& model2,
                     const op::Runtime& runtime, const op::eval::Exporter& exporter, const op::eval::Case& a_case) {
  // NOLINTBEGIN
  // clang-format off
  // Values.
  Eigen::MatrixXf x(5, 6), y(1, 6);                     // x(i, j) is element [i, j]; files are row-major
  op::TensorView v = op::view(pointer, {2, 3, 4});      // float*, const Eigen::half*, const std::int64_t*, ...
  op::Value in = op::dict(op::kw("ids", ids), op::kw("past", op::list(x, y)), op::kw("mask", op::none));
  op::string_type(op::tuple(x), {.with_shape = true});  // "(T1s5x6,)"

  // Store.
  onnx::ModelProto proto = op::create_onnx_model_from_input_tensors(in);
  op::Value same = op::create_input_tensors_from_onnx_model(proto);
  op::save("in.onnx", in);                              // streams; atomic; any size
  op::Value loaded = op::load("in.onnx");               // mapped, not copied; tensors keep the mapping alive
  const float* p = loaded["past"][0].tensor().data<float>();
  auto m = loaded["past"][0].as<Eigen::MatrixXf>();     // and op::load<MyStruct>("in.onnx")

  op::MiniOnnxBuilder builder;
  builder.append_output_initializer("w", x, {.randomize = true});
  builder.append_output_sequence("s", op::list(x, y));
  builder.append_output_dict("d", op::dict(op::kw("a", x)));
  onnx::ModelProto model = builder.to_onnx();

  // Infer.
  op::to_string(op::guess_dynamic_dimensions(x, x2));   // any number of tensors of any types: "{0:DYNAMIC,1:DYNAMIC}"
  op::ModelInputs mi(op::Signature{"Model", {"x", "y"}}, {op::call(x, op::kw("y", y)), op::call(x2, op::kw("y", y2))});
  auto ds = mi.guess_dynamic_shapes();                  // "(({0:DYNAMIC,1:DYNAMIC},),dict(y:{1:DYNAMIC}))"
  auto [args, kwargs, moved] = mi.move_to_kwargs(mi.inputs()[0], ds);
  // "(T1s5x6,)", "dict(y:T1s1x6)", "((),dict(x:{0:DYNAMIC,1:DYNAMIC},y:{1:DYNAMIC}))"
  mi.full_name(); mi.module_name_type(); mi.true_model_name();   // "main:Model", "type(main)=Model", "Model"

  // Compare. Expected comes first, everywhere.
  bool ok = op::all_close(expected, actual, {.atol = 1e-4, .rtol = 1e-3});
  op::Report r = op::compare(expected, actual, {.atol = 1e-2, .quantile = 0.99});
  r.match(); std::cout << r;
  r.leaves[0].mismatches; r.leaves[0].max_abs;          // every leaf, passing ones too; max_abs is a double
  op::assert_all_close(expected, actual, {}, "decoder step 3");   // throws op::Mismatch, which holds the report

  // Graphs. Each takes a ModelProto or a path.
  op::inputs_from_onnx_model(model, {.init = true});    // a vector of {name, dtype, shape}
  op::build_matching_inputs(model1, feeds, model2);
  op::reorder_functions_in_proto(model);
  auto scope = op::dump_onnx("llama", {.folder = "dump", .clean = true});
  std::string dot = op::to_dot(model);

  // Evaluate (<onnxprobe/eval.hpp>). Whatever runs a model takes a type-erased op::Runtime first.
  op::eval::discover(); op::eval::run_exporter(runtime, exporter, a_case, {}); op::eval::evaluation(runtime, {});
  // clang-format on
  // NOLINTEND
}

}  // namespace api

#pragma GCC diagnostic pop
