#include <iostream>
#include <nlohmann/json.hpp>
#include <onnxprobe/render.hpp>
#include <onnxprobe/verify.hpp>

#include "../command.hpp"
#include "../runtime_flags.hpp"

namespace onnxprobe::cli {
namespace {

using Json = nlohmann::ordered_json;

class EnginesCommand final : public Command {
 public:
  [[nodiscard]] std::string summary() const override {
    return "List the engines, or hold one to the contract for engines";
  }

  [[nodiscard]] std::vector<std::string> examples() const override {
    return {"onnxprobe engines", "onnxprobe engines --python .venv/bin/python",
            "onnxprobe engines --engine ./my_worker"};
  }

  [[nodiscard]] std::vector<Argument> arguments() override { return runtime_.after({json_flag(json_)}); }

  int run() override { return runtime_.names_engine() ? test() : list(); }

 private:
  static void print(const Json& json) {
    std::cout << json.dump(-1, ' ', false, Json::error_handler_t::replace) << '\n';
  }

  int test() {
    const Runtime engine = runtime_.runtime();
    const RuntimeInfo info = engine.info();
    const std::vector<Finding> findings = check_engine(engine);
    if (json_) {
      Json json = Json::parse(to_json(findings));
      json["engine"] = Json::parse(to_json(info));
      print(json);
    } else {
      for (const Finding& finding : findings) std::cout << finding << "\n\n";
      std::cout << to_string(info)
                << (findings.empty() ? " keeps the contract" : " breaks " + counted(findings.size(), "rule", "rules"))
                << '\n';
    }
    return findings.empty() ? exit_fine : exit_different;
  }

  int list() {
    std::vector<std::pair<std::string, Worker>> engines;
    for (const std::string& name : RuntimeFlags::names()) engines.emplace_back(name, runtime_.named(name));
    Json rows = Json::array();
    for (auto& [name, engine] : engines) {
      Json row{{"name", name}, {"available", true}, {"engine", nullptr}, {"detail", ""}};
      try {
        row["engine"] = Json::parse(to_json(engine.info()));
        row["detail"] = to_string(engine.info());
      } catch (const Error& error) {
        if (error.info().code != "no_engine") throw;
        row["available"] = false;
        row["detail"] = error.info().cause + "; " + error.info().remedy;
      }
      name.resize(20, ' ');
      if (!json_) std::cout << name << printable(row["detail"].get<std::string>(), 1000) << '\n';
      rows.push_back(std::move(row));
    }
    if (json_) print({{"engines", rows}});
    return exit_fine;
  }

  RuntimeFlags runtime_;
  bool json_ = false;
};

const Registration engines_command = register_command<EnginesCommand>("engines");

}  // namespace
}  // namespace onnxprobe::cli
