"""Checks that the manual lists exactly the JSON fields that are written.

A function in render/json, or in the tool, writes the fields of the type that is its first parameter. A comment above
each table of the page names the types whose fields the table lists.
"""

import re
from collections import defaultdict
from pathlib import Path

from . import cpp, markdown

PAGE = "docs/reference/json.md"
MARKER = "<!-- The fields of: {} -->"


def fields_by_type(root: Path) -> dict[str, dict[str, Path]]:
    """For each type, its fields and the file that writes each."""
    found: dict[str, dict[str, Path]] = defaultdict(dict)
    files = sorted(root.glob("include/onnxprobe/render/json/**/*.hpp"))
    files += sorted(file for file in root.glob("tools/**/*.?pp") if "nlohmann" in file.read_text("utf-8"))
    for file in files:
        for _, function in cpp.in_namespaces(file.read_text("utf-8")):
            parameter = re.search(r"\([^,)]*?(\w+)[>&*]* \w+[,)]", function.head)
            body = cpp.without_comments(function.body or "")
            for names in re.findall(r'\["(\w+)"\]|\{"([a-z]\w*)",|\.emplace\("(\w+)",', body):
                found[parameter[1] if parameter else function.name]["".join(names)] = file.relative_to(root)
    return found


def problems(root: Path) -> list[str]:
    written = fields_by_type(root)
    page = (root / PAGE).read_text("utf-8")
    found = []
    for table in re.finditer(MARKER.format("(.*)") + r"\n+((?:\|.*\n)+)", page):
        types = table[1].split(", ")
        place = f'the table under "{markdown.headings(page[: table.start()])[-1][0]}" in {PAGE}'
        paths = [path for cells in markdown.rows(table[2]) for path in re.findall(r"`([^`]+)`", cells[0])]
        listed = {path.rpartition(".")[2]: path for path in paths}
        expected = {field: file for name in types for field, file in written.pop(name, {}).items()}
        found += [
            f"{file} writes a new field. Add this row to {place}: | `{field}` | MEANING |"
            for field, file in expected.items()
            if field not in listed
        ]
        found += [
            f"Nothing writes `{path}` for {table[1]}: remove it from {place}, or add its type to the comment above that"
            for field, path in listed.items()
            if field not in expected
        ]
    for name, unlisted in written.items():
        found.append(
            f"{min(unlisted.values())} writes {', '.join(unlisted)} for {name}. List them in a table of {PAGE}, "
            f"and name the type in the comment above it: {MARKER.format(name)}"
        )
    return found
