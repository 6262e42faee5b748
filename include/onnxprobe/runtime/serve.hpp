#pragma once

// Makes a worker of any engine: `int main() { return op::serve(MyEngine()); }`.

#include <functional>
#include <onnxprobe/runtime/runtime.hpp>

namespace onnxprobe {

/// Answers the worker protocol on the standard streams until the input ends. `make` builds the engine from the
/// caller's options, and should throw for one that it does not know.
///
/// It takes over the process: it points TMPDIR into the caller's folder, and ends the process if the caller dies.
/// @return The exit status for `main`.
int serve(const std::function<Runtime(const EngineOptions&)>& make);

/// The same, for an engine that takes no options.
int serve(const Runtime& engine);

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/runtime/serve_impl.hpp>
#endif
