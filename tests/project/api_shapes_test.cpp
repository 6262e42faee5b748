// The public names of shapes/. See api.hpp.

#include <onnxprobe/shapes.hpp>

#include "api.hpp"

namespace api {

inline void dynamic_shapes(const Eigen::MatrixXf& x, const std::vector<op::Value>& values, std::ostream& out) {
  const op::DynamicShapes shapes = op::guess_dynamic_shape_object(values[0], values[1]);
  are<op::DynamicShapes>(op::DynamicShapes(), op::DynamicShapes(shapes.tree()), shapes["x"][0],
                         op::guess_dynamic_dimensions(x, values[0]), op::guess_dynamic_dimensions(values));
  are<bool>(shapes.is_none());
  are<std::vector<std::int64_t>>(shapes.axes());
  are<std::size_t>(shapes.size());
  prints(out, shapes);
}

inline void model_inputs(const op::Signature& signature, const std::vector<op::Value>& stored) {
  const std::vector<op::Call> calls = op::ModelInputs::process_inputs(stored);
  const op::ModelInputs inputs(signature, calls, op::ModelInputsOptions{.level = 1, .method_name = "f", .name = "n"});
  are<op::ModelInputs>(op::ModelInputs(signature, stored), op::ModelInputs(signature, {calls[0], calls[1]}));
  are<op::Signature>(inputs.signature());
  are<int>(inputs.level());
  are<std::string>(inputs.method_name(), inputs.name(), inputs.true_model_name(), inputs.full_name(),
                   inputs.module_name_type());
  are<op::SymbolicShapes>(inputs.guess_symbolic_shapes());
  const op::MovedShapes moved = inputs.move_to_kwargs(inputs.inputs()[0], inputs.guess_dynamic_shapes());
  are<op::Value>(moved.args, moved.kwargs);
  are<op::DynamicShapes>(moved.dynamic_shapes);
}

inline void symbolic_shapes(const std::vector<op::Value>& calls, std::ostream& out) {
  const op::TensorNames names{.path = op::Path{} / "x", .name = "x", .axes = {"batch"}};
  const op::SymbolicShapeOptions options{
      .signature = {}, .outputs = calls, .call_names = {"first"}, .input_names = {names}, .output_names = {names}};
  const op::SymbolicShapes shapes = op::guess_symbolic_shapes(calls, options);
  are<op::SymbolicShapes>(op::guess_symbolic_shapes(calls));
  are<std::size_t>(shapes.calls);
  are<std::vector<op::SymbolicTensor>>(shapes.inputs, shapes.outputs);
  are<op::Call>(shapes.structure);
  are<Strings>(shapes.open_questions, shapes.warnings);

  const op::SymbolicTensor& tensor = shapes.inputs[0];
  const op::Dimension& dim = tensor.dims[0];
  const op::Symbol& symbol = shapes.symbols[0];
  are<op::Path>(tensor.path);
  are<op::DType>(tensor.dtype);
  are<op::Shape>(tensor.example);
  are<std::vector<std::size_t>>(dim.symbols);
  are<bool>(dim.is_product, dim.is_static(), dim.is_free());
  are<std::int64_t>(dim.factor, dim.offset, symbol.min, symbol.max);
  are<std::vector<std::optional<std::int64_t>>>(symbol.values);
  are<std::string>(tensor.name, symbol.name, shapes.expression(dim), op::to_torch_dynamic_shapes(shapes),
                   op::to_dynamic_axes(shapes), op::to_trtexec(shapes));
  prints(out, shapes);
  const op::PythonSignature::NamedTuple pair{.path = {}, .name = "Pair", .fields = {"a", "b"}};
  are<std::string>(
      op::to_torch_dynamic_shapes(shapes, op::PythonSignature{.parameters = {"x"}, .named_tuples = {pair}}));
}

}  // namespace api
