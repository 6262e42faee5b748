// The embeddings and the first block of MiniLM, ported to Eigen, with a bug that one assertion traces to its line.
//
// Run it in a folder that holds the model's model.safetensors and onnx/model.onnx. docs/porting.md says where to get
// them.

#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <onnxprobe/adapters/doctest.hpp>
#include <onnxprobe/adapters/onnxruntime.hpp>
#include <onnxprobe/formats.hpp>
#include <onnxprobe/verify.hpp>

namespace op = onnxprobe;

namespace {

/// A row for each token.
using Matrix = Eigen::MatrixXf;
using TokenIds = Eigen::Matrix<std::int64_t, 1, Eigen::Dynamic>;

class MiniLm {
 public:
  explicit MiniLm(float last_epsilon) : last_epsilon_(last_epsilon) {}

  void run(const TokenIds& ids, op::Taps& taps) const {
    Matrix x = matrix("embeddings.word_embeddings")(ids, Eigen::indexing::all);
    x += matrix("embeddings.position_embeddings").topRows(ids.size());
    x.rowwise() += matrix("embeddings.token_type_embeddings").row(0);
    x = layer_norm(x, "embeddings.LayerNorm", 1e-12F);
    taps("embedded", x);

    const std::string block = "encoder.layer.0.";
    const Matrix attended = attention(x, block + "attention.self.");
    taps("attention", attended);
    x = layer_norm(x + dense(attended, block + "attention.output.dense"), block + "attention.output.LayerNorm", 1e-12F);
    taps("attention_norm", x);
    const Matrix hidden = dense(x, block + "intermediate.dense").unaryExpr(&gelu);
    taps("ffn_hidden", hidden);
    x = layer_norm(x + dense(hidden, block + "output.dense"), block + "output.LayerNorm", last_epsilon_);
    taps("ffn_norm", x);
  }

 private:
  static float gelu(float x) { return x * (1 + std::erf(x / std::sqrt(2.0F))) / 2; }

  [[nodiscard]] Matrix matrix(const std::string& layer) const { return weights_[layer + ".weight"].as<Matrix>(); }
  [[nodiscard]] Eigen::RowVectorXf row(const std::string& name) const {
    return weights_[name].as<Eigen::VectorXf>().transpose();
  }

  [[nodiscard]] Matrix dense(const Matrix& x, const std::string& layer) const {
    return (x * matrix(layer).transpose()).rowwise() + row(layer + ".bias");
  }

  [[nodiscard]] Matrix layer_norm(Matrix x, const std::string& layer, float epsilon) const {
    x.colwise() -= x.rowwise().mean().eval();
    x.array().colwise() /= (x.array().square().rowwise().mean() + epsilon).sqrt().eval();
    return (x * row(layer + ".weight").asDiagonal()).rowwise() + row(layer + ".bias");
  }

  [[nodiscard]] Matrix attention(const Matrix& x, const std::string& layer) const {
    constexpr Eigen::Index heads = 12;
    const Eigen::Index width = x.cols() / heads;
    const Matrix queries = dense(x, layer + "query") / std::sqrt(static_cast<float>(width));
    const Matrix keys = dense(x, layer + "key");
    Matrix values = dense(x, layer + "value");
    for (Eigen::Index first = 0; first < x.cols(); first += width) {
      Matrix shares = queries.middleCols(first, width) * keys.middleCols(first, width).transpose();
      shares = (shares.colwise() - shares.rowwise().maxCoeff()).array().exp().eval();
      shares.array().colwise() /= shares.array().rowwise().sum().eval();
      values.middleCols(first, width) = shares * values.middleCols(first, width);
    }
    return values;
  }

  op::Value weights_ = op::load_any("model.safetensors");
  float last_epsilon_;
};

/// "hello, world!" between MiniLM's two marks.
TokenIds hello() { return TokenIds{{101, 7592, 1010, 2088, 999, 102}}; }

op::Value inputs_for(const TokenIds& ids) {
  const auto batch = [](const TokenIds& row) {
    return op::Tensor(std::vector(row.begin(), row.end()), {1, row.size()});
  };
  return op::dict(op::kw("input_ids", batch(ids)), op::kw("attention_mask", batch(TokenIds::Ones(ids.size()))),
                  op::kw("token_type_ids", batch(TokenIds::Zero(ids.size()))));
}

}  // namespace

TEST_CASE("the port with PyTorch's default epsilon, which fails") {
  const MiniLm port(1e-5F);
  const TokenIds ids = hello();

  op::Taps taps;
  port.run(ids, taps);  // calls taps("ffn_norm", x) and the like, on Eigen matrices
  ONNXPROBE_CHECK_TAPS(op::OnnxRuntime(), "onnx/model.onnx", taps, {.inputs = inputs_for(ids)});
}

TEST_CASE("the mended port") {
  op::Taps taps;
  MiniLm(1e-12F).run(hello(), taps);
  ONNXPROBE_CHECK_TAPS(op::OnnxRuntime(), "onnx/model.onnx", taps, {.inputs = inputs_for(hello())});
}
