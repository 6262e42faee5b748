#include "failure.hpp"

#include <nlohmann/json.hpp>
#include <onnxprobe/core/text.hpp>
#include <sstream>

namespace onnxprobe::cli {
namespace {

std::string whole_printable(const std::string& text) { return printable(text, text.size() * 8); }

/// An engine's message may have several lines. They are indented, so that none can pass for a line of the tool's.
std::string printable_lines(const std::string& text) {
  std::string shown;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    shown.append(shown.empty() ? "" : "\n          ").append(whole_printable(line));
  }
  return shown;
}

}  // namespace

std::string failure_text(const ErrorInfo& error) {
  return Error({.code = error.code,
                .file = whole_printable(error.file),
                .place = whole_printable(error.place),
                .cause = printable_lines(error.cause),
                .remedy = printable_lines(error.remedy)})
      .what();
}

std::string failure_json(const ErrorInfo& error, const std::string& result) {
  using Json = nlohmann::ordered_json;
  Json json = Json::parse(result, nullptr, false);
  if (!json.is_object()) json = Json::object();
  json["error"] = {{"code", error.code},
                   {"file", error.file},
                   {"place", error.place},
                   {"cause", error.cause},
                   {"remedy", error.remedy}};
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace onnxprobe::cli
