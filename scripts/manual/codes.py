"""Checks that the manual lists exactly the error, finding and hint codes that the sources have."""

import re
from collections.abc import Iterator
from pathlib import Path

from . import cpp, markdown

ERRORS = "docs/reference/errors.md"
FINDINGS = "docs/reference/findings.md"

CODE = r"[a-z][a-z0-9]*(?:[_-][a-z0-9]+)*"
# An argument up to its comma: a literal, or a choice between literals.
ARGUMENT = r"""((?:"[^"\n]*"|\([^()]*\)|[^,;"(){}])*)"""

WAYS_TO_WRITE_A_CODE = [
    rf"\.code = {ARGUMENT}",
    rf"\b(?:Error|ErrorInfo|Finding|FindingBuilder|Hint)(?: \w+)?(?: = )?[({{]+{ARGUMENT},",
    rf"\.add_hint\({ARGUMENT},",
    rf"\b\w*(?:findings|hints|warnings)_?\.(?:push_back\(\s*\{{|emplace_back\(){ARGUMENT},(?!\s*')",
    rf"\badd_(?:finding|warning)\(\s*\{{{ARGUMENT},",
]


def code_functions(sources: dict[Path, str]) -> dict[str, int]:
    """The functions with a parameter called `code`, such as `fail`, and that parameter's position."""
    signature = r"(\w+)\(([^()]*?)(?:const char\*|std::string_view|std::string&?) code[,)]"
    return {name: before.count(",") for text in sources.values() for name, before in re.findall(signature, text)}


def code_expressions(source: str, functions: dict[str, int]) -> Iterator[str]:
    """The pieces of a file in which every literal is a code."""
    calls = [rf"\b{name}\((?:[^,;]*,){{{position}}}{ARGUMENT}" for name, position in functions.items()]
    for pattern in WAYS_TO_WRITE_A_CODE + calls:
        yield from re.findall(pattern, source)
    # The tool prints two errors without making an Error.
    yield from (f'"{code}"' for code in re.findall(rf'"error\[({CODE})\]', source))
    # A function that chooses a code, and one that returns a Hint or a Finding in braces.
    for name in re.findall(r"\bcode = (\w+)\(", source):
        yield from re.findall(rf"const char\* {name}\(.*?^\}}", source, flags=re.M | re.S)
    for body in re.findall(r"^\S[^\n(]*\b(?:Hint|Finding) \w+\([^;]*?\{\n.*?^\}", source, flags=re.M | re.S):
        yield from re.findall(rf"return \{{{ARGUMENT},", body)
    # Where findings are made, nothing else is in kebab case.
    if "Finding" in source or "Remarks" in source:
        yield from re.findall(r'"[a-z][a-z0-9]*(?:-[a-z0-9]+)+"', source)


def codes_in_sources(root: Path) -> dict[str, Path]:
    """Each code, and the first file that has it."""
    files = sorted([*root.glob("include/**/*.hpp"), *root.glob("tools/**/*.?pp")])
    sources = {file.relative_to(root): cpp.without_comments(file.read_text("utf-8")) for file in files}
    functions = code_functions(sources)
    found: dict[str, Path] = {}
    for file, source in sources.items():
        used = {name: position for name, position in functions.items() if name + "(" in source}
        for expression in code_expressions(source, used):
            for code in re.findall(rf'(?<![=!]= )"({CODE})"', expression):
                found.setdefault(code, file)
    for file in sorted(root.glob("python/onnxprobe/*.py")):
        for code in re.findall(rf'"code": "({CODE})"', file.read_text("utf-8")):
            found.setdefault(code, file.relative_to(root))
    return found


def pages_for(code: str) -> list[str]:
    """Errors are in snake case, and findings and hints in kebab case. A single word may be either."""
    return [ERRORS] if "_" in code else [FINDINGS] if "-" in code else [ERRORS, FINDINGS]


def problems(root: Path) -> list[str]:
    existing = codes_in_sources(root)
    documented = set()
    found = []
    for page in (ERRORS, FINDINGS):
        for cells in markdown.rows((root / page).read_text("utf-8")):
            code = cells[0].strip("`")
            documented.add((page, code))
            if len(cells) != 3 or not all(cells):
                found.append(f"{page}: the row of `{code}` needs three cells: the code, its meaning and its remedy")
            if code not in existing:
                found.append(
                    f"{page}: no source has the code `{code}`: remove its row. If a source has it, write it there as "
                    f'`.code = "{code}"`, or pass it to a parameter called `code`'
                )
    for code, file in existing.items():
        if not any((page, code) in documented for page in pages_for(code)):
            where = " or ".join(pages_for(code))
            found.append(f"{file} has a new code. Add this row to {where}: | `{code}` | MEANING | REMEDY |")
    return found
