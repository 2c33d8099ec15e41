"""All the generated pages, and the check that the committed ones are up to date."""

from pathlib import Path
from typing import NamedTuple

import griffe

from docs.tools import public
from docs.tools.api import ApiPages
from docs.tools.commands import commands_page
from docs.tools.settings import SettingsPages
from town_training.cli import app


class Reference(NamedTuple):
    pages: dict[str, str]  # The text of each file, by its path in docs/reference.
    problems: list[str]


def generate(root: Path) -> Reference:
    loader = griffe.GriffeLoader(search_paths=[root, root / "training"], allow_inspection=False)
    for package in "town_envs", "town_training":
        loader.load(package, try_relative_path=False)
    api = ApiPages(loader.modules_collection, public.PAGES)
    settings = SettingsPages(loader.modules_collection)
    pages = {f"api/{file}.md": api.render(file) for file in public.PAGES}
    pages["options.md"], pages["config.md"] = settings.options(), settings.config()
    pages["commands.md"], problems = commands_page(app)
    return Reference(pages, [*api.problems, *settings.problems, *problems])


def write(pages: dict[str, str], folder: Path) -> None:
    for name, text in pages.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8", newline="\n")


def out_of_date(pages: dict[str, str], folder: Path) -> list[str]:
    return [
        f"{folder / name} is out of date: run `make reference`"
        for name, text in pages.items()
        if not (folder / name).is_file() or (folder / name).read_text(encoding="utf-8") != text
    ]
