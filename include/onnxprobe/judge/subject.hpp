#pragma once

// A model with its engine. It is loaded, and indexed, only when that is needed.

#include <filesystem>
#include <memory>
#include <onnxprobe/graph/finish.hpp>
#include <onnxprobe/judge/findings.hpp>
#include <onnxprobe/judge/padding.hpp>
#include <onnxprobe/judge/remarks.hpp>
#include <onnxprobe/store/structure.hpp>
#include <onnxprobe/trace/executor.hpp>
#include <optional>
#include <utility>

namespace onnxprobe::detail::judge {

/// The outputs of a run, or why there are none.
struct Result {
  Value outputs = {};
  std::optional<ErrorInfo> failure = {};
};

class Subject {
 public:
  /// If `trusted` is another engine and loads the model, experiments run on it: an engine's own errors must not pass
  /// for the model's rounding.
  Subject(Runtime given, const std::filesystem::path& model, trace::Workspace shared,
          std::optional<Runtime> trusted = {})
      : engine(std::move(given)),
        file(model),
        workspace(std::move(shared)),
        stored_structure_(load_structure(model)),
        trusted_(std::move(trusted)) {}

  /// For a model in memory.
  Subject(Runtime given, store::ModelFile model, trace::Workspace shared, std::optional<Runtime> trusted = {})
      : engine(std::move(given)),
        file(model.file),
        workspace(std::move(shared)),
        graph_(std::make_shared<const graph::Graph>(std::move(model))),
        trusted_(std::move(trusted)) {}

  Subject(const Subject&) = delete;
  Subject& operator=(const Subject&) = delete;
  ~Subject() = default;

  /// The model, perhaps without its weights.
  [[nodiscard]] const onnx::ModelProto& structure() const {
    return stored_structure_ ? *stored_structure_ : graph_->model.proto;
  }

  const graph::Graph& graph() {
    if (!graph_) graph_ = std::make_shared<const graph::Graph>(store::read_model_file(file));
    return *graph_;
  }

  /// See `graph::outline`.
  std::shared_ptr<const graph::Graph> outline() {
    graph();
    return graph::outline(graph_);
  }

  const trace::Executor& executor() {
    graph();
    if (!executor_)
      executor_ =
          std::make_shared<trace::Executor>(other_engine() != nullptr ? *other_engine() : engine, graph_, workspace);
    return *executor_;
  }

  /// The same, with an edit of `graph()`.
  std::unique_ptr<Subject> patched(const graph::Patch& patch) {
    return with_proto(graph::apply(graph().model.proto, patch));
  }

  /// The same, as it would be saved.
  std::unique_ptr<Subject> finished(const graph::Patch& patch, graph::Types types = graph::Types::stay) {
    return with_proto(graph::finished(graph().model.proto, patch, types));
  }

  /// The whole model on any engine. @throws Error if it does not load.
  [[nodiscard]] Session load_on(const Runtime& other) const {
    if (stored_structure_) return other.load(file);
    return file.empty() ? other.load(structure()) : trace::load_model(other, structure(), graph_->model.external);
  }

  /// @return Why the model does not load on its engine. That is tried once.
  const std::optional<ErrorInfo>& load() {
    if (session_ || load_failure_) return load_failure_;
    const runtime::Stopwatch watch;
    load_failure_ = runtime::engine_failure([&] { session_ = load_on(engine); });
    load_time_ = watch.elapsed();
    return load_failure_;
  }

  /// @throws Error if the model does not load.
  const Session& session() {
    if (load()) throw Error(*load_failure_);
    return *session_;
  }

  /// Frees the session's memory.
  void close_session() { session_.reset(); }

  /// Runs one of the user's calls, which sets the time that trials may take.
  Result run(const Value& feeds) {
    if (load()) return {.failure = load_failure_};
    const runtime::Stopwatch watch;
    Result result = run_in(*session_, feeds);
    if (!runtime::TimeLimit::current()) workspace.note_ordinary_run(load_time_ + watch.elapsed());
    return result;
  }

  /// Runs a call that an experiment has made up. Nothing if it fails or takes too long.
  std::optional<Value> attempt(const Value& feeds) {
    if (load()) return std::nullopt;
    const runtime::TimeLimit limit(workspace.trial_limit());
    const Result result = run_in(*session_, feeds);
    return result.failure ? std::nullopt : std::optional(result.outputs);
  }

  /// Loads the model on another engine for one call.
  [[nodiscard]] Result run_on(const Runtime& other, const Value& feeds) const {
    std::optional<Session> session;
    const std::optional<ErrorInfo> failure = runtime::engine_failure([&] { session = load_on(other); });
    return failure || feeds.is_none() ? Result{.failure = failure} : run_in(*session, feeds);
  }

  /// The outputs are copied, since an engine's own may hold on to all the memory of their session.
  [[nodiscard]] Result run_in(const Session& session, const Value& feeds) const {
    Result result;
    result.failure = runtime::engine_failure(
        [&] { result.outputs = without_padding(session.run(feeds).clone(), padding_in(feeds)); });
    return result;
  }

  /// The mask of the tokens whose results are undefined; None if there are none.
  [[nodiscard]] Value padding_in(const Value& feeds) const { return hiding_mask(feeds, padding_mask); }

  /// The trusted engine, if the experiments run on it.
  const Runtime* other_engine() {
    if (trusted_ && !std::exchange(has_tried_trusted_, true)) {
      try {
        if (trusted_->info() == engine.info()) trusted_.reset();
        if (trusted_) static_cast<void>(load_on(runtime::unoptimized(*trusted_)));
      } catch (const Error& error) {
        if (!runtime::is_engine_failure(error.info()) && error.info().code != "no_engine") throw;
        trusted_.reset();
        has_lost_trusted_engine = true;
      }
    }
    return trusted_ ? &*trusted_ : nullptr;
  }

  /// Whether the provider that was asked for runs the session.
  [[nodiscard]] Remarks placement_remarks() const {
    Remarks remarks;
    const Placement placement = session_ ? session_->placement() : Placement();
    if (!placement.cpu_nodes.empty())
      remarks.add(fallback_finding(engine.info(), placement), placement.provider_node_count == 0);
    return remarks;
  }

  const Runtime engine;
  /// Empty for a model that came from no file.
  const std::filesystem::path file;
  const trace::Workspace workspace;
  /// The trusted engine was another one, but does not start or does not load the model.
  bool has_lost_trusted_engine = false;

 private:
  std::unique_ptr<Subject> with_proto(onnx::ModelProto edited) {
    store::ModelFile model = graph().model;
    model.proto = std::move(edited);
    return std::make_unique<Subject>(engine, std::move(model), workspace, trusted_);
  }

  std::optional<onnx::ModelProto> stored_structure_;
  std::shared_ptr<const graph::Graph> graph_;
  std::optional<Runtime> trusted_;
  bool has_tried_trusted_ = false;
  std::shared_ptr<const trace::Executor> executor_;
  std::optional<Session> session_;
  std::optional<ErrorInfo> load_failure_;
  runtime::Seconds load_time_ = {};

 public:
  /// The coarsest float that the model computes in.
  const DType dtype = graph::has_float16(structure()) ? DType::float16 : DType::float32;
  const std::string padding_mask = mask_of_undefined(structure());
  const bool is_quantized = graph::has_quantization(structure());
};

}  // namespace onnxprobe::detail::judge
