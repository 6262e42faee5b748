#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <new>
#include <onnxprobe/core/elements.hpp>
#include <onnxprobe/core/view.hpp>
#include <optional>
#include <utility>
#include <vector>

namespace onnxprobe {

/// What Python makes of a stored tensor: a `torch.Tensor` or a NumPy array.
enum class TensorKind : std::uint8_t { tensor, array };

class Tensor;

namespace detail::inline core {

/// Makes the elements of a tensor that are not in memory yet, such as varints in a file.
class TensorSource {
 public:
  virtual ~TensorSource() = default;
  [[nodiscard]] virtual Tensor make() const = 0;
};

Tensor deferred_tensor(DType dtype, Shape shape, std::unique_ptr<const TensorSource> source, TensorKind kind);

}  // namespace detail::inline core

/// A read-only tensor: a view, and a share in whatever keeps its data alive.
///
/// Copies are cheap and share their data. Every member may be called from several threads at once.
class Tensor {
 public:
  /// Borrows the data unless `owner` keeps it alive.
  explicit Tensor(TensorView view, std::shared_ptr<const void> owner = nullptr, TensorKind kind = TensorKind::tensor)
      : state_(std::make_shared<State>(std::move(view), std::move(owner))), kind_(kind) {}

  /// Owns row-major `elements`. @throws Error if their number disagrees with the shape.
  template <Scalar T>
    requires(!std::same_as<T, bool>)
  Tensor(std::vector<T> elements, Shape shape, TensorKind kind = TensorKind::tensor) : kind_(kind) {
    auto owner = std::make_shared<const std::vector<T>>(std::move(elements));
    state_ = std::make_shared<State>(TensorView(std::span(*owner), std::move(shape)), owner);
  }

  [[nodiscard]] DType dtype() const { return state_->view.dtype(); }
  [[nodiscard]] const Shape& shape() const { return state_->view.shape(); }
  [[nodiscard]] std::size_t rank() const { return state_->view.rank(); }
  [[nodiscard]] std::int64_t count() const { return state_->view.count(); }
  [[nodiscard]] TensorKind kind() const { return kind_; }

  /// The elements where they lie, perhaps strided or misaligned. Encoded elements are decoded on first use.
  [[nodiscard]] const TensorView& view() const {
    if (!state_->source) return state_->view;
    const std::lock_guard lock(state_->mutex);
    if (!state_->decoded) state_->decoded = state_->source->make().state_;
    return state_->decoded->view;
  }

  /// Aligned row-major data. A copy that this needs is made once, and lives as long as the tensor.
  /// @throws Error if `T` is not the element type, or if the view is strided.
  template <Scalar T>
  [[nodiscard]] const T* data() const {
    if (dtype() != dtype_of<T>) {
      detail::fail("wrong_dtype", detail::concat("the tensor is ", detail::describe(dtype(), shape()), ", not ",
                                                 to_string(dtype_of<T>)));
    }
    return static_cast<const T*>(aligned_data(alignof(T)));
  }

  /// A copy that owns aligned row-major data.
  [[nodiscard]] Tensor clone() const;

  /// The same data under another kind.
  [[nodiscard]] Tensor with_kind(TensorKind kind) const {
    Tensor other = *this;
    other.kind_ = kind;
    return other;
  }

 private:
  struct State {
    State(TensorView elements, std::shared_ptr<const void> keeper)
        : view(std::move(elements)), owner(std::move(keeper)) {}

    TensorView view;
    std::shared_ptr<const void> owner;
    std::unique_ptr<const detail::TensorSource> source;
    std::mutex mutex;
    std::shared_ptr<State> decoded;
    std::shared_ptr<State> aligned;
  };

  [[nodiscard]] const void* aligned_data(std::size_t alignment) const;

  friend Tensor detail::deferred_tensor(DType, Shape, std::unique_ptr<const detail::TensorSource>, TensorKind);

  std::shared_ptr<State> state_;
  TensorKind kind_;
};

namespace detail::inline core {

/// A row-major tensor, aligned to 64 bytes, whose elements are yet to be written. Strings start empty.
struct NewTensor {
  Tensor tensor;
  void* data;

  template <class T>
  [[nodiscard]] T* as() const {
    return static_cast<T*>(data);
  }
};

inline NewTensor allocate_tensor(DType dtype, const Shape& shape, TensorKind kind = TensorKind::tensor) {
  const std::int64_t count = checked_count(shape);
  if (dtype == DType::string) {
    const auto strings = std::make_shared<std::vector<std::string>>(static_cast<std::size_t>(count));
    return {Tensor({strings->data(), dtype, shape}, strings, kind), strings->data()};
  }
  // glibc's aligned allocation cannot reuse a freed block of the same size, so the heap would grow with each tensor.
  constexpr std::size_t alignment = 64;
  const std::size_t bytes = byte_size(dtype, count);
  std::size_t room = bytes + alignment - 1;
  void* data = ::operator new(room, std::nothrow);
  if (data == nullptr)
    fail("out_of_memory", concat("no memory is left for the ", bytes, " bytes of ", describe(dtype, shape)));
  std::shared_ptr<void> owner(data, [](void* memory) { ::operator delete(memory); });
  data = std::align(alignment, bytes, data, room);
  return {Tensor({data, dtype, shape}, std::move(owner), kind), data};
}

/// An owning row-major copy.
inline Tensor copy_of(const TensorView& view, TensorKind kind = TensorKind::tensor) {
  const NewTensor copy = allocate_tensor(view.dtype(), view.shape(), kind);
  if (view.dtype() == DType::string) {
    for (std::int64_t i = 0; i < view.count(); ++i) copy.as<std::string>()[i] = string_at(view, i);
  } else {
    copy_elements(view, 0, view.count(), copy.data);
  }
  return copy.tensor;
}

/// Another view of the data of `tensor`, which it keeps alive.
inline Tensor alias(const Tensor& tensor, TensorView view) {
  return Tensor(std::move(view), std::make_shared<const Tensor>(tensor), tensor.kind());
}

/// The same elements, in row-major order, under a shape of the same count. Copies only a strided tensor.
inline Tensor reshaped(const Tensor& tensor, const Shape& shape) {
  if (checked_count(shape) != tensor.count()) {
    fail("wrong_shape", concat("cannot reshape ", describe(tensor.dtype(), tensor.shape()), " to ", to_string(shape)));
  }
  const Tensor dense = tensor.view().is_contiguous() ? tensor : tensor.clone();
  return alias(dense, {dense.view().data(), dense.dtype(), shape});
}

inline Tensor deferred_tensor(DType dtype, Shape shape, std::unique_ptr<const TensorSource> source, TensorKind kind) {
  Tensor tensor({nullptr, dtype, std::move(shape)}, nullptr, kind);
  tensor.state_->source = std::move(source);
  return tensor;
}

/// A tensor whose elements `make()` gives on first use, as a plain Tensor of this dtype and shape.
template <class Make>
Tensor defer(DType dtype, Shape shape, TensorKind kind, Make make) {
  class Source final : public TensorSource {
   public:
    explicit Source(Make maker) : make_(std::move(maker)) {}
    [[nodiscard]] Tensor make() const override { return make_(); }

   private:
    Make make_;
  };
  return deferred_tensor(dtype, std::move(shape), std::make_unique<Source>(std::move(make)), kind);
}

}  // namespace detail::inline core

inline Tensor Tensor::clone() const { return detail::copy_of(view(), kind_); }

inline const void* Tensor::aligned_data(std::size_t alignment) const {
  const TensorView& elements = view();
  if (!elements.is_contiguous()) {
    detail::fail("not_contiguous",
                 detail::concat(detail::describe(dtype(), shape()), " has the strides ", to_string(elements.strides()),
                                ", so its data is not row-major"),
                 "call clone() for a row-major copy, or read it through view()");
  }
  if (reinterpret_cast<std::uintptr_t>(elements.data()) % alignment == 0) return elements.data();
  const std::lock_guard lock(state_->mutex);
  if (!state_->aligned) state_->aligned = detail::copy_of(elements).state_;
  return state_->aligned->view.data();
}

}  // namespace onnxprobe
