#pragma once

// Runs the built tool, which the environment variable ONNXPROBE_TOOL names.

#include <doctest/doctest.h>
#include <sys/wait.h>

#include <cstdlib>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "support/files.hpp"

namespace test {

struct ToolRun {
  int status = -1;
  std::string out;
  std::string err;

  [[nodiscard]] nlohmann::json json() const { return nlohmann::json::parse(out); }
};

inline std::string shell_word(const std::string& word) {
  std::string text = "'";
  for (const char letter : word) text.append(letter == '\'' ? "'\\''" : std::string(1, letter));
  return text.append("'");
}

inline std::string tool_path() {
  const char* tool = std::getenv("ONNXPROBE_TOOL");
  REQUIRE_MESSAGE(tool != nullptr, "set ONNXPROBE_TOOL to the tool's path, or run the tests through ctest");
  return tool;
}

/// A program or a library that is built for the tests.
inline std::string helper_path(const char* name) {
  return std::filesystem::path(tool_path()).parent_path() / "tests" / name;
}

inline ToolRun run_program(const std::vector<std::string>& words) {
  const TempFolder folder;
  std::string command;
  for (const std::string& word : words) command.append(shell_word(word)).append(" ");
  command.append("</dev/null >").append(shell_word(folder / "out")).append(" 2>").append(shell_word(folder / "err"));
  const int status = std::system(command.c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, read_file(folder / "out"), read_file(folder / "err")};
}

inline ToolRun run_tool(std::vector<std::string> words) {
  words.insert(words.begin(), tool_path());
  return run_program(words);
}

}  // namespace test
