// The rules of the source tree: who may include whom, and what the docs may show.

#include <doctest/doctest.h>

#include <algorithm>
#include <map>
#include <set>
#include <sstream>
#include <vector>

#include "support/files.hpp"

namespace {

namespace fs = std::filesystem;
using NameSet = std::set<std::string>;

std::vector<fs::path> files_in(const fs::path& folder, const NameSet& extensions) {
  std::vector<fs::path> files;
  for (const auto& entry : fs::recursive_directory_iterator(folder)) {
    if (extensions.contains(entry.path().extension())) files.push_back(entry.path());
  }
  return files;
}

std::vector<std::string> lines_of(const fs::path& file) {
  std::vector<std::string> lines;
  std::istringstream text(test::read_file(file));
  for (std::string line; std::getline(text, line);) lines.push_back(line.erase(0, line.find_first_not_of(' ')));
  return lines;
}

/// What each folder may include directly: other folders, and libraries by the first part of their headers' names.
const std::map<std::string, NameSet> needs{
    {"core", {"Eigen"}},
    {"compare", {"core"}},
    {"shapes", {"core"}},
    {"platform", {"core"}},
    {"store", {"platform", "onnx", "google"}},
    {"graph", {"store", "shapes"}},
    {"runtime", {"graph"}},
    {"trace", {"compare", "runtime"}},
    {"inputs", {"trace"}},
    {"judge", {"trace"}},
    {"probes", {"judge", "inputs"}},
    {"search", {"probes"}},
    {"check", {"probes"}},
    {"port", {"search"}},
    {"locate", {"port"}},
    {"decode", {"search"}},
    {"self_test", {"search"}},
    {"costs", {"probes"}},
    {"audit", {"self_test"}},
    {"precision", {"costs"}},
    {"repair", {"self_test", "costs"}},
    {"eval", {"compare", "runtime"}},
    {"engine", {"runtime"}},
    {"verify", {"check", "locate", "audit", "precision", "repair", "decode", "engine"}},
    {"formats", {"store", "nlohmann", "zip"}},
    {"render", {"eval", "check", "locate", "audit", "precision", "repair", "decode", "nlohmann"}},
    {"testing", {"compare", "store"}},
    {"onnxprobe", {"compare", "shapes", "graph"}},
};

bool may_include(const std::string& folder, const std::string& wanted) {
  if (folder == wanted) return true;
  return needs.contains(folder) &&
         std::ranges::any_of(needs.at(folder), [&](const std::string& need) { return may_include(need, wanted); });
}

std::string first_part(const fs::path& path) { return path.begin()->stem(); }

bool is_for_one_system(const fs::path& name) {
  return name.parent_path() == "platform/posix" || name.parent_path() == "platform/windows" ||
         name == "core/compiler.hpp" || name == "core/enter.hpp";
}

}  // namespace

TEST_CASE("each folder includes only what it is allowed to, and system headers stay in one place") {
  const fs::path root = "include/onnxprobe";
  int includes = 0;
  for (const fs::path& file : files_in(root, {".hpp"})) {
    const fs::path name = file.lexically_relative(root);
    if (first_part(name) == "adapters" || is_for_one_system(name)) continue;
    for (const std::string& line : lines_of(file)) {
      if (!line.starts_with("#include")) continue;
      const fs::path header = line.substr(10, line.find_first_of(">\"", 10) - 10);
      const bool standard = !header.has_extension() && !header.has_parent_path();
      const bool ours = first_part(header) == "onnxprobe";
      ++includes;
      CHECK_MESSAGE((standard ||
                     may_include(first_part(name), first_part(ours ? header.lexically_relative("onnxprobe") : header))),
                    name.string(), ": ", line);
    }
  }
  CHECK(includes > 100);
}

TEST_CASE("no command may include another") {
  const NameSet commands{"audit", "check", "decode", "locate", "precision", "repair"};
  for (const std::string& command : commands) {
    for (const std::string& other : commands) CHECK(may_include(command, other) == (command == other));
  }
}

TEST_CASE("what MSVC lacks or does otherwise is used only where it is guarded") {
  const fs::path root = "include/onnxprobe";
  // A path's plain string is in the system's code page there, and its long double is a double.
  const NameSet words{"__builtin_", "gnu::",      "__attribute__", "__int128",
                      "__asm__",    "pragma GCC", "long double",   ".string()"};
  for (const fs::path& file : files_in(root, {".hpp"})) {
    if (is_for_one_system(file.lexically_relative(root))) continue;
    const std::string text = test::read_file(file);
    for (const std::string& word : words)
      CHECK_MESSAGE(text.find(word) == std::string::npos, file.string(), ": ", word);
  }
}

TEST_CASE("each folder keeps its internals in a namespace of its own name") {
  const fs::path root = "include/onnxprobe";
  int namespaces = 0;
  for (const fs::path& file : files_in(root, {".hpp"})) {
    const std::string folder = first_part(file.lexically_relative(root));
    // Every layer uses core's helpers, so that namespace is inline.
    const std::string wanted = folder == "core" ? "detail::inline core" : "detail::" + folder;
    for (const std::string& line : lines_of(file)) {
      if (!line.starts_with("namespace ") || line.find("detail") == std::string::npos) continue;
      ++namespaces;
      CHECK_MESSAGE(line.find(wanted) != std::string::npos, file.string(), ": ", line);
    }
  }
  CHECK(namespaces > 100);
}

TEST_CASE("every file of definitions is a part of the compiled library") {
  std::string parts;
  for (const fs::path& file : files_in("cmake", {".cpp"})) parts += test::read_file(file);
  int definitions = 0;
  for (const fs::path& file : files_in("include", {".hpp"})) {
    if (!file.stem().string().ends_with("_impl")) continue;
    ++definitions;
    const std::string line = "#include <" + file.lexically_relative("include").string() + ">";
    CHECK_MESSAGE(parts.find(line) != std::string::npos, "add to a file in cmake/parts: ", line);
  }
  CHECK(definitions > 30);
}

TEST_CASE("the tool uses public names alone") {
  const std::vector<fs::path> files = files_in("tools", {".cpp", ".hpp"});
  CHECK(files.size() > 10);
  for (const fs::path& file : files)
    CHECK_MESSAGE(test::read_file(file).find("detail::") == std::string::npos, file.string());
}

TEST_CASE("every C++ block in the docs is an excerpt of a program that the tests run") {
  std::string sources;
  for (const char* folder : {"examples", "tests"}) {
    for (const fs::path& file : files_in(folder, {".cpp", ".hpp"})) {
      for (const std::string& line : lines_of(file)) sources += line + '\n';
    }
  }
  std::vector<fs::path> pages = files_in("docs", {".md"});
  pages.emplace_back("README.md");
  int blocks = 0;
  for (const fs::path& page : pages) {
    const std::vector<std::string> lines = lines_of(page);
    for (auto line = lines.begin(); (line = std::find(line, lines.end(), "```cpp")) != lines.end();) {
      std::string block;
      for (++line; line != lines.end() && *line != "```"; ++line) block += *line + '\n';
      ++blocks;
      CHECK_MESSAGE(sources.find(block) != std::string::npos, page.string(), ":\n", block);
    }
  }
  CHECK(blocks > 0);
}
