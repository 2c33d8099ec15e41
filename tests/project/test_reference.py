"""The docstrings' examples run, and the checks on the docstrings and the site can fail."""

import ast
import doctest
import re
import subprocess
import sys

import griffe
import pytest
import typer

from docs.tools import markdown, reference
from docs.tools.api import ApiPages
from docs.tools.commands import commands_page
from docs.tools.public import Name
from docs.tools.settings import SettingsPages
from tests.support.paths import ROOT
from tests.support.registering import clean_slate  # noqa: F401
from town_envs.agents import registry

DEFINITIONS = ast.Module, ast.ClassDef, ast.FunctionDef


def examples_in(path):
    text = path.read_text(encoding="utf-8")
    for node in ast.walk(ast.parse(text)) if ">>>" in text else []:
        if isinstance(node, DEFINITIONS) and ">>>" in (docstring := ast.get_docstring(node) or ""):
            name = f"{path.stem}.{getattr(node, 'name', '')}"
            line = node.body[0].lineno - 1
            yield doctest.DocTestParser().get_doctest(docstring, {}, name, str(path), line)


def failures_of(example):
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    return doctest.DocTestRunner(verbose=False, optionflags=flags).run(example).failed


EXAMPLES = [
    example
    for package in ("town_envs", "training/town_training")
    for path in sorted((ROOT / package).rglob("*.py"))
    for example in examples_in(path)
]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_a_docstrings_example_runs_in_an_empty_folder(example, monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})
    assert failures_of(example) == 0


def test_a_wrong_example_fails(tmp_path):
    (tmp_path / "a.py").write_text('class A:\n def f():\n  """Add.\n\n  >>> 1 + 1\n  3\n  """')
    assert [failures_of(example) for example in examples_in(tmp_path / "a.py")] == [1]


SHOP = '''"""A shop."""

__all__ = ["buy"]


class Receipt:
    """What was bought.

    Attributes:
        total: The price.
        tax: The part of it that is tax.
    """

    def __init__(self) -> None:
        self.total, self.tax = 0, 0

    def tear(self) -> None:
        """Destroy it."""


def buy(item: str, *, count: int = 1, **extras: str) -> Receipt:
    """Buy something.

    Args:
        item: What to buy.
        count: How many.
        **extras: Anything else.

    Returns:
        One: the receipt.

    Raises:
        ValueError: If the count is 0.

    Example:
        >>> buy("tea").total
        0
    """
    if not count:
        raise ValueError
    return Receipt()
'''


def rendered(source):
    with griffe.temporary_visited_package(
        "shop", {"__init__.py": source}, allow_inspection=False
    ) as package:
        pages = ApiPages(package.modules_collection, {"shop": ("shop", [Name("shop.Receipt")])})
        return pages.render("shop"), [problem.split(": ", 1)[1] for problem in pages.problems]


def test_a_page_has_all_that_the_docstrings_say():
    page, problems = rendered(SHOP)
    assert problems == []
    for text in (
        "shop.buy(item: str, *, count: int = 1, **extras: str) -> Receipt",
        "- **`**extras`**: Anything else.",
        "**Returns** [`Receipt`](#receipt-objects)\n\nOne: the receipt.",
        "- **`ValueError`**: If the count is 0.",
        '```pycon\n>>> buy("tea").total\n0\n```',
        "## `Receipt` objects",
        "- **`tax`**: The part of it that is tax.",
        "### `Receipt.tear`",
    ):
        assert text in page


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("        count: How many.\n", "", ["buy `Args:` lacks count"]),
        ("count: How many.", "count:", ["buy `Args:` lacks count"]),
        ("Args:\n", "Args:\n        size: Big.\n", ["buy `Args:` has the unknown size"]),
        (
            "count: How",
            "cuont: How",
            ["buy `Args:` lacks count", "buy `Args:` has the unknown cuont"],
        ),
        ("    Returns:\n        One: the receipt.\n", "", ["buy lacks `Returns:`"]),
        ("-> Receipt", "-> None", ["buy has `Returns:`, but returns nothing"]),
        ("    Raises:\n        ValueError: If the count is 0.\n", "", ["buy lacks `Raises:`"]),
        ('"""Destroy it."""', "pass", ["Receipt.tear has no docstring that says what it is"]),
        ("        tax: The part of it that is tax.\n", "", ["Receipt `Attributes:` lacks tax"]),
        ("Attributes:\n", "Attributes:\n        tip: More.\n", ["Receipt has no attribute tip"]),
        ('["buy"]', '["buy", "OPEN"]\nOPEN = 9', ["OPEN has no docstring that says what it is"]),
    ],
)
def test_a_docstring_that_does_not_match_the_code_is_reported(old, new, expected):
    assert rendered(SHOP.replace(old, new))[1] == expected


def test_a_line_that_the_page_would_lose_is_reported():
    (problem,) = rendered(SHOP.replace("is 0.\n", "is 0.\n        Or below it\n"))[1]
    assert "badly formed" in problem and "Or below it" in problem


def test_wrapping_a_description_starts_no_list():
    for length in range(120):
        lines = markdown.bullet("key", [], "x" * length + " from 0 to\n1. Or a - b.").splitlines()
        assert not any(line.lstrip().startswith(("1.", "-")) for line in lines[1:])


def test_a_key_without_a_description_is_reported(tmp_path, monkeypatch):
    (tmp_path / "shop_settings.py").write_text(
        "import dataclasses\n\n"
        "@dataclasses.dataclass\n"
        "class Options:\n"
        '    """The options.\n\n'
        '    Attributes:\n        size: How big.\n        gone: Old.\n    """\n'
        "    size: int = 2\n"
        "    colour: str = 'red'\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    pages = SettingsPages(griffe.load("shop_settings").modules_collection)
    text = "\n".join(pages.section(__import__("shop_settings").Options))
    assert "- **`size`** (integer; default `2`): How big." in text
    assert [problem.split(": ", 1)[1] for problem in pages.problems] == [
        "Options `Attributes:` lacks colour",
        "Options `Attributes:` has the unknown gone",
    ]


def test_a_command_or_a_flag_without_help_is_reported():
    app = typer.Typer(add_completion=False, help="A shop.")

    @app.command()
    def buy(gift: bool = typer.Option(False, "--gift")):
        """Buy something."""

    @app.command()
    def leave():
        pass

    assert commands_page(app)[1] == [
        "`town buy` has no help for --gift",
        "`town leave` has no help",
    ]


def test_a_page_that_is_missing_or_out_of_date_is_reported_with_the_cure(tmp_path):
    reference.write({"api/a.md": "new", "b.md": "old"}, tmp_path)
    assert reference.out_of_date(dict.fromkeys(["api/a.md", "b.md", "c.md"], "new"), tmp_path) == [
        f"{tmp_path / name} is out of date: run `make reference`" for name in ("b.md", "c.md")
    ]


def built_site(root, text):
    """Builds a small repository whose guide has `text`. Sphinx wants a process of its own."""
    for name, contents in {
        "docs/index.md": "# Home\n\n[a](guide/a.md), [b](reference/b.md)\n",
        "docs/guide/a.md": f"# A\n\n{text}\n",
        "docs/reference/b.md": "# B\n\n## `Batch.step`\n",
        "examples/first.py": "print('<b>```')\n",
        "examples/weights.bin": "0",
        "CHANGELOG.md": "# Changes\n\n## 0.1.0\n\nSee [b](docs/reference/b.md#batchstep).\n",
    }.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(contents)
    program = (
        "import pathlib, sys; from docs.tools.site import build; "
        "root = pathlib.Path(sys.argv[1]); sys.exit(build(root, root / 'site'))"
    )
    command = [sys.executable, "-c", program, root]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


@pytest.mark.slow
def test_the_site_has_every_linked_file_and_loads_nothing_from_outside(tmp_path):
    done = built_site(
        tmp_path, "[x](../../examples) [x](../../examples/weights.bin) [x](../../CHANGELOG.md#010)"
    )
    assert done.returncode == 0, done.stderr
    assert "&lt;b&gt;```" in (tmp_path / "site/repository/examples/first.py.html").read_text()
    for page in (tmp_path / "site").rglob("*.html"):
        links = re.findall(r'<(\w+) [^>]*?(?:href|src)="([^"#?]+)', page.read_text())
        for tag, link in links:
            assert (page.parent / link).is_file() or (tag == "a" and link.startswith("https://"))
    assert not any(
        re.search(r"url\(.?http", sheet.read_text()) for sheet in tmp_path.rglob("*.css")
    )


@pytest.mark.slow
def test_the_site_fails_on_each_kind_of_broken_link(tmp_path):
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/forgotten.md").write_text("# Not in the index\n")
    done = built_site(
        tmp_path,
        "[x](no_page.md) [x](../reference/b.md#no-anchor) [x](#not-here) ![x](no_image.png)\n"
        "[x](../../examples/no_file.py) [x](../../CHANGELOG.md#no-release)",
    )
    assert done.returncode != 0
    broken = "no_page", "no-anchor", "not-here", "no_image", "no_file", "no-release", "forgotten"
    for name in broken:
        assert name in done.stderr
