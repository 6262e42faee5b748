#pragma once

#include <cstdio>
#include <cstdlib>
#include <onnxprobe/core/compiler.hpp>
#include <stdexcept>
#include <string>
#include <utility>

namespace onnxprobe {

/// The parts of an error, so that callers never parse its text.
struct ErrorInfo {
  std::string code = {};    ///< Stable and in snake case, such as "size_mismatch".
  std::string file = {};    ///< Empty when no file is involved.
  std::string place = {};   ///< A path in a tree, a node or a byte offset.
  std::string cause = {};   ///< What is wrong.
  std::string remedy = {};  ///< What to do about it, when that is known.
};

/// The base of every exception that the library throws. Without exceptions, its text is printed and the program aborts.
class Error : public std::runtime_error {
 public:
  ONNXPROBE_DETAIL_RARE explicit Error(ErrorInfo info) : std::runtime_error(describe(info)), info_(std::move(info)) {}

  [[nodiscard]] const ErrorInfo& info() const noexcept { return info_; }

 private:
  ONNXPROBE_DETAIL_RARE static std::string describe(const ErrorInfo& info) {
    std::string text = "error[";
    text.append(info.code).append("]");
    if (!info.file.empty()) text.append(": ").append(info.file);
    if (!info.place.empty()) text.append(": ").append(info.place);
    text.append("\n  cause:  ").append(info.cause);
    if (!info.remedy.empty()) text.append("\n  remedy: ").append(info.remedy);
    return text;
  }

  ErrorInfo info_;
};

namespace detail::inline core {

/// Stands for `throw` in all that compare.hpp includes, which must also compile without exceptions.
template <class Exception>
[[noreturn]] void throw_error(const Exception& error) {
#ifdef ONNXPROBE_DETAIL_EXCEPTIONS
  throw Exception(error);
#else
  std::fprintf(stderr, "%s\n", error.what());
  std::abort();
#endif
}

/// Calls `work`. @return False if it threw an `Exception`, which is dropped.
template <class Exception, class Work>
bool completes_without(const Work& work) {
#ifdef ONNXPROBE_DETAIL_EXCEPTIONS
  try {
    work();
  } catch (const Exception&) {
    return false;
  }
#else
  work();
#endif
  return true;
}

[[noreturn]] ONNXPROBE_DETAIL_RARE inline void fail(const char* code, std::string cause, std::string remedy = {}) {
  throw_error(Error({.code = code, .cause = std::move(cause), .remedy = std::move(remedy)}));
}

/// Throws `error` again, with whichever of the file and the place it lacked.
[[noreturn]] inline void rethrow_at(const Error& error, const std::string& file, const std::string& place) {
  ErrorInfo info = error.info();
  if (info.file.empty()) info.file = file;
  if (info.place.empty()) info.place = place;
  throw_error(Error(std::move(info)));
}

/// Calls `work`, and makes any Error that it throws name `file` and `place`.
template <class Work>
decltype(auto) at_place([[maybe_unused]] const std::string& file, [[maybe_unused]] const std::string& place,
                        Work&& work) {
#ifdef ONNXPROBE_DETAIL_EXCEPTIONS
  try {
    return std::forward<Work>(work)();
  } catch (const Error& error) {
    rethrow_at(error, file, place);
  }
#else
  return std::forward<Work>(work)();
#endif
}

}  // namespace detail::inline core
}  // namespace onnxprobe
