// Parses the command line, runs one command, and turns its outcome into an exit status.

#include <CLI/CLI.hpp>
#include <algorithm>
#include <charconv>
#include <chrono>
#include <cstdlib>
#include <iostream>
#include <map>
#include <onnxprobe/core/error.hpp>
#include <onnxprobe/core/text.hpp>
#include <onnxprobe/core/version.hpp>
#include <onnxprobe/store/interruption.hpp>
#include <sstream>

#include "command.hpp"
#include "failure.hpp"
#include "linked_engine.hpp"
#include "list_options.hpp"
#include "outputs.hpp"
#include "platform/system.hpp"
#include "strays.hpp"

namespace onnxprobe::cli {
namespace {

/// Help groups the commands by the reader's situation, as the manual does.
std::vector<std::pair<const char*, std::vector<const char*>>> situations() {
  return {{"I exported a model", {"audit", "check", "lint", "shapes"}},
          {"I shrank it", {"precision", "decode"}},
          {"I changed the engine", {"engines", "run"}},
          {"I ported it by hand", {"compare", "show"}},
          {"I want it fixed", {"locate", "repair"}},
          {"Other jobs", {"inputs", "convert", "dot", "eval"}}};
}

std::map<std::string, Command*>& commands() {
  static std::map<std::string, Command*> registered;
  return registered;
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
      return app.add_option(argument.names, *destination, argument.help)->allow_extra_args(is_positional(argument));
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

bool writes_file(const Argument& argument) { return argument.writes != Writes::nothing; }

/// The command's own arguments, and --force if it writes a file.
std::vector<Argument> arguments_of(Command& command, bool& force) {
  std::vector<Argument> arguments = command.arguments();
  if (std::ranges::any_of(arguments, writes_file)) {
    arguments.push_back(
        {"--force", &force, "Write even over a model or a recording, or write text over a binary file"});
  }
  return arguments;
}

void declare(CLI::App& tool, const char* situation, const std::string& name, Command& command, bool& force) {
  CLI::App* app = tool.add_subcommand(name, command.summary())->group(situation);
  std::string footer = "Examples:";
  for (const std::string& example : command.examples()) footer.append("\n  ").append(example);
  app->footer(footer);
  const std::vector<Argument> arguments = arguments_of(command, force);
  for (const Argument& argument : arguments) {
    CLI::Option* option = declare(*app, argument)->type_name(argument.value_name);
    option->required(argument.required || (is_positional(argument) && !argument.may_be_omitted));
    if (!argument.choices.empty()) option->check(CLI::IsMember(argument.choices));
    // Help would offer several values at once, where the option can only be repeated.
    if (is_list(argument) && !is_positional(argument) && (takes_every_word(arguments) || argument.takes_one_word))
      option->expected(1)->take_all();
  }
}

/// What the user gave for an argument that takes text.
std::vector<std::string> texts_of(const Argument& argument) {
  const auto texts = []<class T>(T* value) -> std::vector<std::string> {
    if constexpr (std::is_same_v<T, std::vector<std::string>>) return *value;
    if constexpr (std::is_same_v<T, std::string>) return {*value};
    if constexpr (std::is_same_v<T, std::optional<std::string>>) return {value->value_or("")};
    return {};
  };
  return std::visit(texts, argument.destination);
}

/// What a command reads: the paths that its required arguments and --inputs name.
std::vector<std::string> sources_of(const std::vector<Argument>& arguments) {
  std::vector<std::string> sources;
  for (const Argument& argument : arguments) {
    if (writes_file(argument) || !(argument.required || is_positional(argument) || argument.names == "--inputs"))
      continue;
    for (std::string& text : texts_of(argument)) sources.push_back(std::move(text));
  }
  return sources;
}

int run_guarded(Command& command, bool force) {
  const std::vector<Argument> arguments = command.arguments();
  const std::vector<std::string> sources = sources_of(arguments);
  for (const Argument& argument : arguments) {
    if (writes_file(argument)) protect_output(texts_of(argument).at(0), argument.writes, sources, force);
  }
  warn_of_stray_files(sources);
  remove_temporary_files_on_interrupt(show_interruption);
  for (const Argument& argument : arguments) {
    if (argument.before_run) argument.before_run();
  }
  return command.run();
}

int run_tool(std::vector<std::string> words) {
  CLI::App tool("Store, compare and check the tensors of ONNX models.", "onnxprobe");
  tool.set_version_flag("--version", std::string("onnxprobe ").append(version));
  tool.require_subcommand(0, 1);
  bool force = false;
  std::string footer = "Examples:\n";
  for (const auto& [situation, names] : situations()) {
    for (const char* name : names) {
      declare(tool, situation, name, *commands().at(name), force);
      footer.append("  ").append(commands().at(name)->examples().front()).append("\n");
    }
  }
  tool.footer(footer + "\nExit status: 0 fine, 1 a difference or a finding, 2 could not do the job, 3 inconclusive.");
  if (!words.empty() && commands().contains(words.front())) {
    const std::string name = words.front();
    words = with_list_options_repeated({words.begin() + 1, words.end()}, arguments_of(*commands().at(name), force));
    words.insert(words.begin(), name);
  }
  try {
    std::vector<std::string> last_first(words.rbegin(), words.rend());
    tool.parse(last_first);
  } catch (const CLI::Success& help) {
    return tool.exit(help);
  } catch (const CLI::ParseError& error) {
    refuse_argument(error.what(), "run it with --help");
  }
  if (tool.get_subcommands().empty()) {
    std::cerr << tool.help();
    return exit_failed;
  }
  return run_guarded(*commands().at(tool.get_subcommands().front()->get_name()), force);
}

/// Runs the tool, and reports what stops it. With --json, standard output is held back, so that an error that follows
/// a result joins it in one object.
int run_and_report(const std::vector<std::string>& words) {
  typed_words() = words;
  const bool wants_json = std::find(words.begin(), words.end(), "--json") < std::find(words.begin(), words.end(), "--");
  std::stringbuf held;
  std::streambuf* const output = wants_json ? std::cout.rdbuf(&held) : nullptr;
  std::optional<ErrorInfo> failure;
  int status = exit_failed;
  try {
    status = run_tool(words);
  } catch (const Error& error) {
    failure = error.info();
  } catch (const std::bad_alloc&) {
    failure = {.code = "out_of_memory", .cause = "no memory is left"};
  } catch (const std::exception& error) {
    failure = {.code = "unexpected", .cause = error.what()};
  }
  if (wants_json) {
    std::cout.rdbuf(output);
    std::cout << (failure ? failure_json(*failure, held.str()) + '\n' : held.str());
  }
  if (!std::cout.flush() && !failure)
    failure = {.code = "write_failed", .cause = "standard output could not be written"};
  if (!failure) return status;
  show_progress({});
  std::cerr << failure_text(*failure) << '\n';
  return exit_failed;
}

}  // namespace

Registration::Registration(const char* name, Command& command) noexcept { commands()[name] = &command; }

std::vector<std::string>& typed_words() {
  static std::vector<std::string> words;
  return words;
}

bool use_color() {
  const char* refusal = std::getenv("NO_COLOR");
  return is_terminal(stdout) && (refusal == nullptr || *refusal == '\0');
}

}  // namespace onnxprobe::cli

int main(int argc, char** argv) {
  try {
    onnxprobe::cli::leave_with_caller();
    onnxprobe::cli::survive_file_size_limit();
    onnxprobe::cli::keep_freed_memory();
    const std::vector<std::string> words = onnxprobe::cli::arguments_in_utf8(argc, argv);
    if (words.size() == 1 && words[0] == onnxprobe::cli::worker_flag) return onnxprobe::cli::serve_linked_engine();
    onnxprobe::cli::prepare_terminal();
    return onnxprobe::cli::run_and_report(words);
  } catch (const std::exception& error) {
    std::cerr << "error[unexpected]\n  cause:  " << error.what() << '\n';
    return onnxprobe::cli::exit_failed;
  }
}
