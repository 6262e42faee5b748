"""Makes the page of commands and flags from the tool's --help."""

import itertools
import re
import subprocess
from pathlib import Path

from . import markdown

INTRODUCTION = """# Commands and flags

Every command also takes `-h` or `--help`, and `onnxprobe --version` prints the version. `...` marks what takes several
values. `--map` and the flags for some leaves can always be repeated.
[Verdicts, files and flags](../tool.md) has the rules that all commands share.
"""

# CLI11 starts a description in this column, and on the next line if the flag is too long for that.
DESCRIPTION_COLUMN = 30

ARGUMENT = re.compile(
    r"(?P<names>[^\s,]+(?:, *-[^\s,]+)*)"
    r"(?: (?!REQUIRED)(?P<value>[A-Z\[][^\sa-z{]*?)(?::\{(?P<choices>[^}]*)\})?(?= ))?"
    r"(?P<repeats> \.\.\.)?(?P<required> REQUIRED)? +(?P<description>.*)"
)


def sections(tool: Path, *command: str) -> dict[str, list[str]]:
    """The entries under each heading of the help, such as "options", with each entry on one line."""
    done = subprocess.run([tool.resolve(), *command, "--help"], capture_output=True, encoding="utf-8", check=True)
    text = re.sub(rf" *\n {{{DESCRIPTION_COLUMN},}}", "  ", done.stdout)
    found = re.findall(r"^(\w[\w ]*): *\n((?:.+\n)+)", text, flags=re.M)
    return {title.lower(): [line.strip() for line in body.splitlines()] for title, body in found}


def row(entry: str) -> str:
    parts = ARGUMENT.fullmatch(entry)
    if not parts:
        raise SystemExit(f"Cannot read this line of --help; it needs a name and a description: {entry}")
    spelling = ", ".join(name.strip() for name in parts["names"].split(","))
    spelling += (f" {parts['value']}" if parts["value"] else "") + (parts["repeats"] or "")
    description = markdown.escaped(" ".join(parts["description"].split()))
    if parts["choices"]:
        description += ". One of " + ", ".join(f"`{choice}`" for choice in parts["choices"].split(","))
    if parts["required"] and spelling.startswith("-"):
        description += ". Required"
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in (f"`{spelling}`", description)) + " |"


def page(tool: Path) -> str:
    lines = [INTRODUCTION]
    groups = [entries for title, entries in sections(tool).items() if title not in ("options", "examples")]
    for command in itertools.chain(*groups):
        name, summary = command.split(maxsplit=1)
        described = sections(tool, name)
        arguments = described.get("positionals", []) + described["options"]
        lines += [f"## {name}", "", markdown.escaped(summary) + ".", "", "| Argument | Meaning |", "|---|---|"]
        lines += [row(entry) for entry in arguments if not entry.startswith("-h,")]
        lines += ["", "```sh", *described["examples"], "```", ""]
    return "\n".join(lines)
