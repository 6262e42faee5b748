#pragma once

// What the Python recorder saw of a call, as a graph and its tensors, so that it can stand in for a reference model.

#include <map>
#include <onnxprobe/compare.hpp>
#include <onnxprobe/judge/reference.hpp>
#include <onnxprobe/search/state.hpp>
#include <onnxprobe/store/recording.hpp>
#include <onnxprobe/trace/jitter.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::search {

/// Each tensor of a tree under its path, in order, with the submodule's name before any '['.
inline void add_flat_tensors(std::vector<Entry>& entries, const Value& tree, const std::string& prefix) {
  for (const auto& [path, value] : leaves(tree)) {
    std::string name = prefix;
    for (const Key& key : path.keys) name += name.empty() ? key.str() : concat('[', key.str(), ']');
    if (value.is_tensor()) entries.push_back({name, value});
  }
}

/// For each of the `outputs`, the last recorded tensor of its shape that is nearest to it.
inline Value nearest_activations(const Value& outputs, const Value& activations) {
  std::vector<Entry> recorded;
  add_flat_tensors(recorded, activations, "");
  std::vector<Entry> entries;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Value& output = outputs.items()[i];
    std::pair<double, const Value*> best{trace::unrelated, nullptr};
    for (const Entry& activation : recorded) {
      if (!output.is_tensor() || activation.value.tensor().shape() != output.tensor().shape()) continue;
      const double distance = trace::distance(activation.value.tensor(), output.tensor());
      if (distance <= best.first) best = {distance, &activation.value};
    }
    if (best.second != nullptr) entries.push_back({outputs.key(i), *best.second});
  }
  return Value::dict(std::move(entries));
}

/// Whether the last of the activations is among the `outputs`, which `nearest_activations` has picked from them.
inline bool ends_with_output(const Value& activations, const Value& outputs) {
  std::vector<Entry> recorded;
  add_flat_tensors(recorded, activations, "");
  return !recorded.empty() && std::ranges::any_of(outputs.items(), [&](const Value& output) {
    return trace::are_equal(recorded.back().value, output);
  });
}

inline constexpr std::string_view inputs_mark = "(inputs)";

/// The submodule that computed a recorded tensor, from that tensor's name. An input was computed by the parent.
inline std::string module_of_activation(const std::string& name) {
  std::string module = name.substr(0, name.find_first_of("[("));
  if (name.find(inputs_mark) == std::string::npos) return module.empty() ? "(the model itself)" : module;
  const std::size_t dot = module.rfind('.');
  return dot == std::string::npos ? "(the model itself)" : module.substr(0, dot);
}

/// A node of the graph is an operator: its name is the submodule's, and its doc string the line of source.
class RecordedGraph {
 public:
  /// `steps` is the tree of callN.steps.onnx, or None. `expected` are the outputs, by the candidate's names.
  RecordedGraph(const Value& activations, const Value& steps, const Recording& call, const Value& expected) {
    if (!steps.is_none() && steps.find("submodules") == nullptr) {
      fail("bad_argument", concat("the steps are ", describe(steps), ", not what the Python recorder writes"));
    }
    if (steps.find("operators") != nullptr) {
      add_operators(steps);
      add_missing_activations(activations);
    } else {
      add_submodules(activations, steps, call);
    }
    for (std::size_t i = 0; i < expected.size(); ++i) add_output(expected.key(i).str(), expected.items()[i]);
  }

  [[nodiscard]] trace::Trace run_in(const Graph& graph) const {
    trace::Trace run;
    for (const Entry& tensor : tensors_) {
      const Id id = graph.find(tensor.key.text());
      if (id != no_id && !tensor.value.is_none()) run[id] = Kept::borrowed(tensor.value);
    }
    return run;
  }

  store::ModelFile model;
  Reference::Kind kind = Reference::Kind::submodules;
  /// For each of the candidate's outputs, the name of its tensor here.
  std::map<std::string, std::string> outputs;

 private:
  void add_input(const std::string& name) { model.proto.mutable_graph()->add_input()->set_name(name); }

  void add_submodules(const Value& activations, const Value& steps, const Recording& call) {
    add_flat_tensors(tensors_, call.inputs, std::string(inputs_mark));
    for (std::size_t i = 0; i < activations.size(); ++i) {
      const Key name = activations.key(i);
      const Value* submodule = steps.is_none() ? nullptr : steps["submodules"].find(name);
      if (submodule != nullptr) add_flat_tensors(tensors_, (*submodule)["inputs"], concat(name.str(), inputs_mark));
      add_flat_tensors(tensors_, activations.items()[i], name.str());
    }
    for (const Entry& tensor : tensors_) add_input(tensor.key.text());
  }

  void add_operators(const Value& steps) {
    kind = Reference::Kind::operators;
    const Value& tensors = steps["tensors"];
    std::vector<bool> is_given(tensors.size(), true);
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      const auto name = steps["names"][i].as<std::string>();
      tensors_.push_back({name.empty() ? concat('#', i) : name, tensors.items()[i]});
      is_given[i] = name.empty();
    }
    for (const Value& step : steps["operators"].items()) {
      onnx::NodeProto& node = *model.proto.mutable_graph()->add_node();
      node.set_op_type(step["op"].as<std::string>());
      node.set_name(step["module"].as<std::string>());
      node.set_doc_string(step["source"].as<std::string>());
      for (const std::size_t index : indices(step["inputs"])) node.add_input(tensors_[index].key.text());
      for (const std::size_t index : indices(step["outputs"])) {
        tensors_[index].key = concat(node.op_type(), '#', index);
        is_given[index] = false;
        node.add_output(tensors_[index].key.text());
      }
    }
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      if (is_given[i]) add_input(tensors_[i].key.text());
    }
  }

  /// The memory limit may have left a submodule's output out of the operators' tensors.
  void add_missing_activations(const Value& activations) {
    std::vector<Entry> results;
    add_flat_tensors(results, activations, "");
    for (const Entry& output : results) {
      const auto is_known = [&](const Entry& known) {
        return known.key == output.key ||
               (known.value.is_tensor() && trace::is_copy(known.value.tensor(), output.value.tensor()));
      };
      if (std::ranges::any_of(tensors_, is_known)) continue;
      tensors_.push_back(output);
      add_input(output.key.text());
    }
  }

  [[nodiscard]] std::vector<std::size_t> indices(const Value& array) const {
    std::vector<std::size_t> found;
    for (std::int64_t i = 0; i < array.tensor().count(); ++i) {
      const double index = element_as(array.tensor().view(), i);
      if (!(index >= 0 && index < static_cast<double>(tensors_.size())))
        fail("bad_argument", concat("the steps name the tensor ", index, ", but hold only ", tensors_.size()));
      found.push_back(static_cast<std::size_t>(index));
    }
    return found;
  }

  void add_output(const std::string& name, const Value& value) {
    const auto same = std::find_if(tensors_.rbegin(), tensors_.rend(),
                                   [&](const Entry& tensor) { return trace::are_equal(tensor.value, value); });
    outputs[name] = same != tensors_.rend() ? same->key.text() : concat("(the model itself)[", name, ']');
    if (same != tensors_.rend()) return;
    tensors_.push_back({outputs[name], value});
    add_input(outputs[name]);
  }

  std::vector<Entry> tensors_;
};

}  // namespace onnxprobe::detail::search
