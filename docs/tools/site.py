"""Building the site with Sphinx.

The pages are plain Markdown, and link to files all over the repository. So Sphinx is given a copy
of them, in which each linked file or folder is a page too, and the index has the navigation.
"""

import os
import re
import shutil
import tempfile
from pathlib import Path

from sphinx.cmd.build import build_main

from docs.tools import markdown

_LINK = re.compile(r"(?<=\]\()(?!\w+:)[^)#\s]+")  # A relative link's path, without its anchor.
# The files that are shown as code, by suffix. The site has any other file as it is.
_LANGUAGES = {".py": "python", ".sh": "sh", ".toml": "toml", ".yaml": "yaml", ".json": "json"}
_LANGUAGES |= dict.fromkeys(["", ".cff", ".csv", ".jsonl", ".txt"], "text")


def build(root: Path, out: Path) -> int:
    """Build the site from `root / "docs"`, and return Sphinx's exit status."""
    shutil.rmtree(out, ignore_errors=True)
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "docs")
        _Copier(root.resolve(), source).copy_all()
        folders = ["--conf-dir", Path(__file__).parent, "--doctree-dir", Path(scratch, "doctrees")]
        return build_main(["--quiet", "--fail-on-warning", *map(str, [*folders, source, out])])


class _Copier:
    def __init__(self, root: Path, source: Path) -> None:
        self.root, self.docs, self.source = root, root / "docs", source
        self.files = sorted(self.docs.rglob("*.md"))

    def copy_all(self) -> None:
        for file in self.files:  # The list grows as links to other files are found.
            copy = self.place_of(file)
            copy.parent.mkdir(parents=True, exist_ok=True)
            if copy.suffix == ".md":
                copy.write_text(self.page_for(file), encoding="utf-8")
            else:
                shutil.copyfile(file, copy)

    def place_of(self, file: Path) -> Path:
        is_kept = file.is_file() and file.suffix not in _LANGUAGES
        if is_kept and file.is_relative_to(self.docs):
            return self.source / file.relative_to(self.docs)
        place = self.source / "repository" / file.relative_to(self.root)
        return place if is_kept else Path(f"{place}.md")

    def page_for(self, file: Path) -> str:
        title = f"# `{file.relative_to(self.root).as_posix()}`\n\n"
        if file.is_dir():
            text = self.relinked(title + _listing(file), file)
        elif file.suffix == ".md":
            text = self.relinked(file.read_text(encoding="utf-8"), file)
        else:
            text = title + markdown.fenced(
                file.read_text(encoding="utf-8"), _LANGUAGES[file.suffix]
            )
        if file == self.docs / "index.md":
            return text + _navigation(text)
        if file.suffix == ".md" and file.is_relative_to(self.docs):
            return text
        # Source code would crowd the manual out of the search results.
        return f"---\norphan: true\n{'' if file.suffix == '.md' else 'nosearch: true'}\n---\n{text}"

    def relinked(self, text: str, file: Path) -> str:
        def new_path(link: re.Match[str]) -> str:
            target = ((file if file.is_dir() else file.parent) / link[0]).resolve()
            if not target.exists() or self.root not in target.parents:
                return link[0]  # Sphinx reports it.
            if target not in self.files:
                self.files.append(target)
            path = os.path.relpath(self.place_of(target), self.place_of(file).parent)
            return Path(path).as_posix()

        return _LINK.sub(new_path, text)


def _listing(folder: Path) -> str:
    """The folder's contents, with links to the source files and pages among them."""
    return "\n".join(
        f"- [`{file.name}`]({file.name})"
        if file.is_file() and file.suffix in {".md", *_LANGUAGES}
        else f"- `{file.name}{'/' * file.is_dir()}`"
        for file in sorted(folder.iterdir())
        if not file.name.startswith((".", "__pycache__"))
    )


def _navigation(index: str) -> str:
    """The sidebar follows the index's links. Sphinx reports a page that they leave out."""
    # A page's last link counts, since the introduction links to some pages before they are listed.
    links = list(dict.fromkeys(reversed(_LINK.findall(index))))[::-1]
    trees = ""
    for part in "guide", "reference":
        pages = "\n".join(link for link in links if link.startswith(f"{part}/"))
        trees += f"\n```{{toctree}}\n:hidden:\n:caption: {part.title()}\n\n{pages}\n```\n"
    return trees
