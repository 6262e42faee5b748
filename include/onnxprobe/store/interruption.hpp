#pragma once

#include <functional>

namespace onnxprobe {

/// Lets Ctrl-C, SIGTERM and SIGHUP remove the library's temporary files and folders before they end the program.
///
/// It is for a program that does not handle those signals itself. Handlers for them, and a thread, are set up when the
/// first temporary file is made. That thread calls `last_words` just before the end.
void remove_temporary_files_on_interrupt(std::function<void()> last_words = {});

/// Never returns once such a signal has come. Call it before you print a result or an error: the work goes on while its
/// files and workers are removed, and may fail for that reason alone.
void wait_if_interrupted();

}  // namespace onnxprobe

#ifndef ONNXPROBE_DETAIL_PREBUILT
#include <onnxprobe/store/interruption_impl.hpp>
#endif
