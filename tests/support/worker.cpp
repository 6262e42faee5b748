// A worker for the tests: ONNX Runtime, but a Softsign kills it while the model loads, and a Sign while it runs on a
// negative number.

#include <cstdlib>
#include <onnxprobe/adapters/onnxruntime.hpp>
#include <onnxprobe/engine.hpp>

namespace op = onnxprobe;

namespace {

bool has_op(const onnx::ModelProto& model, std::string_view op) {
  return std::ranges::any_of(model.graph().node(), [&](const onnx::NodeProto& node) { return node.op_type() == op; });
}

struct MyEngine {
  op::Runtime inner = op::OnnxRuntime({.threads = 1});

  [[nodiscard]] auto load(const onnx::ModelProto& model, const std::filesystem::path& data_folder) const {
    if (has_op(model, "Softsign")) std::abort();
    return [session = inner.load(model, data_folder), is_fragile = has_op(model, "Sign")](const op::Value& feeds) {
      if (is_fragile && feeds.items()[0].tensor().data<float>()[0] < 0) std::abort();
      return session.run(feeds);
    };
  }

  static op::RuntimeInfo info() { return {.name = "the fragile engine", .version = "0.1"}; }
};

}  // namespace

int main() { return op::serve(MyEngine()); }
