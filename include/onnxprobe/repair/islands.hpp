#pragma once

// Ranks the nodes of a float16 model by how much they need float32.

#include <algorithm>
#include <map>
#include <memory>
#include <onnxprobe/graph/widen.hpp>
#include <onnxprobe/repair/remedy.hpp>
#include <onnxprobe/trace/each_node.hpp>
#include <onnxprobe/trace/float16.hpp>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe::detail::repair {

class Islands {
 public:
  Islands(std::shared_ptr<judge::Subject> model, Value feeds)
      : model_(std::move(model)),
        feeds_(std::move(feeds)),
        executor_(trace::unfolded(model_->executor(), {feeds_}).executor),
        graph_(executor_->graph) {
    const trace::Trace start = trace::trace_of(graph_, feeds_);
    for (Id id = 0; id < graph_.values.size(); ++id) {
      const onnx::TensorProto* stored = graph_.values[id].stored;
      if ((stored != nullptr && stored->data_type() == onnx::TensorProto::FLOAT16) ||
          (start.contains(id) && trace::is_float16(start.at(id).get())))
        narrow_.insert(id);
    }
    trace::run_together(*executor_, {start}, graph_.outputs(), [&](Id node, std::vector<trace::Values> inputs) {
      std::vector<trace::Values> outputs = executor_->isolate(node, std::move(inputs));
      for (const auto& [id, value] : outputs[0]) {
        if (trace::is_float16(value)) narrow_.insert(id);
      }
      if (!outputs[0].empty() && graph::can_widen(graph_, node, narrow_)) open_.push_back(node);
      return outputs;
    });
  }

  [[nodiscard]] graph::Patch everywhere() const { return graph::widened(graph_, open_, narrow_); }

  /// First the islands around tensors that are out of range. Then single nodes, by their own error on the engine.
  Remedy remedy() && {
    trace_in_float32();
    add_islands(/*are_masks=*/false);
    const std::size_t islands = groups_.size();
    const std::map<Id, double> errors = own_errors();
    Ids nodes = open_;
    sort_by(nodes, [&](Id node) { return errors.contains(node) ? -errors.at(node) : 0; });
    const auto add_nodes_above = [&](double least) {
      for (const Id node : nodes) {
        if (errors.contains(node) && errors.at(node) > least) add({node}, error_text(node, errors.at(node)));
      }
    };
    add_nodes_above(trace::plainly_wrong(false));
    const std::size_t wrong = groups_.size();
    add_islands(/*are_masks=*/true);
    add_nodes_above(0);
    add(open_, "they round what the others would pass on in float32");
    return {.model = model_,
            .edits = std::move(edits_),
            .patch_of =
                [groups = groups_, narrow = narrow_, executor = executor_](const Choice& choice) {
                  Ids chosen;
                  for (const std::size_t edit : choice)
                    chosen.insert(chosen.end(), groups[edit].begin(), groups[edit].end());
                  return graph::widened(executor->graph, chosen, narrow);
                },
            .likely = std::max<std::size_t>(islands > 0 ? islands : wrong, 1)};
  }

 private:
  /// Notes how large each tensor would be without any overflow, and keeps it as float16 would hold that.
  void trace_in_float32() {
    rounded_ = trace::trace_of(graph_, feeds_);
    trace::WideStep wide(*executor_, narrow_);
    trace::run_together(*executor_, {rounded_}, graph_.outputs(), [&](Id node, std::vector<trace::Values> inputs) {
      std::vector<trace::Values> outputs = wide(node, std::move(inputs));
      for (const auto& [id, value] : outputs[0]) {
        const bool is_narrow = narrow_.contains(id) && trace::takes_noise(value);
        if (is_narrow) ranges_[id] = summarize(value.tensor().view());
        rounded_[id] = executor_->store.keep(is_narrow ? Value(cast(value.tensor(), DType::float16)) : value);
      }
      return outputs;
    });
  }

  /// A mask is very negative on purpose, and minus infinity mostly does as well.
  [[nodiscard]] double size_of(Id id, bool is_mask) const {
    if (!ranges_.contains(id)) return 0;
    const Summary& range = ranges_.at(id);
    const bool may_be_mask = range.min < trace::mask_below && range.max < -trace::mask_below / 8;
    const double size = std::max(range.max, -range.min);
    return is_mask == may_be_mask && is_finite(size) ? size : 0;
  }

  /// The makers and readers of each tensor that overflows, and of its neighbours that other inputs could bring to that.
  void add_islands(bool are_masks) {
    constexpr double near_the_limit = trace::float16_limit / 4;
    for (const auto& [first, range] : ranges_) {
      if (size_of(first, are_masks) < trace::float16_limit) continue;
      Ids tensors{first};
      Ids nodes;
      double largest = 0;
      for (std::size_t next = 0; next < tensors.size(); ++next) {
        const graph::Edge& tensor = graph_.values[tensors[next]];
        largest = std::max(largest, size_of(tensors[next], are_masks));
        Ids around = tensor.readers;
        around.insert(around.begin(), tensor.maker);
        for (const Id node : around) {
          if (!std::ranges::binary_search(open_, node) || taken_.contains(graph_.nodes[node].site.node)) continue;
          graph::add_id(nodes, node);
          for (const Ids* ids : {&graph_.nodes[node].inputs, &graph_.nodes[node].outputs}) {
            for (const Id id : *ids) graph::add_id(tensors, size_of(id, are_masks) >= near_the_limit ? id : no_id);
          }
        }
      }
      add(nodes, concat("their tensors reach ", number_text(are_masks ? -largest : largest, 3),
                        ", and float16 ends at 65504"));
    }
  }

  /// How far each node is off on the model's engine, on inputs that are right.
  [[nodiscard]] std::map<Id, double> own_errors() const {
    Ids nodes = open_;
    std::erase_if(nodes, [&](Id node) {
      return taken_.contains(graph_.nodes[node].site.node) || graph_.nodes[node].is_constant ||
             !rounded_.contains(graph_.nodes[node].outputs[0]);
    });
    std::map<Id, double> errors;
    const auto note = [&](Id node, const trace::Values& outputs) {
      for (const auto& [id, value] : outputs)
        errors[node] = std::max(errors[node], trace::distance(rounded_.at(id).get(), value));
      return true;
    };
    for (const trace::EachNode::Doubt& doubt :
         trace::EachNode(model_->engine, *executor_, rounded_, note).run(nodes, [](Id) {}))
      errors[doubt.node] = infinity;
    return errors;
  }

  [[nodiscard]] std::string error_text(Id node, double error) const {
    const std::string op = printable(graph_.nodes[node].op());
    if (is_infinite(error)) return concat("the engine cannot run this ", op, " in float16");
    return concat("in float16 this ", op, " is off by ", compare::multiple_text(100 * error), "% on the engine");
  }

  /// One edit, of those of the nodes that have none yet.
  void add(Ids nodes, const std::string& reason) {
    std::ranges::sort(nodes);
    std::erase_if(nodes, [&](Id node) { return !taken_.insert(graph_.nodes[node].site.node).second; });
    if (nodes.empty()) return;
    const std::string extent = nodes.size() == 1 ? ""
                                                 : concat(nodes.size(), " nodes, up to ",
                                                          graph::describe_node(graph_.nodes[nodes.back()].site), ": ");
    edits_.push_back({"float32", graph::place_of(graph_.nodes[nodes[0]].site), extent + reason});
    groups_.push_back(std::move(nodes));
  }

  std::shared_ptr<judge::Subject> model_;
  Value feeds_;
  std::shared_ptr<const trace::Executor> executor_;
  const graph::Graph& graph_;
  std::set<Id> narrow_;
  /// The nodes that can be widened, in order.
  Ids open_;
  std::map<Id, Summary> ranges_;
  trace::Trace rounded_;
  std::set<const onnx::NodeProto*> taken_;
  std::vector<RepairEdit> edits_;
  /// The nodes of each edit.
  std::vector<Ids> groups_;
};

}  // namespace onnxprobe::detail::repair
