#pragma once

#include <onnxprobe/graph.hpp>
#include <string>
#include <vector>

#include "command.hpp"

namespace onnxprobe::cli {

/// The flags of every command that feeds nested inputs to a model.
class MapFlags {
 public:
  /// `arguments`, followed by these flags.
  std::vector<Argument> after(std::vector<Argument> arguments) {
    arguments.insert(
        arguments.end(),
        {{"--map", &rules_, "Map the model's NAME to the recorded PATH; NAME= or =PATH leaves one out", "NAME=PATH"},
         {"--other-cache-order", &other_order_,
          "Where names leave it open, take k0,v0,k1,v1 for k0,k1,v0,v1, and the reverse"}});
    return arguments;
  }

  [[nodiscard]] bool is_given() const { return !rules_.empty() || other_order_; }

  [[nodiscard]] MapOptions options(const onnx::ModelProto& model) const {
    MapOptions parsed{.other_cache_order = other_order_};
    for (const std::string& rule : rules_) parsed.rules.push_back(parse_map_rule(model, rule));
    return parsed;
  }

 private:
  std::vector<std::string> rules_;
  bool other_order_ = false;
};

}  // namespace onnxprobe::cli
