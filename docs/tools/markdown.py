"""The pieces of Markdown that the generated pages share."""

import re
import textwrap
from collections.abc import Iterable

_LINE_LENGTH = 98


def page(title: str, source: str, blocks: Iterable[str]) -> str:
    notice = f"<!-- Do not edit. `make reference` writes this page from {source}. -->"
    return "\n\n".join(block for block in (f"# {title}", notice, *blocks) if block) + "\n"


def anchor(heading: str) -> str:
    """The anchor that GitHub and MyST give to a heading."""
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def fenced(code: str, language: str) -> str:
    fence = max(["``", *re.findall("`{3,}", code)], key=len) + "`"
    return f"{fence}{language}\n{code.rstrip()}\n{fence}"


def bullet(name: str, notes: Iterable[str], description: str) -> str:
    """An item of a list. Unlike a table's row, it stays readable as plain text and on a phone."""
    note = "; ".join(filter(None, notes))
    head = f"**`{name}`** ({note})" if note else f"**`{name}`**"
    paragraphs = f"{head}: {description}".split("\n\n")
    return "- " + textwrap.indent("\n\n".join(map(_refilled, paragraphs)), "  ").strip()


def _refilled(paragraph: str) -> str:
    """Wrap the lines again, but not inside code, nor so that one begins like a list or heading."""
    if re.search(r"^(- |```)", paragraph, re.MULTILINE):
        return paragraph
    unbroken = re.sub(
        r"`[^`]*`| (?=(1[.)]|[-+*=#]+)( |$)|>)",
        lambda found: found[0].replace(" ", "\0"),
        " ".join(paragraph.split()),
    )
    lines = textwrap.fill(unbroken, _LINE_LENGTH, break_long_words=False, break_on_hyphens=False)
    return lines.replace("\0", " ")


def table(rows: list[list[str]]) -> str:
    lines = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
