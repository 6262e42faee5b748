#pragma once

// What a long run says on standard error before its report.

#include <onnxprobe/graph/verdict.hpp>
#include <string>

namespace onnxprobe::cli {

/// Shows on a terminal how far the run is, on one line. An empty text clears the line. Where standard error is no
/// terminal, it prints a line every ten seconds. After Ctrl-C it does not return, so no report or error follows.
void show_progress(const std::string& text);

/// Takes note of what is known so far. A failure is printed once, if the run goes on long enough for that to help.
void show_interim(Verdict verdict, const std::string& text);

/// Prints what is known so far, if anything is. Any thread may call it.
void show_interruption();

}  // namespace onnxprobe::cli
