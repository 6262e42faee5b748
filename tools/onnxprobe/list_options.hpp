#pragma once

// Lets an option take several values at once, as in `locate A B --inputs a b`, which is what a shell makes of `*.npz`.

#include <algorithm>
#include <sstream>
#include <string>
#include <vector>

#include "command.hpp"

namespace onnxprobe::cli {

inline bool is_list(const Argument& argument) {
  return std::holds_alternative<std::vector<std::string>*>(argument.destination);
}

/// The words of a value such as "boxes, scores".
inline std::vector<std::string> comma_separated(const std::string& text) {
  std::istringstream stream(text);
  std::vector<std::string> words;
  for (std::string word; std::getline(stream >> std::ws, word, ',');)
    words.push_back(word.erase(word.find_last_not_of(' ') + 1));
  return words;
}

inline bool is_positional(const Argument& argument) { return !argument.names.starts_with('-'); }

/// Whether the command takes any number of positional words, so that none is left over for an option.
inline bool takes_every_word(const std::vector<Argument>& arguments) {
  return std::ranges::any_of(arguments, [](const Argument& one) { return is_positional(one) && is_list(one); });
}

inline const Argument* option_named(const std::vector<Argument>& arguments, const std::string& name) {
  const auto found = std::ranges::find_if(arguments, [&](const Argument& argument) {
    return std::string(",").append(argument.names).append(",").find(std::string(",").append(name).append(",")) !=
           std::string::npos;
  });
  return found == arguments.end() ? nullptr : &*found;
}

/// A command's `words`, with a list option repeated before each further value. Only the words that the positional
/// arguments can spare are such values, so `--inputs DIR A B` keeps its A and B.
inline std::vector<std::string> with_list_options_repeated(std::vector<std::string> words,
                                                           const std::vector<Argument>& arguments) {
  if (takes_every_word(arguments)) return words;
  std::ptrdiff_t spare = -std::ranges::count_if(arguments, is_positional);
  std::vector<std::string> list_before(words.size());
  std::string list;
  bool has_options = true;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    if (!has_options || word.size() < 2 || word[0] != '-') {
      ++spare;
      list_before[i] = list;
      continue;
    }
    has_options = word != "--";
    const std::string name = word.substr(0, word.find('='));
    const Argument* option = option_named(arguments, name);
    list = option != nullptr && is_list(*option) && !option->takes_one_word ? name : "";
    if (option != nullptr && name == word && !std::holds_alternative<bool*>(option->destination)) ++i;
  }
  std::vector<std::string> repeated;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (!list_before[i].empty() && spare-- > 0) repeated.push_back(list_before[i]);
    repeated.push_back(std::move(words[i]));
  }
  return repeated;
}

}  // namespace onnxprobe::cli
