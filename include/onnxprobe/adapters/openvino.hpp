#pragma once

// OpenVINO as an Engine: `op::Runtime runtime = op::OpenVino();`. Link onnxprobe::openvino.

#include <onnxprobe/core/enter.hpp>

#include <cstring>
#include <filesystem>
#include <memory>
#include <mutex>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/runtime/authoring.hpp>
#include <onnxprobe/runtime/ports.hpp>
#include <onnxprobe/runtime/runtime.hpp>
#include <onnxprobe/store/protos.hpp>
#include <onnxprobe/store/structure.hpp>
#include <openvino/runtime/core.hpp>
#include <string>
#include <vector>

namespace onnxprobe {

/// How OpenVINO compiles a model.
struct OpenVinoOptions {
  std::string device = "CPU";
  /// The device's properties, such as INFERENCE_NUM_THREADS. INFERENCE_PRECISION_HINT is f32 unless it is given here,
  /// because many processors would otherwise compute in 16 bits.
  EngineOptions options = {};
};

namespace detail::adapters {

inline ov::element::Type openvino_dtype(DType dtype) {
  const auto known = std::ranges::find(openvino_dtypes, dtype, &DTypeName::dtype);
  if (known == openvino_dtypes.end()) fail("no_kernel", concat("OpenVINO has no dtype ", to_string(dtype)));
  return ov::element::Type(std::string(known->name));
}

/// A copy. A dtype that we cannot read is the engine's failure, and not its caller's mistake.
inline Tensor openvino_output(const ov::Tensor& output) {
  const std::string dtype = output.get_element_type().to_string();
  if (std::ranges::count(openvino_dtypes, dtype, &DTypeName::name) == 0)
    fail("no_kernel", concat("an output has OpenVINO's dtype ", dtype, ", which cannot be read"));
  return copy_of(library_view(output));
}

class OpenVinoCallable {
 public:
  OpenVinoCallable(ov::CompiledModel compiled, const onnx::ModelProto& model)
      : request_(compiled.create_infer_request()),
        inputs_(runtime::required_inputs(model)),
        outputs_(graph::declared_outputs(model.graph())) {
    // OpenVINO may drop a name, but keeps the order.
    if (compiled.inputs().size() != inputs_.size() || compiled.outputs().size() != outputs_.size())
      fail("load_failed", "OpenVINO gives the model another number of inputs or outputs");
  }

  Value operator()(const Value& feeds) {
    const std::lock_guard lock(*mutex_);
    runtime::refuse_other_feeds(feeds, inputs_);
    fed_.clear();
    for (const ValueInfo& input : inputs_) {
      const TensorView& dense = fed_.emplace_back(runtime::fed_tensor(feeds, input.name)).view();
      const ov::Shape shape(dense.shape().begin(), dense.shape().end());
      request_.set_input_tensor(fed_.size() - 1,
                                ov::Tensor(openvino_dtype(dense.dtype()), shape, const_cast<void*>(dense.data())));
    }
    request_.infer();
    std::vector<Entry> outputs;
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      if (std::ranges::count(outputs, Key(outputs_[i].name), &Entry::key) > 0) continue;
      outputs.push_back({outputs_[i].name, openvino_output(request_.get_output_tensor(i))});
    }
    return Value::dict(std::move(outputs));
  }

 private:
  /// The request borrows these until it is fed again.
  std::vector<Tensor> fed_;
  ov::InferRequest request_;
  std::vector<ValueInfo> inputs_;
  std::vector<ValueInfo> outputs_;
  std::unique_ptr<std::mutex> mutex_ = std::make_unique<std::mutex>();
};

}  // namespace detail::adapters

/// OpenVINO as an Engine. It takes tensors only, and a session runs one call at a time.
class OpenVino {
 public:
  explicit OpenVino(OpenVinoOptions options = {})
      : device_(std::move(options.device)), properties_(options.options.begin(), options.options.end()) {
    properties_.try_emplace(ov::hint::inference_precision.name(), ov::element::f32);
  }

  [[nodiscard]] RuntimeInfo info() const {
    const std::string build = ov::get_openvino_version().buildNumber;
    return {
        .name = "OpenVINO", .version = build.substr(0, build.find('-')), .provider = detail::ascii_lowercase(device_)};
  }

  [[nodiscard]] detail::runtime::Loaded load(const std::filesystem::path& file) const {
    return compile(load_structure(file), [&] { return core_->read_model(detail::utf8_of(file)); });
  }

  [[nodiscard]] detail::runtime::Loaded load(const onnx::ModelProto& model,
                                             const std::filesystem::path& data_folder) const {
    return compile(model, [&] {
      return core_->read_model(detail::store::proto_bytes(with_inline_data(model, data_folder)), ov::Tensor());
    });
  }

 private:
  template <class Read>
  [[nodiscard]] detail::runtime::Loaded compile(const onnx::ModelProto& model, const Read& read) const {
    try {
      return detail::runtime::Loaded::from(
          detail::adapters::OpenVinoCallable(core_->compile_model(read(), device_, properties_), model));
    } catch (const ov::Exception& error) {
      const bool lacks_operator = std::strstr(error.what(), "No conversion rule found") != nullptr;
      detail::fail(lacks_operator ? "no_kernel" : "load_failed", error.what());
    }
  }

  std::shared_ptr<ov::Core> core_ = std::make_shared<ov::Core>();
  std::string device_;
  ov::AnyMap properties_;
};

}  // namespace onnxprobe

#include <onnxprobe/core/leave.hpp>
