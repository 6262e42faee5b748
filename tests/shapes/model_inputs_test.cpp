#include <doctest/doctest.h>

#include <onnxprobe/shapes.hpp>

#include "support/errors.hpp"

namespace op = onnxprobe;

namespace {

const op::Signature two_parameters{"Model", {"x", "y"}};

Eigen::MatrixXf matrix(int rows, int columns) { return Eigen::MatrixXf::Zero(rows, columns); }

}  // namespace

TEST_CASE("two calls give dynamic shapes, which move to kwargs") {
  Eigen::MatrixXf x(5, 6), y(1, 6), x2(7, 8), y2(1, 8);
  CHECK(op::to_string(op::guess_dynamic_dimensions(x, x2)) == "{0:DYNAMIC,1:DYNAMIC}");

  op::ModelInputs mi(op::Signature{"Model", {"x", "y"}}, {op::call(x, op::kw("y", y)), op::call(x2, op::kw("y", y2))});
  auto ds = mi.guess_dynamic_shapes();
  auto [args, kwargs, moved] = mi.move_to_kwargs(mi.inputs()[0], ds);

  CHECK(op::to_string(ds) == "(({0:DYNAMIC,1:DYNAMIC},),dict(y:{1:DYNAMIC}))");
  CHECK(op::string_type(args, {.with_shape = true}) == "(T1s5x6,)");
  CHECK(op::string_type(kwargs, {.with_shape = true}) == "dict(y:T1s1x6)");
  CHECK(op::to_string(moved) == "((),dict(x:{0:DYNAMIC,1:DYNAMIC},y:{1:DYNAMIC}))");
  CHECK(moved[1]["y"].axes() == std::vector<std::int64_t>{1});
  CHECK(mi.full_name() == "main:Model");
  CHECK(mi.module_name_type() == "type(main)=Model");
  CHECK(mi.true_model_name() == "Model");
}

TEST_CASE("a method other than forward is part of the names") {
  const op::ModelInputs mi(two_parameters, {}, {.level = 2, .method_name = "encode", .name = "text"});
  CHECK(mi.full_name() == "text:Model.encode");
  CHECK(mi.module_name_type() == "type(text)=Model.encode");
  CHECK(mi.level() == 2);
  CHECK(op::to_string(mi.guess_dynamic_shapes()) == "((),{})");
  CHECK(test::error_of([] { return op::ModelInputs(two_parameters, {}, {.name = ""}); }).code == "bad_argument");
}

TEST_CASE("dimensions are guessed from any mix of types, and from a range") {
  const std::vector<float> data(12);
  CHECK(op::to_string(op::guess_dynamic_dimensions(matrix(2, 3), op::view(data.data(), {4, 3}),
                                                   Eigen::Matrix3f::Zero())) == "{0:DYNAMIC}");
  CHECK(op::to_string(op::guess_dynamic_dimensions(data, Eigen::VectorXf::Zero(3))) == "{0:DYNAMIC}");
  CHECK(op::to_string(op::guess_dynamic_dimensions(std::vector{matrix(2, 3), matrix(2, 4)})) == "{1:DYNAMIC}");
  CHECK(op::to_string(op::guess_dynamic_dimensions(data)) == "{}");
}

TEST_CASE("an axis that is always empty is dynamic, given two tensors") {
  CHECK(op::to_string(op::guess_dynamic_dimensions(matrix(0, 3), matrix(0, 3))) == "{0:DYNAMIC}");
  CHECK(op::to_string(op::guess_dynamic_dimensions(matrix(0, 3))) == "{}");
}

TEST_CASE("nesting is kept, and a leaf that is no tensor gives None") {
  const auto object = [](int n) {
    return op::dict(op::kw("past", op::list(matrix(n, 2), op::tuple(matrix(1, n)))), op::kw("step", n),
                    op::kw("mask", op::none));
  };
  CHECK(op::to_string(op::guess_dynamic_shape_object(object(3), object(4))) ==
        "dict(past:#2[{0:DYNAMIC},({1:DYNAMIC},)],step:None,mask:None)");
}

TEST_CASE("one call means that all is static") {
  const op::ModelInputs mi(two_parameters, {op::call(matrix(5, 6), matrix(0, 6))});
  CHECK(op::to_string(mi.guess_dynamic_shapes()) == "(({},{}),{})");
}

TEST_CASE("stored calls are positional, named or both") {
  const op::Value x = matrix(2, 2);
  const op::ModelInputs mi(two_parameters, {op::tuple(x, x), op::dict(op::kw("y", x), op::kw("x", x)),
                                            op::tuple(op::tuple(x), op::dict(op::kw("y", x)))});
  std::vector<std::pair<std::size_t, std::size_t>> sizes;
  for (const op::Call& call : mi.inputs()) sizes.emplace_back(call.args.size(), call.kwargs.size());
  CHECK(sizes == decltype(sizes){{2, 0}, {0, 2}, {1, 1}});
  CHECK(op::ModelInputs(two_parameters, {op::tuple(x, x), op::tuple(x, x)}).inputs().size() == 2);
  CHECK(op::ModelInputs(two_parameters, {op::tuple(x, x)}).inputs()[0].args.size() == 2);
}

TEST_CASE("an argument is the same by position and by name") {
  const op::Call by_position = op::call(matrix(2, 3), matrix(1, 3));
  const op::Call by_name = op::call(op::kw("y", matrix(1, 4)), op::kw("x", matrix(5, 3)));
  CHECK(op::to_string(op::ModelInputs(two_parameters, {by_position, by_name}).guess_dynamic_shapes()) ==
        "(({0:DYNAMIC},{1:DYNAMIC}),{})");
  CHECK(op::to_string(op::ModelInputs(two_parameters, {by_name, by_position}).guess_dynamic_shapes()) ==
        "((),dict(x:{0:DYNAMIC},y:{1:DYNAMIC}))");
  const op::ModelInputs twice(two_parameters, {op::call(matrix(1, 1), op::kw("x", matrix(1, 1)))});
  CHECK_CONTAINS(test::error_of([&] { return twice.guess_dynamic_shapes(); }).cause,
                 "'x' is passed by position and by name");
}

TEST_CASE("an optional argument is judged by the calls that pass it") {
  const op::ModelInputs mi(two_parameters,
                           {op::call(matrix(1, 1)), op::call(matrix(1, 1), op::kw("y", op::none)),
                            op::call(matrix(1, 1), matrix(2, 3)), op::call(matrix(1, 1), matrix(4, 3))});
  CHECK(op::to_string(mi.guess_dynamic_shapes()) == "(({},),dict(y:{0:DYNAMIC}))");
}

TEST_CASE("calls that disagree are refused with the path and both calls") {
  const auto error = [](const op::Value& other) {
    const op::Call usual = op::call(op::list(matrix(2, 2), matrix(2, 2)));
    return test::error_of(
        [&] { return op::ModelInputs(two_parameters, {usual, usual, op::call(other)}).guess_dynamic_shapes(); });
  };
  const op::ErrorInfo rank = error(op::list(matrix(2, 2), Eigen::VectorXf::Zero(2)));
  CHECK(rank.code == "ranks_differ");
  CHECK(rank.place == "x[1]");
  CHECK(rank.cause == "call 0 has a tensor float32[2,2], but call 2 has a tensor float32[2]");
  CHECK(error(op::list(matrix(2, 2), Eigen::MatrixXd::Zero(2, 2))).code == "dtypes_differ");
  CHECK(error(op::list(matrix(2, 2))).cause == "call 0 has a list of 2 items, but call 2 has a list of 1 item");
  CHECK(error(op::list(matrix(2, 2), 3)).code == "kinds_differ");
  CHECK(test::error_of([] {
          return op::guess_dynamic_shape_object(op::dict(op::kw("a", 1)), op::dict(op::kw("b", 1)));
        }).code == "keys_differ");
}
