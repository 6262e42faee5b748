"""The little of Markdown that the manual's scripts read and write."""

import re
from collections import Counter


def prose(page: str) -> str:
    """The page with its fenced blocks blanked, so that lines keep their numbers."""
    return re.sub(r"^ *```.*?^ *```", lambda block: "\n" * block[0].count("\n"), page, flags=re.M | re.S)


def headings(page: str) -> list[tuple[str, str]]:
    """Each heading, with the anchor that GitHub gives it."""
    seen: Counter[str] = Counter()
    found = []
    for title in re.findall(r"^#+ (.+)$", prose(page), flags=re.M):
        anchor = re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")
        found.append((title, f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor))
        seen[anchor] += 1
    return found


def rows(text: str) -> list[list[str]]:
    """The cells of each table row that starts with a `name`."""
    lines = re.findall(r"^\| (`.*)\|$", text, flags=re.M)
    return [[cell.strip() for cell in re.split(r"(?<!\\)\|", line)] for line in lines]


def escaped(text: str) -> str:
    """Plain text as Markdown. What it has in backquotes stays code."""
    return re.sub(r"`[^`]*`|([<*$]|(?<!\w)_)", lambda found: "\\" + found[1] if found[1] else found[0], text)
