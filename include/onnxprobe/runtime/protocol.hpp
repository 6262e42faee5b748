#pragma once

// What the two ends of the worker protocol share. docs/engines.md describes it.

#include <filesystem>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/graph/attributes.hpp>
#include <onnxprobe/runtime/runtime.hpp>
#include <onnxprobe/store/external_data.hpp>
#include <onnxprobe/store/load.hpp>
#include <onnxprobe/store/save.hpp>
#include <string>

namespace onnxprobe::detail::runtime {

inline constexpr std::string_view protocol_version = "1";

/// The two files through which messages pass. Each is written over by the next message.
inline constexpr const char* request_file = "request.onnx";
inline constexpr const char* reply_file = "reply.onnx";

/// @return The size for the line. @throws Error, "write_failed" if the file does not take it.
inline std::size_t put_message(const std::filesystem::path& file, const Value& message) {
  try {
    return store::save_in_place(file, message);
  } catch (const Error& error) {
    if (!is_among(error.info().code, {"io_error", "not_found"})) throw;
    fail("write_failed", concat(utf8_of(file.filename()), ", a temporary file: ", error.info().cause));
  }
}

/// `size` is as the line gives it. A message above 2 GiB has a data file, which its reader removes.
inline Value take_message(const std::filesystem::path& file, std::string_view size, store::MessageBuffer* buffer) {
  const auto bytes = store::whole_decimal<std::size_t>(size);
  if (!bytes) fail("bad_request", concat(quoted_name(size), " is not the size of a message"));
  Value message = at_place(utf8_of(file), {}, [&] { return store::load_in_place(file, *bytes, buffer); });
  std::error_code ignored;
  std::filesystem::remove(path_of(utf8_of(file) + ".data"), ignored);
  return message;
}

/// Empty if the message lacks the field.
inline std::string text_field(const Value& message, const char* key) {
  const Value* field = message.find(key);
  return field == nullptr || field->is_none() ? std::string() : field->as<std::string>();
}

inline std::vector<std::string> texts_field(const Value& message, const char* key) {
  std::vector<std::string> texts;
  if (const Value* field = message.find(key); field != nullptr && !field->is_none()) {
    for (const Value& item : field->items()) texts.push_back(item.as<std::string>());
  }
  return texts;
}

inline Value list_of_texts(const std::vector<std::string>& texts) { return Value::list({texts.begin(), texts.end()}); }

/// What a worker answers to `start`.
struct Greeting {
  RuntimeInfo info = {};
  /// The names of the optimisation levels below the engine's own.
  std::vector<std::string> levels = {};
  /// Whether a model may be given by its path. Otherwise it is sent as bytes.
  bool reads_files = false;
  /// Whether a model in memory may refer to external data. Otherwise that data is copied in for the worker.
  bool reads_external_data = false;
  /// Whether `load` takes `without_passes`.
  bool has_passes = false;

  [[nodiscard]] Value message() const {
    return dict(kw("name", info.name), kw("version", info.version), kw("provider", info.provider),
                kw("max_opset", info.max_opset), kw("max_ir_version", info.max_ir_version),
                kw("uses_tf32", info.uses_tf32), kw("levels", list_of_texts(levels)), kw("files", reads_files),
                kw("external_data", reads_external_data), kw("passes", has_passes));
  }

  static Greeting from(const Value& message) {
    const auto number = [&](const char* key) {
      const Value* field = message.find(key);
      return field != nullptr && field->is_number() ? std::optional(element_as<std::int64_t>(field->tensor().view(), 0))
                                                    : std::nullopt;
    };
    return {.info = {.name = message["name"].as<std::string>(),
                     .max_opset = number("max_opset"),
                     .max_ir_version = number("max_ir_version"),
                     .version = text_field(message, "version"),
                     .provider = text_field(message, "provider"),
                     .uses_tf32 = number("uses_tf32").value_or(0) != 0},
            .levels = texts_field(message, "levels"),
            .reads_files = number("files").value_or(0) != 0,
            .reads_external_data = number("external_data").value_or(0) != 0,
            .has_passes = number("passes").value_or(0) != 0};
  }
};

}  // namespace onnxprobe::detail::runtime
