#pragma once

#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/core/lists.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/inputs/generate.hpp>
#include <onnxprobe/inputs/search.hpp>
#include <onnxprobe/runtime/runtime.hpp>
#include <onnxprobe/store/structure.hpp>

namespace onnxprobe {

ONNXPROBE_DETAIL_DEFINE GeneratedInputs generate_inputs(const Runtime& runtime, const std::filesystem::path& model,
                                                        const GenerateOptions& options) {
  const onnx::ModelProto structure = load_structure(model);
  const detail::runtime::Stopwatch watch;
  const Session session = detail::runtime::unoptimized(runtime).load(model);
  std::shared_ptr<const detail::trace::Executor> executor;
  const auto executor_of = [&]() -> const detail::trace::Executor& {
    if (!executor)
      executor = std::make_shared<detail::trace::Executor>(
          runtime, std::make_shared<const detail::graph::Graph>(detail::store::read_model_file(model)),
          detail::trace::Workspace(options.memory));
    return *executor;
  };
  const detail::inputs::LoadedModel loaded{session, watch.elapsed(), executor_of};
  return detail::at_place(detail::utf8_of(model), {}, [&] {
    return detail::inputs::find_samples(loaded, detail::inputs::Plan(structure, options), options).generated;
  });
}

ONNXPROBE_DETAIL_DEFINE std::string to_string(const GeneratedInputs& generated) {
  using namespace detail;
  std::vector<std::vector<std::string>> rows;
  for (auto guess = generated.guesses.begin(); guess != generated.guesses.end();) {
    const auto next = std::find_if(guess, generated.guesses.end(),
                                   [&](const InputGuess& other) { return other.choice != guess->choice; });
    const bool is_many = next - guess > 2;
    rows.push_back({printable(guess->name, 40) + (is_many ? concat(" and ", next - guess - 1, " more") : ""),
                    printable(guess->choice, 90), guess->flag});
    if (guess->flag.empty()) rows.back().pop_back();
    guess = is_many ? next : guess + 1;
  }
  return concat("generated ", counted(generated.calls.size(), "call"), " with --seed ", generated.seed, ":\n",
                aligned_rows(rows));
}

}  // namespace onnxprobe
