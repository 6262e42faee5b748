#include <iostream>
#include <onnxprobe/graph.hpp>
#include <onnxprobe/store.hpp>

#include "../command.hpp"

namespace onnxprobe::cli {
namespace {

class DotCommand final : public Command {
 public:
  [[nodiscard]] std::string summary() const override { return "Draw a model in Graphviz's DOT language"; }

  [[nodiscard]] std::vector<std::string> examples() const override {
    return {"onnxprobe dot model.onnx | dot -Tsvg -o model.svg",
            "onnxprobe dot model.onnx --around node_Softmax_3 --depth 2 | dot -Tsvg -o part.svg"};
  }

  [[nodiscard]] std::vector<Argument> arguments() override {
    return {{"MODEL", &model_, "An ONNX model"},
            {"--around", &options_.around, "Draw only the part around this node or value", "NAME"},
            {"--depth", &depth_, "How many steps that part reaches each way; 3 by default", "N"}};
  }

  int run() override {
    if (depth_ && options_.around.empty()) refuse_argument("--depth goes with --around");
    if (depth_ && *depth_ < 0) refuse_argument("--depth must be 0 or more");
    if (depth_) options_.depth = static_cast<std::size_t>(*depth_);
    const onnx::ModelProto model = load_structure(model_);
    std::cout << naming(&ErrorInfo::file, model_, [&] { return to_dot(model, options_); });
    if (options_.around.empty() && model.graph().node_size() > most_readable_nodes) {
      std::cerr << "Graphviz may take very long for " << model.graph().node_size()
                << " nodes; --around NAME draws a part\n";
    }
    return exit_fine;
  }

 private:
  /// Graphviz's time grows much faster than the graph, and no one reads more in one picture.
  static constexpr int most_readable_nodes = 1000;

  std::string model_;
  DotOptions options_;
  std::optional<std::int64_t> depth_;
};

const Registration dot_command = register_command<DotCommand>("dot");

}  // namespace
}  // namespace onnxprobe::cli
