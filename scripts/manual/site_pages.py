"""MkDocs hooks that bring into the site what the manual links to outside docs/, so that one link serves both the site
and the repository. The README becomes the home page, and a source file or folder gets a page that shows it."""

import os
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page

ROOT = Path(__file__).resolve().parents[2]
DOCS = ROOT / "docs"
TOP_PAGES = {
    ROOT / "README.md": "index.md",
    ROOT / "CHANGELOG.md": "changelog.md",
    ROOT / "CONTRIBUTING.md": "contributing.md",
}
LANGUAGES = {".cpp": "cpp", ".hpp": "cpp", ".py": "python"}
UNSEARCHED = "---\nsearch:\n  exclude: true\n---\n\n"

# Code is matched first, so that what only looks like a link within it stays as it is.
CODE_OR_LINK = re.compile(r"^```.*?^```|`[^`\n]*`|\]\((?![a-z]+:)(?P<file>[^)\s#]+)", re.M | re.S)


def is_binary(path: Path) -> bool:
    return path.is_file() and b"\0" in path.read_bytes()


def place_in_site(path: Path) -> str:
    if path in TOP_PAGES:
        return TOP_PAGES[path]
    if path.is_relative_to(DOCS):
        return path.relative_to(DOCS).as_posix()
    return f"source/{path.relative_to(ROOT).as_posix()}" + ("" if is_binary(path) else ".md")


def linked_from(page: Path) -> set[Path]:
    links = (found["file"] for found in CODE_OR_LINK.finditer(page.read_text("utf-8")))
    return {(page.parent / link).resolve() for link in links if link}


def listing(path: Path) -> str:
    return f"````{LANGUAGES.get(path.suffix, 'text')}\n{path.read_text('utf-8')}````\n"


def source_page(path: Path) -> str:
    title = f"{UNSEARCHED}# {path.relative_to(ROOT).as_posix()}\n\n"
    if path.is_file():
        return title + listing(path)
    files = sorted(file for file in path.iterdir() if file.is_file() and not is_binary(file))
    return title + "\n".join(f"## `{file.name}`\n\n{listing(file)}" for file in files)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for path, place in TOP_PAGES.items():
        files.append(File.generated(config, place, abs_src_path=str(path)))
    linked = set().union(*map(linked_from, [*TOP_PAGES, *DOCS.rglob("*.md")]))
    for path in sorted(linked - set(TOP_PAGES)):
        # MkDocs itself warns of a link that leads nowhere.
        if path.is_relative_to(DOCS) or not path.exists():
            continue
        content = path.read_bytes() if is_binary(path) else source_page(path)
        files.append(File.generated(config, place_in_site(path), content=content, inclusion=InclusionLevel.NOT_IN_NAV))
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    if page.file.abs_src_path is None:
        return markdown
    folder_in_checkout, folder_in_site = Path(page.file.abs_src_path).parent, Path(page.file.src_uri).parent

    if page.file.src_uri == "reference/api/README.md":
        # The anchor of a repeated heading ends in -1 on GitHub, and in _1 here.
        markdown = re.sub(r"(#\w+)-(\d+)\)", r"\1_\2)", markdown)

    def relinked(found: re.Match[str]) -> str:
        if not found["file"]:
            return found[0]
        place = place_in_site((folder_in_checkout / found["file"]).resolve())
        return "](" + Path(os.path.relpath(place, folder_in_site)).as_posix()

    return CODE_OR_LINK.sub(relinked, markdown)
