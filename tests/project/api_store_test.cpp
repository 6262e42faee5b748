// The public names of store/ and formats/. See api.hpp.

#include <onnxprobe/formats.hpp>
#include <onnxprobe/store.hpp>

#include "api.hpp"

namespace api {

inline void storing(const File& file, const Eigen::MatrixXf& x) {
  const op::SaveOptions options{.randomize = true, .flush = true, .external_above = 1024};
  op::save("x.onnx", x);
  op::save(file, x, options);
  are<op::Value>(op::load("x.onnx"), op::load(file, op::LoadOptions{.copy = true}),
                 op::create_input_tensors_from_onnx_model(op::create_onnx_model_from_input_tensors(x)));
  are<Eigen::MatrixXf>(op::load<Eigen::MatrixXf>(file));

  op::MiniOnnxBuilder builder;
  builder.append_output_initializer("a", x);
  builder.append_output_initializer("b", x, op::BuildOptions{.randomize = true});
  builder.append_output_sequence("s", op::list(x));
  builder.append_output_dict("d", op::dict(op::kw("x", x)));
  builder.save(file);
  builder.save(file, options);
  are<onnx::ModelProto>(builder.to_onnx(), op::create_onnx_model_from_input_tensors(x, {.randomize = true}));
}

inline void formats(const File& file, const op::Value& value, const onnx::ModelProto& model) {
  op::save_any("x.npz", value);
  op::save_any(file, value, {.flush = true});
  are<op::Value>(op::load_any("x.npz"), op::load_any(file, {.copy = true}), op::convert_file("x.npz", file),
                 op::convert_file(file, file, op::ConvertOptions{.weights = true, .save = {.flush = true}}),
                 op::load_inputs(file), op::load_inputs(file, &model));
  are<std::pair<op::Value, op::Value>>(op::load_pair("x.npz", file));
  are<std::vector<File>>(op::find_recordings({"calls"}));
  are<op::PythonSignature>(op::load_python_signature(file));
  are<op::Recording>(op::Recording{.name = "first", .inputs = value, .outputs = value}, op::load_recording(file),
                     op::load_recording(file, &model));
  are<std::vector<op::Recording>>(op::load_recordings({"calls"}), op::load_recordings({file}, &model));
}

inline void other_files(const File& file) {
  are<onnx::ModelProto>(op::load_structure(file));
  are<bool>(op::is_model_file(file));
  op::ReportFile(file).write(op::printable("text") + op::printable("text", 2));
}

inline void inventories(const File& file, const op::Value& value, std::ostream& out) {
  const op::Inventory found = op::inventory_of_file(file);
  const op::Inventory::Item& item = found.leaves[0];
  are<op::Path>(item.path);
  are<op::Value::Kind>(item.kind);
  are<op::DType>(item.dtype);
  are<op::Shape>(item.shape);
  are<op::Summary>(item.summary);

  const op::ModelOutline& model = found.model.value();
  const op::ModelOutline::Port& port = model.inputs[0];
  const op::ModelOutline::Opset& opset = model.opsets[0];
  are<op::ModelOutline::Port>(model.outputs[0]);
  are<std::string>(found.type, item.value, model.producer, port.name, port.type, opset.domain);
  are<std::int64_t>(model.ir_version, opset.version);
  are<std::size_t>(model.nodes);
  are<std::optional<std::vector<op::DeclaredDim>>>(port.shape);
  prints(out, op::inventory(value));
}

inline void files_of_other_tools(const File& file, const op::Inventory& found) {
  are<op::Tensor>(op::load_raw(file, "float32[2,-1]"));
  are<std::pair<op::Value, op::Value>>(op::load_pair(file, file, "float32"));
  are<std::vector<File>>(op::find_stray_files({"calls"}));
  const op::ModelOutline::Operator& counted = found.model.value().operators[0];
  are<std::string>(counted.domain, counted.name, op::to_string(found, {.max_leaves = 5}));
  are<std::size_t>(counted.count);
}

inline void sharing(const File& file, const op::Value& value) {
  are<std::vector<File>>(op::find_recorded_files(file));
  are<std::vector<File>>(op::find_inputs({file}));
  const op::Randomization found = op::randomization_of(value);
  const op::KeptLeaf& kept = found.kept[0];
  are<op::Path>(found.replaced[0], kept.path);
  are<std::string>(kept.reason, op::to_string(found));
}

inline void interruptions() { op::remove_temporary_files_on_interrupt(); }
inline void before_a_report() { op::wait_if_interrupted(); }

}  // namespace api
