#pragma once

// How a command declares its arguments. CLI11 stays behind this interface, so that it is compiled once.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "messages.hpp"

#include "progress.hpp"

namespace onnxprobe::cli {

inline constexpr int exit_fine = 0;
inline constexpr int exit_different = 1;
inline constexpr int exit_failed = 2;
inline constexpr int exit_inconclusive = 3;

/// Where an argument's value goes. A bool is a flag, and a vector takes several values.
using Destination = std::variant<bool*, std::int64_t*, std::optional<std::int64_t>*, std::string*,
                                 std::optional<std::string>*, std::vector<std::string>*>;

/// What a command writes to the file that an argument names. A command that writes any gets the flag --force.
enum class Writes : std::uint8_t { nothing, text, data };

struct Argument {
  /// "FILE" for a positional argument; "-o,--output" for an option.
  std::string names;
  Destination destination;
  std::string help;
  /// What help calls an option's value, such as "FILE".
  std::string value_name = {};
  /// For options; positional arguments are required unless they `may_be_omitted`.
  bool required = false;
  /// The only values allowed, if any are listed.
  std::vector<std::string> choices = {};
  Writes writes = Writes::nothing;
  /// For the last positional argument.
  bool may_be_omitted = false;
  /// For a list option: each value needs the option before it, since a further word would mean something else.
  bool takes_one_word = false;
  /// Called just before the command runs, once its files are known to be safe to write.
  std::function<void()> before_run = {};
};

class Command {
 public:
  virtual ~Command() = default;

  [[nodiscard]] virtual std::string summary() const = 0;
  /// Whole command lines, for help.
  [[nodiscard]] virtual std::vector<std::string> examples() const = 0;
  /// Binds the command's own members.
  [[nodiscard]] virtual std::vector<Argument> arguments() = 0;
  /// @return The exit status. An exception is printed, and gives `exit_failed`.
  virtual int run() = 0;
};

/// Adds a command to the tool; each file in commands/ holds one. `situations` in main.cpp must name it too.
class Registration {
 public:
  Registration(const char* name, Command& command) noexcept;
};

template <class Implementation>
Registration register_command(const char* name) noexcept {
  static Implementation command;
  return {name, command};
}

inline Argument json_flag(bool& json) { return {"--json", &json, "Print one JSON object"}; }

inline Argument raw_flag(std::string& type) {
  return {"--raw", &type, "The type of a raw dump, such as 'float32[1,3,224,224]'; one size may be -1", "TYPE"};
}

/// An option that names a file for text, such as a report. See `protect_output`.
inline Argument text_file_flag(std::string name, std::optional<std::string>& file, std::string help) {
  return {std::move(name), &file, std::move(help), "FILE", false, {}, Writes::text};
}

inline Argument text_flag(std::optional<std::string>& file) {
  return text_file_flag("--text", file, "Write the report's text to a file too, even with --json");
}

inline Argument html_flag(std::optional<std::string>& file) {
  return text_file_flag("--html", file, "Write the report as a page that needs no network");
}

/// A required argument that names the data file to write. See `protect_output`.
inline Argument data_file_argument(std::string names, std::string& file) {
  const char* value_name = names.starts_with('-') ? "OUT" : "";
  return {std::move(names), &file, "The file to write; its extension names the format", value_name, true, {},
          Writes::data};
}

/// What the user has typed after the program's name.
std::vector<std::string>& typed_words();

/// Whether standard output is a terminal, and NO_COLOR is unset or empty.
bool use_color();

}  // namespace onnxprobe::cli
