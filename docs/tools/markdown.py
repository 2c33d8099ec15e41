"""The pieces of Markdown that the generated pages share."""

import re
import textwrap
from collections.abc import Iterable

LINE_LENGTH = 96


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
    gap = " " if len(head + description.partition("\n")[0]) < LINE_LENGTH else "\n"
    return "- " + textwrap.indent(f"{head}:{gap}{description}", "  ").strip()


def table(rows: list[list[str]]) -> str:
    lines = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
