#pragma once

#include <initializer_list>
#include <onnxprobe/core/signature.hpp>
#include <onnxprobe/shapes/dynamic_shapes.hpp>
#include <onnxprobe/shapes/infer.hpp>
#include <string>
#include <utility>
#include <vector>

namespace onnxprobe {

/// Which module of a model, and which of its methods, the calls belong to.
struct ModelInputsOptions {
  /// How deep the module lies in the whole model.
  int level = 0;
  std::string method_name = "forward";
  /// The module's name, for messages.
  std::string name = "main";
};

/// A call, and dynamic shapes that are all keyed by name.
struct MovedShapes {
  Value args;
  Value kwargs;
  DynamicShapes dynamic_shapes;
};

/// Several calls of one model, and what they tell about its dynamic dimensions. It borrows what the calls borrow.
class ModelInputs {
 public:
  /// @throws Error if the name is empty, or a call's args are no tuple or list, or its kwargs no dict.
  ModelInputs(Signature signature, std::vector<Call> calls, ModelInputsOptions options = {})
      : signature_(std::move(signature)), calls_(std::move(calls)), options_(std::move(options)) {
    if (options_.name.empty()) detail::fail("bad_argument", "the module's name is empty");
    for (Call& call : calls_) {
      if (!call.args.is_sequence() || call.kwargs.kind() != Value::Kind::dict) {
        detail::fail("bad_call", detail::concat("call ", &call - calls_.data(), " needs a tuple and a dict, but has ",
                                                detail::describe(call.args), " and ", detail::describe(call.kwargs)));
      }
      call.args = Value::tuple({call.args.items().begin(), call.args.items().end()});
    }
  }

  /// Takes stored calls, as `process_inputs` does.
  ModelInputs(Signature signature, const std::vector<Value>& calls, ModelInputsOptions options = {})
      : ModelInputs(std::move(signature), process_inputs(calls), std::move(options)) {}

  ModelInputs(Signature signature, std::initializer_list<Call> calls, ModelInputsOptions options = {})
      : ModelInputs(std::move(signature), std::vector<Call>(calls), std::move(options)) {}

  /// Brings each call to (args, kwargs): a tuple is args, a dict is kwargs, and the pair of the two is both.
  [[nodiscard]] static std::vector<Call> process_inputs(const std::vector<Value>& calls) {
    std::vector<Call> processed;
    processed.reserve(calls.size());
    for (const Value& stored : calls) processed.push_back(detail::as_call(stored));
    return processed;
  }

  [[nodiscard]] const std::vector<Call>& inputs() const { return calls_; }
  [[nodiscard]] const Signature& signature() const { return signature_; }
  [[nodiscard]] int level() const { return options_.level; }
  [[nodiscard]] const std::string& method_name() const { return options_.method_name; }
  [[nodiscard]] const std::string& name() const { return options_.name; }

  /// The class name of the signature.
  [[nodiscard]] const std::string& true_model_name() const { return signature_.class_name; }
  /// "main:Model", and ".method" unless that is forward.
  [[nodiscard]] std::string full_name() const { return detail::concat(name(), ':', class_and_method()); }
  /// "type(main)=Model", and ".method" unless that is forward.
  [[nodiscard]] std::string module_name_type() const {
    return detail::concat("type(", name(), ")=", class_and_method());
  }

  /// The pair (args, kwargs) of dynamic shapes. Arguments are positional as in the first call, and kwargs follow the
  /// signature. @throws Error, naming the path and two calls, if kinds, lengths, keys, ranks or dtypes differ.
  [[nodiscard]] DynamicShapes guess_dynamic_shapes() const {
    const Call merged =
        detail::shapes::merge_arguments(calls_, signature_, [&](const Key& key, std::vector<Value> values) {
          const auto position = static_cast<std::size_t>(key.number());
          const bool has_name = key.kind() == Key::Kind::integer && position < signature_.parameters.size();
          return detail::shapes::guess_axes(
              {{{has_name ? Key(signature_.parameters[position]) : key}}, std::move(values)});
        });
    return DynamicShapes(tuple(merged.args, merged.kwargs));
  }

  /// Shared symbols, relations and ranges: see the free function of this name.
  [[nodiscard]] SymbolicShapes guess_symbolic_shapes() const {
    std::vector<Value> stored;
    for (const auto& [args, kwargs] : calls_) {
      const bool only_args = kwargs.size() == 0 && !detail::is_args_and_kwargs(args);
      stored.push_back(args.size() == 0 ? kwargs : only_args ? args : tuple(args, kwargs));
    }
    return onnxprobe::guess_symbolic_shapes(stored, {.signature = signature_});
  }

  /// Keys the shapes of positional arguments by name. The args stay as they are; kwargs come in the signature's order.
  /// @throws Error if `shapes` is no pair (args, kwargs), or a positional argument has no name.
  [[nodiscard]] MovedShapes move_to_kwargs(const Call& call, const DynamicShapes& shapes) const {
    if (!detail::is_args_and_kwargs(shapes.tree())) {
      detail::fail("bad_argument", "the shapes are no pair (args, kwargs)", "pass what guess_dynamic_shapes gives");
    }
    const Value& positional = shapes.tree()[0];
    if (positional.size() > signature_.parameters.size()) {
      detail::fail("bad_call",
                   detail::concat(full_name(), " has ", detail::counted(signature_.parameters.size(), "parameter"),
                                  ", but there are shapes for ", positional.size(), " positional arguments"));
    }
    std::vector<Entry> moved;
    moved.reserve(positional.size());
    for (std::size_t i = 0; i < positional.size(); ++i) moved.push_back({signature_.parameters[i], positional[i]});
    return {call.args, in_signature_order({}, call.kwargs),
            DynamicShapes(tuple(tuple(), in_signature_order(std::move(moved), shapes.tree()[1])))};
  }

 private:
  [[nodiscard]] std::string class_and_method() const {
    return method_name() == "forward" ? true_model_name() : detail::concat(true_model_name(), '.', method_name());
  }

  [[nodiscard]] Value in_signature_order(std::vector<Entry> entries, const Value& more) const {
    for (std::size_t i = 0; i < more.size(); ++i) entries.push_back({more.key(i), more.items()[i]});
    detail::shapes::sort_by_signature(entries, signature_);
    return Value::dict(std::move(entries));
  }

  Signature signature_;
  std::vector<Call> calls_;
  ModelInputsOptions options_;
};

}  // namespace onnxprobe
