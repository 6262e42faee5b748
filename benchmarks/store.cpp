// Saving and loading, each as a multiple of the plainest way to move the same bytes. Files go to the temporary folder.

#include <sys/resource.h>

#include <filesystem>
#include <onnxprobe/formats.hpp>
#include <onnxprobe/platform/files.hpp>
#include <random>
#include <vector>

#include "ratio.hpp"

namespace {

namespace op = onnxprobe;
namespace fs = std::filesystem;

constexpr std::size_t mebibyte = std::size_t{1} << 20U;

class Folder {
 public:
  Folder() { fs::create_directory(path_); }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  fs::path operator/(const char* name) const { return path_ / name; }

 private:
  fs::path path_ = fs::temp_directory_path() / op::detail::concat("onnxprobe-bench-", std::random_device{}());
};

std::vector<float> floats(std::size_t bytes) { return std::vector<float>(bytes / sizeof(float), 1.5F); }

/// A cache of 32 layers over `data`.
op::Value layers(const std::vector<float>& data) {
  std::vector<op::Value> items;
  items.reserve(32);
  const std::size_t count = data.size() / 32;
  for (std::size_t i = 0; i < 32; ++i) items.emplace_back(op::view(data.data() + i * count, {count / 1024, 1024}));
  return op::Value::list(items);
}

void plain_write(const Folder& folder, const std::vector<float>& data) {
  op::detail::platform::OpenFile::create(folder / "new", folder / "new")
      .write({reinterpret_cast<const char*>(data.data()), data.size() * sizeof(float)});
  fs::rename(folder / "new", folder / "plain");
}

/// Each round starts with no file and nothing left to write back, so that neither side waits for the disk.
void measure_save(benchmark::State& state, double limit, const char* name, const std::vector<float>& data,
                  const op::Value& tree) {
  const Folder folder;
  const auto plain = [&] {
    plain_write(folder, data);
    fs::remove(folder / "plain");
  };
  bench::measure(state, limit, plain, [&] {
    op::save_any(folder / name, tree);
    fs::remove(folder / name);
  });
}

void save_layers(benchmark::State& state, double limit, const char* name) {
  const std::vector<float> data = floats(512 * mebibyte);
  measure_save(state, limit, name, data, layers(data));
}

void save_column_major(benchmark::State& state) {
  const std::vector<float> data = floats(512 * mebibyte);
  const Eigen::Map<const Eigen::MatrixXf> matrix(data.data(), 32768, 4096);
  measure_save(state, 0, "x.onnx", data, matrix);
}

void load_and_touch(benchmark::State& state) {
  const Folder folder;
  std::vector<float> data = floats(512 * mebibyte);
  op::save(folder / "x.onnx", layers(data));
  const auto read = [&] {
    op::detail::platform::OpenFile::for_reading(folder / "x.onnx")
        .read(reinterpret_cast<char*>(data.data()), 512 * mebibyte);
  };
  bench::measure(state, 0.05, read, [&] {
    float element = op::load(folder / "x.onnx")[17].tensor().data<float>()[12345];
    benchmark::DoNotOptimize(element);
  });
}

double peak_mebibytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_maxrss) / 1024;
}

/// The tensor is by far the most that this program holds, so the process's peak moves by what saving adds.
void memory_of_saving(benchmark::State& state) {
  const Folder folder;
  const std::vector<float> data = floats(2560 * mebibyte);
  const double before = peak_mebibytes();
  for ([[maybe_unused]] const auto round : state) {
    state.SetIterationTime(bench::seconds([&] { op::save(folder / "x.onnx", data); }));
  }
  state.counters["added_MiB"] = peak_mebibytes() - before;
  state.counters["limit"] = 64;
}

op::Value many_leaves(int count) {
  std::vector<op::Entry> entries;
  entries.reserve(static_cast<std::size_t>(count));
  for (int i = 0; i < count; ++i) entries.push_back({op::detail::concat("layer.", i, ".output"), floats(64)});
  return op::Value::dict(std::move(entries));
}

void save_more_leaves(benchmark::State& state) {
  const Folder folder;
  const auto saving = [&](const op::Value& tree) {
    return [&folder, tree] {
      op::save(folder / "x.onnx", tree);
      fs::remove(folder / "x.onnx");
    };
  };
  bench::measure(state, 12, saving(many_leaves(10'000)), saving(many_leaves(100'000)));
}

void load_more_leaves(benchmark::State& state) {
  const Folder folder;
  const auto loading = [&](const char* name, int count) {
    op::save(folder / name, many_leaves(count));
    return [file = folder / name] { static_cast<void>(op::load(file)); };
  };
  bench::measure(state, 12, loading("few.onnx", 10'000), loading("many.onnx", 100'000));
}

}  // namespace

int main(int argc, char** argv) {
  bench::add("save 100,000 leaves / 10,000", 15, save_more_leaves);
  bench::add("load 100,000 leaves / 10,000", 15, load_more_leaves);
  bench::add("save 512 MiB / write and rename", 9, [](benchmark::State& state) { save_layers(state, 1.2, "x.onnx"); });
  bench::add("save 512 MiB as .safetensors / the same", 5,
             [](benchmark::State& state) { save_layers(state, 0, "x.safetensors"); });
  bench::add("save 512 MiB, column-major / the same", 5, save_column_major);
  bench::add("load 512 MiB and touch / read", 9, load_and_touch);
  bench::add("memory added by saving 2.5 GiB", 1, memory_of_saving);
  return bench::run(argc, argv);
}
