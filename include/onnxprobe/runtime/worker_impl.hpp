#pragma once

#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/runtime/authoring.hpp>
#include <onnxprobe/runtime/connection.hpp>
#include <onnxprobe/runtime/python.hpp>
#include <onnxprobe/runtime/worker.hpp>
#include <onnxprobe/store/model_file.hpp>
#include <onnxprobe/store/protos.hpp>

namespace onnxprobe {
namespace detail::runtime {

/// A model that a worker has loaded.
class RemoteModel {
 public:
  RemoteModel(std::shared_ptr<Connection> connection, Value request)
      : connection_(std::move(connection)), request_(std::move(request)) {
    std::tie(number_, passes_) = connection_->load(request_);
  }
  RemoteModel(RemoteModel&&) = default;
  RemoteModel& operator=(RemoteModel&&) = delete;
  ~RemoteModel() {
    if (connection_) connection_->close(number_, request_.find("file") != nullptr);
  }

  Value operator()(const Value& feeds) {
    const Value reply = connection_->run(number_, request_, feeds);
    if (const Value* count = reply.find("provider_node_count")) {
      const std::lock_guard lock(*mutex_);
      placement_ = {count->as<std::size_t>(), texts_field(reply, "cpu_nodes")};
    }
    return reply["outputs"];
  }

  [[nodiscard]] const std::vector<std::string>& passes() const { return passes_; }

  [[nodiscard]] Placement placement() const {
    const std::lock_guard lock(*mutex_);
    return placement_;
  }

 private:
  std::shared_ptr<Connection> connection_;
  Value request_;
  std::string number_;
  std::vector<std::string> passes_;
  std::unique_ptr<std::mutex> mutex_ = std::make_unique<std::mutex>();
  Placement placement_;
};

inline Tensor model_bytes(const onnx::ModelProto& model) {
  const store::SharedBytes bytes = store::SharedBytes::of(store::proto_bytes(model));
  return Tensor({bytes.bytes.data(), DType::uint8, {bytes.bytes.size()}}, bytes.owner);
}

ONNXPROBE_DETAIL_DEFINE std::shared_ptr<Connection> connection_to(std::vector<std::string> command,
                                                                  WorkerOptions options) {
  // A year is as good as no limit, and still fits the clock.
  constexpr std::chrono::duration<double> longest_timeout = std::chrono::years(1);
  if (options.timeout && !(options.timeout->count() > 0)) detail::fail("bad_argument", "a timeout must be above 0");
  if (options.timeout) options.timeout = std::min(*options.timeout, longest_timeout);
  return std::make_shared<Connection>(std::move(command), std::move(options));
}

}  // namespace detail::runtime

ONNXPROBE_DETAIL_DEFINE Worker Worker::in_python(const std::string& engine, WorkerOptions options,
                                                 const std::string& python) {
  using namespace detail::runtime;
  std::vector<std::string> command = python_command(python, "_engines");
  command.push_back(engine);
  Worker worker(std::move(command), std::move(options));
  worker.connection_->remedy = python_remedy("name a Python 3.10 or later with --python or ONNXPROBE_PYTHON");
  return worker;
}

ONNXPROBE_DETAIL_DEFINE void Worker::start() const { connection_->start(); }

ONNXPROBE_DETAIL_DEFINE RuntimeInfo Worker::info() const { return connection_->greeting().info; }

ONNXPROBE_DETAIL_DEFINE std::vector<std::pair<std::string, Worker>> Worker::lower_optimization_levels() const {
  std::vector<std::pair<std::string, Worker>> levels;
  for (const std::string& name : connection_->greeting().levels) {
    levels.emplace_back(name, *this).second.level_ = name;
    if (name == level_) levels.clear();
  }
  return levels;
}

ONNXPROBE_DETAIL_DEFINE std::optional<Worker> Worker::without_passes(const std::vector<std::string>& names) const {
  if (!connection_->greeting().has_passes) return std::nullopt;
  Worker other = *this;
  other.without_passes_ = detail::runtime::list_of_texts(names).clone();
  return other;
}

ONNXPROBE_DETAIL_DEFINE detail::runtime::Loaded Worker::load(const std::filesystem::path& file) const {
  using namespace detail::runtime;
  // The worker cannot open a pipe of ours.
  if (!connection_->greeting().reads_files || detail::store::is_special_file(file))
    return load(detail::store::read_whole_model(file), {});
  const Value request = dict(kw("file", detail::utf8_of(std::filesystem::absolute(file))), kw("level", level_),
                             kw("without_passes", without_passes_));
  return Loaded::from(RemoteModel(connection_, request));
}

ONNXPROBE_DETAIL_DEFINE detail::runtime::Loaded Worker::load(const onnx::ModelProto& model,
                                                             const std::filesystem::path& data_folder) const {
  using namespace detail::runtime;
  const bool is_in_place = data_folder.empty() || connection_->greeting().reads_external_data;
  const std::string folder =
      is_in_place && !data_folder.empty() ? detail::utf8_of(std::filesystem::absolute(data_folder)) : "";
  Tensor bytes = is_in_place ? model_bytes(model) : model_bytes(with_inline_data(model, data_folder));
  return Loaded::from(RemoteModel(connection_, dict(kw("model", std::move(bytes)), kw("data_folder", folder),
                                                    kw("level", level_), kw("without_passes", without_passes_))));
}

}  // namespace onnxprobe
