#pragma once

// Picks the culprit among the nodes of a mend's stretch, says how it differs, and whether that is proven.

#include <onnxprobe/locate/causes.hpp>
#include <onnxprobe/locate/mend.hpp>
#include <onnxprobe/locate/suspects.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::locate {

struct Blame {
  /// The suspects, the culprit first.
  Ids region = {};
  std::vector<Cause> causes = {};
  /// The culprit is wrong on the reference's inputs, and mending it mends what follows.
  bool is_proven = false;
  /// The reference's nodes that the stretch stands for, in order, and the one among them that the culprit does.
  Ids counterparts = {};
  Id twin = no_id;
};

/// `module` is the PyTorch submodule in which the mend's tensor lies, if that is known.
Blame blame_for(Sweep& sweep, const Mend& mend, const std::string& module);

/// "Softmax 'attention_1'", or for a recording "aten.add.Tensor in 'blocks.0'".
inline std::string describe_counterpart(const Reference& reference, Id node) {
  const onnx::NodeProto& proto = *reference.flow.nodes[node].proto;
  if (reference.kind == Reference::Kind::model) return graph::describe_node(proto);
  return concat(printable(proto.op_type()), proto.name().empty() ? "" : " in " + quoted_name(proto.name()));
}

}  // namespace onnxprobe::detail::locate

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/locate/blame_impl.hpp>
#endif
