#pragma once

// Finds the node that keeps the size of the export's example. It need not be the node that fails: an Expand to a
// constant shape runs, and the Add after it does not. So the search walks back from the symptom. A constant that
// holds the example's size may do so by chance, so it is blamed only if the call's own size in its place helps.

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>
#include <onnxprobe/check/call_facts.hpp>
#include <onnxprobe/core/sort.hpp>
#include <onnxprobe/graph/index.hpp>
#include <onnxprobe/graph/lint/dims.hpp>
#include <onnxprobe/graph/patch.hpp>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

namespace onnxprobe::detail::check {

/// A size that all the sound calls share, and that another call changes.
struct ChangedSize {
  std::string input;
  std::size_t axis;
  std::int64_t example;
  std::int64_t now;
};

inline std::vector<ChangedSize> changed_sizes(const std::vector<const CallFacts*>& sound, const CallFacts& failing) {
  std::vector<ChangedSize> changes;
  for (const Link& link : failing.call.inputs.links) {
    const auto size_in = [&](const CallFacts& facts, std::size_t axis) -> std::int64_t {
      const auto found = facts.input_shapes.find(link.name);
      return found != facts.input_shapes.end() && axis < found->second.size() ? found->second[axis] : -1;
    };
    for (std::size_t axis = 0; !sound.empty() && size_in(failing, axis) >= 0; ++axis) {
      const std::int64_t example = size_in(*sound.front(), axis);
      const bool shared = std::all_of(sound.begin(), sound.end(),
                                      [&](const CallFacts* facts) { return size_in(*facts, axis) == example; });
      if (shared && example >= 0 && example != size_in(failing, axis)) {
        changes.push_back({link.name, axis, example, size_in(failing, axis)});
      }
    }
  }
  return changes;
}

using graph::Id;
using graph::Ids;
using graph::no_id;

class BakedDimSearch {
 public:
  /// `outline` is the model with its bodies written out.
  explicit BakedDimSearch(std::shared_ptr<const graph::Graph> outline)
      : outline_(std::move(outline)), graph_(*outline_), constants_(graph_.model.proto) {
    for (graph::BakedNode& baked : graph::DimLinter(graph_.model.proto).baked_nodes())
      proven_.emplace(&graph_.model.proto.graph().node(baked.index), std::move(baked.evidence));
  }

  using Retry = std::function<CallFacts(const graph::Patch&)>;
  /// A place, and an explanation.
  using Cause = std::pair<std::string, std::string>;

  /// `retry` checks the failing call on the patched model.
  [[nodiscard]] std::optional<Cause> explain(const CallFacts& failing, const std::vector<ChangedSize>& changes,
                                             const Retry& retry) const {
    const Ids starts = symptoms(failing);
    const Ids nodes = upstream(starts);
    const bool values_only = !failing.call.error && !failing.has_wrong_shape();
    for (const Id index : nodes) {
      if (!values_only && proven_.contains(&proto(index))) return blame(index, proven_.at(&proto(index)));
    }
    const std::vector<Resize> resizes = resizes_in(changes);
    for (const Id index : starts) {
      const std::string table = failing.call.error ? table_of_size(proto(index), resizes) : "";
      if (!table.empty()) return blame(index, table);
    }
    std::vector<Suspect> suspects;
    for (const Id index : nodes) add_suspects(index, resizes, values_only, suspects);
    // Constants are full of ones and twos, so those come last.
    sort_by(suspects, [](const Suspect& suspect) { return suspect.size < 3 ? -suspect.size : -3; });
    return first_that_helps(
        suspects, [&](const graph::Patch& patch) { return progress_of(retry(patch)) > progress_of(failing); });
  }

 private:
  /// The example's size, and the failing call's in its place.
  using Resize = std::pair<std::int64_t, std::int64_t>;

  /// A tiny constant, and the input of a node that reads it.
  struct Piece {
    const onnx::NodeProto* reader;
    int input;
    Tensor value;
  };

  /// A node that takes the example's `size` from a constant, and what that constant would be in the failing call.
  struct Suspect {
    Id node;
    std::int64_t size;
    Piece piece;
    Tensor resized;
  };

  [[nodiscard]] const onnx::NodeProto& proto(Id node) const { return *graph_.nodes[node].proto; }

  [[nodiscard]] Cause blame(Id node, const std::string& evidence) const {
    const graph::Site& site = graph_.nodes[node].site;
    return {graph::place_of(site), concat(graph::describe_node(site), ' ', evidence)};
  }

  /// How far a call gets: to a node that fails, to wrong shapes, to wrong values, or to a match.
  [[nodiscard]] std::size_t progress_of(const CallFacts& facts) const {
    if (!facts.call.error) return graph_.nodes.size() + (facts.has_wrong_shape() ? 1 : facts.call.match() ? 3 : 2);
    const Ids failing = symptoms(facts);
    return failing.empty() ? 0 : failing.front() + 1;
  }

  /// Tries the suspects one by one, and then all together, since each layer may have its own.
  [[nodiscard]] std::optional<Cause> first_that_helps(const std::vector<Suspect>& suspects,
                                                      const std::function<bool(const graph::Patch&)>& helps) const {
    // Each trial loads the model, and the nearest suspects are the likeliest.
    constexpr std::size_t most_alone = 8;
    const auto cause = [&](const Suspect& suspect) {
      return blame(suspect.node, concat("keeps the example's size ", suspect.size, " in the constant ",
                                        graph::elements_text(suspect.piece.value)));
    };
    graph::Patch all;
    for (std::size_t i = 0; i < suspects.size(); ++i) {
      const Piece& piece = suspects[i].piece;
      all.set_constant(*piece.reader, piece.input, suspects[i].resized);
      if (i >= most_alone) continue;
      graph::Patch alone;
      alone.set_constant(*piece.reader, piece.input, suspects[i].resized);
      if (helps(alone)) return cause(suspects[i]);
    }
    return suspects.size() > 1 && helps(all) ? std::optional(cause(suspects.front())) : std::nullopt;
  }

  /// The node that failed, or those that make the wrong outputs.
  [[nodiscard]] Ids symptoms(const CallFacts& failing) const {
    Ids found;
    for (Id node = 0; failing.call.error && node < graph_.nodes.size(); ++node) {
      const std::string& name = graph_.nodes[node].site.node->name();
      if (!name.empty() && name == failing.call.error->place) found.push_back(node);
    }
    for (const LeafReport& leaf : failing.call.report.leaves) {
      for (const Link& link : failing.call.outputs.links) {
        if (!leaf.match() && link.path == leaf.path) graph::add_id(found, graph_.values[graph_.find(link.name)].maker);
      }
    }
    return found;
  }

  /// These nodes and their ancestors. Every node if there are none, as when a fused node fails.
  [[nodiscard]] Ids upstream(Ids nodes) const {
    if (nodes.empty()) {
      nodes.resize(graph_.nodes.size());
      std::iota(nodes.begin(), nodes.end(), 0);
    }
    return graph_.with_ancestors(std::move(nodes));
  }

  /// The sizes, and what flattening two axes makes of them.
  static std::vector<Resize> resizes_in(const std::vector<ChangedSize>& changes) {
    std::vector<Resize> resizes;
    for (std::size_t i = 0; i < changes.size(); ++i) {
      resizes.emplace_back(changes[i].example, changes[i].now);
      if (i > 0 && changes[i - 1].input == changes[i].input)
        resizes.emplace_back(changes[i - 1].example * changes[i].example, changes[i - 1].now * changes[i].now);
    }
    std::erase_if(resizes, [](const Resize& resize) { return resize.first == 0; });
    return resizes;
  }

  /// The tiny constants that an input of a node is assembled from.
  void gather_pieces(Id node, int input, int depth, std::vector<Piece>& pieces) const {
    const graph::Node& reader = graph_.nodes[node];
    const Id id = reader.inputs[static_cast<std::size_t>(input)];
    // A step that unfolding has added is not in the file.
    if (id == no_id || reader.site.node->op_type() != reader.op()) return;
    if (std::optional<Tensor> tiny = constants_.tiny(graph_.values[id].name))
      return pieces.push_back({reader.site.node, input, std::move(*tiny)});
    const Id maker = graph_.values[id].maker;
    if (depth == 0 || maker == no_id) return;
    const bool is_choice = graph::is_op(proto(maker), "Where");
    const bool passes_on = graph::is_op(proto(maker), "Cast") || graph::rearranges(proto(maker));
    const int count = graph::is_op(proto(maker), "Concat") || is_choice ? graph::Constants::most_elements
                      : passes_on                                       ? 1
                                                                        : 0;
    for (int i = is_choice ? 1 : 0; i < std::min(count, proto(maker).input_size()); ++i)
      gather_pieces(maker, i, depth - 1, pieces);
  }

  /// The inputs of a node that give sizes, or that scale by one, from the first to before the second.
  static std::pair<int, int> size_operands(const onnx::NodeProto& node, bool values_only) {
    if (graph::is_op(node, "Slice")) return {1, 3};
    if (graph::is_op(node, "Range")) return {0, 2};
    if (values_only) return {0, graph::is_any_op(node, {"Div", "Mul"}) ? 2 : 0};
    if (graph::is_op(node, "Resize")) return {3, 4};
    if (graph::is_op(node, "ConstantOfShape")) return {0, 1};
    return {1, graph::is_any_op(node, {"Expand", "Reshape", "Split", "Tile", "TopK"}) ? 2 : 1};
  }

  void add_suspects(Id index, const std::vector<Resize>& resizes, bool values_only,
                    std::vector<Suspect>& suspects) const {
    constexpr int deepest_piece = 4;
    const onnx::NodeProto& node = proto(index);
    const auto [first, last] = size_operands(node, values_only);
    std::vector<Piece> pieces;
    for (int i = first; i < std::min(last, node.input_size()); ++i) gather_pieces(index, i, deepest_piece, pieces);
    for (const Piece& piece : pieces) {
      // A mean may multiply by the reciprocal of a size.
      const bool is_reciprocal = graph::is_op(node, "Mul") && is_floating(piece.value.dtype());
      const auto as_size = [&](double number) { return is_reciprocal ? 1 / number : number; };
      std::vector<double> numbers(static_cast<std::size_t>(piece.value.count()));
      read_as(piece.value.view(), 0, piece.value.count(), numbers.data());
      std::int64_t largest = 0;
      for (double& number : numbers) {
        const auto resize = std::ranges::find_if(resizes, [&](const Resize& one) {
          const auto example = static_cast<double>(one.first);
          return std::abs(as_size(number) - example) <= example * trace::roundoff(piece.value.dtype());
        });
        if (resize == resizes.end()) {
          // A stride is a size times those of the later axes.
          const auto divides = [&](const Resize& one) {
            return one.first > 2 && number > 0 && std::fmod(number, static_cast<double>(one.first)) == 0;
          };
          const auto factor = std::ranges::find_if(resizes, divides);
          if (!values_only || !is_integer(piece.value.dtype()) || factor == resizes.end()) continue;
          largest = std::max(largest, factor->first);
          number = number / static_cast<double>(factor->first) * static_cast<double>(factor->second);
          continue;
        }
        largest = std::max(largest, resize->first);
        number = as_size(static_cast<double>(resize->second));
      }
      if (largest > 0)
        suspects.push_back(
            {index, largest, piece, cast(Tensor(std::move(numbers), piece.value.shape()), piece.value.dtype())});
    }
  }

  /// Says so if the node joins its input with a constant that is as long as the example; else empty.
  [[nodiscard]] std::string table_of_size(const onnx::NodeProto& node, const std::vector<Resize>& resizes) const {
    const graph::OpClass op_class = graph::class_of(node);
    const bool joins = op_class == graph::OpClass::broadcasts || op_class == graph::OpClass::compares ||
                       graph::is_any_op(node, {"Concat", "Expand", "ScatterND"});
    for (const auto& [size, now] : resizes) {
      for (int i = 0; joins && size > 1 && i < node.input_size(); ++i) {
        const std::optional<ValueInfo> constant = constants_.info(node.input(i));
        if (constant && std::count(constant->shape->begin(), constant->shape->end(), DeclaredDim{.size = size}) > 0)
          return concat("keeps the example's size ", size, " in the shape of a constant ", graph::type_text(*constant));
      }
    }
    return {};
  }

  std::shared_ptr<const graph::Graph> outline_;
  const graph::Graph& graph_;
  graph::Constants constants_;
  std::unordered_map<const onnx::NodeProto*, std::string> proven_;
};

}  // namespace onnxprobe::detail::check
