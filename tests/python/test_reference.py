"""scripts/reference.py, on a copy of the sources in which one thing is changed."""

import re
import shutil
import subprocess
import sys

import pytest

HEADER = """#pragma once
namespace onnxprobe {
namespace detail::core {
inline int hidden() { return 1; }
}  // namespace detail::core

/// Counts braces, such as '{'. @throws Error if there are none.
class Counter {
 public:
  explicit Counter(int start) : count_{start}, text_("}") {}

  /// So far.
  [[nodiscard]] int count() const { return count_; }
  std::function<void(int)> on_change = {};  ///< May be empty.

 private:
  int count_;
  std::string text_;
};
}  // namespace onnxprobe
"""

ENTRY = """### `Counter`

```c++
class Counter {
 public:
  explicit Counter(int start);

  /// So far.
  int count() const;
  std::function<void(int)> on_change = {};  ///< May be empty.
};
```

Counts braces, such as '{'.

**Throws:** Error if there are none.
"""


class Checkout:
    def __init__(self, root, folder):
        self.script, self.folder = root / "scripts/reference.py", folder
        for path in root.iterdir():
            if path.name in ("docs", "include", "tools"):
                shutil.copytree(path, folder / path.name)
            elif path.suffix == ".md":
                shutil.copy(path, folder)
            else:
                (folder / path.name).symlink_to(path)

    def append(self, name, text):
        with (self.folder / name).open("a") as file:
            file.write(text)

    def problems(self, *flags):
        command = [sys.executable, "-B", self.script, "--root", self.folder, *flags]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == (1 if done.stderr else 0)
        return done.stderr.splitlines()


@pytest.fixture
def checkout(root, tmp_path):
    return Checkout(root, tmp_path)


def test_a_new_class_is_described_without_its_internals(checkout):
    checkout.append("include/onnxprobe/core/counter.hpp", HEADER)
    [unreachable] = checkout.problems("--check")
    assert "declares Counter, but no documented header includes it" in unreachable

    checkout.append("include/onnxprobe/core.hpp", "#include <onnxprobe/core/counter.hpp>\n")
    assert "docs/reference/api/core.md is out of date: run ./dev docs" in checkout.problems("--check")
    assert checkout.problems() == []
    page = (checkout.folder / "docs/reference/api/core.md").read_text()
    assert page.endswith("## From core/counter.hpp\n\n" + ENTRY)


def test_every_name_that_the_api_tests_use_is_in_the_index(root):
    sources = "".join(file.read_text() for file in root.glob("tests/project/api_*"))
    used = set(re.findall(r"\bop::((?:eval::)?\w+)", sources)) - {"eval"}
    listed = set(re.findall(r"\[`([\w:]+)`\]", (root / "docs/reference/api/README.md").read_text()))
    assert len(used) > 100
    assert used - listed == set()


def test_codes_are_checked_both_ways(checkout):
    checkout.append(
        "include/onnxprobe/core/error.hpp",
        """
// fail("in_a_comment", "");
namespace onnxprobe::detail::core {
inline void refuse_line(int line, const char* code) {}
inline void a() { fail("first_new", "cause"); }
inline void b() { throw Error({.code = late ? "second_new" : "third", .cause = "why"}); }
inline void c() { refuse_line(3, "fourth_new"); }
inline void d() { FindingBuilder found("fifth-new", "remedy"); }
inline void e() { leaf.hints.push_back({"sixth", "message"}); }
}
""",
    )
    checkout.append("docs/reference/errors.md", "| `long_gone` | Meaning. | Remedy. |\n")
    stale, *new = checkout.problems("--check")
    assert "no source has the code `long_gone`" in stale
    errors, findings = "docs/reference/errors.md", "docs/reference/findings.md"
    assert dict(re.search(r"row to (.*): \| `(.*)`", line).group(2, 1) for line in new) == {
        "first_new": errors,
        "second_new": errors,
        "third": f"{errors} or {findings}",
        "fourth_new": errors,
        "fifth-new": findings,
        "sixth": f"{errors} or {findings}",
    }


def test_a_field_is_checked_under_its_own_command(checkout):
    file = checkout.folder / "include/onnxprobe/render/json/check.hpp"
    # `culprit` is documented, but for another command.
    file.write_text(file.read_text().replace('json["other_input_order"]', 'json["culprit"]'))
    new, stale = checkout.problems("--check")
    assert 'Add this row to the table under "check" in docs/reference/json.md: | `culprit` |' in new
    assert "Nothing writes `other_input_order`" in stale


def test_a_page_of_flags_that_differs_from_the_help_fails(checkout, tool):
    page = checkout.folder / "docs/reference/commands.md"
    assert "| `--max-leaves N` |" in page.read_text()
    page.write_text(page.read_text().replace("--max-leaves", "--most-leaves"))
    assert checkout.problems("--check", "--tool", tool.path) == [
        "docs/reference/commands.md is out of date: run ./dev docs"
    ]


def test_a_link_needs_its_file_and_its_heading(checkout):
    links = "[a](tool.md#json) [b](tool.md#nowhere) [c](absent.md) [d](#two-words) `[e](code.md)`"
    checkout.append("docs/new.md", f"# Two `words`\n\n{links}\n")
    no_heading, no_file = checkout.problems("--check")
    assert no_heading.startswith("docs/new.md:3: the link tool.md#nowhere leads to no heading")
    assert no_file == "docs/new.md:3: the link absent.md leads to no file"
