// Parses the command line, runs one command, and turns its outcome into an exit status.

#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <iostream>
#include <map>
#include <onnxprobe/core/error.hpp>
#include <onnxprobe/core/text.hpp>
#include <onnxprobe/core/version.hpp>

#include "command.hpp"

namespace onnxprobe::cli {
namespace {

/// A command that is not listed here comes after these.
constexpr std::array help_order{"show", "convert", "compare", "shapes", "run",
                                "lint", "check",   "locate",  "dot",    "eval"};

std::map<std::string, Command*>& commands() {
  static std::map<std::string, Command*> registered;
  return registered;
}

std::vector<std::string> names_in_help_order() {
  std::vector<std::string> names;
  for (const char* name : help_order) {
    if (commands().contains(name)) names.emplace_back(name);
  }
  for (const auto& [name, command] : commands()) {
    if (std::find(help_order.begin(), help_order.end(), name) == help_order.end()) names.push_back(name);
  }
  return names;
}

/// CLI11 would read "010" as octal and "0x10" as hexadecimal.
std::int64_t decimal(const std::string& option, const std::string& text) {
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) {
    throw CLI::ValidationError(option, as_typed(text) + " is not a whole number");
  }
  return number;
}

CLI::Option* declare(CLI::App& app, const Argument& argument) {
  const auto bind = [&]<class T>(T* destination) {
    if constexpr (std::is_same_v<T, bool>) {
      return app.add_flag(argument.names, *destination, argument.help);
    } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
      // An option takes one value each time, or it would swallow the positional arguments after it.
      return app.add_option(argument.names, *destination, argument.help)->allow_extra_args(argument.names[0] != '-');
    } else {
      const auto store = [destination, names = argument.names](const std::string& text) {
        if constexpr (std::is_convertible_v<std::int64_t, T>) {
          *destination = decimal(names, text);
        } else {
          *destination = text;
        }
      };
      return app.add_option_function<std::string>(argument.names, store, argument.help);
    }
  };
  return std::visit(bind, argument.destination);
}

void declare(CLI::App& tool, const std::string& name, Command& command) {
  CLI::App* app = tool.add_subcommand(name, command.summary())->group("Commands");
  std::string footer = "Examples:";
  for (const std::string& example : command.examples()) footer.append("\n  ").append(example);
  app->footer(footer);
  for (const Argument& argument : command.arguments()) {
    CLI::Option* option = declare(*app, argument)->type_name(argument.value_name);
    option->required(argument.required || argument.names[0] != '-');
    if (!argument.choices.empty()) option->check(CLI::IsMember(argument.choices));
  }
}

int run_tool(int argc, char** argv) {
  CLI::App tool("Store, compare and check the tensors of ONNX models.", "onnxprobe");
  tool.set_version_flag("--version", std::string("onnxprobe ").append(version));
  tool.require_subcommand(0, 1);
  std::string footer = "Examples:\n";
  for (const std::string& name : names_in_help_order()) {
    declare(tool, name, *commands().at(name));
    footer.append("  ").append(commands().at(name)->examples().front()).append("\n");
  }
  tool.footer(footer + "\nExit status: 0 fine, 1 a difference or a finding, 2 could not do the job.");
  try {
    tool.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return tool.exit(error) == 0 ? exit_fine : exit_failed;
  }
  if (tool.get_subcommands().empty()) {
    std::cerr << tool.help();
    return exit_failed;
  }
  const int status = commands().at(tool.get_subcommands().front()->get_name())->run();
  if (!std::cout.flush()) throw Error({.code = "write_failed", .cause = "standard output could not be written"});
  return status;
}

}  // namespace

Registration::Registration(const char* name, Command& command) noexcept { commands()[name] = &command; }

bool use_color() {
  const char* refusal = std::getenv("NO_COLOR");
  return isatty(STDOUT_FILENO) != 0 && (refusal == nullptr || *refusal == '\0');
}

void show_progress(const std::string& text) {
  using Clock = std::chrono::steady_clock;
  static Clock::time_point last_line = Clock::now();
  if (isatty(STDERR_FILENO) != 0) {
    std::cerr << '\r' << printable(text, 75) << "\x1b[K" << std::flush;
  } else if (!text.empty() && Clock::now() - last_line >= std::chrono::seconds(10)) {
    std::cerr << printable(text) << '\n';
    last_line = Clock::now();
  }
}

}  // namespace onnxprobe::cli

int main(int argc, char** argv) {
  try {
    return onnxprobe::cli::run_tool(argc, argv);
  } catch (const onnxprobe::Error& error) {
    onnxprobe::cli::show_progress({});
    std::cerr << error.what() << '\n';
  } catch (const std::bad_alloc&) {
    std::cerr << "error[out_of_memory]\n  cause:  no memory is left\n";
  } catch (const std::exception& error) {
    std::cerr << "error[unexpected]\n  cause:  " << error.what() << '\n';
  }
  return onnxprobe::cli::exit_failed;
}
