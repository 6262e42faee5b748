#pragma once

// Every tensor of one run of a model, kept within a budget of memory.

#include <onnxprobe/graph/index.hpp>
#include <onnxprobe/platform/system.hpp>
#include <onnxprobe/runtime/runtime.hpp>
#include <onnxprobe/trace/distance.hpp>
#include <optional>
#include <string>
#include <vector>

namespace onnxprobe::detail::trace {

inline void declare_tensor(onnx::ValueInfoProto& info, const Tensor& tensor, bool with_sizes) {
  onnx::TypeProto::Tensor& type = *info.mutable_type()->mutable_tensor_type();
  type.set_elem_type(static_cast<int>(tensor.dtype()));
  onnx::TensorShapeProto& shape = *type.mutable_shape();
  for (const std::int64_t size : tensor.shape()) {
    onnx::TensorShapeProto::Dimension& dim = *shape.add_dim();
    if (with_sizes) dim.set_dim_value(size);
  }
}

/// A part of a model, and what to feed it.
struct FedModel {
  onnx::ModelProto model;
  Value feeds;
};

struct NodeFailure {
  graph::Id node;
  std::string cause;
};

class Trace {
 public:
  /// The tensors that stay in memory take at most `memory` bytes, and a segment about as much.
  Trace(graph::Flow& graph, const Value& feeds, std::size_t memory)
      : flow(graph), slots_(graph.values.size()), memory_(memory) {
    for (graph::Id id = 0; id < slots_.size(); ++id) {
      const onnx::TensorProto* stored = flow.values[id].stored;
      if (stored != nullptr)
        slots_[id] = {.dtype = dtype_from_onnx(stored->data_type()), .shape = Shape(stored->dims())};
    }
    for (std::size_t i = 0; i < feeds.size(); ++i) {
      const graph::Id id = flow.find(feeds.key(i).str());
      keep(id, feeds.items()[i], false);
      slots_[id].is_fed = true;
    }
  }

  /// Runs the model in segments, each sized by the largest tensor so far, and each fed by those before it.
  ///
  /// A segment that fails is halved. If `stop_at_failure`, the first node that fails alone ends the run and is
  /// returned; otherwise its outputs stay unknown, since a runtime cannot hand out every type of value.
  std::optional<NodeFailure> record(const Runtime& runtime, bool stop_at_failure,
                                    const std::function<void(graph::Id)>& progress) {
    std::size_t length = 8;
    for (graph::Id first = 0; first < flow.nodes.size();) {
      progress(first);
      length = std::clamp<std::size_t>(memory_ / largest_, 1, length);
      const graph::Id end = end_of_segment(first, length);
      try {
        record_segment(runtime, first, end);
        length *= 3;
      } catch (const Error& error) {
        if (!is_among(error.info().code, {"load_failed", "no_kernel", "run_failed"})) throw;
        if (length > 1) {
          length /= 2;
          continue;
        }
        if (stop_at_failure) return NodeFailure{end - 1, error.info().cause};
        untraced.push_back({end - 1, error.info().cause});
      }
      first = end;
    }
    return std::nullopt;
  }

  /// Whether the value is a tensor that is known.
  [[nodiscard]] bool has(graph::Id id) const { return id != graph::no_id && slots_[id].dtype.has_value(); }
  /// The same for a value of any type.
  [[nodiscard]] bool is_known(graph::Id id) const { return has(id) || !slots_[id].value.is_none(); }
  [[nodiscard]] DType dtype(graph::Id id) const { return *slots_[id].dtype; }
  [[nodiscard]] const Shape& shape(graph::Id id) const { return slots_[id].shape; }
  [[nodiscard]] std::int64_t count(graph::Id id) const { return has(id) ? checked_count(shape(id)) : 0; }
  [[nodiscard]] bool is_float(graph::Id id) const { return has(id) && is_floating(dtype(id)); }

  /// What is on disk is mapped for as long as the result lives.
  Value value(graph::Id id) {
    const Slot& slot = slots_[id];
    if (slot.offset) {
      const std::shared_ptr<const void> mapping = spill_->map(spilled_);
      return Tensor({static_cast<const char*>(mapping.get()) + *slot.offset, *slot.dtype, slot.shape}, mapping);
    }
    const onnx::TensorProto* stored = flow.values[id].stored;
    return stored != nullptr && !slot.is_fed ? Value(flow.model.tensor(*stored)) : slot.value;
  }

  Tensor real(graph::Id id) { return as_real(value(id).tensor()); }

  const Fingerprint& fingerprint(graph::Id id) {
    std::optional<Fingerprint>& print = slots_[id].print;
    if (!print) print = fingerprint_of(real(id).view());
    return *print;
  }

  /// Whether a part of the model can take this value as an input. Constants are better computed again.
  [[nodiscard]] bool can_feed(graph::Id id) const { return has(id) && !flow.values[id].is_constant; }

  /// With `with_sizes`, the inputs are declared with their sizes, and not only their ranks.
  FedModel fed_model(const graph::Cut& part, bool with_sizes = false) {
    onnx::ModelProto model = flow.model_of(part);
    std::vector<Entry> feeds;
    for (const graph::Id id : part.sources) {
      const graph::FlowValue& source = flow.values[id];
      if (source.maker == graph::no_id && !slots_[id].is_fed &&
          (source.declared == nullptr || source.stored != nullptr))
        continue;
      feeds.push_back({source.name, value(id)});
      onnx::ValueInfoProto& input = *model.mutable_graph()->add_input();
      input.set_name(source.name);
      if (source.declared != nullptr) {
        input = *source.declared;
      } else {
        declare_tensor(input, feeds.back().value.tensor(), with_sizes);
      }
    }
    return {std::move(model), Value::dict(std::move(feeds))};
  }

  Value run(const Runtime& runtime, const graph::Cut& part) {
    FedModel fed = fed_model(part);
    // Runtimes refuse data behind a link that leaves their folder, as in a Hugging Face cache. So they get the real
    // paths, which `find` has confined to the model's folder.
    const auto follow_links = [&](onnx::TensorProto& stored) {
      if (stored.data_location() != onnx::TensorProto::EXTERNAL) return;
      for (auto& entry : *stored.mutable_external_data()) {
        if (entry.key() == "location")
          entry.set_value(flow.model.external.find(entry.value()).relative_path().string());
      }
    };
    store::for_each_tensor_proto(*fed.model.mutable_graph(), follow_links);
    for (auto& function : *fed.model.mutable_functions()) store::for_each_tensor_proto(function, follow_links);
    return runtime.load(fed.model, "/").run(fed.feeds);
  }

  /// The graph's outputs, as a session gives them.
  Value outputs() {
    std::vector<Entry> entries;
    for (const onnx::ValueInfoProto& output : flow.model.proto.graph().output()) {
      const bool repeats = std::any_of(entries.begin(), entries.end(),
                                       [&](const Entry& entry) { return entry.key.text() == output.name(); });
      if (!repeats) entries.push_back({output.name(), value(flow.find(output.name()))});
    }
    return Value::dict(std::move(entries));
  }

  [[nodiscard]] std::size_t spilled_bytes() const { return spilled_; }

  graph::Flow& flow;
  /// The nodes whose outputs stay unknown.
  std::vector<NodeFailure> untraced;

 private:
  struct Slot {
    std::optional<DType> dtype = {};
    Shape shape = {};
    Value value = {};
    /// Where the elements lie in the spill file.
    std::optional<std::size_t> offset = {};
    std::optional<Fingerprint> print = {};
    bool is_fed = false;
  };

  /// Constant nodes cost nothing, so they do not count.
  [[nodiscard]] graph::Id end_of_segment(graph::Id first, std::size_t length) const {
    graph::Id end = first;
    for (; end < flow.nodes.size() && length > 0; ++end) length -= flow.nodes[end].op() == "Constant" ? 0U : 1U;
    return end;
  }

  void record_segment(const Runtime& runtime, graph::Id first, graph::Id end) {
    graph::Ids wanted;
    for (graph::Id node = first; node < end; ++node) {
      for (const graph::Id id : flow.nodes[node].outputs) {
        if (flow.values[id].stored == nullptr) wanted.push_back(id);
      }
    }
    if (wanted.empty()) return;
    const Value results = run(runtime, flow.cut(wanted, [&](graph::Id id) { return can_feed(id); }));
    std::size_t bytes = 0;
    for (const Value& result : results.items()) {
      const std::size_t size = result.is_tensor() ? byte_size(result.tensor().dtype(), result.tensor().count()) : 0;
      largest_ = std::max(largest_, size);
      bytes += size;
    }
    // A runtime may free the outputs of a run only together, so all of them stay or all go.
    const bool spills = resident_ + bytes > memory_;
    if (!spills) resident_ += bytes;
    for (const graph::Id id : wanted) keep(id, results[flow.values[id].name], spills);
  }

  void keep(graph::Id id, const Value& value, bool spills) {
    Slot& slot = slots_[id];
    slot.value = spills && !value.is_tensor() ? value.clone() : value;
    if (!value.is_tensor()) return;
    const Tensor& tensor = value.tensor();
    slot.dtype = tensor.dtype();
    slot.shape = tensor.shape();
    if (!spills) return;
    const std::size_t size = byte_size(tensor.dtype(), tensor.count());
    if (size < 1024 || tensor.dtype() == DType::string) {
      slot.value = value.clone();
      return;
    }
    // The folder goes at once, so that nothing is left behind however the process ends.
    if (!spill_)
      spill_.emplace(
          platform::OpenFile::create(platform::ScratchFolder().path() / "tensors", platform::temporary_folder()));
    const Tensor dense = reshaped(tensor, tensor.shape());
    spill_->write({static_cast<const char*>(dense.view().data()), size});
    const std::string padding(63 - (size + 63) % 64, '\0');
    spill_->write(padding);
    if (!flow.values[id].is_constant) slot.print = fingerprint_of(as_real(dense).view());
    slot.offset = std::exchange(spilled_, spilled_ + size + padding.size());
    slot.value = {};
  }

  std::vector<Slot> slots_;
  std::size_t memory_;
  std::size_t resident_ = 0;
  std::size_t largest_ = 1;
  std::optional<platform::OpenFile> spill_;
  std::size_t spilled_ = 0;
};

}  // namespace onnxprobe::detail::trace
