#pragma once

#include <onnxprobe/platform/temporary_paths.hpp>

namespace onnxprobe {

/// Lets Ctrl-C, SIGTERM and SIGHUP remove the library's temporary files and folders before they end the program.
///
/// It is for a program that does not handle those signals itself. Handlers for them, and a thread, are set up when the
/// first temporary file is made.
inline void remove_temporary_files_on_interrupt() { detail::platform::TemporaryPaths::all().remove_on_interrupt(); }

}  // namespace onnxprobe
