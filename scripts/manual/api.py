"""Makes a page for each documented header from its public declarations and their /// comments."""

import re
import textwrap
from functools import cache
from pathlib import Path

from . import cpp, markdown

# A name that several headers declare is described under the first of them. Other headers follow these.
HEADER_ORDER = [
    "core",
    "compare",
    "shapes",
    "store",
    "graph",
    "engine",
    "verify",
    "eval",
    "formats",
    "render",
    "testing",
]

INTRODUCTION = """# The C++ API

Every public name is in the namespace `onnxprobe`, which the manual shortens to `op`. A name is listed under one header,
though others may include it too. [Installing](../../installing.md) says what each header needs.
"""

INCLUDE = re.compile(r"^#include <onnxprobe/(.+)>", re.M)
PUBLIC_MACRO = re.compile(r"((?:^///.*\n)*)^#define (ONNXPROBE_(?!DETAIL_)\w+)(\([^)]*\))?", re.M)


def documented_headers(include: Path) -> list[Path]:
    def rank(header: Path) -> int:
        return HEADER_ORDER.index(header.stem) if header.stem in HEADER_ORDER else len(HEADER_ORDER)

    return sorted(sorted(include.glob("*.hpp")), key=rank) + sorted(include.glob("adapters/*.hpp"))


def included(include: Path, file: Path, seen: set[Path]) -> list[Path]:
    """`file` and all that it includes, each after what it needs, but for those in `seen`."""
    if file in seen:
        return []
    seen.add(file)
    names = INCLUDE.findall(file.read_text("utf-8"))
    return [inner for name in names for inner in included(include, include / name, seen)] + [file]


def files_by_header(include: Path) -> dict[Path, list[Path]]:
    reached = {header: included(include, header, set()) for header in documented_headers(include)}

    def owner(file: Path) -> Path:
        namesake = include / (file.relative_to(include).parts[0].removesuffix(".hpp") + ".hpp")
        return next(header for header in [file, namesake, *reached] if file in reached.get(header, []))

    return {header: [file for file in files if owner(file) == header] for header, files in reached.items()}


def is_internal(declaration: cpp.Declaration) -> bool:
    """Whether it tells a user nothing: a forward declaration, say, or the definition of what is declared elsewhere."""
    return (
        (declaration.kind in ("struct", "class") and declaration.body is None)
        or declaration.head.startswith(("static_assert", "using namespace", "extern template"))
        or "ONNXPROBE_DETAIL_DEFINE" in declaration.head
        or "::" in declaration.name.partition(" ")[0]
    )


def public_members(declaration: cpp.Declaration) -> str:
    is_public = declaration.kind == "struct"
    text = ""
    for member in cpp.declarations(declaration.body or ""):
        for label in re.findall(r"^ *(public|protected|private):", member.before, flags=re.M):
            is_public = label == "public"
        if is_public and not is_internal(member):
            text += "\n" * ("\n\n" in member.before) + "".join(f"/// {line}".strip() + "\n" for line in member.comment)
            text += synopsis(member) + ("  " + member.after if member.after.startswith("///<") else "") + "\n"
    return text.strip()


def synopsis(declaration: cpp.Declaration) -> str:
    """The declaration without bodies, private members, attributes and other matters of implementation."""
    head = declaration.head
    if declaration.kind == "function":
        head = head[: cpp.initializers(head)].rstrip()
    elif declaration.kind == "other" and "detail::" in head.partition(" =")[2]:
        head = head.partition(" =")[0] + " = /* ... */"
    head = re.sub(r"= \[\] \{.*", "= /* ... */", head, flags=re.S)
    head = re.sub(r"\b(inline|EIGEN_\w+_INLINE) ", "", cpp.ATTRIBUTE.sub("", head))
    head = re.sub(r"\n {5,}", "\n    ", head)
    if declaration.kind == "enum":
        return f"{head} {{{declaration.body}}};"
    if declaration.kind in ("struct", "class"):
        members = textwrap.indent(public_members(declaration), "  ")
        label = " public:\n" if declaration.kind == "class" else ""
        return f"{head} {{\n{label}{members}\n}};" if members else head + " {};"
    return head + ";"


def paragraphs(comment: list[str]) -> str:
    text = markdown.escaped("\n".join(comment))
    return re.sub(r"\s*@(return|throws)\b", lambda tag: f"\n\n**{tag[1].rstrip('s').title()}s:**", text).strip()


@cache
def entries(file: Path) -> dict[str, str]:
    """The Markdown that describes each public name of a file."""
    source = file.read_text("utf-8")
    found: list[tuple[str, str, list[str]]] = []
    for namespace, declaration in cpp.in_namespaces(source) if not file.stem.endswith("_impl") else []:
        if declaration.head.endswith("= delete"):
            continue
        if namespace.startswith("onnxprobe") and "detail" not in namespace and not is_internal(declaration):
            name = f"{namespace}::{declaration.name}".removeprefix("onnxprobe::")
            found.append((name, synopsis(declaration), declaration.comment))
    for comment, name, parameters in PUBLIC_MACRO.findall(source):
        found.append((name, f"#define {name}{parameters}", [line[4:] for line in comment.splitlines()]))
    described: dict[str, str] = {}
    for name, code, comment in found:
        # The fence is not "cpp", which marks the excerpts of programs that the tests run.
        text = described.get(name, "") + f"```c++\n{code}\n```\n\n" + (paragraphs(comment) + "\n\n" if comment else "")
        described[name] = text.replace("```\n\n```c++\n", "")
    return described


def opening_comment(file: Path) -> str:
    found = re.match(r"#pragma once\n\n((?://(?!/).*\n)+)", file.read_text("utf-8"))
    return paragraphs([line[3:] for line in found[1].splitlines()]) + "\n\n" if found else ""


def header_page(include: Path, header: Path, files: list[Path]) -> str:
    text = f"# `<onnxprobe/{header.relative_to(include).as_posix()}>`\n\n{opening_comment(header)}"
    for file in filter(entries, files):
        name = file.relative_to(include).as_posix()
        text += f"## From {name}\n\n" + (opening_comment(file) if file != header else "")
        text += "".join(f"### `{name}`\n\n{entry}" for name, entry in entries(file).items())
    return text.rstrip() + "\n"


def pages(root: Path) -> dict[str, str]:
    """The text of each page, by its file's name."""
    include = root / "include/onnxprobe"
    written = {}
    index = INTRODUCTION
    for header, files in files_by_header(include).items():
        name = header.relative_to(include).as_posix()
        index += f"\n## {name}\n\n"
        if not any(map(entries, files)):
            parts = ", ".join(f"`{part}`" for part in INCLUDE.findall(header.read_text("utf-8")))
            index += f"{opening_comment(header)}It includes {parts}.\n"
            continue
        page = name.replace("/", "-").removesuffix(".hpp") + ".md"
        written[page] = header_page(include, header, files)
        first_anchors = dict(reversed(markdown.headings(written[page])[1:]))
        names = sorted(
            (title for title in first_anchors if title.startswith("`")), key=lambda at: at.strip("`").lower()
        )
        index += opening_comment(header).partition("\n\n")[0] + f" See [its page]({page}).\n\n"
        index += ",\n".join(f"[{title}]({page}#{first_anchors[title]})" for title in names) + "\n"
    return {"README.md": index, **written}


def problems(root: Path) -> list[str]:
    include = root / "include/onnxprobe"
    reached = {file for files in files_by_header(include).values() for file in files}
    return [
        f"{file.relative_to(root)} declares {', '.join(entries(file))}, but no documented header includes it: "
        "include it from one, or move those names to a detail namespace"
        for file in sorted(set(include.rglob("*.hpp")) - reached)
        if entries(file)
    ]
