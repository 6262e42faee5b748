#pragma once

#include <cstdlib>
#include <iostream>
#include <map>
#include <onnxprobe/core/file_names.hpp>
#include <onnxprobe/core/prebuilt.hpp>
#include <onnxprobe/runtime/dump.hpp>
#include <onnxprobe/runtime/protocol.hpp>
#include <onnxprobe/runtime/serve.hpp>
#include <onnxprobe/store/protos.hpp>
#include <thread>

namespace onnxprobe {
namespace detail::runtime {

/// The worker's end of the protocol.
class Server {
 public:
  explicit Server(std::function<Runtime(const EngineOptions&)> make) : make_(std::move(make)) {}

  /// @return The line to answer with; empty for a request that has no answer.
  /// @throws Error if the line is no request, or the reply cannot be written.
  std::string answer(std::string_view line) {
    const std::string_view verb = graph::next_word(line);
    if (!is_among(verb, {"start", "load", "run", "close"}) || (verb != "start" && !engine_))
      fail("bad_request", "this program is a worker, and its input is no request", "name it with --engine");
    if (verb == "close") {
      sessions_.erase(std::string(line));
      return {};
    }
    const std::string_view size = graph::next_word(line);
    const std::string argument(line);
    if (verb == "start") folder = path_of(argument);
    ErrorInfo failure;
    try {
      const Value request = take_message(folder / request_file, size, nullptr);
      const Value reply = verb == "start"  ? start(request)
                          : verb == "load" ? load(argument, request)
                                           : run(argument, request);
      return concat("@done ", put_message(folder / reply_file, reply));
    } catch (const Error& error) {
      failure = error.info();
    } catch (const std::bad_alloc&) {
      failure = {.code = "out_of_memory", .cause = "the engine has no memory left"};
    } catch (const std::exception& error) {
      failure = {.code = verb == "start" ? "no_engine" : "run_failed", .cause = error.what()};
    }
    const Value reply = dict(kw("code", failure.code), kw("place", failure.place), kw("cause", failure.cause),
                             kw("remedy", failure.remedy));
    return concat("@failed ", put_message(folder / reply_file, reply));
  }

  std::filesystem::path folder;

 private:
  Value start(const Value& request) {
    if (text_field(request, "protocol") != protocol_version)
      fail("no_engine", concat("this worker speaks version ", protocol_version, " of the protocol"),
           "build it with the caller's onnxprobe");
    platform::set_environment_variable("TMPDIR", utf8_of(folder));
    EngineOptions options;
    for (const Value& option : request["options"].items())
      options.emplace_back(option[0].as<std::string>(), option[1].as<std::string>());
    engine_ = make_(options);
    Greeting greeting{.info = engine_->info(),
                      .reads_files = true,
                      .reads_external_data = true,
                      .has_passes = engine_->without_passes({}).has_value()};
    levels_ = engine_->lower_optimization_levels();
    for (const auto& level : levels_) greeting.levels.push_back(level.first);
    return greeting.message();
  }

  Value load(const std::string& number, const Value& request) {
    const auto lower =
        std::ranges::find(levels_, text_field(request, "level"), &std::pair<std::string, Runtime>::first);
    Runtime engine = lower == levels_.end() ? *engine_ : lower->second;
    if (const Value* names = request.find("without_passes"); names != nullptr && !names->is_none())
      engine = engine.without_passes(texts_field(request, "without_passes")).value_or(engine);
    if (const Value* bytes = request.find("model")) {
      onnx::ModelProto model;
      const Tensor& tensor = bytes->tensor();
      store::merge_message(model, {reinterpret_cast<const char*>(tensor.data<std::uint8_t>()),
                                   static_cast<std::size_t>(tensor.count())});
      sessions_.emplace(number, engine.load(model, path_of(text_field(request, "data_folder"))));
    } else {
      sessions_.emplace(number, engine.load(path_of(text_field(request, "file"))));
    }
    return dict(kw("passes", list_of_texts(sessions_.at(number).passes())));
  }

  Value run(const std::string& model, const Value& feeds) {
    const auto session = sessions_.find(model);
    if (session == sessions_.end()) fail("bad_request", concat("no model has the number ", quoted_name(model)));
    std::vector<Entry> reply{{"outputs", session->second.run(feeds)}};
    if (const Placement placement = session->second.placement();
        placement.provider_node_count + placement.cpu_nodes.size() > 0) {
      reply.push_back({"provider_node_count", static_cast<std::int64_t>(placement.provider_node_count)});
      reply.push_back({"cpu_nodes", list_of_texts(placement.cpu_nodes)});
    }
    return Value::dict(std::move(reply));
  }

  std::function<Runtime(const EngineOptions&)> make_;
  std::optional<Runtime> engine_;
  std::vector<std::pair<std::string, Runtime>> levels_;
  std::map<std::string, Session> sessions_;
};

inline void remove_exchange_folder(const std::filesystem::path& folder) {
  std::error_code ignored;
  // A person who types requests may have named any folder.
  if (utf8_of(folder.filename()).starts_with("onnxprobe-")) std::filesystem::remove_all(folder, ignored);
}

/// A caller that is killed cannot stop its worker or remove the folder, and the engine may be in an endless loop.
inline void leave_with_caller(const std::filesystem::path& folder) {
  std::thread([folder] {
    platform::wait_until_input_is_gone();
    remove_exchange_folder(folder);
    std::_Exit(EXIT_SUCCESS);
  }).detach();
}

}  // namespace detail::runtime

ONNXPROBE_DETAIL_DEFINE int serve(const std::function<Runtime(const EngineOptions&)>& make) {
  using namespace detail::runtime;
  detail::platform::forbid_core_dumps();
  detail::platform::survive_closed_output();
  // The caller dumps what it sends.
  detail::platform::set_environment_variable(dump_variable, std::nullopt);
  Server server(make);
  try {
    bool is_watching = false;
    for (std::string line; std::getline(std::cin, line);) {
      const std::string answer = server.answer(line);
      // The engine may have printed half a line.
      if (!answer.empty()) std::cout << ('\n' + answer + '\n') << std::flush;
      if (answer.starts_with("@done") && !std::exchange(is_watching, true)) leave_with_caller(server.folder);
    }
  } catch (const Error& error) {
    std::cerr << error.what() << '\n';
    return 2;
  }
  remove_exchange_folder(server.folder);
  return EXIT_SUCCESS;
}

ONNXPROBE_DETAIL_DEFINE int serve(const Runtime& engine) {
  return serve([&](const EngineOptions& options) {
    if (!options.empty())
      detail::fail("bad_argument", detail::concat("this engine takes no options, but is given ",
                                                  detail::quoted_name(options[0].first)));
    return engine;
  });
}

}  // namespace onnxprobe
