#pragma once

// The signature that the Python recorder puts into a file's metadata, as JSON.

#include <filesystem>
#include <nlohmann/json.hpp>
#include <onnxprobe/core/error.hpp>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/core/python_signature.hpp>
#include <string>
#include <vector>

namespace onnxprobe::detail::formats {

inline PythonSignature parse_python_signature(const std::string& text, const std::filesystem::path& file) {
  using Names = std::vector<std::string>;
  try {
    const nlohmann::json given = nlohmann::json::parse(text);
    PythonSignature signature{.parameters = given.at("parameters").get<Names>()};
    for (const nlohmann::json& named : given.at("named_tuples")) {
      Path path;
      for (const nlohmann::json& key : named.at("path"))
        path.keys.push_back(key.is_string() ? Key(key.get<std::string>()) : Key(key.get<std::int64_t>()));
      signature.named_tuples.push_back({path, named.at("name").get<std::string>(), named.at("fields").get<Names>()});
    }
    return signature;
  } catch (const nlohmann::json::exception& error) {
    throw Error({.code = "malformed",
                 .file = utf8_of(file),
                 .place = "onnxprobe.signature",
                 .cause = error.what(),
                 .remedy = "record the call again"});
  }
}

}  // namespace onnxprobe::detail::formats
