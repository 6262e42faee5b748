#pragma once

#include <onnxprobe/compare.hpp>
#include <onnxprobe/core/lists.hpp>
#include <onnxprobe/graph/constants.hpp>
#include <onnxprobe/search/causes.hpp>
#include <string>

namespace onnxprobe::detail::search {
namespace cause {

/// A constant with more elements than a message can list is called a weight.
inline bool is_weight(const Tensor& tensor) { return tensor.count() > graph::Constants::most_elements; }

inline std::string contents(const Tensor& tensor) {
  return is_weight(tensor) ? describe(tensor.dtype(), tensor.shape()) : printable(graph::elements_text(tensor));
}

inline std::string text(const Attribute& it) {
  return concat("the attribute ", printable(it.name), " is ", printable(it.candidate, 60), ", but ",
                printable(it.reference, 60), " in the reference");
}

inline std::string text(const MendingAttributes& it) {
  const auto change_text = [](const MendingAttributes::Change& change) {
    return concat(change.name, " is ", change.mending,
                  change.now.empty() ? "" : concat(", not ", printable(change.now, 60)));
  };
  return "the node is right if its attribute " + join(it.changes, ", and ", change_text);
}

inline std::string text(const MendingNumber& it) {
  const double now = element_as(it.now.view(), 0);
  const double mending = element_as(it.mending.view(), 0);
  if (it.now.count() == 1)
    return concat(quoted_name(it.name), " is ", number_text(now, 4), "; with ", number_text(mending, 4),
                  " the node is right");
  return is_integer(it.now.dtype())
             ? concat(quoted_name(it.name), " is off by ", now - mending)
             : concat(quoted_name(it.name), " is ", number_text(now / mending, 3), " times what makes the node right");
}

inline std::string text(const SwappedInputs& it) {
  return concat("its inputs ", it.first, " and ", it.second, " are swapped");
}

inline std::string text(const OtherInput& it) {
  return concat("input ", it.position, " is ", quoted_name(it.name),
                ", which differs from what the reference reads there: ", it.reference_source);
}

inline std::string text(const Constant& it, double atol = 0) {
  const std::string what = concat(is_weight(it.value) ? "the weight " : "the constant ", quoted_name(it.name),
                                  it.readers > 1 ? concat(", which ", it.readers, " nodes read,") : "");
  if (!is_weight(it.value) || it.value.shape() != it.reference_value.shape()) {
    return concat(what, " is ", contents(it.value), ", but ", it.is_computed ? "the reference computes " : "",
                  contents(it.reference_value), it.is_computed ? " from its inputs" : " in the reference");
  }
  const LeafReport leaf = onnxprobe::compare(Value(it.reference_value), Value(it.value),
                                             {.atol = atol, .rtol = 1e-6, .check_dtype = false}, {.hints = true})
                              .leaves.at(0);
  return concat(what, " differs from the reference's ", quoted_name(it.reference_name), " in ", leaf.mismatches, " of ",
                leaf.count, " elements, by up to ", number_text(leaf.max_abs, 3),
                leaf.hints.empty() ? "" : ": " + leaf.hints[0].message);
}

inline std::string text(const QuantizedWeight& it) {
  if (it.saturated == 0) return "once it is dequantised, " + text(it.dequantized, it.step);
  return concat(it.saturated, " of the ", it.dequantized.value.count(), " codes of ", quoted_name(it.dequantized.name),
                " saturate, since their scale is too small for the reference's ",
                quoted_name(it.dequantized.reference_name));
}

inline std::string list_text(const std::vector<std::string>& ops) { return printable(join(ops, ", "), 100); }

inline std::string text(const ExtraNodes& it) {
  return concat("it is right without ", list_text(it.ops), ": the reference passes ", quoted_name(it.after),
                " on as it is");
}

inline std::string text(const OtherOperators& it) {
  return concat("it is right with ", it.are_grafted ? "the reference's " : "", list_text(it.mending),
                " in the place of ", list_text(it.now));
}

inline std::string text(const Fold& it) {
  const auto listed = [](const std::vector<double>& numbers) {
    std::vector<std::string> texts;
    texts.reserve(numbers.size());
    for (const double number : numbers) texts.push_back(number_text(number, 5));
    return concat('[', first_few(texts, ", "), ']');
  };
  return concat("a normalisation was wrongly folded into ", quoted_name(it.weight), ": the node is right with ",
                it.factors.empty() ? "" : concat("its channels times ", listed(it.factors), ", and "),
                listed(it.offsets), " added to its bias");
}

inline std::string text(const RotaryTables& it) {
  return concat("its tables ", quoted_name(it.cosines), " and ", quoted_name(it.sines),
                " are those of the rotary base ", number_text(it.base, 3), "; with ", number_text(it.mending_base, 3),
                " the node is right");
}

inline std::string text(const StrayCast& it) { return it.message; }

inline std::string text(const SharedWeight& it) {
  return concat("the folded weight ", quoted_name(it.name), " is also read by ", it.other_reader,
                ": two weights may have been given one name");
}

inline std::string text(const Operators& it) {
  return concat("the result of ", list_text(it.candidate), " is not that of ",
                it.is_recorded ? "PyTorch's " : "the reference's ", list_text(it.reference));
}

inline std::string text(const MissingStep& it) {
  return concat("the reference has a step after ", quoted_name(it.after),
                " that has no counterpart in the candidate: ", it.reference_step);
}

inline std::string text(const Opsets& it) {
  return concat("the candidate has opset ", it.candidate, " and the reference ", it.reference, ", so ",
                printable(it.op), " may mean something else");
}

inline std::string text(const NonFinite& it) {
  return concat("it makes ", counted(it.count, "infinity or NaN", "infinities or NaNs"), " that the reference lacks",
                it.is_float16_overflow ? ": float16 overflows beyond 65504" : "");
}

inline std::string text(const Random& /*it*/) { return "it draws random numbers, so no run can match another"; }

inline std::string text(const Failure& it) { return concat(it.node, " fails: ", printable(it.message, 300)); }

inline std::string text(const Unseen& /*it*/) {
  return "its attributes and weights are the reference's, so what differs is a function's body or the runtime's kernel";
}

}  // namespace cause

inline std::string cause_text(const Cause& any) {
  return std::visit([](const auto& it) { return cause::text(it); }, any.difference);
}

}  // namespace onnxprobe::detail::search
