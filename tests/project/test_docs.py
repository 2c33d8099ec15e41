"""The docs' Python runs, their links lead somewhere, and their tables are the code's."""

import importlib
import re
import shutil
import subprocess
import sys
import types

import pytest

from tests.support.commands import town_process
from tests.support.paths import ROOT
from tests.support.singles import every_game, make, started
from town_envs.games import find_game

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def read(page):
    return page.read_text(encoding="utf-8")


def path_of(page):
    return page.relative_to(ROOT).as_posix()


def python_of(page):
    """The page's Python blocks as one program, each line keeping its number."""
    text, program = read(page), ""
    for block in FENCE.finditer(text):
        if block[1] == "python":
            program += "\n" * (text.count("\n", 0, block.start(2)) - program.count("\n")) + block[2]
    return program


def run(page, monkeypatch):
    module = types.ModuleType("__main__")
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "__main__", module)
        exec(compile(python_of(page), page, "exec"), vars(module))
    return module


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", read(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", read(page)))
    for link in re.findall(r"""(?:\]\(|(?:src|href)=")([^)"\s]+)""", prose):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not re.match(r"\w+:", link) and (
            not target.exists()
            or (anchor and target.suffix == ".md" and anchor not in anchors(target))
        ):
            yield link


def table_under(heading, page):
    """The rows of the first table under a heading, as lists of cells."""
    section = read(page).split(f"\n## {heading}\n")[1]
    lines = re.search(r"(^\|.*\n)+", section, re.MULTILINE)[0].splitlines()
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines[2:]]


def page_of(game):
    return ROOT / "docs" / "reference" / f"{game}.md"


@pytest.mark.parametrize("page", [*filter(python_of, PAGES)], ids=path_of)
def test_python_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run(page, monkeypatch)


@pytest.mark.parametrize("page", PAGES, ids=path_of)
def test_relative_links_resolve(page):
    assert list(broken_links(page)) == []


def test_the_guide_has_at_most_10_000_words():
    words = {page.name: len(read(page).split()) for page in ROOT.glob("docs/guide/*.md")}
    assert 0 < sum(words.values()) <= 10_000, words


def test_the_index_links_to_every_page():
    index = ROOT / "docs/index.md"
    linked = {index.parent / path for path in re.findall(r"\]\(([^)#]+)", read(index))}
    assert set(ROOT.glob("docs/*/**/*.md")) <= linked


@pytest.mark.slow
def test_the_walk_through_ends_on_the_leaderboard(tmp_path):
    blocks = FENCE.findall(read(ROOT / "docs/guide/start.md"))
    shutil.copytree(ROOT / "benchmarks", tmp_path / "benchmarks")
    for language, suffix in ("python", "py"), ("yaml", "yaml"):
        (tmp_path / f"my_net.{suffix}").write_text(dict(blocks)[language].replace("1_000_", "20_"))
    _, *commands, last = "".join(text for kind, text in blocks if kind == "sh").splitlines()
    for command in commands:
        done = town_process(command.removeprefix("town "), cwd=tmp_path)
        assert done.status == 0, done.err
    assert "my_net.onnx" in subprocess.check_output(
        [sys.executable, *last.split()[1:]], cwd=tmp_path, text=True
    )


def test_the_checks_notice_a_broken_page(tmp_path, monkeypatch):
    page = tmp_path / "page.md"
    page.write_text(
        "# A `b`\n[x](#a-b) [x](#c) ![x](gone.png) [x](https://example.org)\n"
        "```python\nx = 0\n```\n```python\n1 / x\n```\n"
    )
    assert list(broken_links(page)) == ["#c", "gone.png"]
    with pytest.raises(ZeroDivisionError) as error:
        run(page, monkeypatch)
    assert error.traceback[-1].lineno + 1 == 7


@every_game
def test_a_games_page_has_the_real_layout_and_sizes(game):
    text, env = read(page_of(game)), started(game)
    hidden = find_game(game).observation.HIDDEN
    assert f"\n\n{env.observation_layout}\n\n" in text
    assert not hidden or f"\n\n{hidden}\n\n" in text
    assert f"| Observation | {len(env.observation())} numbers |" in text
    assert f"| Actions | {len(env.action_masks())} |" in text


def test_town_builders_page_has_the_real_characters():
    assert [row[:3] for row in table_under("Rules", page_of("town_builders"))] == [
        [f"`{each['name']}`", str(each["invest"]), f"`{each['skill']}`"]
        for each in make("town_builders").options["characters"]
    ]


@every_game
def test_a_games_page_has_the_real_action_numbers(game, monkeypatch):
    env = started(game, position=run(page_of(game), monkeypatch).position)
    ruleset, first = env.ruleset, 0

    def name_of(action):
        return ruleset.game.notation.move_name(env.states.fields(0), ruleset.options, action)

    for span, _, example, name in table_under("Actions", page_of(game)):
        bounds = [int(number) for number in span.split("–")]
        assert bounds[0] == first <= int(example) <= bounds[-1]
        assert f"`{name_of(int(example))}`" == name
        assert name_of(first).split()[0] == name.strip("`").split()[0]
        first = bounds[-1] + 1
    assert first == ruleset.action_count


def test_the_page_on_variants_has_the_real_fields():
    rows = str(started("town_builders", observe_rules=True).observation_layout).splitlines()
    first = next(number for number, row in enumerate(rows) if row.startswith("| `ending`"))
    assert "\n".join(rows[first:]) + "\n\n" in read(ROOT / "docs/reference/variants.md")


def test_the_citation_and_the_changelog_name_this_version():
    version = importlib.import_module("town_envs").__version__
    assert f"\nversion: {version}\n" in read(ROOT / "CITATION.cff")
    assert re.search(r"^## (\d.*)", read(ROOT / "CHANGELOG.md"), re.MULTILINE)[1] == version
