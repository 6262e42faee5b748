"""Splits C++ into declarations without a compiler. It relies on the layout that clang-format gives this project."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

COMMENT_OR_LITERAL = re.compile(
    r"""//[^\n]*|/\*.*?\*/|R"(\w*)\(.*?\)\1"|"(?:\\.|[^"\\\n])*"|'(?:\\.[^'\n]*|[^'\\\n])'""", re.S
)
BETWEEN_DECLARATIONS = re.compile(
    r"(?:\s+|//[^\n]*|#(?:\\\n|[^\n])*|ONNXPROBE_DETAIL_\w+\n|(?:public|protected|private):)*"
)
ATTRIBUTE = re.compile(
    r"(?:\[\[[\w:, ]+\]\]|ONNXPROBE_DETAIL_(?:COLD|NOINLINE|RARE|FLATTEN|FOR_AVX|NO_UNIQUE_ADDRESS)\b)\s*"
)


def masked(source: str) -> str:
    """The source at the same length, with comments and literals overwritten, so that every bracket left is code."""

    def mask(found: re.Match[str]) -> str:
        return re.sub(r"[^\n]", "/" if found[0].startswith("/") else "'", found[0])

    return COMMENT_OR_LITERAL.sub(mask, source)


def without_comments(source: str) -> str:
    """The source with each line where it was, and no comments."""
    return COMMENT_OR_LITERAL.sub(lambda at: "\n" * at[0].count("\n") if at[0].startswith("/") else at[0], source)


def after_group(code: str, start: int) -> int:
    """The position after the bracket that closes the one at `start` of masked code."""
    depth = 0
    for bracket in re.compile(r"[(\[{]|([)\]}])").finditer(code, start):
        depth += -1 if bracket[1] else 1
        if depth == 0:
            return bracket.end()
    raise ValueError(f"a bracket is never closed: {code[start : start + 80]}")


def outline(code: str) -> str:
    """Masked code at the same length, with attributes, template heads and what brackets enclose made blank."""

    def blank(group: re.Match[str]) -> str:
        # An opening parenthesis stays, as it tells a function from a variable. Until the end it is "@".
        return ("@" if group[0].startswith("(") else " ").ljust(len(group[0]))

    code = ATTRIBUTE.sub(lambda found: " " * len(found[0]), code)
    code = re.sub(r"\boperator(\(\)|\[\]|[^\w\s(]+)", lambda found: "operator".ljust(len(found[0]), "_"), code)
    for innermost in (r"[(\[{][^()\[\]{}]*[)\]}]", r"(?:\btemplate )?<[^<>]*>"):
        count = 1
        while count:
            code, count = re.subn(innermost, blank, code)
    return code.replace("@", "(")


@dataclass
class Declaration:
    before: str  # The comments, directives and access labels since the previous declaration.
    head: str  # All that comes before the body, or before the semicolon if there is no body.
    body: str | None  # Between the braces of a namespace, a type or a function.
    after: str  # A comment at the end of its last line.
    kind: str  # "namespace", "struct", "class", "enum", "function" or "other".
    name: str

    @property
    def comment(self) -> list[str]:
        """The lines of the /// comment directly above it."""
        lines = re.search(r"(?:^ *///(?!<).*\n)*\Z", self.before.rstrip(" "), flags=re.M)
        return [line.strip()[4:] for line in lines[0].splitlines()] if lines else []


def classify(head: str) -> tuple[str, str]:
    """The kind and the name of what is declared."""
    code = outline(masked(head))
    code = re.sub(r"\b(requires|decltype|explicit)\(", lambda found: " " * len(found[0]), code)
    if found := re.search(r"\b(namespace|enum|struct|class)\b(?: class)? *((?:inline |\w|::)*)", code):
        return found[1], found[2]
    found = re.search(r"(operator [^(]+|[\w:~]+) *(\(|=|$)", code.rstrip())
    if not found:
        return "other", ""
    return "function" if found[2] == "(" else "other", head[found.start(1) : found.end(1)]


def opens_body(head: str) -> bool:
    """Whether a brace after `head` opens a body, and not an initial value."""
    kind = classify(head)[0]
    if kind == "function" and initializers(head) is not None:
        return head[-1].isspace()
    return kind != "other"


def initializers(head: str) -> int | None:
    """Where a constructor's list of initializers starts."""
    found = re.search(r"\(.*?\s(:)\s", outline(masked(head)), flags=re.S)
    return found.start(1) if found else None


def declarations(source: str) -> Iterator[Declaration]:
    """Those directly in a file, a namespace or a class."""
    code = masked(source)
    end = 0
    while gap := BETWEEN_DECLARATIONS.match(code, end):
        start = at = gap.end()
        body = None
        while True:
            stop = re.compile(r"[;(\[{]").search(code, at)
            if not stop:
                return
            head = source[start : stop.start()]
            at = stop.end() if stop[0] == ";" else after_group(code, stop.start())
            if stop[0] == "{" and opens_body(head):
                body = source[stop.end() : at - 1]
            if stop[0] == ";" or body is not None:
                break
        tail = re.compile(r";?(?: *(//.*))?").match(source, at)
        assert tail
        indent = source[source.rfind("\n", 0, start) + 1 : start]
        head = textwrap.dedent(indent + head).strip() if indent.isspace() else head.strip()
        yield Declaration(source[end:start], head, body, tail[1] or "", *classify(head))
        end = tail.end()


def in_namespaces(source: str, namespace: str = "") -> Iterator[tuple[str, Declaration]]:
    """The declarations of a file, each with its namespace. Inline namespaces are left out of that name."""
    for declaration in declarations(source):
        if declaration.kind != "namespace":
            yield namespace, declaration
        elif declaration.body is not None:
            inner = namespace if declaration.head.startswith("inline") else f"{namespace}::{declaration.name}"
            yield from in_namespaces(declaration.body, inner.removeprefix("::"))
