#pragma once

#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/runtime/model_dump.hpp>
#include <onnxprobe/runtime/runtime.hpp>
#include <onnxprobe/store/model_file.hpp>
#include <onnxprobe/store/onnx.hpp>

namespace onnxprobe {
namespace detail::runtime {

/// Calls `work`, and turns what it throws into an Error that names `file`.
template <class Work>
auto calling_engine(const char* code, const std::string& file, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    rethrow_at(Error(with_machine_code(error.info())), file, {});
  } catch (const std::bad_alloc&) {
    throw Error({.code = "out_of_memory", .file = file, .cause = "the engine has no memory left"});
  } catch (const std::exception& error) {
    throw Error(with_machine_code({.code = code, .file = file, .cause = error.what()}));
  }
}

ONNXPROBE_DETAIL_DEFINE onnx::ModelProto parse_as_stored(const std::filesystem::path& file) {
  const store::SharedBytes contents = store::map_file(file);
  onnx::ModelProto model;
  at_place(utf8_of(file), {}, [&] {
    store::refuse_unless_protobuf(contents.bytes);
    store::merge_message(model, contents.bytes);
    store::require_graph(model);
  });
  return model;
}

}  // namespace detail::runtime

ONNXPROBE_DETAIL_DEFINE Value Session::run(const Value& feeds) const {
  if (!feeds.is_mapping()) {
    detail::fail("bad_argument", detail::concat("the feeds are ", detail::describe(feeds), ", not a dict"),
                 "map_inputs turns nested inputs into feeds");
  }
  return dump_ ? dump_->record(feeds, [&] { return run_engine(feeds); }) : run_engine(feeds);
}

ONNXPROBE_DETAIL_DEFINE Value Session::run_engine(const Value& feeds) const {
  Value outputs = detail::runtime::calling_engine("run_failed", file_, [&] { return run_(feeds); });
  if (!outputs.is_mapping()) {
    detail::fail("run_failed", detail::concat("the engine returned ", detail::describe(outputs), ", not a dict"));
  }
  return outputs;
}

ONNXPROBE_DETAIL_DEFINE detail::runtime::Loaded Runtime::Interface::parse_and_load(
    const std::filesystem::path& file) const {
  return load(detail::runtime::parse_as_stored(file), detail::folder_of(file));
}

ONNXPROBE_DETAIL_DEFINE Session Runtime::load(const std::filesystem::path& file) const {
  Session session;
  session.engine_ = engine_;
  session.file_ = detail::utf8_of(file);
  if (!detail::runtime::dump_prefix().empty()) {
    session.dump_ = std::make_shared<detail::runtime::ModelDump>(detail::runtime::parse_as_stored(file),
                                                                 detail::store::ExternalData::beside(file));
  }
  session.run_ = detail::runtime::calling_engine("load_failed", session.file_, [&] { return engine_->load(file); });
  return session;
}

ONNXPROBE_DETAIL_DEFINE Session Runtime::load(const onnx::ModelProto& model,
                                              const std::filesystem::path& data_folder) const {
  Session session;
  session.engine_ = engine_;
  if (!detail::runtime::dump_prefix().empty()) {
    session.dump_ =
        std::make_shared<detail::runtime::ModelDump>(model, detail::store::ExternalData::in_folder(data_folder));
  }
  session.run_ = detail::runtime::calling_engine("load_failed", {}, [&] { return engine_->load(model, data_folder); });
  return session;
}

}  // namespace onnxprobe
