#pragma once

// The surroundings of the running program.

#include <filesystem>
#include <optional>
#include <string>

namespace onnxprobe::detail::platform {

inline std::optional<std::string> environment_variable(const std::string& name);

/// Sets the variable, or removes it when there is no value.
inline void set_environment_variable(const std::string& name, const std::optional<std::string>& value);

/// The running program; empty where the system does not tell.
inline std::filesystem::path executable_path();

/// The folder for temporary files, as an absolute path. @throws Error if there is none.
inline std::filesystem::path temporary_folder();

/// Hands freed memory back to the system, where the allocator would keep it.
inline void return_free_memory();

}  // namespace onnxprobe::detail::platform

#include <onnxprobe/platform/posix/environment.hpp>
