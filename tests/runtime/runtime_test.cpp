#include <doctest/doctest.h>

#include <onnxprobe/platform/system.hpp>
#include <onnxprobe/verify.hpp>

#include "support/errors.hpp"
#include "support/models.hpp"

namespace {

namespace op = onnxprobe;

/// Returns the feed "x" under the name of the graph. Its sessions are move-only, and its exceptions are not ours.
struct EchoEngine {
  static auto load(const onnx::ModelProto& model, const std::filesystem::path& /*data_folder*/) {
    if (model.graph().name() == "refused") throw std::invalid_argument("not today");
    return [name = std::make_unique<std::string>(model.graph().name())](const op::Value& feeds) {
      if (feeds.find("x") == nullptr) throw std::out_of_range("no x");
      return op::dict(op::kw(*name, feeds["x"]));
    };
  }
};

onnx::ModelProto echo_model() { return test::model_of("y (float[N] x) => (float[N] y) { y = Identity(x) }"); }

std::optional<std::string> dump_path() { return op::detail::platform::environment_variable("ONNXRT_DUMP_PATH"); }

}  // namespace

TEST_CASE("an engine that takes only protos loads files too, and its exceptions become Errors") {
  const test::TempFolder folder;
  const op::Runtime runtime = EchoEngine();
  const op::Session session = runtime.load(test::written(folder / "m.onnx", echo_model()));
  CHECK(session.run(op::dict(op::kw("x", 5)))["y"].as<int>() == 5);

  const op::ErrorInfo failure = test::error_of([&] { return session.run(op::dict()); });
  CHECK(failure.code == "run_failed");
  CHECK(failure.cause == "no x");
  CHECK_CONTAINS(failure.file, "m.onnx");
  onnx::ModelProto refused;
  refused.mutable_graph()->set_name("refused");
  CHECK(test::error_of([&] { return runtime.load(refused); }).code == "load_failed");
}

TEST_CASE("dump scopes nest, and restore the variable") {
  const test::TempFolder folder;
  const std::optional<std::string> before = dump_path();
  {
    const auto scope = op::dump_onnx("llama", {.folder = folder / "dump", .clean = true});
    {
      const auto inner = op::dump_onnx("bare");
      CHECK(dump_path() == "bare_");
    }
    CHECK(dump_path() == (folder / "dump/llama_").string());
    CHECK(std::filesystem::is_directory(folder / "dump"));
  }
  CHECK(dump_path() == before);
}

TEST_CASE("clean removes only the regular files directly in the folder") {
  const test::TempFolder folder;
  std::filesystem::create_directory(folder / "inner");
  test::write_file(folder / "old.onnx", "x");
  test::write_file(folder / "inner/kept", "x");
  std::filesystem::create_symlink(folder / "inner/kept", folder / "link");
  static_cast<void>(op::dump_onnx("a", {.folder = folder.path()}));
  CHECK(exists(folder / "old.onnx"));
  static_cast<void>(op::dump_onnx("a", {.folder = folder.path(), .clean = true}));
  CHECK_FALSE(exists(folder / "old.onnx"));
  CHECK(exists(folder / "link"));
}

TEST_CASE("a dump numbers models and calls, keeps the inputs of a call that fails, and ends with its scope") {
  const test::TempFolder folder;
  const op::Runtime runtime = EchoEngine();
  std::optional<op::Session> session;
  {
    const auto scope = op::dump_onnx("m", {.folder = folder.path()});
    session = runtime.load(echo_model());
    session = runtime.load(echo_model());
    CHECK_THROWS(static_cast<void>(session->run(op::dict(op::kw("z", 3)))));
  }
  CHECK(session->run(op::dict(op::kw("x", 1)))["y"].as<int>() == 1);
  std::set<std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder.path())) files.insert(entry.path().filename());
  CHECK(files == std::set<std::string>{"m_0.onnx", "m_1.onnx", "m_1.call0.inputs.onnx"});
  CHECK(op::load(folder / "m_1.call0.inputs.onnx")["z"].as<int>() == 3);
}

TEST_CASE("a check of no recordings is an error, never a pass") {
  CHECK(test::error_of([] { return op::check(EchoEngine(), echo_model(), {}); }).code == "no_recordings");
}

TEST_CASE("a session keeps its engine alive") {
  struct Engine {
    std::shared_ptr<int> answer;

    [[nodiscard]] auto load(const onnx::ModelProto& /*model*/, const std::filesystem::path& /*data_folder*/) const {
      return [this](const op::Value& /*feeds*/) { return op::dict(op::kw("y", *answer)); };
    }
  };
  auto answer = std::make_shared<int>(42);
  const std::weak_ptr<int> watch = answer;
  const op::Session session = op::Runtime(Engine{std::move(answer)}).load(echo_model());

  REQUIRE_FALSE(watch.expired());
  CHECK(session.run(op::dict())["y"].as<int>() == 42);
}

TEST_CASE("check suggests no tolerance where it cannot measure rounding, but does suggest to ignore the dtype") {
  const auto text_for = [](const op::Value& first, const op::Value& second) {
    const op::Value inputs = op::tuple(std::vector{0.0F});
    return op::to_string(op::check(EchoEngine(), echo_model(), {{"a", inputs, first}, {"b", inputs, second}},
                                   {.tolerance = {.rtol = 0}}));
  };

  const std::string far_off = text_for(std::vector{0.25F}, std::vector{0.5F});
  CHECK(far_off.find("would pass with") == std::string::npos);
  CHECK_CONTAINS(far_off, "the engine did not return 'y'");
  CHECK_CONTAINS(text_for(std::vector{0.0}, std::vector{0.0}), "--ignore-dtype");
}
