// The public names of core/. See api.hpp.

#include <map>
#include <onnxprobe/core.hpp>

#include "api.hpp"

namespace api {

struct Image {
  std::vector<float> pixels;
};
struct Step {
  Eigen::MatrixXf logits;
  std::optional<int> token;
};
struct Scale {
  double factor;
};

struct TimedStep {
  int token;
  double seconds;
};

template <class First, class Second>
struct Pair {
  First first;
  Second second;
};

}  // namespace api

template <>
struct onnxprobe::TensorAdapter<api::Image> {
  static TensorView view(const api::Image& image) { return {std::span{image.pixels}, {image.pixels.size()}}; }
  static api::Image from(const Tensor& tensor) { return {Value(tensor).as<std::vector<float>>()}; }
};

template <>
struct onnxprobe::StructAdapter<api::Scale> {
  static constexpr std::string_view name = "Scale";
  static constexpr auto fields = std::make_tuple(std::pair("factor", &api::Scale::factor));
};

ONNXPROBE_STRUCT(api::Step, logits, token);
ONNXPROBE_PARTIAL_STRUCT(api::TimedStep, token);
ONNXPROBE_STRUCT((api::Pair<int, float>), first, second);

namespace api {

static_assert(op::version.starts_with("1."));
static_assert(op::TensorLike<Image> && !op::TensorLike<Step>);
static_assert(op::Tree<Step> && op::Tree<op::None> && !op::Tree<File>);
static_assert(op::Scalar<Eigen::half> && op::Scalar<Eigen::bfloat16> && op::Scalar<std::string> && !op::Scalar<Image>);
static_assert(op::dtype_of<std::complex<float>> == op::DType::complex64);
static_assert(op::dtype_of<std::byte> == op::DType::uint8 && op::dtype_of<char> == op::DType::uint8);
static_assert(op::Tree<Pair<int, int>> && op::Tree<std::variant<std::monostate, op::DType>>);
static_assert(op::Tree<std::unique_ptr<Step>> && op::Tree<std::shared_ptr<Step>> &&
              op::Tree<std::reference_wrapper<Step>>);
static_assert(std::derived_from<op::Error, std::runtime_error>);

constexpr bool dtypes_have_their_onnx_numbers() {
  using enum op::DType;
  int number = 0;
  for (const op::DType dtype :
       {float32,    uint8,         int8,           uint16,          int16,       int32,           int64,
        string,     boolean,       float16,        float64,         uint32,      uint64,          complex64,
        complex128, bfloat16,      float8_e4m3fn,  float8_e4m3fnuz, float8_e5m2, float8_e5m2fnuz, uint4,
        int4,       float4_e2m1fn, float8_e8m0fnu, uint2,           int2}) {
    if (static_cast<int>(dtype) != ++number) return false;
  }
  return true;
}
static_assert(dtypes_have_their_onnx_numbers());

inline void errors() {
  const op::Error error({.code = "c", .file = "f", .place = "p", .cause = "c", .remedy = "r"});
  const op::ErrorInfo& info = error.info();
  are<std::string>(info.code, info.file, info.place, info.cause, info.remedy);
}

inline void keys_and_paths(const std::string& text, std::string_view piece, std::size_t index) {
  using enum op::Key::Kind;
  const op::Key key = op::Key::tuple({"a", text, piece, 1, index, true});
  are<op::Key::Kind>(key.kind(), string, integer, boolean, tuple);
  are<std::int64_t>(key.number());
  are<std::vector<op::Key>>(key.items(), op::Path{}.keys);
  const op::Path path = op::Path{.keys = {"past"}} / 0;
  are<std::string>(key.text(), key.str(), path.str(), path.dotted());
  are<bool>(key == op::Key("a"), path == op::Path{});
}

inline void shapes(const std::vector<int>& dims, std::size_t rows) {
  op::Shape shape{rows, 3};
  shape.push_back(4);
  shape[0] = *shape.data() = *shape.begin() = *(shape.end() - 1);
  const op::Shape fixed = dims;
  are<op::Shape::value_type>(fixed[0], std::int64_t{});
  are<const std::int64_t*>(fixed.data(), fixed.begin(), fixed.end());
  are<std::size_t>(fixed.size());
  are<bool>(fixed.empty(), fixed == shape);
  are<std::string>(op::to_string(fixed), op::to_string(op::DType::float32));
}

inline void tensors(float* data, const Eigen::half* halves, const std::shared_ptr<int>& owner) {
  const op::TensorView view(data, op::DType::float32, {2, 3});
  are<op::TensorView>(op::TensorView(data, op::DType::float32, {2, 3}, {1, 2}), op::view(data, {2, 3}),
                      op::view(halves, {2, 3}, {1, 2}), op::TensorView(std::span(data, 6), {2, 3}));
  const op::Tensor tensor(view, owner, op::TensorKind::array);
  are<op::Tensor>(op::Tensor(view), op::Tensor(std::vector<float>(6), {2, 3}, op::TensorKind::tensor), tensor.clone(),
                  tensor.with_kind(tensor.kind()), op::cast(tensor, op::DType::float16));
  are<const void*>(view.data());
  are<const float*>(tensor.data<float>());
  are<op::DType>(view.dtype(), tensor.dtype());
  are<op::Shape>(view.shape(), view.strides(), tensor.shape());
  are<std::size_t>(view.rank(), tensor.rank());
  are<bool>(view.is_contiguous());
  const op::Summary summary = op::summarize(tensor.view());
  are<double>(summary.min, summary.max, summary.mean, summary.sum);
  are<std::int64_t>(view.count(), tensor.count(), summary.nans);
}

inline void making_values(const Eigen::MatrixXf& x, const Image& image, const Step& step,
                          const std::map<std::string, std::vector<float>>& map) {
  const op::Entry entry = op::kw("x", x);
  are<op::Key>(entry.key);
  are<op::Value>(entry.value, op::Value(), op::dict(entry, op::kw(1, op::none)), op::tuple(image, step, Scale{}, map),
                 op::list(1, 2.5, true, "text", x.row(0), x * 2, std::vector<bool>{}, std::pair(1, x)),
                 op::Value::list({x}), op::Value::tuple({x, x}), op::Value::dict({entry}),
                 op::Value::object("Cache", {entry}));
  const op::Call call = op::call(x, op::kw("y", x));
  are<op::Value>(call.args, call.kwargs);
  are<bool>(op::Signature{.class_name = "Model", .parameters = {"x", "y"}} == op::Signature{});
}

inline void reading_values(const op::Value& value) {
  using Kind = op::Value::Kind;
  are<Kind>(value.kind(), Kind::none, Kind::boolean, Kind::integer, Kind::floating, Kind::string, Kind::tensor,
            Kind::list, Kind::tuple, Kind::dict, Kind::object);
  are<bool>(value.is_none(), value.is_tensor(), value.is_number(), value.is_sequence(), value.is_mapping());
  are<op::Tensor>(value.tensor());
  are<std::string_view>(value.class_name());
  are<std::span<const op::Value>>(value.items());
  are<std::size_t>(value.size());
  are<op::Key>(value.key(0));
  are<const op::Value*>(value.find("x"));
  are<Image>(value.as<Image>());
  are<Step>(value.as<Step>());
  const std::vector<op::Leaf> leaves = op::leaves(value);
  are<op::Value>(value["past"][0], value.at(leaves[0].path), leaves[0].value, value.clone(),
                 op::map_tensors(value, [](const op::Tensor& tensor) { return tensor.clone(); }));
  const op::StringTypeOptions options{.with_shape = true, .with_min_max = true, .limit = 5};
  are<std::string>(op::string_type(value), op::string_type(value, options), op::to_string(value.kind()));
}

}  // namespace api
