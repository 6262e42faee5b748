#pragma once

#include <onnxruntime_cxx_api.h>

#include <array>
#include <charconv>
#include <filesystem>
#include <onnxprobe/adapters/onnxruntime.hpp>
#include <onnxprobe/adapters/onnxruntime/named_values.hpp>
#include <onnxprobe/adapters/onnxruntime/passes.hpp>
#include <onnxprobe/adapters/onnxruntime/providers.hpp>
#include <onnxprobe/adapters/onnxruntime/values.hpp>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/runtime/authoring.hpp>
#include <onnxprobe/store/model_file.hpp>
#include <onnxprobe/store/protos.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

namespace onnxprobe {
namespace detail::adapters {

inline Ort::Session ort_session(const onnx::ModelProto& model, const Ort::SessionOptions& options) {
  const std::string bytes = store::proto_bytes(model);
  return {ort_environment(), bytes.data(), bytes.size(), options};
}

inline Ort::Session small_ort_session(const onnx::ModelProto& model) {
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(1);
  return ort_session(model, options);
}

/// A model whose only output, "empty", is an empty sequence.
inline onnx::ModelProto empty_sequence_model(DType dtype) {
  onnx::ModelProto model;
  model.set_ir_version(7);
  model.add_opset_import()->set_version(13);
  onnx::NodeProto& node = *model.mutable_graph()->add_node();
  node.set_op_type("SequenceEmpty");
  node.add_output("empty");
  onnx::AttributeProto& attribute = *node.add_attribute();
  attribute.set_name("dtype");
  attribute.set_type(onnx::AttributeProto::INT);
  attribute.set_i(static_cast<std::int64_t>(dtype));
  model.mutable_graph()->add_output()->set_name("empty");
  return model;
}

/// The API has no query for its limits, but it states each when it refuses a model that exceeds it.
inline std::optional<std::int64_t> ort_limit(const onnx::ModelProto& too_new, std::string_view before) {
  try {
    small_ort_session(too_new);
  } catch (const Ort::Exception& error) {
    const std::string_view text = text_between(error.what(), before, "\n");
    std::int64_t limit = 0;
    if (std::from_chars(text.data(), text.data() + text.size(), limit).ec == std::errc()) return limit;
  }
  return std::nullopt;
}

inline RuntimeInfo ort_info() {
  constexpr int far_future = 9999;
  onnx::ModelProto new_opset = empty_sequence_model(DType::float32);
  onnx::ModelProto new_ir = new_opset;
  new_opset.mutable_opset_import(0)->set_version(far_future);
  new_ir.set_ir_version(far_future);
  return {concat("ONNX Runtime ", Ort::GetVersionString()), ort_limit(new_opset, "is till opset "),
          ort_limit(new_ir, "max supported IR version: "), Ort::GetVersionString()};
}

ONNXPROBE_DETAIL_DEFINE std::string available_provider(const OnnxRuntimeOptions& options) {
  const std::string& wanted = options.provider;
  const std::vector<std::string> providers =
      options.provider_library.empty()
          ? Ort::GetAvailableProviders()
          : calling_ort("bad_argument", [&] { return providers_in(options.provider_library); });
  for (const std::string& provider : providers) {
    if (provider_key(provider) == provider_key(wanted)) return provider;
  }
  fail("bad_argument", concat("this ONNX Runtime has no execution provider '", printable(wanted), "'"),
       providers.empty() ? "the library finds no device: see that its driver is installed"
                         : concat("choose among ", join(providers, ", ", provider_key),
                                  options.provider_library.empty()
                                      ? "; for a plugin, give --provider-library, or a --python that has its package"
                                      : ""));
}

/// Of the library that is loaded, which may be newer than the headers.
inline bool is_ort_older_than(int minor_version) {
  const std::string version = Ort::GetVersionString();
  int minor = minor_version;
  if (version.starts_with("1.")) std::from_chars(version.data() + 2, version.data() + version.size(), minor);
  return minor < minor_version;
}

inline std::vector<std::string> ort_input_names(const Ort::Session& session) {
  std::vector<std::string> names(session.GetInputCount());
  for (std::size_t i = 0; i < names.size(); ++i)
    names[i] = session.GetInputNameAllocated(i, Ort::AllocatorWithDefaultOptions()).get();
  return names;
}

/// Before 1.21, a model in memory cannot be told where its external data is, so a copy of it takes that data in.
inline Ort::Session ort_session_with_data(const onnx::ModelProto& model, const std::filesystem::path& data_folder,
                                          Ort::SessionOptions options) {
  constexpr int first_with_data_folder = 21;
  if (data_folder.empty()) return ort_session(model, options);
  if (!is_ort_older_than(first_with_data_folder)) {
    options.AddConfigEntry("session.model_external_initializers_file_folder_path", utf8_of(data_folder).c_str());
    return ort_session(model, options);
  }
  try {
    return ort_session(with_inline_data(model, data_folder), options);
  } catch (const Error& error) {
    ErrorInfo info = error.info();
    if (info.code == "too_large")
      info.remedy = "use ONNX Runtime 1.21 or later, which reads the external data in place";
    throw Error(std::move(info));
  }
}

class OrtCallable {
 public:
  /// `open` makes the session from its options.
  template <class Open>
  OrtCallable(const OnnxRuntimeOptions& wanted, const std::optional<std::vector<std::string>>& without_passes,
              const Open& open) {
    const auto load = [&] {
      calling_ort("load_failed", [&] {
        Ort::SessionOptions options =
            ort_session_options(without_passes ? with_passes_off(wanted, *without_passes) : wanted);
        if (without_passes) log_ = std::make_unique<PassLog>(options);
        if (!is_on_cpu(wanted)) probe_ = std::make_unique<PlacementProbe>(options);
        session_ = open(std::move(options));
        outputs_ = ort_output_names(session_);
      });
    };
    if (without_passes) {
      load_failure_ = runtime::engine_failure(load);
    } else {
      load();
    }
  }

  [[nodiscard]] std::vector<std::string> passes() const { return log_ ? log_->passes() : std::vector<std::string>(); }

  [[nodiscard]] Placement placement() const { return probe_ ? probe_->placement() : Placement(); }

  Value operator()(const Value& feeds) {
    if (load_failure_) throw Error(*load_failure_);
    return calling_ort("run_failed", [&] { return run(feeds); });
  }

 private:
  static std::vector<const char*> c_strings(const std::vector<std::string>& names) {
    std::vector<const char*> pointers;
    pointers.reserve(names.size());
    for (const std::string& name : names) pointers.push_back(name.c_str());
    return pointers;
  }

  Value run(const Value& feeds) {
    std::vector<std::string> names;
    std::vector<Ort::Value> values;
    std::vector<Tensor> lent;
    for (std::size_t i = 0; i < feeds.size(); ++i) {
      if (feeds.items()[i].is_none()) continue;
      names.push_back(feeds.key(i).str());
      values.push_back(to_ort(names.back(), feeds.items()[i], lent));
    }
    std::vector<Ort::Value> results = session_.Run(Ort::RunOptions(), c_strings(names).data(), values.data(),
                                                   values.size(), c_strings(outputs_).data(), outputs_.size());
    if (probe_) probe_->after_run(session_);
    std::vector<Entry> entries;
    std::unordered_set<std::string_view> seen;
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (seen.insert(outputs_[i]).second)
        entries.push_back({outputs_[i], value_from_ort(std::move(results[i]), lent)});
    }
    return Value::dict(std::move(entries));
  }

  Ort::Value to_ort(const std::string& name, const Value& value, std::vector<Tensor>& lent) const {
    if (value.is_mapping()) fail("run_failed", concat("the feed '", printable(name), "' is ", describe(value)));
    if (!value.is_sequence()) return ort_tensor(value.tensor(), lent);
    if (value.size() == 0) return empty_sequence(name);
    std::vector<Ort::Value> items;
    for (const Value& item : value.items()) items.push_back(to_ort(name, item, lent));
    return Ort::Value::CreateSequence(items);
  }

  /// The API cannot build an empty sequence, but a model can.
  [[nodiscard]] Ort::Value empty_sequence(const std::string& name) const {
    const std::vector<std::string> inputs = ort_input_names(session_);
    const auto position = static_cast<std::size_t>(std::find(inputs.begin(), inputs.end(), name) - inputs.begin());
    if (position == inputs.size()) fail("run_failed", concat("the model has no input '", printable(name), "'"));
    Ort::TypeInfo type = session_.GetInputTypeInfo(position);
    if (type.GetONNXType() == ONNX_TYPE_OPTIONAL) type = type.GetOptionalTypeInfo().GetOptionalElementType();
    if (type.GetONNXType() == ONNX_TYPE_SEQUENCE) {
      type = type.GetSequenceTypeInfo().GetSequenceElementType();
    } else {
      fail("run_failed", concat("the input '", printable(name), "' is no sequence, but is fed an empty list"));
    }
    if (type.GetONNXType() != ONNX_TYPE_TENSOR) fail("run_failed", "only a sequence of tensors can be fed empty");
    Ort::Session maker =
        small_ort_session(empty_sequence_model(dtype_from_ort(type.GetTensorTypeAndShapeInfo().GetElementType())));
    const char* output = "empty";
    return std::move(maker.Run(Ort::RunOptions(), nullptr, nullptr, 0, &output, 1).front());
  }

  std::unique_ptr<PassLog> log_;
  std::optional<ErrorInfo> load_failure_;
  std::unique_ptr<PlacementProbe> probe_;
  Ort::Session session_{nullptr};
  std::vector<std::string> outputs_;
};

ONNXPROBE_DETAIL_DEFINE void try_ort_options(const OnnxRuntimeOptions& options) {
  if (!is_on_cpu(options) || !options.options.empty())
    calling_ort("bad_argument", [&] { ort_session_options(options); });
}

}  // namespace detail::adapters

ONNXPROBE_DETAIL_DEFINE RuntimeInfo OnnxRuntime::info() {
  static const RuntimeInfo known = detail::adapters::ort_info();
  return known;
}

ONNXPROBE_DETAIL_DEFINE std::vector<std::pair<std::string, OnnxRuntime>> OnnxRuntime::lower_optimization_levels()
    const {
  constexpr std::array names{"none", "basic", "extended"};
  std::vector<std::pair<std::string, OnnxRuntime>> levels;
  for (auto level = static_cast<std::size_t>(options_.optimization); level-- > 0;) {
    OnnxRuntime lower = *this;
    lower.options_.optimization = static_cast<OnnxRuntimeOptions::Optimization>(level);
    levels.emplace_back(names.at(level), std::move(lower));
  }
  return levels;
}

ONNXPROBE_DETAIL_DEFINE std::optional<OnnxRuntime> OnnxRuntime::without_passes(
    const std::vector<std::string>& names) const {
  OnnxRuntime other = *this;
  other.without_passes_ = names;
  return other;
}

ONNXPROBE_DETAIL_DEFINE void OnnxRuntime::complete_info(RuntimeInfo& info) const {
  info.provider = detail::adapters::provider_key(options_.provider);
  const bool is_switched_off = std::ranges::count(options_.options, EngineOptions::value_type("use_tf32", "0")) > 0 ||
                               detail::platform::environment_variable("NVIDIA_TF32_OVERRIDE") == "0";
  info.uses_tf32 = detail::is_among(info.provider, {"cuda", "tensorrt"}) && !is_switched_off;
}

ONNXPROBE_DETAIL_DEFINE detail::runtime::Loaded OnnxRuntime::load(const std::filesystem::path& file) const {
  using namespace detail::adapters;
  const auto open = [&](const Ort::SessionOptions& options) {
    return Ort::Session(ort_environment(), file.c_str(), options);
  };
  return detail::runtime::Loaded::from(OrtCallable(options_, without_passes_, open));
}

ONNXPROBE_DETAIL_DEFINE detail::runtime::Loaded OnnxRuntime::load(const onnx::ModelProto& model,
                                                                  const std::filesystem::path& data_folder) const {
  using namespace detail::adapters;
  const auto open = [&](Ort::SessionOptions options) {
    return ort_session_with_data(model, data_folder, std::move(options));
  };
  return detail::runtime::Loaded::from(OrtCallable(options_, without_passes_, open));
}

}  // namespace onnxprobe
