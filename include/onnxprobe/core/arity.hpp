#pragma once

// For each number of fields, the code that counts them and takes an aggregate apart. Neither the names of a structured
// binding nor a list of empty braces can come from a parameter pack, so macros write them, in rows of eight.

#include <cstddef>
#include <type_traits>

namespace onnxprobe::detail::inline core {

inline constexpr std::size_t most_fields = 64;

/// `takes<T, Last...>` tells whether `T` can be initialised by `Count` empty braces and then `Last`. A pair of braces
/// stands for one member, even for an array. `visit` passes all fields to a function. It does not compile unless they
/// are exactly `Count`, so that no mistake in counting can leave one out.
template <std::size_t Count>
struct Arity;

template <>
struct Arity<0> {
  template <class T, class... Last>
  static constexpr bool takes = requires { T{Last{}...}; };

  template <class T, class Visit>
  static constexpr auto visit(T& /*object*/, const Visit& visitor) {
    static_assert(std::is_empty_v<T>, "this struct's fields cannot be counted: name them in ONNXPROBE_STRUCT");
    return visitor();
  }
};

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of names
#define ONNXPROBE_DETAIL_FIRST1(item, row) item(row, 1)
#define ONNXPROBE_DETAIL_FIRST2(item, row) ONNXPROBE_DETAIL_FIRST1(item, row), item(row, 2)
#define ONNXPROBE_DETAIL_FIRST3(item, row) ONNXPROBE_DETAIL_FIRST2(item, row), item(row, 3)
#define ONNXPROBE_DETAIL_FIRST4(item, row) ONNXPROBE_DETAIL_FIRST3(item, row), item(row, 4)
#define ONNXPROBE_DETAIL_FIRST5(item, row) ONNXPROBE_DETAIL_FIRST4(item, row), item(row, 5)
#define ONNXPROBE_DETAIL_FIRST6(item, row) ONNXPROBE_DETAIL_FIRST5(item, row), item(row, 6)
#define ONNXPROBE_DETAIL_FIRST7(item, row) ONNXPROBE_DETAIL_FIRST6(item, row), item(row, 7)
#define ONNXPROBE_DETAIL_FIRST8(item, row) ONNXPROBE_DETAIL_FIRST7(item, row), item(row, 8)
#define ONNXPROBE_DETAIL_ROWS0(item)
#define ONNXPROBE_DETAIL_ROWS1(item) ONNXPROBE_DETAIL_ROWS0(item) ONNXPROBE_DETAIL_FIRST8(item, 0),
#define ONNXPROBE_DETAIL_ROWS2(item) ONNXPROBE_DETAIL_ROWS1(item) ONNXPROBE_DETAIL_FIRST8(item, 1),
#define ONNXPROBE_DETAIL_ROWS3(item) ONNXPROBE_DETAIL_ROWS2(item) ONNXPROBE_DETAIL_FIRST8(item, 2),
#define ONNXPROBE_DETAIL_ROWS4(item) ONNXPROBE_DETAIL_ROWS3(item) ONNXPROBE_DETAIL_FIRST8(item, 3),
#define ONNXPROBE_DETAIL_ROWS5(item) ONNXPROBE_DETAIL_ROWS4(item) ONNXPROBE_DETAIL_FIRST8(item, 4),
#define ONNXPROBE_DETAIL_ROWS6(item) ONNXPROBE_DETAIL_ROWS5(item) ONNXPROBE_DETAIL_FIRST8(item, 5),
#define ONNXPROBE_DETAIL_ROWS7(item) ONNXPROBE_DETAIL_ROWS6(item) ONNXPROBE_DETAIL_FIRST8(item, 6),
#define ONNXPROBE_DETAIL_BRACES(row, column) {}
#define ONNXPROBE_DETAIL_NAME(row, column) field##row##column
#define ONNXPROBE_DETAIL_LIST(item, row, column) ONNXPROBE_DETAIL_ROWS##row(item) ONNXPROBE_DETAIL_FIRST##column(item, row)

#define ONNXPROBE_DETAIL_ARITY(row, column)                                                                          \
  template <>                                                                                                        \
  struct Arity<8 * row + column> {                                                                                   \
    template <class T, class... Last>                                                                                \
    static constexpr bool takes = requires { T{ONNXPROBE_DETAIL_LIST(ONNXPROBE_DETAIL_BRACES, row, column), Last{}...}; }; \
                                                                                                                     \
    template <class T, class Visit>                                                                                  \
    static constexpr auto visit(T& object, const Visit& visitor) {                                                   \
      auto& [ONNXPROBE_DETAIL_LIST(ONNXPROBE_DETAIL_NAME, row, column)] = object;                                    \
      return visitor(ONNXPROBE_DETAIL_LIST(ONNXPROBE_DETAIL_NAME, row, column));                                     \
    }                                                                                                                \
  };
#define ONNXPROBE_DETAIL_ARITIES(row)                                                          \
  ONNXPROBE_DETAIL_ARITY(row, 1) ONNXPROBE_DETAIL_ARITY(row, 2) ONNXPROBE_DETAIL_ARITY(row, 3) \
  ONNXPROBE_DETAIL_ARITY(row, 4) ONNXPROBE_DETAIL_ARITY(row, 5) ONNXPROBE_DETAIL_ARITY(row, 6) \
  ONNXPROBE_DETAIL_ARITY(row, 7) ONNXPROBE_DETAIL_ARITY(row, 8)
// NOLINTEND(bugprone-macro-parentheses)

ONNXPROBE_DETAIL_ARITIES(0) ONNXPROBE_DETAIL_ARITIES(1) ONNXPROBE_DETAIL_ARITIES(2) ONNXPROBE_DETAIL_ARITIES(3)
ONNXPROBE_DETAIL_ARITIES(4) ONNXPROBE_DETAIL_ARITIES(5) ONNXPROBE_DETAIL_ARITIES(6) ONNXPROBE_DETAIL_ARITIES(7)
// clang-format on

}  // namespace onnxprobe::detail::inline core
