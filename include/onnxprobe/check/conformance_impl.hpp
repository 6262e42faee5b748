#pragma once

#include <array>
#include <onnxprobe/check/conformance.hpp>
#include <onnxprobe/compare.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/graph/apply.hpp>
#include <onnxprobe/store/protos.hpp>

namespace onnxprobe::detail::check {

/// Each rule throws if the engine breaks it.
class Conformance {
 public:
  explicit Conformance(const Runtime& engine) : engine_(engine) {}

  void names() const {
    const Value outputs =
        engine_.load(two_outputs()).run(dict(kw("b", matrix({1, 1, 1, 2, 2, 2})), kw("a", counting())));
    expect(dict(kw("sum", matrix({2, 3, 4, 6, 7, 8})), kw("difference", matrix({0, 1, 2, 2, 3, 4}))), outputs);
    require(outputs.key(0).str() == "sum", "the outputs are not in the model's order");
  }

  void strides() const {
    const std::array<float, 6> by_column{1, 4, 2, 5, 3, 6};
    const Tensor strided({by_column.data(), DType::float32, {2, 3}, {1, 2}});
    expect(dict(kw("y", counting())), engine_.load(unary("Relu", counting())).run(dict(kw("x", strided))));
  }

  void ownership() const {
    for (const char* op : {"Relu", "Identity"}) {
      std::array<float, 6> lent{1, 2, 3, 4, 5, 6};
      const Value feeds = dict(kw("x", Tensor({lent.data(), DType::float32, {2, 3}})));
      Value first;
      {
        const Session session = engine_.load(unary(op, counting()));
        first = session.run(feeds);
        lent.fill(9);
        static_cast<void>(session.run(feeds));
      }
      expect(dict(kw("y", counting())), first);
    }
  }

  void read_only_feeds() const {
    const Tensor negative = matrix({-1, -2, -3, 4, 5, 6});
    const Value feeds = dict(kw("x", negative.clone()));
    static_cast<void>(engine_.load(unary("Relu", negative)).run(feeds));
    expect(dict(kw("x", negative)), feeds);
  }

  void dtypes_and_ranks() const {
    for (const Tensor& tensor : {Tensor(std::vector<float>{7}, {}), Tensor(std::vector<float>{7, 8}, {2}),
                                 Tensor(std::vector<std::int64_t>{7, 8}, {1, 2})}) {
      expect(dict(kw("y", tensor)), engine_.load(unary("Identity", tensor)).run(dict(kw("x", tensor))));
    }
  }

  void open_sizes() const {
    onnx::ModelProto model = unary("Relu", counting());
    for (auto* value : {model.mutable_graph()->mutable_input(0), model.mutable_graph()->mutable_output(0)})
      value->mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim(0)->set_dim_param("rows");
    const Session session = engine_.load(model);
    for (const Tensor& tensor : {counting(), Tensor(std::vector<float>{7, 8, 9}, {1, 3})})
      expect(dict(kw("y", tensor)), session.run(dict(kw("x", tensor))));
  }

  void external_data() const {
    const platform::ScratchFolder folder;
    const std::array<float, 6> weights{10, 20, 30, 40, 50, 60};
    constexpr std::size_t offset = 64;
    store::write_file_atomically(
        folder.path() / "weights",
        std::string(offset, '\0').append(reinterpret_cast<const char*>(weights.data()), sizeof weights));
    onnx::ModelProto model = unary("Add", counting());
    model.mutable_graph()->mutable_node(0)->add_input("w");
    onnx::TensorProto& stored = *model.mutable_graph()->add_initializer();
    stored.set_name("w");
    stored.set_data_type(onnx::TensorProto::FLOAT);
    for (const int size : {2, 3}) stored.add_dims(size);
    store::refer_to_external_data(stored, "weights", offset, sizeof weights);
    store::write_file_atomically(folder.path() / "model.onnx", store::proto_bytes(model));
    for (const Session& session : {engine_.load(model, folder.path()), engine_.load(folder.path() / "model.onnx")})
      expect(dict(kw("y", matrix({11, 22, 33, 44, 55, 66}))), session.run(dict(kw("x", counting()))));
  }

  void unfed_input() const {
    const Session session = engine_.load(two_outputs());
    static_cast<void>(session.run(dict(kw("a", counting()), kw("b", counting()))));
    expect_refusal([&] { return session.run(dict(kw("a", counting()))); });
  }

  void unknown_operator() const {
    onnx::ModelProto model = unary("NoSuchOperator", counting());
    model.mutable_graph()->mutable_node(0)->set_domain("onnxprobe.test");
    onnx::OperatorSetIdProto& opset = *model.add_opset_import();
    opset.set_domain("onnxprobe.test");
    opset.set_version(1);
    expect_refusal([&] { return engine_.load(model).run(dict(kw("x", counting()))); });
  }

 private:
  static Tensor matrix(std::vector<float> elements) { return {std::move(elements), {2, 3}}; }
  static Tensor counting() { return matrix({1, 2, 3, 4, 5, 6}); }

  static void require(bool holds, const std::string& otherwise) {
    if (!holds) fail("run_failed", otherwise);
  }

  static void expect(const Value& expected, const Value& actual) {
    for (const LeafReport& leaf : onnxprobe::compare(expected, actual, {.atol = 0, .rtol = 0}).leaves)
      require(leaf.match(), concat(place_text(leaf.path), ": ", compare::problem_text(leaf)));
  }

  template <class Work>
  static void expect_refusal(const Work& work) {
    const std::optional<ErrorInfo> failure = runtime::engine_failure(work);
    require(failure.has_value(), "it gives a result");
    require(!runtime::is_fatal(*failure), failure->cause);
  }

  static void declare(onnx::ValueInfoProto& value, const char* name, const Tensor& like) {
    value = graph::declaration_of(name, like, graph::Sizes::fixed);
  }

  static onnx::ModelProto unary(const char* op, const Tensor& like) {
    onnx::ModelProto model;
    model.set_ir_version(7);
    model.add_opset_import()->set_version(13);
    onnx::GraphProto& graph = *model.mutable_graph();
    graph.set_name("conformance");
    declare(*graph.add_input(), "x", like);
    declare(*graph.add_output(), "y", like);
    onnx::NodeProto& node = *graph.add_node();
    node.set_op_type(op);
    node.add_input("x");
    node.add_output("y");
    return model;
  }

  /// The order of its outputs is neither that of its nodes nor that of the alphabet.
  static onnx::ModelProto two_outputs() {
    onnx::ModelProto model = unary("", counting());
    onnx::GraphProto& graph = *model.mutable_graph();
    graph.clear_node();
    graph.clear_input();
    graph.clear_output();
    for (const char* name : {"a", "b"}) declare(*graph.add_input(), name, counting());
    for (const char* name : {"sum", "difference"}) declare(*graph.add_output(), name, counting());
    for (const auto& [op, output] : {std::pair("Sub", "difference"), std::pair("Add", "sum")}) {
      onnx::NodeProto& node = *graph.add_node();
      node.set_op_type(op);
      for (const char* name : {"a", "b"}) node.add_input(name);
      node.add_output(output);
    }
    return model;
  }

  const Runtime& engine_;
};

}  // namespace onnxprobe::detail::check

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE std::vector<Finding> check_engine(const Runtime& engine) {
  using detail::check::Conformance;
  struct Rule {
    const char* name;
    void (Conformance::*test)() const;
    const char* demand;
  };
  const std::array<Rule, 9> rules{{
      {"names", &Conformance::names, "take the feeds by name, and return every output by name, in the model's order"},
      {"strides", &Conformance::strides, "a feed may be strided: clone() gives a row-major copy"},
      {"ownership", &Conformance::ownership,
       "outputs must outlive the feeds, later runs and the session: copy them into a WritableTensor"},
      {"read only feeds", &Conformance::read_only_feeds, "never write into a feed"},
      {"types", &Conformance::dtypes_and_ranks, "return the dtype and rank that the model declares"},
      {"open sizes", &Conformance::open_sizes, "run one session at several sizes of a symbolic axis"},
      {"external data", &Conformance::external_data,
       "read external data from the folder that is given, or use with_inline_data"},
      {"unfed input", &Conformance::unfed_input, "throw if an input is not fed; never reuse an earlier value"},
      {"unknown operator", &Conformance::unknown_operator, "throw for an operator that the engine lacks"},
  }};
  std::vector<Finding> findings;
  for (const Rule& rule : rules) {
    if (const auto failure = detail::runtime::engine_failure([&] { (Conformance(engine).*rule.test)(); })) {
      findings.push_back({"engine-contract", rule.name,
                          detail::concat("the rule '", rule.name, "' is broken: ", printable(failure->cause, 300)),
                          rule.demand});
    }
  }
  return findings;
}

}  // namespace onnxprobe
