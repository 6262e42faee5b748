#pragma once

// The names of types and of fields. C++20 has no reflection, but GCC, Clang and MSVC all spell out a template's
// arguments in its signature. What surrounds them there is learnt from a known example.

#include <cstddef>
#include <string_view>

#if defined(_MSC_VER) && !defined(__clang__)
#define ONNXPROBE_DETAIL_SIGNATURE __FUNCSIG__
#else
#define ONNXPROBE_DETAIL_SIGNATURE __PRETTY_FUNCTION__
#endif

/// Outside the library's namespace, which GCC would otherwise leave out of the names of the library's own types.
template <class T>
constexpr const char* onnxprobe_detail_signature() {
  return ONNXPROBE_DETAIL_SIGNATURE;
}

namespace onnxprobe::detail::inline core {

/// The identifier with which `text` ends, if any. It may have letters beyond ASCII.
constexpr std::string_view last_identifier(std::string_view text) {
  const std::size_t before = text.find_last_of(" !\"#%&'()*+,-./:;<=>?@[]^`{|}~");
  return before == std::string_view::npos ? text : text.substr(before + 1);
}

inline constexpr std::string_view unnamed_type = "struct";

/// "Pair" for "shop::Pair<std::string, int>".
constexpr std::string_view bare_name(std::string_view type) {
  for (int depth = 0; !type.empty() && (depth > 0 || type.back() == '>' || type.back() == ' '); type.remove_suffix(1)) {
    if (type.back() == '>') ++depth;
    if (type.back() == '<') --depth;
  }
  return last_identifier(type).empty() ? unnamed_type : last_identifier(type);
}

/// `T` with its namespaces, as the compiler writes it.
template <class T>
constexpr std::string_view spelled_type() {
  constexpr std::string_view known = "double";
  constexpr std::string_view example = onnxprobe_detail_signature<double>();
  constexpr std::size_t start = example.rfind(known);
  std::string_view type = onnxprobe_detail_signature<T>();
  type.remove_prefix(start);
  type.remove_suffix(example.size() - start - known.size());
  constexpr std::string_view keyword_of_msvc = "struct ";
  return type.starts_with(keyword_of_msvc) ? type.substr(keyword_of_msvc.size()) : type;
}

/// Room for a `T` that is never made, so that its fields have addresses at compile time.
template <class T>
union Unmade {
  constexpr Unmade() : nothing() {}
  constexpr ~Unmade() {}

  char nothing;
  T object;
};

template <class T>
inline const Unmade<T> unmade;

#ifdef __clang__
/// Before version 18, Clang takes the address of a field as a template argument only inside a class.
template <class Field>
struct FieldAddress {
  const Field* address;
};
#else
template <class Field>
using FieldAddress = const Field*;
#endif

/// Without `Owner`, MSVC confuses fields of different structs that have the same offset.
template <class Owner, auto Address>
constexpr const char* signature_of_field() {
  return ONNXPROBE_DETAIL_SIGNATURE;
}

struct SpellingExample {
  int known;
};

/// The name of the field of `unmade<Owner>` that lies at `Address`.
template <class Owner, auto Address>
constexpr std::string_view spelled_field() {
  constexpr std::string_view known = "known";
  constexpr std::string_view example =
      signature_of_field<SpellingExample, FieldAddress<int>{&unmade<SpellingExample>.object.known}>();
  std::string_view text = signature_of_field<Owner, Address>();
  text.remove_suffix(example.size() - example.rfind(known) - known.size());
  return last_identifier(text);
}

}  // namespace onnxprobe::detail::inline core

#undef ONNXPROBE_DETAIL_SIGNATURE
