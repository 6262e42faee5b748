"""Checks that every relative link of the manual leads to a file, and to a heading if it names one."""

import re
from pathlib import Path

from . import markdown


def problems(root: Path) -> list[str]:
    pages = {path: path.read_text("utf-8") for path in sorted([*root.glob("*.md"), *root.glob("docs/**/*.md")])}
    anchors = {path: [anchor for _, anchor in markdown.headings(text)] for path, text in pages.items()}
    found = []
    for page, text in pages.items():
        for number, line in enumerate(markdown.prose(text).splitlines(), 1):
            for link in re.findall(r"\]\((?![a-z]+:)([^)\s]+)\)", re.sub(r"`[^`]*`", "", line)):
                file, _, anchor = link.partition("#")
                target = (page.parent / file).resolve() if file else page
                start = f"{page.relative_to(root)}:{number}: the link {link}"
                if not target.exists():
                    found.append(f"{start} leads to no file")
                elif anchor and target in anchors and anchor not in anchors[target]:
                    found.append(f"{start} leads to no heading; that page has #{', #'.join(anchors[target])}")
    return found
