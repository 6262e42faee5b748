#pragma once

// The steps that one exported model goes through.

#include <algorithm>
#include <filesystem>
#include <limits>
#include <onnxprobe/compare.hpp>
#include <onnxprobe/core/floats.hpp>
#include <onnxprobe/eval/binding.hpp>
#include <onnxprobe/eval/exporter.hpp>
#include <onnxprobe/eval/results.hpp>
#include <onnxprobe/runtime/runtime.hpp>
#include <optional>
#include <string>
#include <vector>

namespace onnxprobe::detail::eval {

inline constexpr double allowed_error = 1e-4;

/// Whether a static export of `exported` must work for `other`: only the elements of tensors may differ.
inline bool same_signature(const Value& exported, const Value& other) {
  return std::ranges::equal(leaves(exported), leaves(other), [](const Leaf& left, const Leaf& right) {
    if (left.path != right.path || describe(left.value) != describe(right.value)) return false;
    return left.value.is_tensor() || all_close(left.value, right.value, {.atol = 0, .rtol = 0});
  });
}

/// The outputs as a flat tuple. ONNX has no complex arithmetic, so exporters give complex numbers as pairs of floats.
inline Value flat_outputs(const Value& outputs) {
  std::vector<Value> flat;
  for (const Leaf& leaf : leaves(outputs)) {
    if (!leaf.value.is_tensor() || !is_complex(leaf.value.tensor().dtype())) {
      flat.push_back(leaf.value);
      continue;
    }
    const Tensor dense = leaf.value.tensor().clone();
    Shape shape = dense.shape();
    shape.push_back(2);
    const DType part = dense.dtype() == DType::complex64 ? DType::float32 : DType::float64;
    flat.emplace_back(alias(dense, {dense.view().data(), part, shape}));
  }
  return Value::tuple(std::move(flat));
}

inline double worst_error(const Report& report) {
  double worst = 0;
  for (const LeafReport& leaf : report.leaves) {
    const bool measured = (leaf.match() || leaf.problem == Problem::values) && leaf.non_finite_mismatches == 0;
    worst = std::max(worst, measured ? leaf.max_abs : infinity);
  }
  return worst;
}

inline std::string first_difference(const Report& report) {
  const auto leaf = std::ranges::find_if_not(report.leaves, &LeafReport::match);
  if (leaf == report.leaves.end()) return "there is no output";
  const std::string output = concat("output ", leaf->path.dotted());
  if (leaf->problem == Problem::missing || leaf->problem == Problem::unexpected) {
    return concat(output, " is ", to_string(leaf->problem));
  }
  if (leaf->problem != Problem::values) return concat(output, " is ", leaf->actual.type, ", not ", leaf->expected.type);
  return concat(output, ": ", leaf->mismatches, " of ", leaf->count, " elements differ",
                leaf->non_finite_mismatches > 0 ? ", with NaN or infinity" : concat(", by up to ", leaf->max_abs));
}

/// Fills in a record. Only a failure of the machine, such as a full disk, is thrown, for that is no fault of the
/// exporter.
class Trial {
 public:
  Trial(const Case& a_case, Record& record) : case_(a_case), record_(record) {}

  /// Does `work`, and says whether it went well.
  template <class Work>
  bool step(const std::string& name, const Work& work) {
    try {
      work();
      return true;
    } catch (const Error& error) {
      if (runtime::is_machine_failure(error.info())) throw;
      note(error.info().code == "no_kernel" ? Outcome::no_kernel : Outcome::failed, name, error.info().cause);
    } catch (const std::bad_alloc&) {
      throw;
    } catch (const std::exception& error) {
      note(Outcome::failed, name, error.what());
    }
    return false;
  }

  /// Keeps the first failure, unless a later one is silent.
  void note(Outcome outcome, const std::string& step, const std::string& error) {
    if (!record_.success() && (outcome != Outcome::wrong || record_.outcome == Outcome::wrong)) return;
    record_.outcome = outcome;
    record_.error_step = step;
    record_.error = error;
  }

  /// `keep`, unless it is empty, receives a recording of each input set that applies.
  void judge(const Runtime& runtime, const onnx::ModelProto& model, const std::filesystem::path& keep) {
    const Value exported = named_arguments(case_, case_.input_sets.front());
    if (step("inputs", [&] { binding_.emplace(model.graph(), exported); })) {
      step("ort-init", [&] { session_ = runtime.load(model); });
    }
    for (std::size_t set = 0; set < case_.input_sets.size(); ++set) {
      const Value arguments = named_arguments(case_, case_.input_sets[set]);
      if (set == 0 || record_.dynamic || same_signature(exported, arguments)) replay(set, arguments, keep);
      if (set == 0 && record_.dynamic && !case_.dynamic.empty() && binding_ && !binding_->has_dynamic_input()) {
        note(Outcome::failed, "dynamic", "no input of the graph has a symbolic dimension");
      }
    }
  }

 private:
  void replay(std::size_t set, const Value& arguments, const std::filesystem::path& keep) {
    Value expected;
    Value feeds;
    Value actual;
    if (!step(concat("eager.", set), [&] { expected = flat_outputs(case_.eager(case_.input_sets[set])); })) return;
    if (!keep.empty()) {
      save(set_file(keep, set, "inputs"), arguments);
      save(set_file(keep, set, "outputs"), expected);
    }
    if (!binding_ || !session_ || !step(concat("inputs.", set), [&] { feeds = binding_->feeds(arguments); })) return;
    if (!step(concat("run.", set), [&] { actual = flat_outputs(session_->run(feeds)); })) return;
    const Report report = onnxprobe::compare(expected, actual, {.atol = allowed_error, .rtol = 0});
    record_.max_abs = std::max(record_.max_abs.value_or(0), worst_error(report));
    if (!report.match()) note(Outcome::wrong, concat("diff.", set), first_difference(report));
  }

  const Case& case_;
  Record& record_;
  std::optional<Binding> binding_;
  std::optional<Session> session_;
};

}  // namespace onnxprobe::detail::eval
