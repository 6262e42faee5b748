// A value must not point into a temporary that it has not taken over.

#include <doctest/doctest.h>

#include <map>
#include <onnxprobe/compare.hpp>
#include <ranges>
#include <span>
#include <sstream>
#include <unsupported/Eigen/CXX11/Tensor>

namespace temporaries_test {

namespace op = onnxprobe;

/// Holds ones, and overwrites them with twos when it dies, as a later allocation would. The memory stays valid.
class Ones {
 public:
  explicit Ones(Eigen::MatrixXf& memory) : memory_(memory) { memory_.setOnes(2, 3); }
  Ones(const Ones&) = delete;
  Ones& operator=(const Ones&) = delete;
  ~Ones() { memory_.setConstant(2); }

  [[nodiscard]] Eigen::MatrixXf& matrix() const { return memory_; }
  [[nodiscard]] std::span<const float> span() const { return {memory_.data(), 6}; }

 private:
  Eigen::MatrixXf& memory_;
};

struct Window {
  std::span<const float> samples;
};

struct Lent {
  const float* data;
};

/// Reads each row into the buffer that held the one before.
struct Row : std::vector<float> {
  friend std::istream& operator>>(std::istream& in, Row& row) {
    row.resize(1);
    return in >> row[0];
  }
};

bool holds_ones(const op::Value& tree) {
  const op::Summary summary = op::summarize(op::leaves(tree).at(0).value.tensor().view());
  return summary.min == 1 && summary.max == 1;
}

}  // namespace temporaries_test

ONNXPROBE_STRUCT(temporaries_test::Window, samples);

template <>
struct onnxprobe::TensorAdapter<temporaries_test::Lent> {
  static TensorView view(const temporaries_test::Lent& lent) { return onnxprobe::view(lent.data, {6}); }
};

namespace temporaries_test {

TEST_CASE("the last row of a returned matrix keeps its values") {
  const auto forward = [](float value) -> Eigen::MatrixXf { return Eigen::MatrixXf::Constant(4, 8, value); };
  const op::Value ones = op::dict(op::kw("last", forward(1).bottomRows(1)));
  const op::Value twos = op::dict(op::kw("last", forward(2).bottomRows(1)));

  CHECK_FALSE(op::all_close(ones, twos));
  CHECK(ones["last"].as<Eigen::MatrixXf>() == Eigen::MatrixXf::Ones(1, 8));
}

TEST_CASE("a temporary block, map or span keeps the values that it had, however deep it lies") {
  Eigen::MatrixXf memory;
  std::vector<op::Value> trees;
  trees.push_back(op::list(Ones(memory).matrix().row(1)));
  trees.push_back(op::tuple(Ones(memory).matrix().transpose()));
  trees.push_back(op::call(Ones(memory).matrix().array()).args);
  trees.emplace_back(Eigen::Ref<const Eigen::MatrixXf>(Ones(memory).matrix()));
  trees.emplace_back(Eigen::Map<const Eigen::VectorXf>(Ones(memory).span().data(), 6));
  trees.emplace_back(Eigen::TensorMap<Eigen::Tensor<const float, 2>>(Ones(memory).span().data(), 2, 3));
  trees.emplace_back(Ones(memory).span());
  trees.emplace_back(Lent{Ones(memory).span().data()});
  trees.emplace_back(Window{Ones(memory).span()});
  trees.emplace_back(std::optional(Ones(memory).span()));
  trees.emplace_back(std::vector<std::span<const float>>{Ones(memory).span()});
  trees.emplace_back(std::map<int, std::span<const float>>{{0, Ones(memory).span()}});
  trees.emplace_back(std::pair(Ones(memory).matrix().col(0), 1));
  trees.emplace_back(std::span(&Ones(memory).matrix(), 1));
  trees.emplace_back(std::forward_as_tuple(std::move(Ones(memory).matrix())));
  trees.emplace_back(Ones(memory).matrix().rowwise());

  for (std::size_t i = 0; i < trees.size(); ++i) CHECK_MESSAGE(holds_ones(trees[i]), i);
}

TEST_CASE("a named block, a view and a tied variable are borrowed, and owners are taken over") {
  Eigen::MatrixXf x = Eigen::MatrixXf::Ones(2, 3);
  Eigen::Tensor<float, 1> tensor(3);
  const auto address = [](const op::Value& tree) { return op::leaves(tree).at(0).value.tensor().view().data(); };
  const auto block = x.rightCols(2);
  const float* const data = x.data();
  const float* const tensor_data = tensor.data();

  CHECK(address(block) == data + 2);
  CHECK(address(op::view(data, {6})) == data);
  CHECK(address(std::tie(x)) == data);
  CHECK(address(op::list(x).items()) == data);
  CHECK(address(std::move(x)) == data);
  CHECK(address(std::move(tensor)) == tensor_data);
}

TEST_CASE("the items of a range that reuses one buffer stay apart") {
  std::istringstream text("1 2");
  auto rows = std::views::istream<Row>(text);

  CHECK(op::Value(rows).as<std::vector<std::vector<float>>>() == std::vector<std::vector<float>>{{1}, {2}});
}

}  // namespace temporaries_test
