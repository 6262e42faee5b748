#include <iostream>
#include <nlohmann/json.hpp>
#include <onnxprobe/formats.hpp>
#include <onnxprobe/render.hpp>
#include <onnxprobe/store.hpp>

#include "../command.hpp"

namespace onnxprobe::cli {
namespace {

class ConvertCommand final : public Command {
 public:
  [[nodiscard]] std::string summary() const override {
    return "Write a data file in another format, unless something would be lost";
  }

  [[nodiscard]] std::vector<std::string> examples() const override {
    return {"onnxprobe convert call0.inputs.onnx call0.inputs.npz", "onnxprobe convert input_0.pb ids.npy",
            "onnxprobe convert model.onnx weights.safetensors --weights"};
  }

  [[nodiscard]] std::vector<Argument> arguments() override {
    return {Argument{"IN", &from_, "An .onnx, .npy, .npz, .safetensors, .pb, .json, .bin or .raw file"},
            data_file_argument("OUT", to_),
            {"--weights", &options_.weights, "Write the weights of an ordinary model, and leave its graph"},
            {"--randomize", &options_.save.randomize,
             "Replace values by random ones, and name the leaves that are kept (.onnx only)"},
            {"--flush", &options_.save.flush, "Wait until the file is on the disk"},
            raw_flag(raw_),
            json_flag(json_)};
  }

  int run() override {
    const Value written = raw_.empty() ? convert_file(from_, to_, options_) : convert_dump();
    if (json_) {
      std::cout << json_of(written) << '\n';
    } else {
      std::cout << "wrote " << counted(leaves(written).size(), "leaf", "leaves") << " to " << printable(to_) << '\n';
      if (options_.save.randomize) std::cout << to_string(randomization_of(written));
    }
    return exit_fine;
  }

 private:
  [[nodiscard]] std::string json_of(const Value& written) const {
    using Json = nlohmann::ordered_json;
    std::string described = to_json(inventory_of_file(to_));
    if (!options_.save.randomize) return described;
    Json json = Json::parse(described);
    Json& kept = json["kept"] = Json::array();
    for (const KeptLeaf& leaf : randomization_of(written).kept)
      kept.push_back({{"name", leaf.path.str()}, {"reason", leaf.reason}});
    return json.dump(-1, ' ', false, Json::error_handler_t::replace);
  }

  [[nodiscard]] Value convert_dump() const {
    const Value tensor = load_raw(from_, raw_);
    save_any(to_, tensor, options_.save);
    return tensor;
  }

  std::string raw_;
  std::string from_;
  std::string to_;
  ConvertOptions options_;
  bool json_ = false;
};

const Registration convert_command = register_command<ConvertCommand>("convert");

}  // namespace
}  // namespace onnxprobe::cli
